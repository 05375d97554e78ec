"""What an ONNX model takes: told from its input's shape, and from MODEL.json beside it."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import einops
import numpy as np

from videotext import files, settings
from videotext.errors import InputError
from videotext.features import backbone, framings, windows

_log = logging.getLogger(__name__)

_LAYOUTS = ("NCTHW", "NTCHW", "NTHWC", "NCHW", "NHWC")
_TYPES = {"float": "float32", "float16": "float16", "double": "float64", "uint8": "uint8"}
_KEYS = ("size", "resize", "stretch", "mean", "std", "layout")


@dataclasses.dataclass(frozen=True)
class ModelInput:
    layout: str
    batch: int
    dtype: str
    framing: windows.Framing
    mean: tuple[float, ...]  # of pixels from 0 to 1
    std: tuple[float, ...]

    def of(self, clip: windows.Clip) -> np.ndarray:
        pixels: np.ndarray = clip if "T" in self.layout else clip[0]
        if self.dtype != "uint8":
            mean, std = (np.array(x, np.float32) for x in (self.mean, self.std))
            pixels = (pixels / np.float32(255) - mean) / std
        axes = "T H W C" if "T" in self.layout else "H W C"
        laid_out = einops.repeat(pixels, f"{axes} -> {' '.join(self.layout)}", N=self.batch)
        return np.ascontiguousarray(laid_out, self.dtype)


def describe(model: Path, shape: Sequence[Any], onnx_type: str) -> ModelInput:
    path = model.with_suffix(".json")
    given = _read(path)
    dtype = _TYPES.get(onnx_type.removeprefix("tensor(").removesuffix(")"))
    if dtype is None:
        raise InputError(f"{model} takes a {onnx_type}. Export it to take floats, or uint8.")
    sizes = [size if isinstance(size, int) and size > 0 else None for size in shape]
    layout = _layout(model, sizes, given.get("layout"))
    fixed = dict(zip(layout, sizes, strict=True))
    height, width = (fixed[axis] or given.get("size") for axis in "HW")
    if not (height and width):
        raise InputError(f'{model} takes frames of any size. Put {{"size": 224}}, say, in {path}.')
    if given.get("size", height) != height:
        raise InputError(
            f"{path}: size is {given['size']}, and the model's is {height}. Remove it."
        )
    if dtype == "uint8" and given.keys() & {"mean", "std"}:
        raise InputError(f"{path}: the model takes raw uint8 pixels. Remove mean and std.")
    if dtype != "uint8" and not given.keys() >= {"mean", "std"}:
        _log.warning("%s gives no mean and std for the pixels, so ImageNet's are used.", path)
    frames = fixed.get("T", 1) or windows.WINDOW
    framing = windows.Framing(frames, height, width, given.get("resize", min(height, width)))
    if "stretch" in given:
        framing = framings.stretched(framing, given["stretch"], path)
    mean = tuple(map(float, np.broadcast_to(given.get("mean", backbone.IMAGENET_MEAN), 3)))
    std = tuple(map(float, np.broadcast_to(given.get("std", backbone.IMAGENET_STD), 3)))
    return ModelInput(layout, fixed["N"] or 1, dtype, framing, mean, std)


def _layout(model: Path, sizes: list[int | None], given: str | None) -> str:
    possible = [layout for layout in _LAYOUTS if len(layout) == len(sizes)]
    fitting = [layout for layout in possible if sizes[layout.index("C")] == 3]
    if given in possible and sizes[given.index("C")] in (3, None):
        return given
    if len(fitting) == 1 and given is None:
        return fitting[0]
    shape = [size or "any" for size in sizes]
    if not possible:
        raise InputError(
            f"{model} takes {shape}. Export it to take a batch of RGB clips or frames."
        )
    raise InputError(
        f"{model} takes {shape}. Say which axis has the 3 colours: set layout in "
        f"{model.with_suffix('.json')} to one of {', '.join(fitting or possible)}."
    )


def _read(path: Path) -> dict[str, Any]:
    given = files.read_json(path) if path.exists() else {}
    if not isinstance(given, dict):
        raise InputError(f"{path} must be a JSON object with any of {', '.join(_KEYS)}.")
    for key, value in given.items():
        if key not in _KEYS:
            raise InputError(f"{path} has an unknown key {key}. {settings.suggestion(key, _KEYS)}")
        if key == "stretch":  # checked against the model's size
            continue
        if key == "layout":
            holds, rule = value in _LAYOUTS, f"one of {', '.join(_LAYOUTS)}"
        elif key in ("size", "resize"):
            holds = type(value) is int and 0 < value <= framings.MAX_SIDE
            rule = f"a number of pixels, up to {framings.MAX_SIDE}"
        else:
            numbers = value if isinstance(value, list) else [value] * 3
            least = 0 if key == "std" else -math.inf
            holds = [type(x) in (int, float) and least < x < math.inf for x in numbers] == [
                True
            ] * 3
            rule = "one number or three, for pixels from 0 to 1, and std above 0"
        if not holds:
            raise InputError(f"{path}: {key} is {value!r}, but it must be {rule}.")
    if ("mean" in given) != ("std" in given):
        raise InputError(f"{path} gives only one of mean and std. Give both.")
    if given.keys() >= {"resize", "stretch"}:
        raise InputError(f"{path} gives both resize and stretch. Keep one.")
    return given
