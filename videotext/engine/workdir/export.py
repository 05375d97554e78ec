"""`export`: a folder with only what predicting needs, which opens wherever a workdir does."""

import copy
import dataclasses
import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath
from ml_collections import ConfigDict

from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.task import Task
from videotext.engine.workdir import user_model
from videotext.engine.workdir.exported import CARD, TOKENIZER, WEIGHTS, text_model_in
from videotext.engine.workdir.folder import FORMAT_VERSION, Workdir
from videotext.errors import InputError
from videotext.io import files
from videotext.report import page

_log = logging.getLogger(__name__)
_INPUTS = ("source", "fasttext", "backbone", "init_from")  # which whoever needs them names again
_PATH = re.compile(r"(~[^/]*|\.\.?|\w+:/)?/")


@dataclasses.dataclass(frozen=True)
class Slimming:
    """For an export that must be small. It is in float16, and takes the rest from the hub."""

    card: str  # what the model card says before its scores


def export(
    task: Task, folder: Workdir, output: files.PathLike, slimming: Slimming | None = None
) -> None:
    """Writes the best weights of the run in `folder`, its assets and a model card to `output`."""
    config, target = folder.config(), files.absolute(output)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is already there. Give a new or an empty folder as --output.")
    devices = Devices()
    spec = ModelSpec(task, devices)
    stored, step = folder.checkpoints.best_weights(spec.shapes)
    assets = copy.deepcopy(task.assets_to_share())
    shared = ModelSpec(type(task)(config, assets), devices).shapes
    # A variable with a row for each training example has none in the shared model.
    weights = {
        name: np.array(stored[name], order="C")
        if stored[name].shape == like.shape
        else np.zeros(like.shape, like.dtype)
        for name, like in shared.items()
    }
    manifest = folder.manifest()
    manifest.update(format_version=FORMAT_VERSION, config_changes=[])
    manifest["export"] = {"step": step, "calibration": folder.checkpoints.calibration(step)}
    text_model = text_model_in(assets)
    config = _without_paths(config, text_model)
    tokenizer = text_model.pop("tokenizer", None)
    if slimming:
        kept = [*spec.trained, *spec.updated_by_model]
        weights = {name: weights[name].astype(np.float16) for name in kept}
        manifest["export"]["frozen_encoder"] = text_model["name"]
        tokenizer = None
    path = folder.path / "results.json"
    results = files.read_json(path) if path.exists() else {}
    about_data = {"data": config.data.name} | {k: results[k] for k in results.keys() & {"subset"}}
    scores = {  # of these weights, on the run's own data
        split: found
        for split, found in results.items()
        if isinstance(found, dict) and "@" not in split and found.get("step") == step
    }
    card = page.render(
        "card.md.jinja",
        config=config,
        assets=assets,
        text_model=text_model,
        results=scores,
        subset=results.get("subset"),
        step=step,
        parameters=spec.parameter_count,
        about=slimming.card if slimming else "",
    )
    code = f"{user_model.FOLDER}/{config.model.name}.py"
    contents = {
        code: (folder.path / code).read_bytes() if (folder.path / code).exists() else None,
        WEIGHTS: safetensors.numpy.save(weights),
        TOKENIZER: tokenizer,
        CARD: card,
        "config.json": _json(config.to_dict()),
        "assets.json": _json(assets),
        "results.json": _json(about_data | scores),
        "manifest.json": _json(manifest),  # last, since it makes the folder one that opens
    }
    _write_all(target, contents)
    _log.info("Exported step %d of %s to %s.", step, folder.path, target)


def _without_paths(config: ConfigDict, text_model: dict[str, Any]) -> ConfigDict:
    """Of a local encoder only the folder's own name is kept, here and in `text_model`."""
    # An encoder that is from no commit of the hub is local, even if it has gone since.
    local = text_model.get("name") if text_model.get("revision", "") is None else None

    def shared(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: shared(name, x) for name, x in value.items()}
        if isinstance(value, list | tuple):
            return [shared(key, x) for x in value]
        if not isinstance(value, str):
            return value
        is_path = _PATH.match(value) or value == local
        if key.endswith("_encoder"):  # a name on the hub has one slash at most
            is_path = is_path or value.count("/") > 1 or os.path.exists(value)
        if key in _INPUTS and (is_path or key != "backbone"):
            return ""
        return os.path.basename(value.rstrip("/")) if is_path else value

    if text_model:
        text_model["name"] = shared("text_encoder", text_model["name"])
    return ConfigDict(shared("", config.to_dict()))


def _json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def _write_all(folder: epath.Path, contents: Mapping[str, str | bytes | None]) -> None:
    try:
        for name, content in contents.items():
            if content:
                with files.atomic_writer(folder / name) as file:
                    file.write(content.encode() if isinstance(content, str) else content)
    except BaseException:
        for name in contents:
            (folder / name).unlink(missing_ok=True)
        raise
