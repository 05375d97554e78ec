"""R(2+1)D-18 (Tran et al., 2018), with torchvision's weights and no classifier."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.pretrained.hub import Weights
from videotext.pretrained.vision.conv_net import ConvNet, Maps

TELLING_WEIGHT = "stem.3.weight"  # torchvision's other video ResNets have one convolution there

_PIXEL_MEAN, _PIXEL_STD = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)  # Kinetics'


class R2Plus1D(ConvNet):
    def __init__(self, source: Weights, origin: str) -> None:
        if any(name.startswith("layer1.2.") for name in source):
            raise InputError(
                f"{origin} is a deeper R(2+1)D than torchvision's r2plus1d_18. Give that one, or "
                "export this as an .onnx file."
            )
        super().__init__(source, origin)

    def __call__(
        self, clips: UInt8[Array, "batch frames height breadth 3"]
    ) -> Float[Array, "batch width"]:
        """The mean of the last stage's features."""
        x = (clips / 255 - jnp.array(_PIXEL_MEAN)) / jnp.array(_PIXEL_STD)
        x = nnx.relu(self._space_then_time(x, "stem", "stem.4", stride=2))
        for stage in (1, 2, 3, 4):
            x = self._block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1", stride=1)
        return x.mean((1, 2, 3))

    def _block(self, x: Maps, name: str, stride: int) -> Maps:
        inner = self._space_then_time(x, f"{name}.conv1.0", f"{name}.conv1.1", stride, stride)
        residual = self._space_then_time(nnx.relu(inner), f"{name}.conv2.0", f"{name}.conv2.1")
        if stride > 1:
            x = self.normed_conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return nnx.relu(residual + x)

    def _space_then_time(
        self, x: Maps, name: str, last_norm: str, stride: int = 1, time_stride: int = 1
    ) -> Maps:
        x = nnx.relu(self.normed_conv(x, f"{name}.0", f"{name}.1", (1, stride, stride)))
        return self.normed_conv(x, f"{name}.3", last_norm, (time_stride, 1, 1))
