"""The model in a workdir, ready to evaluate or predict on whatever devices are here."""

import importlib
from typing import Any

from ml_collections import ConfigDict

from videotext.engine import runtime
from videotext.engine.blueprint import Blueprint
from videotext.engine.devices import Devices, choose_precision
from videotext.engine.inference import Inference
from videotext.engine.task import Predictor, Task
from videotext.engine.workdir import Workdir
from videotext.errors import InputError


def task_class(config: ConfigDict) -> type[Task]:
    """The `Task` of the package that the config names."""
    try:
        return importlib.import_module(f"{config.task}.task").Task
    except ModuleNotFoundError as error:
        if error.name not in (config.task, f"{config.task}.task"):
            raise
        raise InputError(
            f"Config key task is {config.task!r}, which is no installed package with a task.py."
        ) from None


def open_task(workdir: Workdir, config: ConfigDict | None = None) -> Any:
    config = config or workdir.config()
    return task_class(config)(config, workdir.assets())


def best_predictor(task: Task, workdir: Workdir) -> tuple[Predictor, int]:
    """A predictor with the best weights, and their step."""
    runtime.configure()
    devices = Devices()
    precision = choose_precision(task.config.train.precision, devices.first)
    blueprint = Blueprint(task, devices, precision)
    weights, step = workdir.checkpoints.best_weights(blueprint.shapes)
    task.calibration = workdir.checkpoints.calibration(step)
    return Inference(task, blueprint, devices).predictor(weights), step
