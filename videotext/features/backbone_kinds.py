"""Opens the backbone that `--backbone` names."""

import os
from pathlib import Path

from videotext import extras
from videotext.errors import InputError
from videotext.features import onnx_model
from videotext.features.backbone import Backbone
from videotext.io import files

DEFAULT = "google/siglip-base-patch16-224"
_CHECKPOINT_SUFFIXES = (".pt", ".pth", ".safetensors")


def open_backbone(
    name: files.PathLike | None = None, as_stored: bool = False, precision: str = "float32"
) -> Backbone:
    """A SigLIP, DINOv2 or VideoMAE by hub name or folder, an I3D or R(2+1)D checkpoint, or ONNX.

    A caller that compares its extractor with a stored record sets `as_stored`. That record then
    settles what the backbone's own files leave open.
    """
    extras.require("av", "video")  # once here, and not as the fault of every video
    if precision != "float32":
        from videotext.engine.precision import resolve  # which loads JAX

        precision = resolve(precision)
    opened = _open(os.fspath(name or DEFAULT))
    if opened.assumption and not as_stored:
        raise InputError(opened.assumption)
    return opened if precision == "float32" else opened.in_precision(precision)


def _open(name: str) -> Backbone:
    path = Path(name).expanduser()
    if os.path.isfile(path) and path.suffix.lower() not in _CHECKPOINT_SUFFIXES:
        return onnx_model.OnnxBackbone(path)
    is_file_name = name.lower().endswith((".onnx", *_CHECKPOINT_SUFFIXES))
    is_path = is_file_name or name.startswith(("/", ".", "~"))
    if files.is_remote(name) or (is_path and not os.path.exists(path)):
        raise InputError(f"There is no backbone at {name}. Give a local path, or a hub name.")
    from videotext.features import flax_models  # which loads JAX

    return (
        flax_models.open_checkpoint(path) if os.path.isfile(path) else flax_models.open_model(name)
    )
