"""I3D's RGB stream (Carreira and Zisserman, 2017), for inference, without its classifier."""

import dataclasses
import functools

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.vision import normed_conv
from videotext.pretrained.vision.normed_conv import Extent, Maps, NormedConv
from videotext.pretrained.weights import Renamer

WIDTH = 1024

# Inception-v1's modules: 1 x 1; two pairs of a reduction and a 3 x 3; the pool's projection.
_MODULES = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}
_POOLS_BEFORE = {
    "3b": ((1, 3, 3), (1, 2, 2)),
    "4b": ((3, 3, 3), (2, 2, 2)),
    "5b": ((2, 2, 2), (2, 2, 2)),
}
_STEM = ("1a_7x7", "2b_1x1", "2c_3x3")
_POINT, _CUBE = (1, 1, 1), (3, 3, 3)


@dataclasses.dataclass(frozen=True)
class Port:
    """How a PyTorch port of the authors' TensorFlow model names its weights, and its epsilon."""

    stem: str
    module: str
    units: tuple[str, ...]
    norm: str
    epsilon: float

    @property
    def first_weight(self) -> str:
        return f"{self.stem}_{_STEM[0]}.conv3d.weight"


PORTS = (
    # github.com/piergiaj/pytorch-i3d
    Port("Conv3d", "Mixed", ("b0", "b1a", "b1b", "b2a", "b2b", "b3b"), "bn", 1e-3),
    # github.com/v-iashin/video_features
    Port(
        "conv3d",
        "mixed",
        ("branch_0", "branch_1.0", "branch_1.1", "branch_2.0", "branch_2.1", "branch_3.1"),
        "batch3d",
        1e-5,
    ),
)


def _pool(x: Maps, size: Extent, strides: Extent) -> Maps:
    return nnx.max_pool(x, size, strides, "SAME")


class Inception(nnx.Module):
    def __init__(
        self, inputs: int, widths: tuple[int, ...], epsilon: float, *, rngs: nnx.Rngs
    ) -> None:
        unit = functools.partial(NormedConv, epsilon=epsilon, rngs=rngs)
        sources = (inputs, inputs, widths[1], inputs, widths[3], inputs)
        sizes = (_POINT, _POINT, _CUBE, _POINT, _CUBE, _POINT)
        self.units = nnx.List(list(map(unit, sources, widths, sizes)))

    def __call__(self, x: Maps) -> Maps:
        point, reduce_wide, wide, reduce_narrow, narrow, project = self.units
        branches = [
            point(x),
            wide(nnx.relu(reduce_wide(x))),
            narrow(nnx.relu(reduce_narrow(x))),
            project(_pool(x, _CUBE, _POINT)),
        ]
        return nnx.relu(jnp.concatenate(branches, axis=-1))


class I3D(nnx.Module):
    def __init__(self, epsilon: float, *, rngs: nnx.Rngs) -> None:
        unit = functools.partial(NormedConv, centred=False, epsilon=epsilon, rngs=rngs)
        self.stem = nnx.List(
            [unit(3, 64, (7, 7, 7), (2, 2, 2)), unit(64, 64, _POINT), unit(64, 192, _CUBE)]
        )
        self.mixed = nnx.List[Inception]()
        inputs = 192
        for widths in _MODULES.values():
            self.mixed.append(Inception(inputs, widths, epsilon, rngs=rngs))
            inputs = widths[0] + widths[2] + widths[4] + widths[5]

    def __call__(
        self, clips: UInt8[Array, "batch 16 height breadth 3"]
    ) -> Float[Array, "batch 1024"]:
        """The mean of the last map, which for 16 frames of 224 is the paper's 2 x 7 x 7 pool."""
        first, reduce, widen = self.stem
        x = _pool(nnx.relu(first(clips / 127.5 - 1)), (1, 3, 3), (1, 2, 2))
        x = nnx.relu(widen(nnx.relu(reduce(x))))
        for name, module in zip(_MODULES, self.mixed, strict=True):
            x = module(_pool(x, *_POOLS_BEFORE[name]) if name in _POOLS_BEFORE else x)
        return x.mean((1, 2, 3))


def rename_weights(source: hub.Weights, port: Port, origin: str) -> hub.Weights:
    if source[port.first_weight].shape[1:2] == (2,):
        raise InputError(f"{origin} is I3D's stream for optical flow. Give its RGB checkpoint.")
    units = {f"stem.{at}": f"{port.stem}_{name}" for at, name in enumerate(_STEM)}
    for module, name in enumerate(_MODULES):
        for at, unit in enumerate(port.units):
            units[f"mixed.{module}.units.{at}"] = f"{port.module}_{name}.{unit}"
    renamer = Renamer(source, origin)
    for ours, theirs in units.items():
        normed_conv.rename(renamer, ours, f"{theirs}.conv3d", f"{theirs}.{port.norm}")
    return renamer.result()
