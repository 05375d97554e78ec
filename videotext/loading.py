"""Opens the task that a config or a workdir names."""

import pkgutil
from typing import Any

from ml_collections import ConfigDict

from videotext.engine.task import Task
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.io.files import PathLike

STORED_TASKS = {
    "csmv_jax.controls.identity": "csmv_jax.evaluation.controls:Identity",
    "csmv_jax.controls.no_text": "csmv_jax.evaluation.controls:NoText",
    "csmv_jax.controls.no_video": "csmv_jax.evaluation.controls:NoVideo",
    "csmv_jax.controls.shuffled": "csmv_jax.evaluation.controls:Shuffled",
}
"""Names that workdirs hold. Any other `config.task` is a package whose `task.py` has a `Task`."""


def task_class(config: ConfigDict) -> type[Task]:
    """The class that `config.task` names."""
    try:
        return pkgutil.resolve_name(STORED_TASKS.get(config.task, f"{config.task}.task:Task"))
    except (ModuleNotFoundError, ValueError) as error:
        if not f"{config.task}.task".startswith(getattr(error, "name", "")):
            raise
        raise InputError(
            f"Config key task is {config.task!r}, which is no installed package with a task.py."
        ) from None


def make_task(config: ConfigDict) -> Task:
    """The task of a new run."""
    return task_class(config)(config)


def open_task(workdir: Workdir, config: ConfigDict | None = None) -> Any:
    """The task of a stored run, with its own config or with another."""
    config = config or workdir.config()
    workdir.import_model()
    task = task_class(config)(config, workdir.assets())
    task.trained_on = workdir.manifest()["data_fingerprint"]
    return task


def open_with_own_data(workdir: Workdir, config: ConfigDict) -> Task:
    """A stored run's task on the data that it was trained on, even if its source has changed."""
    faults = []
    for source in dict.fromkeys([config.data.source, ""]):  # "" finds a prepared copy
        config.data.source = source
        task = open_task(workdir, config)
        try:
            if workdir.is_its_data(config.data.name, task.data_fingerprint()):
                return task
        except InputError as error:
            faults.append(f" {error}")
    raise InputError(
        f"The {config.data.name} that {workdir.path} was trained on is not here. "
        f"Name the data with --source.{''.join(faults[:1])}"
    )


def open_run(workdir: PathLike) -> tuple[Any, Workdir]:
    """The task and the folder of a run or an export."""
    folder = Workdir(workdir)
    return open_task(folder), folder
