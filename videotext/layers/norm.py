"""Layer normalisation, with a gradient that takes a GPU half as many kernels as JAX's own rule."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

_Rows = Float[Array, "rows width"]
_Vector = Float[Array, " width"]


class LayerNorm(nnx.LayerNorm):
    """Over the last axis, in float32."""

    own_gradient: bool = False  # A CPU is quicker with Flax's form.

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:  # type: ignore[override]
        if not self.own_gradient:
            return super().__call__(x)
        scale, bias = self.scale, self.bias
        assert scale is not None and bias is not None
        rows = x.reshape(-1, x.shape[-1]).astype(jnp.float32)
        options = self.epsilon, self.use_fast_variance
        return _normalised(rows, scale[...], bias[...], *options).reshape(x.shape)


def _mean(x: _Rows) -> Float[Array, "rows 1"]:
    """Divided first, since a GPU would launch a kernel to divide the sums."""
    return (x / x.shape[1]).sum(1, keepdims=True)


def _forward(
    x: _Rows, scale: _Vector, bias: _Vector, epsilon: float, in_one_pass: bool
) -> tuple[_Rows, Any]:
    mean = _mean(x)
    variance = jnp.maximum(_mean(x**2) - mean**2, 0) if in_one_pass else _mean((x - mean) ** 2)
    inverse = jax.lax.rsqrt(variance + epsilon)
    return (x - mean) * inverse * scale + bias, (x, mean, inverse, scale)


def _backward(_: float, __: bool, saved: Any, gradient: _Rows) -> tuple[_Rows, _Vector, _Vector]:
    x, mean, inverse, scale = saved
    unit, of_unit = (x - mean) * inverse, gradient * scale
    of_x = (of_unit - _mean(of_unit) - unit * _mean(of_unit * unit)) * inverse
    return of_x, (gradient * unit).sum(0), gradient.sum(0)


_normalised = jax.custom_vjp(lambda *given: _forward(*given)[0], nondiff_argnums=(3, 4))
_normalised.defvjp(_forward, _backward)
