"""Opens the backbone that `--backbone` names. Each kind imports only its own runtime."""

import os
from pathlib import Path

from videotext import extras
from videotext.errors import InputError
from videotext.features.backbone import Backbone
from videotext.io import files

DEFAULT = "facebook/dinov2-small"
_CHECKPOINT_SUFFIXES = (".pt", ".pth", ".safetensors")


def open_backbone(name: files.PathLike | None = None) -> Backbone:
    """A DINOv2 or a VideoMAE by hub name or folder, an I3D or R(2+1)D checkpoint, or ONNX."""
    extras.require("av", "video")  # once here, and not as the fault of every video
    name = os.fspath(name or DEFAULT)
    path = Path(name).expanduser()
    if os.path.isfile(path) and path.suffix.lower() in _CHECKPOINT_SUFFIXES:
        from videotext.features import flax_models

        return flax_models.CheckpointBackbone(path)
    if os.path.isfile(path):
        from videotext.features import onnx_model

        return onnx_model.OnnxBackbone(path)
    is_file_name = name.lower().endswith((".onnx", *_CHECKPOINT_SUFFIXES))
    is_path = is_file_name or name.startswith(("/", ".", "~"))
    if files.is_remote(name) or (is_path and not os.path.isdir(path)):
        raise InputError(f"There is no backbone at {name}. Give a local path, or a hub name.")
    from videotext.features import flax_models

    return flax_models.open_model(name)
