"""A folder of runs, each known by what determines its result, so that none is trained twice."""

import contextlib
import dataclasses
import gc
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from etils import epath
from flax import traverse_util
from ml_collections import ConfigDict

from videotext import loading, settings
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Task
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.io import digests, files
from videotext.studies.definitions import Predictions, Rule, Scorer
from videotext.studies.statistics import Tallies

FORMAT_VERSION = 1

Train = Callable[[ConfigDict, files.PathLike], dict[str, Any]]

_log = logging.getLogger(__name__)
# Where the data lies, and how a run is logged and fitted into memory.
_INCIDENTAL = (
    *("data.source", "data.fasttext", "data.backbone", "data.partial"),
    *("train.log_every", "train.checkpoint_every"),
    *("mesh.", "train.accumulation", "train.remat", "train.eval_batch_size"),
)
_OWN = "model"  # in place of a rule's name
_ID = "run_id.txt"
_DIGITS = 10  # of the digest that ends an id
_LONGEST_NAME = 160
_UNNAMED_KEYS = ("model.name", "model.cuts", "model.read_all")  # the last two go with the size


def flat_keys(config: ConfigDict) -> dict[str, Any]:
    return traverse_util.flatten_dict(config.to_dict(), sep=".")


def determining_keys(task: Task) -> dict[str, Any]:
    """The keys that determine a run's result. It checks them, and reads no data.

    Keys at their defaults are left out, so that a release that adds one still finds its runs.
    """
    config = task.config
    sections = {
        "model": getattr(task, "settings", None),
        "train": settings.settings_from(settings.TrainSettings, config.train),
        "optimizer": settings.settings_from(settings.OptimizerSettings, config.optimizer),
    }
    defaults = {"data.accept_predictions": False, "data.neighbours": True} | {
        f"{name}.{field.name}": field.default
        for name, section in sections.items()
        if section is not None
        for field in dataclasses.fields(section)
    }
    return {
        key: value
        for key, value in sorted(flat_keys(config).items())
        if value != defaults.get(key, "") and not key.startswith(_INCIDENTAL)
    }


def _run_id(task: Task, data_fingerprint: str, trains: bool) -> str:
    keys, config = trains and determining_keys(task), task.config
    digest = digests.of_values([data_fingerprint, keys])[:_DIGITS]
    model = config.model.name if trains else "untrained"
    return re.sub(r"[^\w-]", "_", f"{model}-{config.data.name}-seed{config.seed}-{digest}")


def _readable_name(task: Task, trains: bool) -> str:
    """Such as `vc_csa-csmv_i3d-scales=single-seed0`: the choices that are not the defaults."""
    config = task.config
    words = [config.model.name if trains else "untrained", config.data.name]
    if trains and "." in config.task:  # a control, such as csmv_jax.controls.no_video
        words.append(config.task.rpartition(".")[2])
    for key, value in determining_keys(task).items() if trains else ():
        if key.startswith("model.") and key not in _UNNAMED_KEYS and isinstance(value, str | bool):
            choice = str(value).partition("@")[0].rstrip("/").rpartition("/")[2]
            words.append(f"{key.removeprefix('model.')}={choice}")
    name = re.sub(r"[^\w=-]", "_", "-".join(words))
    return f"{name[:_LONGEST_NAME]}-seed{config.seed}"


def free_memory() -> None:
    jax.clear_caches()  # compiled steps keep their models and data alive
    gc.collect()


