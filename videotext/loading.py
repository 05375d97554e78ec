"""Opens the task and the model of a workdir or a config. No lower module imports a task."""

import pkgutil
from typing import Any

from ml_collections import ConfigDict

from videotext.engine.task import Task
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.io.files import PathLike
from videotext.studies.definitions import Table

STORED_TASKS = {
    "csmv_jax.controls.identity": "csmv_jax.evaluation.controls:Identity",
    "csmv_jax.controls.no_text": "csmv_jax.evaluation.controls:NoText",
    "csmv_jax.controls.no_video": "csmv_jax.evaluation.controls:NoVideo",
    "csmv_jax.controls.shuffled": "csmv_jax.evaluation.controls:Shuffled",
}
"""Names that workdirs hold. Any other `config.task` is a package whose `task.py` has a `Task`."""


def open_model(workdir: PathLike | None, precision: str = "float32") -> Any:
    """What `videotext.load` returns."""
    from vitevqa_jax import task as questions

    task, folder = open_run(workdir)
    if isinstance(task, questions.Task):
        from vitevqa_jax.ask.model import QuestionModel

        return QuestionModel(task, folder, precision)
    from csmv_jax.predict.model import CommentModel

    return CommentModel(task, folder, precision)


def open_run(workdir: PathLike | None) -> tuple[Task, Workdir]:
    """The task and the folder of a run or an export; with no folder, of the built-in model."""
    from csmv_jax.predict import BUILT_IN

    folder = Workdir(BUILT_IN if workdir is None else workdir)
    return open_task(folder), folder


def open_answerer(workdir: PathLike, precision: str = "float32") -> Any:
    """A `QuestionModel` that can answer about a bare video."""
    from vitevqa_jax.ask.model import QuestionModel

    model = QuestionModel(*open_run(workdir), precision)
    model.check_usable()
    return model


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


def paper_table(name: str, options: str = "") -> Table:
    """What `reproduce --table=NAME --options=...` runs."""
    from csmv_jax.evaluation import paper_tables as of_comments
    from vitevqa_jax.evaluation import paper_tables as of_questions

    known = of_comments.TABLES | of_questions.TABLES
    if name not in known:
        raise InputError(f"There is no table {name!r}. Choose from: {', '.join(known)}.")
    return known[name](options)
