"""R(2+1)D-18 (Tran et al., 2018), for inference, with torchvision's weights and no classifier."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.vision import normed_conv
from videotext.pretrained.vision.normed_conv import Maps, NormedConv
from videotext.pretrained.weights import Renamer

WIDTH = 512
TELLING_WEIGHT = "stem.3.weight"  # torchvision's other video ResNets have one convolution there

_PIXEL_MEAN, _PIXEL_STD = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)  # Kinetics'
_WIDTHS = (64, 64, 128, 128, 256, 256, 512, 512)  # two blocks a stage


class Conv2Plus1D(nnx.Module):
    """A convolution in space and then one in time, with a ReLU between them."""

    def __init__(
        self,
        widths: tuple[int, int, int],
        side: int = 3,
        stride: int = 1,
        time_stride: int = 1,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        inputs, middle, outputs = widths
        self.space = NormedConv(inputs, middle, (1, side, side), (1, stride, stride), rngs=rngs)
        self.time = NormedConv(middle, outputs, (3, 1, 1), (time_stride, 1, 1), rngs=rngs)

    def __call__(self, x: Maps) -> Maps:
        return self.time(nnx.relu(self.space(x)))


class Block(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        # The paper's M, for as many weights as 3 x 3 x 3 has. torchvision uses it for both halves.
        middle = 27 * inputs * outputs // (9 * inputs + 3 * outputs)
        stride = 1 if inputs == outputs else 2
        self.first = Conv2Plus1D((inputs, middle, outputs), 3, stride, stride, rngs=rngs)
        self.second = Conv2Plus1D((outputs, middle, outputs), rngs=rngs)
        self.shortcut = (
            None if stride == 1 else NormedConv(inputs, outputs, (1, 1, 1), (2, 2, 2), rngs=rngs)
        )

    def __call__(self, x: Maps) -> Maps:
        residual = self.second(nnx.relu(self.first(x)))
        return nnx.relu(residual + (x if self.shortcut is None else self.shortcut(x)))


class R2Plus1D(nnx.Module):
    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.stem = Conv2Plus1D((3, 45, 64), side=7, stride=2, rngs=rngs)
        pairs = zip((64, *_WIDTHS[:-1]), _WIDTHS, strict=True)
        self.blocks = nnx.List([Block(inputs, outputs, rngs=rngs) for inputs, outputs in pairs])

    def __call__(
        self, clips: UInt8[Array, "batch frames height breadth 3"]
    ) -> Float[Array, "batch 512"]:
        """The mean of the last stage's features."""
        x = nnx.relu(self.stem((clips / 255 - jnp.array(_PIXEL_MEAN)) / jnp.array(_PIXEL_STD)))
        for block in self.blocks:
            x = block(x)
        return x.mean((1, 2, 3))


def rename_weights(source: hub.Weights, origin: str) -> hub.Weights:
    if any(name.startswith("layer1.2.") for name in source):
        raise InputError(
            f"{origin} is a deeper R(2+1)D than torchvision's r2plus1d_18. Give that one, or "
            "export this as an .onnx file."
        )
    renamer = Renamer(source, origin)

    def pair(ours: str, theirs: str, last_norm: str) -> None:
        normed_conv.rename(renamer, f"{ours}.space", f"{theirs}.0", f"{theirs}.1")
        normed_conv.rename(renamer, f"{ours}.time", f"{theirs}.3", last_norm)

    pair("stem", "stem", "stem.4")
    for block in range(len(_WIDTHS)):
        ours, theirs = f"blocks.{block}", f"layer{block // 2 + 1}.{block % 2}"
        pair(f"{ours}.first", f"{theirs}.conv1.0", f"{theirs}.conv1.1")
        pair(f"{ours}.second", f"{theirs}.conv2.0", f"{theirs}.conv2.1")
        if block and not block % 2:
            shortcut = f"{theirs}.downsample"
            normed_conv.rename(renamer, f"{ours}.shortcut", f"{shortcut}.0", f"{shortcut}.1")
    return renamer.result()
