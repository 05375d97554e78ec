"""DINOv2 and VideoMAE as backbones, by hub name or from a folder."""

import abc
import dataclasses
import os
from typing import Any

from flax import nnx
from jaxtyping import Array, Float

from videotext import files
from videotext.errors import InputError
from videotext.features import backbone, framings, windows
from videotext.features.jitted import Clips, JittedBackbone
from videotext.features.records import Extractor
from videotext.pretrained import dinov2, hub, loading, videomae, vit

_PROCESSOR = "preprocessor_config.json"
_DINOV2_SIDE = 224  # its own, 518, is five times the work


class _FlaxBackbone(JittedBackbone):
    def __init__(self, model: str, config: dict[str, Any], processor: dict[str, Any]) -> None:
        settings, frames = self._read_config(model, config, processor)
        self.settings: Any = dataclasses.replace(
            settings,
            pixel_mean=tuple(processor.get("image_mean", backbone.IMAGENET_MEAN)),
            pixel_std=tuple(processor.get("image_std", backbone.IMAGENET_STD)),
        )
        side = settings.image_side
        self.framing = windows.Framing(frames, side, side, _side(processor.get("size")) or side)
        if "stretch" in processor:  # a key of our own, so that no other folder's digest changes
            where = f"{model}/{_PROCESSOR}"
            self.framing = framings.stretched(self.framing, processor["stretch"], where)
        self._path = hub.model_file(model, "model.safetensors")
        scaling = (self.settings.pixel_mean, self.settings.pixel_std)
        digest = backbone.digest_of([self._path], self.framing, *scaling, settings.heads)
        location = hub.locate(model)
        on_hub = not os.path.isdir(location)
        name = location if on_hub else files.absolute(location).name
        self.extractor = Extractor(digest, settings.width, config["model_type"], name, on_hub)

    @abc.abstractmethod
    def _read_config(
        self, model: str, config: dict[str, Any], processor: dict[str, Any]
    ) -> tuple[vit.ViTSettings, int]:
        """The architecture, and how many frames of a window it sees."""

    @abc.abstractmethod
    def _load(self, source: hub.Weights, origin: str) -> nnx.Module: ...

    def _model(self) -> nnx.Module:
        return self._load(hub.read_safetensors(self._path), str(self._path))


class Dinov2(_FlaxBackbone):
    """The class token of one frame, the middle one of each window."""

    def _read_config(
        self, model: str, config: dict[str, Any], processor: dict[str, Any]
    ) -> tuple[vit.ViTSettings, int]:
        side = _side(processor.get("crop_size")) or min(config["image_size"], _DINOV2_SIDE)
        return dinov2.settings_from(config, model, side - side % config["patch_size"]), 1

    def _load(self, source: hub.Weights, origin: str) -> nnx.Module:
        weights = dinov2.rename_weights(source, self.settings, origin)
        return loading.with_weights(lambda rngs: vit.ViT(self.settings, rngs=rngs), weights, origin)

    def _pooled(self, model: vit.ViT, clips: Clips) -> Float[Array, "batch width"]:
        return model(clips[:, 0])[:, 0]


class VideoMAE(_FlaxBackbone):
    def _read_config(
        self, model: str, config: dict[str, Any], processor: dict[str, Any]
    ) -> tuple[vit.ViTSettings, int]:
        settings = videomae.settings_from(config, model)
        return settings, settings.frames

    def _load(self, source: hub.Weights, origin: str) -> nnx.Module:
        weights = videomae.rename_weights(source, self.settings, origin)
        return loading.with_weights(
            lambda rngs: videomae.VideoMAE(self.settings, rngs=rngs), weights, origin
        )

    def _pooled(self, model: videomae.VideoMAE, clips: Clips) -> Float[Array, "batch width"]:
        return model(clips)


def _side(size: Any) -> int | None:
    """A processor gives a size as a number, a shortest edge, or a height and a width."""
    return size.get("shortest_edge") or size.get("height") if isinstance(size, dict) else size


def open_model(model: str) -> backbone.Backbone:
    path = hub.model_file(model, "config.json")
    config = files.read_json(path)
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in ("dinov2", "videomae"):
        raise InputError(
            f"{model} is a {family} model. Give as --backbone a DINOv2, a VideoMAE, or any other "
            "model exported as an .onnx file."
        )
    bare = os.path.isdir(hub.locate(model)) and not path.with_name(_PROCESSOR).exists()
    processor = {} if bare else files.read_json(hub.model_file(model, _PROCESSOR))
    try:
        return (Dinov2 if family == "dinov2" else VideoMAE)(model, config, processor)
    except KeyError as key:
        raise InputError(f"{path} lacks {key}. Save the model with save_pretrained.") from None
