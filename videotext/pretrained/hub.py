"""Finds a pretrained model's files, by hub name or in a folder, and reads its tensors."""

import os
import re
from pathlib import Path
from typing import Any, NoReturn

import huggingface_hub

from videotext.errors import InputError
from videotext.io import files, hub_errors
from videotext.pretrained.torch_checkpoint import Weights, read_safetensors, read_state_dict

IMAGE_PROCESSOR = "preprocessor_config.json"
_SHORT_NAMES = {
    "roberta-base": "FacebookAI/roberta-base",
    "distilroberta-base": "distilbert/distilroberta-base",
    "bert-base-uncased": "google-bert/bert-base-uncased",
    "distilbert-base-uncased": "distilbert/distilbert-base-uncased",
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
    "xlm-roberta-base": "FacebookAI/xlm-roberta-base",
    "paraphrase-multilingual-MiniLM-L12-v2": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ),
    "bertweet-base": "vinai/bertweet-base",
}
_CHECKPOINTS = (  # in order of preference
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def locate(model: str) -> str:
    """The folder or the full hub name that `model` means, without its revision."""
    folder, name = os.path.expanduser(model), model.partition("@")[0]
    return folder if os.path.isdir(folder) else _SHORT_NAMES.get(name, name)


def revision_of(model: str) -> str | None:
    """The commit, tag or branch of a hub name that is written NAME@REVISION."""
    return None if os.path.isdir(locate(model)) else model.partition("@")[2] or None


def commit_of(model: str) -> str | None:
    """The commit that a hub name stands for at present. A folder has none."""
    if os.path.isdir(locate(model)):
        return None
    snapshot = model_file(model, "config.json").parent.name
    return snapshot if re.fullmatch("[0-9a-f]{40}", snapshot) else None


def pinned(model: str, commit: str | None) -> str:
    """The name that means this commit of the model, if there is one."""
    return f"{locate(model)}@{commit}" if commit and not os.path.isdir(locate(model)) else model


def model_file(model: str, name: str) -> Path:
    """The local path of one of a model's files, downloaded if need be."""
    location = locate(model)
    if os.path.isdir(location):
        if not Path(location, name).is_file():
            raise hub_errors.AbsentFileError(
                f"{location} has no {name}. Save the model with save_pretrained."
            )
        return Path(location, name)
    with hub_errors.explained(f"{model!r} is not a folder, and its {name}", "give a folder"):
        return Path(huggingface_hub.hf_hub_download(location, name, revision=revision_of(model)))


class _Config(dict[str, Any]):
    path: Path

    def __missing__(self, key: str) -> NoReturn:
        raise InputError(f"{self.path} lacks {key!r}. Save the model with save_pretrained.")


def read_config(model: str, name: str = "config.json") -> dict[str, Any]:
    """One of a model's JSON files. To look up a key that it lacks raises InputError."""
    content = files.read_json(path := model_file(model, name))
    config = _Config(content if isinstance(content, dict) else {})
    config.path = path
    return config


def read_image_processor(model: str) -> dict[str, Any]:
    """Empty for a folder that was saved without one."""
    is_bare = os.path.isdir(folder := locate(model)) and not Path(folder, IMAGE_PROCESSOR).exists()
    return {} if is_bare else read_config(model, IMAGE_PROCESSOR)


def read_checkpoint(model: str, lazily: bool = False) -> Weights:
    """Every tensor of a model, saved as safetensors or by PyTorch, in one file or in shards."""
    index = _checkpoint_file(model)

    def read(path: Path) -> Weights:
        return (
            read_safetensors(path, lazily) if "safetensors" in index.name else read_state_dict(path)
        )

    if index.suffix != ".json":
        return read(index)
    listed = files.read_json(index)
    shards = listed.get("weight_map") if isinstance(listed, dict) else None
    if not isinstance(shards, dict):
        raise InputError(f"{index} has no weight_map. Save the model with save_pretrained.")
    weights: Weights = {}
    for shard in sorted({Path(str(name)).name for name in shards.values()}):
        weights |= read(model_file(model, shard))
    return weights


def _checkpoint_file(model: str) -> Path:
    faults = []
    # Asking a hub that is down for a file that is not in the cache takes all of its retries.
    for name in sorted(_CHECKPOINTS, key=lambda name: not _is_cached(model, name)):
        try:
            return model_file(model, name)
        except hub_errors.AbsentFileError as fault:
            faults.append(fault)
    raise InputError(f"{faults[0]} Shards, or a pytorch_model.bin, would do as well.")


def _is_cached(model: str, name: str) -> bool:
    if os.path.isdir(location := locate(model)):
        return False
    with hub_errors.explained(f"{model!r} is not a folder, and its {name}", "give a folder"):
        found = huggingface_hub.try_to_load_from_cache(location, name, revision=revision_of(model))
    return isinstance(found, str)
