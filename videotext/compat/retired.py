"""Released functions that the product no longer needs, each a thin call of what replaced it."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from etils import epath
from ml_collections import ConfigDict

from videotext import api, loading
from videotext.engine import optimizer, prediction, steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.task import Task
from videotext.io import locks
from videotext.io.files import PathLike
from videotext.io.tables import encodings
from videotext.studies import measuring, reproducing, runs
from videotext.studies.definitions import Scorer, Table

TASKS = ("csmv_jax", "vitevqa_jax")


def state_shapes(blueprint: ModelSpec, devices: Devices) -> optimizer.TrainState:
    return optimizer.abstract_state(blueprint, devices)


def train_step(task: Task, blueprint: ModelSpec, devices: Devices, total_steps: int) -> steps.Step:
    return steps.make_train_step(task, blueprint, devices, total_steps)


def predict_step(task: Task, blueprint: ModelSpec, devices: Devices) -> steps.Step:
    return steps.make_predict_step(task, blueprint, devices)


class Inference(prediction.Inference):
    def __init__(self, task: Task, blueprint: ModelSpec, devices: Devices) -> None:
        super().__init__(task, blueprint, devices)


def decode(content: bytes, path: str) -> str:
    return "".join(encodings.decode_blocks(io.BytesIO(content), path))


def leased(folder: epath.Path, lifetime_s: float = 120.0) -> Any:
    folder.mkdir(parents=True, exist_ok=True)
    return locks.lease(folder / ".lease", lifetime_s / locks.RENEWALS_MISSED, lambda: None)


def read_labelled(path: PathLike) -> Any:
    from tfds_builders.csmv.source import labelled

    return labelled.read_with_extras(path, reads_places=False)[0]


def essence(config: ConfigDict) -> dict[str, Any]:
    return runs.determining_keys(loading.make_task(config))


class Runs(runs.RunStore):
    def __init__(self, train: runs.Train, folder: PathLike, scorer: Scorer) -> None:
        super().__init__(runs.Runner(train, loading.make_task), folder, scorer)


def resolve(table: Table, overrides: Mapping[str, Any]) -> dict[measuring.Place, ConfigDict]:
    configs = measuring.configs_of(table, overrides)
    for config in configs.values():
        essence(config)
    return configs


def find_table(name: str, options: str = "") -> Table:
    return loading.paper_table(name, options)


def reproduce(
    train: runs.Train,
    table: str,
    workdir: PathLike | None = None,
    options: str | None = "",
    seeds: int | None = None,
    rows: Sequence[str] | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    runner, whole = runs.Runner(train, loading.make_task), find_table(table, options or "")
    return reproducing.run_table(runner, whole, workdir, options, seeds, rows, baseline, overrides)


def run_controls(
    train: runs.Train,
    config: str,
    workdir: PathLike | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    from csmv_jax.evaluation import attribution

    runner = runs.Runner(train, loading.make_task)
    return attribution.run_study(runner, config, workdir, seeds, overrides)


def predict_file(
    workdir: PathLike,
    comments: PathLike,
    output: PathLike,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
) -> int:
    return api.predict(workdir, comments, output, features, videos, backbone, report)


def ask(
    video: PathLike | None = None,
    question: str | None = None,
    videos: PathLike | None = None,
    questions: PathLike | None = None,
    output: PathLike | None = None,
    workdir: PathLike | None = None,
    model: str | None = None,
    report: PathLike | None = None,
) -> Any:
    return api.ask(video, question, videos, questions, output, workdir, model, report)


class TrainedAnswerer:
    def __init__(self, workdir: PathLike) -> None:
        self._model = loading.open_answerer(workdir)

    def answer(self, video_path: PathLike, questions: Sequence[str]) -> list[Any]:
        return self._model.answer_with_tracks(video_path, questions)


class Answerer:
    def __init__(self, workdir: PathLike) -> None:
        self._model = loading.open_answerer(workdir)
        self.name = self._model.name

    def answer(self, path: PathLike, questions: Sequence[str]) -> list[Any]:
        return self._model.answer_all(path, questions)


class AnswererProtocol(Protocol):
    name: str

    def answer(self, path: PathLike, questions: Sequence[str]) -> list[Any]: ...
