"""Finds a pretrained model's files, by hub name or in a folder, and reads its tensors."""

import os
from pathlib import Path

import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that some checkpoints hold)
import numpy as np
import safetensors

from videotext.errors import InputError
from videotext.io import files

Weights = dict[str, np.ndarray]

_SHORT_NAMES = {
    "roberta-base": "FacebookAI/roberta-base",
    "distilroberta-base": "distilbert/distilroberta-base",
    "bert-base-uncased": "google-bert/bert-base-uncased",
    "distilbert-base-uncased": "distilbert/distilbert-base-uncased",
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
}


def locate(model: str) -> str:
    """The folder or the full hub name that `model` means, without its revision."""
    folder, name = os.path.expanduser(model), model.partition("@")[0]
    return folder if os.path.isdir(folder) else _SHORT_NAMES.get(name, name)


def revision_of(model: str) -> str | None:
    """The commit, tag or branch of a hub name that is written NAME@REVISION."""
    return None if os.path.isdir(locate(model)) else model.partition("@")[2] or None


def model_file(model: str, name: str) -> Path:
    """The local path of one of a model's files, downloaded if need be."""
    location = locate(model)
    if os.path.isdir(location):
        if not Path(location, name).is_file():
            raise InputError(f"{location} has no {name}. Save the model with save_pretrained.")
        return Path(location, name)
    try:
        return Path(huggingface_hub.hf_hub_download(location, name, revision=revision_of(model)))
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{model!r} is not a folder, and its {name} could not be had from the Hugging Face "
            f"hub ({cause}). Check the name and the connection, or give a folder."
        ) from None


def read_safetensors(path: str | os.PathLike[str]) -> Weights:
    """Every tensor of the file, floats as float32."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{path} is not a whole safetensors file ({error}). Copy it again."
        ) from None
    return {
        name: tensor if tensor.dtype.kind in "iub" else tensor.astype(np.float32, copy=False)
        for name, tensor in tensors.items()
    }


def read_checkpoint(model: str) -> Weights:
    """Every tensor of a model, whether it was saved in one file or in shards."""
    try:
        path = model_file(model, "model.safetensors")
    except InputError as no_single_file:
        try:
            index = model_file(model, "model.safetensors.index.json")
        except InputError:
            raise no_single_file from None
    else:
        return read_safetensors(path)
    listed = files.read_json(index)
    shards = listed.get("weight_map") if isinstance(listed, dict) else None
    if not isinstance(shards, dict):
        raise InputError(f"{index} has no weight_map. Save the model with save_pretrained.")
    weights: Weights = {}
    for shard in sorted({Path(str(name)).name for name in shards.values()}):
        weights |= read_safetensors(model_file(model, shard))
    return weights