class RunStore:
    """Trains the runs that a table asks for, and keeps their tallies."""

    def __init__(self, train: Train, folder: files.PathLike, scorer: Scorer) -> None:
        self.path = files.absolute(folder)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder as --workdir.")
        if (self.path / "manifest.json").exists():
            raise InputError(f"{self.path} holds one run. Give another folder as --workdir.")
        self._train, self._scorer = train, scorer
        self._fingerprints: dict[str, str] = {}
        self.subsets: set[str] = set()  # of published data, among the runs found so far
        self._steps: dict[str, int] = {}  # of a whole run, by its keys
        self._ids: dict[str, str] = {}  # by the name of a run's folder

    def folder(self, config: ConfigDict, rule: Rule | None = None) -> epath.Path:
        """The run's folder, or a free one for it. Its name is what TensorBoard shows."""
        return self._find(config, rule)[0]

    def _find(self, config: ConfigDict, rule: Rule | None) -> tuple[epath.Path, str, ConfigDict]:
        """The run's folder and id, and its config with the defaults that it began with.

        It prepares the data if need be: its content is part of a run's id, and its path is not.
        """
        task = loading.make_task(config)
        data = f"{config.model.name} {config.data.to_json()}"  # models may read different parts
        if data not in self._fingerprints:
            self._fingerprints[data] = task.data_fingerprint()
            self.subsets |= {task.subset()} - {""}
        trains = rule is None or rule.needs_weights
        run_id = _run_id(task, self._fingerprints[data], trains)
        runs = self.path / "runs"
        taken = {path.name for path in runs.iterdir()} if runs.exists() else set()
        for name in sorted(taken):
            if name not in self._ids and (runs / name / _ID).exists():
                self._ids[name] = (runs / name / _ID).read_text()
            known = self._ids.get(name, name)  # older folders are named by their ids
            if known == run_id:
                return runs / name, run_id, config
            stored = runs / name / "config.json"
            if known[:-_DIGITS] == run_id[:-_DIGITS] and stored.exists():
                with contextlib.suppress(InputError):  # which says that it is another run
                    former = task.config_to_resume(config, ConfigDict(files.read_json(stored)))
                    if known == _run_id(
                        loading.make_task(former), self._fingerprints[data], trains
                    ):
                        return runs / name, known, former
        name = _readable_name(task, trains)
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        return runs / next(name for name in names if name not in taken), run_id, config

    def to_train(
        self, config: ConfigDict, rule: Rule | None, splits: Iterable[str]
    ) -> tuple[str, int] | None:
        """The run's id and its steps left, if `tallies` of these splits would have to train it."""
        folder, run_id, config = self._find(config, rule)
        names = {_OWN, rule.name if rule else _OWN}
        is_scored = all(any(_stored(folder, name, x).exists() for name in names) for x in splits)
        if is_scored or (rule and not rule.needs_weights):
            return None
        task = loading.make_task(config)
        seedless = json.dumps(determining_keys(task) | {"seed": 0})
        if seedless not in self._steps:  # counting reads and tokenises the whole split
            train = settings.settings_from(settings.TrainSettings, config.train)
            self._steps[seedless] = TrainingPlan(task.examples("train"), train, 0, 1).steps
        done = Workdir(folder).checkpoints.steps() if Workdir(folder).has_run() else ()
        return run_id, max(self._steps[seedless] - max(done, default=0), 0)

    def tallies(self, config: ConfigDict, rule: Rule | None, split: str) -> Tallies:
        """Trains or resumes the run, unless its tallies are stored."""
        folder, run_id, config = self._find(config, rule)
        path = _stored(folder, rule.name if rule else _OWN, split)
        if not path.exists():
            files.write_text(folder / _ID, run_id)
            self._ids[folder.name] = run_id
            try:
                self._make(config, folder, rule, split)
            finally:
                free_memory()
        return _read(path)

    def _make(self, config: ConfigDict, folder: epath.Path, rule: Rule | None, split: str) -> None:
        def store(name: str, split: str, predictions: Predictions) -> None:
            tallies = self._scorer.tally(task, split, predictions)
            _write(_stored(folder, name, split), tallies)

        task = loading.make_task(config)
        if (rule is None or rule.needs_weights) and not _stored(folder, _OWN, split).exists():
            results = self._train(config, folder)
            for scored in {"validation", "test"} & set(results):
                store(_OWN, scored, files.read_json(folder / f"predictions/{scored}.json"))
            if split not in results:
                raise InputError(f"The {split} split of {config.data.name} is empty.")
        if rule is not None:
            _log.info("Scoring `%s` on the %s split of %s.", rule.name, split, config.data.name)
            store(rule.name, split, rule.predict(config, Workdir(folder), split))


def _stored(folder: epath.Path, name: str, split: str) -> epath.Path:
    return folder / "tallies" / f"{name}-{split}.json"


def _write(path: epath.Path, tallies: Tallies) -> None:
    by_video = dict(zip(tallies.videos, tallies.counts.tolist(), strict=True))
    files.write_text(path, json.dumps({"format_version": FORMAT_VERSION, "by_video": by_video}))


def _read(path: epath.Path) -> Tallies:
    try:
        stored = files.read_json(path)
        version, by_video = stored["format_version"], stored.get("by_video")
        if version <= FORMAT_VERSION:
            return Tallies(list(by_video), np.array(list(by_video.values()), np.float64))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(f"{path} is damaged. Delete it, and it is made again.") from None
    raise InputError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade videotext-jax."
    )
