"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import collections
import copy
import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array

from csmv_jax import confidence, footage
from csmv_jax.added_columns import AddedColumns
from csmv_jax.context.columns import ContextColumns
from csmv_jax.evaluating import probabilities
from csmv_jax.examples import CommentExamples
from csmv_jax.packs import Pack
from csmv_jax.summary import GROUNDING, Summary
from csmv_jax.task import Task
from tfds_builders.csmv import extras
from videotext import files, tables
from videotext.engine import runtime, trained
from videotext.engine.task import Examples, Predictor
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.files import PathLike
from videotext.tables.table import Columns

_log = logging.getLogger(__name__)
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768

Row = dict[str, Any]


class _Comment(NamedTuple):
    video: str
    text: str
    persons_labels: dict[str, str]
    place: extras.Place | None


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
    for written in filter(None, (output, report)):
        if all(map(os.path.exists, (written, comments))) and os.path.samefile(written, comments):
            raise InputError(f"{written} is the table of comments. Write to another file.")
    runtime.configure()
    only = videos if videos is not None and _is_one_video(videos, comments) else None
    required = ["comment"] if only else ["video_id", "comment"]
    with tables.spool_table(comments, required, ["video_id"] if only else []) as table:
        video_of = _video_of(table, only)
        tables.check_rows(output, table.rows)
        counts = collections.Counter(itertools.starmap(video_of, table))
        columns = None
        if task.settings.reads_context:
            aliases = _aliases(table, only)
            columns = ContextColumns(table, video_of, task.trained_sections, aliases, task.classes)
        if videos is None:
            seen = footage.from_features(task, features, counts)
        else:
            seen = footage.from_videos(task, videos, backbone, counts)
        faults = f"{len(seen.faults):,} of {len(counts):,} videos could not be read"
        if len(seen.faults) == len(counts):
            raise InputError(f"{faults}, so nothing was written:\n{listing(seen.faults.values())}")
        added = AddedColumns(table, task.classes, bool(seen.faults))
        summary = None if report is None else Summary(task, counts, seen)
        task = _with_grounding(task) if summary else task
        predictor = trained.best_predictor(task, folder)[0]
        _warn_of_limits(task)
        places = _places(task, table)
        about = (
            _Comment(video_of(at, row), row["comment"], added.persons_labels(row), place)
            for (at, row), place in zip(table, places or itertools.repeat(None), strict=False)
        )
        # Neighbours may be anywhere in the table, so such a one is scored whole.
        found = _chances(task, predictor, about, len(places) or _BATCH, seen, summary, columns)
        rows = zip(table, found, strict=True)
        tables.write_table(output, (added.joined(row, *result) for (_, row), result in rows))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render())
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed = sum(counts[video] for video in seen.faults)
        raise InputError(
            f"{faults}. Their {failed:,} row(s) are in {output} with an `{added.error}` and no "
            f"labels:\n{listing(seen.faults.values())}"
        )
    return counts.total()


def _is_one_video(videos: PathLike, comments: PathLike) -> bool:
    """A folder of pictures is one video's frames, unless the table's ids name the pictures."""
    if not footage.is_one_video(videos):
        return False
    if not Path(videos).expanduser().is_dir():
        return True
    with tables.spool_table(comments, ["comment"], ["video_id"]) as table:
        return footage.is_one_video(videos, _named_videos(table))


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


def _warn_of_limits(task: Task) -> None:
    for label in task.classes:
        if label in task.assets.get("untrained_heads", ()):
            _log.warning("The model was trained on no %s labels, so that column is blank.", label)
        elif not (task.calibration or {}).get(label) and not task.settings.reads_context:
            _log.warning(
                "%s_confidence is not calibrated, and may be too high. A new run calibrates it, "
                "if its validation split has %d labels or more.",
                label,
                confidence.FEWEST,
            )


def _places(task: Task, table: tables.SpooledTable) -> list[extras.Place]:
    """Each row's, if the model has learnt to use neighbours and the table says which they are."""
    if not any("together" in fit for fit in (task.calibration or {}).values()):
        return []
    spelt = Columns((), ("source_video", "position")).renamed(table.columns, table.path)
    if "source_video" not in spelt:
        _log.info("The model does better if a column source_video says which rows are neighbours.")
        return []
    names = dict(zip(table.columns, spelt, strict=True))
    return [
        extras.place_of({names[name]: cell for name, cell in row.items()}, index, table.line(at))
        for index, (at, row) in enumerate(table)
    ]


def _chances(
    task: Task,
    predictor: Predictor,
    comments: Iterator[_Comment],
    batch_size: int,
    seen: footage.Footage,
    summary: Summary | None,
    columns: ContextColumns | None,
) -> Iterator[tuple[dict[str, np.ndarray], str | None]]:
    """For each comment, its probabilities by label, or else its video's fault."""
    fits, untrained = task.calibration or {}, task.assets.get("untrained_heads", ())
    while batch := list(itertools.islice(comments, batch_size)):
        found = {}
        if usable := [comment for comment in batch if comment.video not in seen.faults]:
            about = [(comment.video, comment.text) for comment in usable]
            places = [comment.place for comment in usable if comment.place]
            examples = _examples(task, about, seen, columns)
            found = {
                label: confidence.apply(fits.get(label, {}), chances, places)
                for label, chances in _probabilities(
                    task, predictor, examples, about, summary
                ).items()
                if label not in untrained
            }
            if summary:
                summary.add(about, found, [comment.persons_labels for comment in usable])
        numbers = itertools.count()
        for comment in batch:
            if fault := seen.faults.get(comment.video):
                yield {}, fault
            else:
                number = next(numbers)
                yield {label: chances[number] for label, chances in found.items()}, None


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
    task: Task,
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

    return probabilities(watched, examples, task.classes)
