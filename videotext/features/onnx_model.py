"""Any model of clips, or of single frames, as an ONNX file with an optional MODEL.json."""

import dataclasses
import logging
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

_log = logging.getLogger(__name__)

_LAYOUTS = ("NCTHW", "NTCHW", "NTHWC", "NCHW", "NHWC")
_TYPES = {"float": "float32", "float16": "float16", "double": "float64", "uint8": "uint8"}
_KEYS = ("size", "resize", "stretch", "mean", "std", "layout")
_FATAL_ONLY = 4


@dataclasses.dataclass(frozen=True)
class ModelInput:
    """The layout, type and pixel scaling in which an ONNX model takes a clip."""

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
    """What a model takes, from its input's shape and type and from the MODEL.json beside it."""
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
        framing = windows.stretched(framing, given["stretch"], path)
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


class OnnxBackbone(backbone.Backbone):
    """The model's first output is the feature, averaged over any time, space or tokens."""

    def __init__(self, path: Path) -> None:
        options = extras.require("onnxruntime", "video").SessionOptions()
        options.log_severity_level = _FATAL_ONLY  # its errors are raised too
        self._path = path
        try:
            self._session = extras.onnx_session(path, options)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(
                f"{path} is not an ONNX model that can be loaded ({_cause(error)}). Copy it again, "
                "with any .data file beside it."
            ) from None
        if len(inputs := self._session.get_inputs()) != 1:
            raise InputError(f"{path} has {len(inputs)} inputs. Export it to take only a clip.")
        self._name = inputs[0].name
        self._input = taken = describe(path, inputs[0].shape, inputs[0].type)
        self.framing = framing = taken.framing
        blank = np.zeros((framing.frames, framing.height, framing.width, 3), np.uint8)
        digest = backbone.digest_of(_files_of(path), framing, taken.mean, taken.std, taken.layout)
        self.extractor = Extractor(digest, len(self.encode(blank)), "onnx", path.name)

    def encode(self, clip: windows.Clip) -> Float[np.ndarray, " width"]:
        pixels = self._input.of(clip)
        try:
            first = self._session.get_outputs()[0].name
            output = np.asarray(self._session.run([first], {self._name: pixels})[0], np.float32)
        except Exception as error:
            raise InputError(
                f"{self._path} failed on an input of {list(pixels.shape)} ({_cause(error)}). "
                f"Check size and layout in {self._path.with_suffix('.json')}."
            ) from None
        if output.ndim > 1 and len(output) == len(pixels):
            output = output[0]
        if not output.ndim or not output.size:
            raise InputError(f"{self._path} gives {list(output.shape)}, not a vector of features.")
        # Tokens come before their width; a map has its channels where the input has its colours.
        is_tokens = output.ndim == 2 and output.shape[-1] > 1
        channels = -1 if is_tokens or (output.ndim > 2 and self._input.layout[-1] == "C") else 0
        return np.moveaxis(output, channels, 0).reshape(output.shape[channels], -1).mean(1)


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


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
