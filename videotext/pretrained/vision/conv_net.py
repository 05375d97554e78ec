"""What ResNet, I3D and R(2+1)D share. They never train here, so they run straight from PyTorch's
weights, under PyTorch's names, and take their sizes from them."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from videotext.errors import InputError
from videotext.pretrained.hub import Weights

Maps = Float[Array, "batch *frames height breadth channels"]
Extent = tuple[int, int, int]  # in frames, rows and columns

_LAYOUTS = {2: ("NHWC", "HWIO", "NHWC"), 3: ("NTHWC", "THWIO", "NTHWC")}


class ConvNet(nnx.Module):
    epsilon = 1e-5
    centred = True  # pads both ends alike, as PyTorch does; else a stride's odd pad goes at the end

    def __init__(self, source: Weights, origin: str) -> None:
        def channels_last(x: np.ndarray) -> Array:
            return jnp.asarray(np.moveaxis(x, (1, 0), (-2, -1)) if x.ndim > 2 else x)

        self.origin = origin
        self.weights = nnx.Dict({name: nnx.Param(channels_last(x)) for name, x in source.items()})

    def _weight(self, name: str) -> Array:
        if name not in self.weights:
            raise InputError(f"{self.origin} lacks {name}, so it is not a whole checkpoint.")
        return self.weights[name][...]

    def normed_conv(self, x: Maps, convolution: str, norm: str, stride: int | Extent = 1) -> Maps:
        """The convolution of that name, over pictures or over clips, and then its batch norm."""
        kernel = self._weight(f"{convolution}.weight")
        size = kernel.shape[:-2]
        strides = (stride,) * len(size) if isinstance(stride, int) else stride
        padding = [(length // 2, length // 2) for length in size] if self.centred else "SAME"
        layout = _LAYOUTS[x.ndim - 2]
        x = jax.lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=layout)
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, scale, bias = (self._weight(f"{norm}.{part}") for part in parts)
        return (x - mean) * (jax.lax.rsqrt(variance + self.epsilon) * scale) + bias
