"""Linear maps in int8, for prediction on a CPU.

XLA rounds their inputs and scales their results. ONNX Runtime multiplies, two to three times as
fast as XLA does. Each token has its own scale, so no result depends on what is computed beside it.
"""

import functools
import math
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
_ROWS_A_THREAD = 32  # Fewer would not repay its reading the weights.
_ZERO = 128  # The fast kernels take unsigned inputs.
_CORES = joblib.cpu_count(only_physical_cores=True)
_THREADS = ThreadPoolExecutor(_CORES, "int8")  # Each map's session would start a pool of its own.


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
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))  # Else a mean becomes a spike.
    rotation = np.float32(signs * scipy.linalg.hadamard(size) * size**-0.5)
    return (x.reshape(-1, size) @ rotation).reshape(x.shape)


class _Product:
    """A map's `dot_general`."""

    def __init__(self, kernel: Float[np.ndarray, "inputs outputs"]) -> None:
        self._kernel = kernel

    @functools.cached_property
    def _rounded(self) -> tuple[Any, Float[np.ndarray, " outputs"]]:
        """The session that holds the weights, and each column's step."""
        kernel = _rotated(self._kernel.T).T
        step = np.maximum(np.abs(kernel).max(0), 1e-12) / (127 if sums_safely() else 64)
        return _session(np.rint(kernel / step).astype(np.int8)), step

    def __call__(
        self, x: Float[Array, "*batch inputs"], *_: Any, **__: Any
    ) -> Float[Array, "*batch outputs"]:
        (session, step), x = self._rounded, _rotated(x)
        scale = jnp.maximum(jnp.abs(x).max(-1, keepdims=True), 1e-12) / 127
        whole = (x * (1 / scale) + (_ZERO + 0.5)).astype(jnp.uint8)
        multiply = buffer_callback(
            functools.partial(_multiply, session),
            jax.ShapeDtypeStruct((*x.shape[:-1], len(step)), jnp.int32),
            vmap_method="expand_dims",
        )
        return multiply(whole) * scale * step


def _session(weights: Int8[np.ndarray, "inputs outputs"]) -> Any:
    onnx, runtime = extras.require("onnx", "int8"), extras.require("onnxruntime", "int8")
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        product (uint8[rows, inputs] x) => (int32[rows, outputs] sums) <uint8 zero = {{{_ZERO}}}>
        {{ sums = MatMulInteger(x, weights, zero) }}"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _multiply(session: Any, _context: object, *buffers: Any) -> None:
    """Shares the rows among the cores, which write straight into XLA's buffer."""

    def run(sums: Int32[np.ndarray, "rows outputs"], x: UInt8[np.ndarray, "rows inputs"]) -> None:
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("sums", "cpu", 0, np.int32, sums.shape, sums.ctypes.data)
        session.run_with_iobinding(binding)

    sums, x = (np.asarray(buffer).reshape(-1, buffer.shape[-1]) for buffer in buffers)
    parts = min(_CORES, math.ceil(len(x) / _ROWS_A_THREAD))
    own, *others = zip(np.array_split(sums, parts), np.array_split(x, parts), strict=True)
    started = [_THREADS.submit(run, *part) for part in others]
    run(*own)
    for part in started:
        part.result()
