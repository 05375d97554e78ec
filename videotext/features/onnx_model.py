"""Any model of clips, or of single frames, as an ONNX file with its settings in MODEL.json."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import einops
import numpy as np
from jaxtyping import Float

from videotext import extras, settings
from videotext.errors import InputError
from videotext.features import backbone, windows
from videotext.features.records import Extractor
from videotext.io import files

_LAYOUTS = ("NCTHW", "NTCHW", "NTHWC", "NCHW", "NHWC")
_TYPES = {"float": "float32", "float16": "float16", "double": "float64", "uint8": "uint8"}
_KEYS = ("size", "resize", "stretch", "mean", "std", "layout")
_FATAL_ONLY = 4


class OnnxBackbone(backbone.Backbone):
    """The model's first output is the feature, averaged over any time, space or tokens."""

    def __init__(self, path: Path) -> None:
        options = extras.require("onnxruntime", "video").SessionOptions()
        options.log_severity_level = _FATAL_ONLY  # its errors are raised too
        try:
            self._session = extras.onnx_session(path, options)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(
                f"{path} is not an ONNX model that can be loaded ({error!s:.300}). Copy it again, "
                "with any .data file beside it."
            ) from None
        if len(inputs := self._session.get_inputs()) != 1:
            raise InputError(f"{path} has {len(inputs)} inputs. Export it to take only a clip.")
        self._path, self._json, self._input = path, path.with_suffix(".json"), inputs[0]
        self._dtype = _TYPES.get(self._input.type.removeprefix("tensor(").removesuffix(")"))
        if self._dtype is None:
            raise InputError(f"{path} takes a {self._input.type}. Export it for floats, or uint8.")
        given = _read(self._json)
        sizes = [size if isinstance(size, int) and size > 0 else None for size in self._input.shape]
        self._layout = _layout(path, sizes, given.get("layout"))
        fixed = dict(zip(self._layout, sizes, strict=True))
        self._batch, self.framing = fixed["N"] or 1, _framing(fixed, given, self._json)
        if self._dtype == "uint8" and "mean" in given:
            raise InputError(
                f"{self._json}: the model takes raw uint8 pixels. Remove mean and std."
            )
        imagenet = f'{{"mean": {[*backbone.IMAGENET_MEAN]}, "std": {[*backbone.IMAGENET_STD]}}}'
        if self._dtype != "uint8" and "mean" not in given:
            self.assumption = (
                f"{path} does not say how its pixels are normalised. Write the mean and std that "
                f"it was trained with, for RGB from 0 to 1, in {self._json}. For ImageNet's, write "
                f'{imagenet}. If it takes pixels from 0 to 1, write {{"mean": 0, "std": 1}}.'
            )
        self._mean, self._std = (
            np.broadcast_to(given.get(key, usual), 3).astype(float).tolist()
            for key, usual in (("mean", backbone.IMAGENET_MEAN), ("std", backbone.IMAGENET_STD))
        )
        shape = (self.framing.frames, self.framing.height, self.framing.width, 3)
        width, scaling = len(self.encode(np.zeros(shape, np.uint8))), (self._mean, self._std)
        digest = backbone.digest_of(_files_of(path), self.framing, *scaling, self._layout)
        self.extractor = Extractor(digest, width, "onnx", path.name)

    def encode(self, clip: windows.Clip) -> Float[np.ndarray, " width"]:
        pixels, axes = (clip, "T H W C") if "T" in self._layout else (clip[0], "H W C")
        if self._dtype != "uint8":
            pixels = (pixels / np.float32(255) - np.float32(self._mean)) / np.float32(self._std)
        pixels = einops.repeat(pixels, f"{axes} -> {' '.join(self._layout)}", N=self._batch)
        feed = {self._input.name: np.ascontiguousarray(pixels, self._dtype)}
        try:
            first = self._session.get_outputs()[0].name
            output = np.asarray(self._session.run([first], feed)[0], np.float32)
        except Exception as error:
            raise InputError(
                f"{self._path} failed on an input of {list(pixels.shape)} ({error!s:.300}). "
                f"Check size and layout in {self._json}."
            ) from None
        if output.ndim > 1 and len(output) == len(pixels):
            output = output[0]
        fault = f"{self._path} gives {list(output.shape)}. Export it to give a vector of features."
        if not output.ndim or not output.size:
            raise InputError(fault)
        # Tokens come before their width; a map has its channels where the input has its colours.
        is_tokens = output.ndim == 2 and output.shape[-1] > 1
        channels = -1 if is_tokens or (output.ndim > 2 and self._layout[-1] == "C") else 0
        if output.ndim > 2 and not channels and output.shape[-1] > self.framing.width:
            self.assumption = fault  # No map is wider than its frame: Swin has its channels last.
        return np.moveaxis(output, channels, 0).reshape(output.shape[channels], -1).mean(1)


def _framing(fixed: dict[str, int | None], given: dict[str, Any], path: Path) -> windows.Framing:
    height, width = (fixed[axis] or given.get("size") for axis in "HW")
    if not (height and width):
        raise InputError(
            f'The model takes frames of any size. Put {{"size": 224}}, say, in {path}.'
        )
    if (size := given.get("size", height)) != height:
        raise InputError(f"{path}: size is {size}, and the model's is {height}. Remove it.")
    frames = fixed.get("T", 1) or windows.WINDOW
    framing = windows.Framing(frames, height, width, given.get("resize", min(height, width)))
    return windows.stretched(framing, given["stretch"], path) if "stretch" in given else framing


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
            holds = type(value) is int and 0 < value <= windows.MAX_SIDE
            rule = f"a number of pixels, up to {windows.MAX_SIDE}"
        else:
            numbers = value if isinstance(value, list) else [value] * 3
            least = 0 if key == "std" else -math.inf
            in_range = (type(x) in (int, float) and least < x < math.inf for x in numbers)
            holds = len(numbers) == 3 and all(in_range)
            rule = "one number or three, for pixels from 0 to 1, and std above 0"
        if not holds:
            raise InputError(f"{path}: {key} is {value!r}, but it must be {rule}.")
    if ("mean" in given) != ("std" in given):
        raise InputError(f"{path} gives only one of mean and std. Give both.")
    if given.keys() >= {"resize", "stretch"}:
        raise InputError(f"{path} gives both resize and stretch. Keep one.")
    return given


def _files_of(path: Path) -> list[Path]:
    """The model, and the files in which it keeps its weights."""
    if path.suffix.lower() == ".ort":  # ONNX Runtime's own format, which is one file
        return [path]
    model = extras.require("onnx", "video").load(path, "protobuf", load_external_data=False)
    names = set(_locations(model))
    return [path, *filter(Path.is_file, (path.parent / name for name in sorted(names)))]


def _locations(part: Any) -> Iterator[str]:
    """The files that tensors name, in any graph, attribute or function of a model."""
    if getattr(part, "key", None) == "location":
        yield part.value
    for field, value in part.ListFields():
        if field.message_type:
            for inner in value if isinstance(value, Sequence) else [value]:
                yield from _locations(inner)
