"""A run's folder: its format, config and assets, and what may change when it resumes."""

import dataclasses
import functools
import json
import logging
from typing import Any

from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from videotext.engine.task import Task
from videotext.engine.workdir import user_model
from videotext.engine.workdir.checkpoints import Checkpoints
from videotext.engine.workdir.exported import ExportedWeights, text_model_in
from videotext.errors import InputError, listing
from videotext.io import files
from videotext.settings import MeshSettings, OptimizerSettings, TrainSettings, settings_from

FORMAT_VERSION = 2
"""2 added a run's own classes, its calibration and exports. 1 lacks them, and opens as it is."""

_log = logging.getLogger(__name__)
_FIXED = ("task", "seed", "init_from", "model.", "data.", "train.batch_size", "train.group_size")
# The data's fingerprint stands for these paths.
_MAY_MOVE = ("data.source", "data.fasttext", "data.backbone")
# How a run is logged and fitted into memory, which leaves its result as it is.
_INCIDENTAL = (
    *("train.log_every", "train.checkpoint_every", "train.eval_batch_size"),
    *("train.accumulation", "train.remat", "train.fused_attention", "mesh."),
)
_SECTIONS = {"train": TrainSettings, "optimizer": OptimizerSettings, "mesh": MeshSettings}


def _keys_in_effect(task: Task) -> dict[str, Any]:
    """By dotted name. A setting that the config lacks has the value that the task gives it."""
    keys = task.config.to_dict()
    sections: dict[str, Any] = {
        name: settings_from(kind, keys[name]) for name, kind in _SECTIONS.items()
    }
    for name, section in (sections | {"model": getattr(task, "settings", None)}).items():
        if dataclasses.is_dataclass(section):
            keys[name] = vars(section) | keys[name]
    return flatten_dict(json.loads(json.dumps(keys)), sep=".")


def _listed(changes: dict[str, tuple[Any, Any]], keys: list[str]) -> str:
    return listing(f"{key}: was {changes[key][0]!r}, now {changes[key][1]!r}" for key in keys)


