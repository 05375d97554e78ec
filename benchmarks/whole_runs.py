"""Figures that need whole commands: what a run compiles, and how `predict` grows with its input.

They use a tiny VC-CSA. What is compiled, and when, does not depend on the widths; and a large
model's own time and memory would hide whatever grows with the number of comments.
"""

import time
from pathlib import Path

import jax

from benchmarks import compiles, tasks
from benchmarks.comments import CommentData
from benchmarks.measuring import Result
from benchmarks.options import Options, Workload
from videotext import api
from videotext.engine.loop import Trainer
from videotext.engine.workdir import Workdir, logs
from videotext.io import tables

_STEP_PROGRAMS = ("jit(train)", "jit(predict)")
_EPOCHS = 3


def _keep_compilations_in(options: Options) -> None:
    """A cache that starts empty, whatever the user's holds."""
    jax.config.update("jax_compilation_cache_dir", str(Path(options.scratch, "whole-runs-cache")))


def _train(options: Options, name: str) -> Result:
    _keep_compilations_in(options)
    jax.config.update("jax_disable_most_optimizations", True)  # programs are counted, not timed
    data = CommentData.of(Workload(tiny=True))
    task = tasks.sentiment_task(data, True, {"train.steps": 0, "train.epochs": _EPOCHS})
    workdir, late = Workdir(Path(options.scratch, name)), []
    workdir.create(task, task.data_fingerprint())

    def note_if_late(program: str) -> None:
        # The first validation, whose line has no loss, ends the first epoch.
        if any("loss" not in line for line in logs.read_lines(workdir.path)):
            late.append(program)

    with compiles.watching(note_if_late) as seen:
        trainer = Trainer(task, workdir)
        trainer.run()
        weights, _ = workdir.checkpoints.best_weights(trainer.spec.shapes)
        task.evaluate(trainer.inference.predictor(weights), "test")
    if missing := set(_STEP_PROGRAMS) - set(seen.programs):
        raise RuntimeError(f"The run compiled {seen.programs}, and none was named {missing}.")
    return {
        "step_programs": sum(program in _STEP_PROGRAMS for program in seen.programs),
        "late_step_programs": sum(program in _STEP_PROGRAMS for program in late),
        "cache_misses": seen.cache_misses,
        "programs": seen.programs,
    }


def first_start(options: Options) -> Result:
    return _train(options, "first")


def second_start(options: Options) -> Result:
    return _train(options, "second")


def prepare_predict(options: Options) -> Result:
    """Writes both tables and compiles for both, so that neither is part of `predict`'s memory."""
    counts = {"few": options.predicted_comments, "many": 10 * options.predicted_comments}
    data = CommentData.of(options, made_up_count=counts["many"])
    for name, count in counts.items():
        rows = zip(*data.sections(count), strict=True)
        tables.write_table(
            Path(options.scratch, f"{name}.jsonl"),
            ({"video_id": video, "comment": text} for text, video in rows),
        )
        _predict(options, name)
    return counts


def _predict(options: Options, name: str) -> Result:
    _keep_compilations_in(options)
    folder = Path(options.scratch)
    workdir = options.predict_workdir or folder / "first"
    started = time.perf_counter()
    with compiles.watching() as seen:
        comments = api.predict(workdir, folder / f"{name}.jsonl", folder / f"{name}-scored.jsonl")
    # Tracing takes as long for few as for many, and would flatter the ratio.
    return {"comments": comments, "seconds": time.perf_counter() - started - seen.seconds}


def predict_few(options: Options) -> Result:
    return _predict(options, "few")


def predict_many(options: Options) -> Result:
    return _predict(options, "many")
