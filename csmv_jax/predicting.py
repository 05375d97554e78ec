"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import collections
import copy
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Array

from csmv_jax import footage
from csmv_jax.context.columns import ContextColumns
from csmv_jax.evaluating import probabilities
from csmv_jax.examples import CommentExamples
from csmv_jax.heads import LABELS
from csmv_jax.packs import Pack
from csmv_jax.summary import GROUNDING, Summary
from csmv_jax.task import Task
from videotext import files, tables
from videotext.engine import runtime, trained
from videotext.engine.task import Examples, Predictor
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.files import PathLike

_log = logging.getLogger(__name__)
_ADDED = (*LABELS, *(f"{head}_probs" for head in LABELS))
_ERROR = "error"
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768

Row = dict[str, Any]


def predict_file(
    workdir: PathLike,
    comments: PathLike,
    output: PathLike,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
) -> int:
    """Returns the number of rows. If a video is bad, it writes them all and raises InputError."""
    folder = Workdir(workdir)
    task = trained.open_task(folder)
    if not isinstance(task, Task):
        raise InputError(f"{folder.path} holds {task.config.model.name}, which reads no comments.")
    if features is not None and videos is not None:
        raise InputError("Give --features or --videos, not both.")
    if backbone is not None and videos is None:
        raise InputError("--backbone is for --videos. Leave it out, or give the videos.")
    tables.check_output(output)
    if report is not None:
        tables.check_output(report, (".html",))
    runtime.configure()
    only = videos if videos is not None and footage.is_one_video(videos) else None
    required = ["comment"] if only else ["video_id", "comment"]
    with tables.spool_table(comments, required, ["video_id"] if only else []) as table:
        video_of = _video_of(table, only)
        counts = collections.Counter(itertools.starmap(video_of, table))
        columns = None
        if task.settings.reads_context:
            columns = ContextColumns(table, video_of, task.trained_sections, _aliases(table, only))
        if videos is None:
            seen = footage.from_features(task, features, counts)
        else:
            seen = footage.from_videos(task, videos, backbone, counts)
        faults = f"{len(seen.faults):,} of {len(counts):,} videos could not be read"
        if len(seen.faults) == len(counts):
            raise InputError(f"{faults}, so nothing was written:\n{listing(seen.faults.values())}")
        summary = None if report is None else Summary(task, counts, seen)
        predictor = trained.best_predictor(_with_grounding(task) if summary else task, folder)[0]
        about = ((video_of(place, row), row["comment"]) for place, row in table)
        added = _labels(task, predictor, about, seen, summary, columns)
        tables.write_table(output, _joined(table, added, bool(seen.faults)))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render())
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed = sum(counts[video] for video in seen.faults)
        raise InputError(
            f"{faults}. Their {failed:,} row(s) are in {output} with an `{_ERROR}` and no labels:\n"
            + listing(seen.faults.values())
        )
    return counts.total()


def _video_of(table: tables.SpooledTable, only: PathLike | None) -> Callable[[str, Row], str]:
    """With `only` one video, it is every row's, unless the table is about several."""

    def by_column(place: str, row: Row) -> str:
        return tables.video_id_of(row.get("video_id"), table.line(place))

    if only is None:
        return by_column
    named, name = _named_videos(table), _file_name(only)
    if len(named) == 1 and min(named) not in name:
        _log.warning("The table is about the video %s, and is scored against %s.", min(named), name)
    return by_column if len(named) > 1 else lambda *_: name


def _named_videos(table: tables.SpooledTable) -> set[str]:
    return {str(row.get("video_id") or "").strip().removesuffix(".mp4") for _, row in table} - {""}


def _file_name(video: PathLike) -> str:
    return Path(video).expanduser().name or Path(video).resolve().name


def _aliases(table: tables.SpooledTable, only: PathLike | None) -> dict[str, str]:
    """`only` one video goes by its file's name here, and training knew it by its id."""
    if only is None:
        return {}
    return {_file_name(only): min(_named_videos(table), default=Path(_file_name(only)).stem)}


def _with_grounding(task: Task) -> Task:
    """The task with its model's grounding weights, if it has any, among what it predicts."""

    def predict(model: Any, pack: Pack) -> dict[str, Array]:
        outputs = model(pack)
        weights = {GROUNDING: outputs[GROUNDING].mean(1)} if GROUNDING in outputs else {}
        return task.predict(lambda _: outputs, pack) | weights

    grounded = copy.copy(task)
    grounded.predict = predict  # type: ignore[method-assign]
    return grounded


def _labels(
    task: Task,
    predictor: Predictor,
    about: Iterator[tuple[str, str]],
    seen: footage.Footage,
    summary: Summary | None,
    columns: ContextColumns | None,
) -> Iterator[Row]:
    """What is added to the row of each (video, comment)."""
    heads = [head for head in LABELS if head not in task.assets.get("untrained_heads", ())]
    for head in LABELS.keys() - heads:
        _log.warning("The model was trained on no %s labels, so that column is left blank.", head)
    while batch := list(itertools.islice(about, _BATCH)):
        usable = [pair for pair in batch if pair[0] not in seen.faults]
        if usable:
            found = _probabilities(
                predictor, _examples(task, usable, seen, columns), usable, summary
            )
            if summary:
                summary.add(usable, {head: found[head] for head in heads})
        numbers = itertools.count()
        for video, _ in batch:
            added: Row = dict.fromkeys(_ADDED) | {_ERROR: seen.faults.get(video)}
            if video not in seen.faults:
                number = next(numbers)
                for head in heads:
                    chances = found[head][number]
                    added[head] = LABELS[head][chances.argmax()]
                    added[f"{head}_probs"] = dict(zip(LABELS[head], chances.tolist(), strict=True))
            yield added


def _examples(
    task: Task,
    about: Sequence[tuple[str, str]],
    seen: footage.Footage,
    columns: ContextColumns | None,
) -> CommentExamples:
    videos, texts = zip(*about, strict=True)
    examples = task.examples_of(texts, videos, seen.features)
    if columns is None:
        return examples
    ids = list(map(columns.id_of, videos))
    return examples.with_context(task.surroundings(texts, ids, columns.sections(set(ids))))


def _probabilities(
    predictor: Predictor,
    examples: CommentExamples,
    about: Sequence[tuple[str, str]],
    summary: Summary | None,
) -> dict[str, np.ndarray]:
    def watched(examples: Examples) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        shown = summary.choose(about) if summary else {}
        for indices, outputs in predictor(examples):
            for index, weights in zip(indices, outputs.get(GROUNDING, ()), strict=False):
                if index in shown:
                    shown[index].weights = weights.astype(np.float32)
            yield indices, outputs

    return probabilities(watched, examples)


def _joined(table: tables.SpooledTable, added: Iterator[Row], has_errors: bool) -> Iterator[Row]:
    names = (*_ADDED, _ERROR) if has_errors else _ADDED
    kept_as = {}
    for name in set(names) & set(table.columns):
        kept_as[name] = f"input_{name}"
        while kept_as[name] in table.columns:
            kept_as[name] = f"input_{kept_as[name]}"
        _log.warning("The table's own column %s is kept as %s.", name, kept_as[name])
    for (_, row), labels in zip(table, added, strict=True):
        kept = {kept_as.get(name, name): value for name, value in row.items()}
        yield kept | {name: labels[name] for name in names}
