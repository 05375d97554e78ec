"""ResNet 1.5 with bottleneck blocks (He et al., 2016), with the weights of transformers' ResNet."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.pretrained import hub
from videotext.pretrained.vision.conv_net import ConvNet, Maps
from videotext.pretrained.weights import in_full_float32

_PIXEL_MEAN, _PIXEL_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class ResNet(ConvNet):
    def __init__(self, source: hub.Weights, origin: str, depths: list[int]) -> None:
        super().__init__(source, origin)
        self.depths = tuple(depths)

    @in_full_float32
    def __call__(
        self, images: UInt8[Array, "batch height breadth 3"]
    ) -> Float[Array, "batch width"]:
        """The mean of the last stage's features."""
        x = (images / 255 - jnp.array(_PIXEL_MEAN)) / jnp.array(_PIXEL_STD)
        x = nnx.relu(self._unit(x, "embedder.embedder", 2))
        x = nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, depth in enumerate(self.depths):
            for block in range(depth):
                stride = 2 if stage and not block else 1
                x = self._bottleneck(x, f"encoder.stages.{stage}.layers.{block}", stride)
        return x.mean((1, 2))

    def _bottleneck(self, x: Maps, name: str, stride: int) -> Maps:
        narrow = nnx.relu(self._unit(x, f"{name}.layer.0"))
        narrow = nnx.relu(self._unit(narrow, f"{name}.layer.1", stride))
        residual = self._unit(narrow, f"{name}.layer.2")
        keeps_shape = stride == 1 and x.shape == residual.shape
        return nnx.relu(
            residual + (x if keeps_shape else self._unit(x, f"{name}.shortcut", stride))
        )

    def _unit(self, x: Maps, name: str, stride: int = 1) -> Maps:
        return self.normed_conv(x, f"{name}.convolution", f"{name}.normalization", stride)


def load(model: str) -> ResNet:
    """The model of this hub name or folder."""
    stored = {name.removeprefix("resnet."): x for name, x in hub.read_checkpoint(model).items()}
    return ResNet(stored, model, hub.read_config(model)["depths"])