class Workdir:
    """The folder of a run, an import or an export, on a disk or in a bucket."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = files.absolute(path)

    @functools.cached_property
    def checkpoints(self) -> Checkpoints:
        export = self.manifest().get("export") if (self.path / "manifest.json").exists() else None
        return (
            ExportedWeights(self.path, export) if export else Checkpoints(self.path / "checkpoints")
        )

    def manifest(self) -> dict[str, Any]:
        """`manifest.json`. It refuses a folder that is no workdir, or is of a newer format."""
        path = self.path / "manifest.json"
        manifest = files.read_json(path) if path.exists() else None
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
            raise InputError(
                f"{self.path} is not a workdir: it has no manifest.json with a format version. "
                "Give the folder of a `train`, an `import` or an `export`."
            )
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {manifest['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade videotext-jax."
            )
        return manifest

    def config(self) -> ConfigDict:
        self.manifest()
        return ConfigDict(files.read_json(self.path / "config.json"))

    def import_model(self) -> None:
        """Makes `model.name` importable, if it is a file of the user's that the run keeps."""
        user_model.import_kept(self.path, self.config().model.name)

    def assets(self) -> dict[str, Any]:
        """What the task stored to build its model: the tokenizer, the classes and the like."""
        assets = files.read_json(self.path / "assets.json")
        if isinstance(self.checkpoints, ExportedWeights) and (text := text_model_in(assets)):
            text["tokenizer"] = self.checkpoints.tokenizer()
        return assets

    def has_run(self) -> bool:
        """Whether there is a checkpoint. Until then, a new run may take the folder over."""
        if self.path.exists() and not self.path.stat().is_directory:
            raise InputError(f"{self.path} is a file. Give a folder as --workdir.")
        ours = ("manifest.json", "config.json", "assets.json", "metrics.jsonl", "results.json")
        taken = [
            name for name in (*ours, "report.html", "checkpoints") if (self.path / name).exists()
        ]
        if taken and "manifest.json" not in taken:
            raise InputError(
                f"{self.path} is not a workdir, and a run would overwrite its {taken[0]}. "
                "Choose another --workdir."
            )
        return bool(taken and self.manifest() and self.checkpoints.steps())

    def create(self, task: Task, data_fingerprint: str | None) -> None:
        """Writes the manifest, config and assets. Imported weights have no data fingerprint."""
        manifest = {"format_version": FORMAT_VERSION, "data_fingerprint": data_fingerprint}
        files.write_json(self.path / "manifest.json", manifest | {"config_changes": []})
        for stale in ("results.json", "report.html"):  # of a run whose checkpoints were deleted
            (self.path / stale).unlink(missing_ok=True)
        files.write_json(self.path / "config.json", task.config.to_dict())
        files.write_text(self.path / "assets.json", json.dumps(task.assets))

    def is_its_data(self, name: str, fingerprint: str) -> bool:
        """Whether the run was trained on this data. Imported weights go by the dataset's name."""
        if (trained_on := self.manifest()["data_fingerprint"]) is not None:
            return trained_on == fingerprint
        results = self.path / "results.json"
        return not results.exists() or files.read_json(results)["data"] == name

    def _changes(self, task: Task) -> dict[str, tuple[Any, Any]]:
        """Any other key that the workdir lacks is about the data, which has its fingerprint."""
        before = _keys_in_effect(type(task)(self.config(), task.assets))
        now = _keys_in_effect(task)
        if not now.get("init_from"):  # only a new run reads it, so a later command may omit it
            before.pop("init_from", None)
        return {key: (old, now.get(key)) for key, old in before.items() if old != now.get(key)}

    def check_same_run(self, task: Task) -> None:
        """Refuses to resume with another model, seed, batch size or data."""
        fingerprint = self.manifest()["data_fingerprint"]
        if isinstance(self.checkpoints, ExportedWeights):
            raise InputError(f"{self.path} is an export, which cannot resume.{self._advice(task)}")
        if fingerprint is None:
            raise InputError(f"{self.path} holds imported weights. Train in another --workdir.")
        changes = self._changes(task)
        if fixed := [key for key in changes if key.startswith(_FIXED) and key not in _MAY_MOVE]:
            raise InputError(
                f"{self.path} holds a run of another model or other data. Restore these keys, or "
                f"choose another --workdir:\n{_listed(changes, fixed)}"
            )
        if task.data_fingerprint() != fingerprint:
            raise InputError(
                f"data.source: {task.config.data.source!r} now holds other data than the run in "
                f"{self.path} was trained on.{self._advice(task)}"
            )

    def _advice(self, task: Task) -> str:
        start = f", with --config.init_from={self.path} to start from these weights"
        return f" Train in another --workdir{start if 'init_from' in task.config else ''}."

    def check_unchanged(self, task: Task, why: str) -> None:
        """For a run that trains no further, whose scores must not pass for another setting's."""
        changes = self._changes(task)
        if unused := [key for key in changes if not key.startswith(_MAY_MOVE + _INCIDENTAL)]:
            raise InputError(f"{why} It cannot use these changes:\n{_listed(changes, unused)}")

    def record_changes(self, task: Task, step: int) -> None:
        """Stores the settings that the run goes on with, and keeps what they replace."""
        if not (changes := self._changes(task)):
            return
        manifest, config = self.manifest(), self.config().to_dict()
        for key, (old, new) in changes.items():
            _log.info("From step %d on, %s is %r, not %r.", step, key, new, old)
            manifest["config_changes"].append({"step": step, "key": key, "from": old, "to": new})
            *sections, name = key.split(".")
            functools.reduce(dict.__getitem__, sections, config)[name] = new
        files.write_json(self.path / "manifest.json", manifest)
        files.write_json(self.path / "config.json", config)
