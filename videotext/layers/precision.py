"""Runs a model's matrix products in half precision. Its norms and residuals stay in float32."""

import math
from typing import Any

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, BFloat16, Float

from videotext.layers.lstm import LSTM, SequenceLSTM

_Rounded = tuple[BFloat16[Array, "rows inputs"], BFloat16[Array, "inputs outputs"]]


def set_precision(model: nnx.Module, precision: str, on_cpu: bool) -> None:
    """Makes the model's linear maps and convolutions compute in `precision`."""
    modules = [module for _, module in nnx.iter_modules(model)]
    if not (on_cpu and precision == "bfloat16"):
        for module in modules:
            if isinstance(module, nnx.Linear | nnx.Conv):
                module.dtype = jnp.dtype(precision)
        return
    small = _lstm_maps(model)  # In their small steps, rounding would take longer than it saves.
    for module in modules:
        if isinstance(module, nnx.Linear) and id(module) not in small:
            sum_in_float32(module)


def sum_in_float32(linear: nnx.Linear) -> None:
    """Multiplies in bfloat16 and returns float32: the only form that XLA runs faster on a CPU."""
    linear.promote_dtype, linear.dot_general = _unpromoted, _bfloat16_dot_general


def rounded_weights(model: nnx.Module) -> dict[str, Any]:
    """The weights that every product rounds, and so can be rounded once: paths and their types."""
    rounded, in_lstms = {}, _lstm_maps(model)
    for path, module in nnx.iter_modules(model):
        if not isinstance(module, nnx.Linear) or id(module) in in_lstms:
            continue
        prefix = "".join(f"{part}." for part in path)
        if module.dot_general is _bfloat16_dot_general:
            rounded[f"{prefix}kernel"] = jnp.bfloat16
        elif module.dtype in (jnp.float16, jnp.bfloat16):
            parts = ("kernel", "bias") if module.use_bias else ("kernel",)
            rounded |= {prefix + part: module.dtype for part in parts}
    return rounded


def _lstm_maps(model: nnx.Module) -> set[int]:
    lstms = [one for _, one in nnx.iter_modules(model) if isinstance(one, LSTM | SequenceLSTM)]
    return {id(part) for lstm in lstms for part in (lstm.from_input, lstm.from_hidden)}


def _unpromoted(arrays: Any, **_: Any) -> Any:
    return arrays


def _bfloat16_dot_general(
    x: Float[Array, "*batch inputs"], kernel: Float[Array, "inputs outputs"], *_: Any, **__: Any
) -> Float[Array, "*batch outputs"]:
    rows = x.reshape(-1, x.shape[-1]).astype(jnp.float32)
    return _product(rows, kernel.astype(jnp.float32)).reshape(*x.shape[:-1], kernel.shape[1])


def _forward(
    x: Float[Array, "rows inputs"], kernel: Float[Array, "inputs outputs"]
) -> tuple[Float[Array, "rows outputs"], _Rounded]:
    rounded = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return jnp.dot(*rounded, preferred_element_type=jnp.float32), rounded


def _backward(
    rounded: _Rounded, gradient: Float[Array, "rows outputs"]
) -> tuple[Float[Array, "rows inputs"], Float[Array, "inputs outputs"]]:
    """JAX's own rule would multiply the float32 gradient, which takes the slow path."""
    (x, kernel), gradient = rounded, gradient.astype(jnp.bfloat16)
    # So does a plain `x.T`, which XLA folds into the product. It leaves one in tiles alone.
    tile = math.gcd(x.shape[1], 16)
    transposed = einops.rearrange(x, "rows (tiles tile) -> tiles tile rows", tile=tile)
    transposed = transposed.reshape(x.shape[::-1])
    return (
        jnp.inner(gradient, kernel, preferred_element_type=jnp.float32),
        jnp.dot(transposed, gradient, preferred_element_type=jnp.float32),
    )


_product = jax.custom_vjp(lambda x, kernel: _forward(x, kernel)[0])
_product.defvjp(_forward, _backward)
