"""Linear maps in int8, for prediction on a CPU.

XLA rounds their inputs and scales their results. ONNX Runtime multiplies, two to three times as
fast as XLA does. Each token has its own scale, so no result depends on what is computed beside it.
"""

import functools
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import joblib
import numpy as np
import scipy.linalg
from flax import nnx
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Float, Int8, Int32, UInt8

from videotext import extras

_NARROWEST = 32  # A narrower map, such as a head, takes no time and needs its precision.
_MIXED = 32  # channels that are rotated together
_COLUMNS = 64  # that are rounded at a time, which keeps them in the cache
_ROWS_A_THREAD = 64  # Fewer would not repay its reading the weights.
_ZERO = 128  # The fast kernels take unsigned inputs.
_CORES = joblib.cpu_count(only_physical_cores=True)
_THREADS = ThreadPoolExecutor(_CORES, "int8")  # Each map's session would start a pool of its own.

Handle = Float[np.ndarray, "2 outputs"]
"""Stands for a kernel: each column's step, and the number of the session that has the weights."""


def use_int8(model: nnx.Module) -> None:
    """Makes the model's linear maps compute in int8, with the weights that it has now."""
    for _, module in nnx.iter_modules(model):
        if isinstance(module, nnx.Linear) and min(module.kernel.shape) >= _NARROWEST:
            module.dot_general = _Product(np.asarray(module.kernel[...]))


@functools.cache
def sums_safely() -> bool:
    """Without VNNI, x86 adds pairs of products in 16 bits, which eight-bit weights overflow."""
    session = _session(np.full((64, 64), 127, np.int8))
    [sums] = session.run(None, {"x": np.full((64, 64), _ZERO + 127, np.uint8)})
    return bool((sums == 64 * 127 * 127).all())


def _rotated(x: Any) -> Any:
    """Spreads a pretrained network's few huge channels over their neighbours, whose values would
    else round to nothing. Inner products stay as they are (QuaRot; Ashkboos et al., 2024)."""
    size = math.gcd(x.shape[-1], _MIXED)
    return (x.reshape(-1, size) @ _rotation(size)).reshape(x.shape)


@functools.cache
def _rotation(size: int) -> Float[np.ndarray, "size size"]:
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))  # Else a mean becomes a spike.
    return (signs * scipy.linalg.hadamard(size) * size**-0.5).astype(np.float32)


def _rounded(
    kernel: Float[np.ndarray, "inputs outputs"],
) -> tuple[Int8[np.ndarray, "inputs outputs"], Float[np.ndarray, " outputs"]]:
    """The weights, and each column's step."""
    weights, steps = np.empty(kernel.shape, np.int8), np.empty(kernel.shape[1], np.float32)
    largest = 127 if sums_safely() else 64

    def round_from(start: int) -> None:
        part = slice(start, start + _COLUMNS)
        columns = _rotated(kernel.T[part].astype(np.float32))
        steps[part] = np.maximum(np.abs(columns).max(1), 1e-12) / largest
        weights[:, part] = np.rint(columns / steps[part, None]).astype(np.int8).T

    list(_THREADS.map(round_from, range(0, len(steps), _COLUMNS)))
    return weights, steps


class Products:
    """The `dot_general` of maps whose kernels it has `taken`.

    Those maps are alike to `jax.jit`, so one program serves all layers.
    """

    def __init__(self) -> None:
        self._sessions: list[Any] = []

    def taken(self, kernel: Float[np.ndarray, "inputs outputs"]) -> Handle:
        weights, step = _rounded(kernel)
        self._sessions.append(_session(weights))
        return np.stack([step, np.full_like(step, len(self._sessions) - 1)])

    def __call__(
        self, x: Float[Array, "*batch inputs"], handle: Handle, *_: Any, **__: Any
    ) -> Float[Array, "*batch outputs"]:
        (step, numbers), x = handle, _rotated(x)
        scale = jnp.maximum(jnp.abs(x).max(-1, keepdims=True), 1e-12) / 127
        whole = (x * (1 / scale) + (_ZERO + 0.5)).astype(jnp.uint8)
        multiply = buffer_callback(
            functools.partial(_multiply, self._sessions),
            jax.ShapeDtypeStruct((*x.shape[:-1], len(step)), jnp.int32),
            vmap_method="expand_dims",
        )
        return multiply(whole, numbers[:1]) * scale * step


class _Product(Products):
    """The `dot_general` of one map, which keeps its kernel for code that reads it."""

    def __init__(self, kernel: Float[np.ndarray, "inputs outputs"]) -> None:
        super().__init__()
        self._handle = functools.cache(lambda: self.taken(kernel))

    def __call__(self, x: Float[Array, "*batch inputs"], *_: Any, **__: Any) -> Array:
        return super().__call__(x, self._handle())


def _session(weights: Int8[np.ndarray, "inputs outputs"]) -> Any:
    onnx, runtime = extras.require("onnx", "int8"), extras.require("onnxruntime", "int8")
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        product (uint8[rows, inputs] x) => (int32[rows, outputs] sums) <uint8 zero = {{{_ZERO}}}>
        {{ sums = MatMulInteger(x, weights, zero) }}"""
    )
    kind = onnx.TensorProto.INT8
    model.graph.initializer.add(
        name="weights", data_type=kind, dims=weights.shape, raw_data=weights.tobytes()
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    # An arena, or a model given as bytes, would each keep one more copy of the weights.
    options.enable_cpu_mem_arena = False
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := f"{folder}/product.onnx")
        return runtime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _multiply(sessions: list[Any], _context: object, *buffers: Any) -> None:
    """Shares the rows among the cores, which write straight into XLA's buffer."""
    sums, x, number = (np.asarray(buffer).reshape(-1, buffer.shape[-1]) for buffer in buffers)
    session = sessions[int(number.item())]

    def run(sums: Int32[np.ndarray, "rows outputs"], x: UInt8[np.ndarray, "rows inputs"]) -> None:
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("sums", "cpu", 0, np.int32, sums.shape, sums.ctypes.data)
        session.run_with_iobinding(binding)

    parts = min(_CORES, max(1, len(x) // _ROWS_A_THREAD))
    own, *others = zip(np.array_split(sums, parts), np.array_split(x, parts), strict=True)
    started = [_THREADS.submit(run, *part) for part in others]
    run(*own)
    for part in started:
        part.result()
