"""Gives a stream of comments their probabilities, a batch at a time, for `predict`."""

import copy
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array

from csmv_jax import confidence, footage
from csmv_jax.context.columns import ContextColumns
from csmv_jax.evaluating import probabilities
from csmv_jax.examples import CommentExamples
from csmv_jax.packs import Pack
from csmv_jax.summary import GROUNDING, Summary
from csmv_jax.task import Task
from tfds_builders.csmv import extras
from videotext import tables
from videotext.engine.task import Examples, Predictor
from videotext.tables.table import Columns

_log = logging.getLogger(__name__)


class Comment(NamedTuple):
    video: str
    text: str
    persons_labels: dict[str, str]
    place: extras.Place | None


def with_grounding(task: Task) -> Task:
    """The task with its model's grounding weights, if it has any, among what it predicts."""

    def predict(model: Any, pack: Pack) -> dict[str, Array]:
        outputs = model(pack)
        weights = {GROUNDING: outputs[GROUNDING].mean(1)} if GROUNDING in outputs else {}
        return task.predict(lambda _: outputs, pack) | weights

    grounded = copy.copy(task)
    grounded.predict = predict  # type: ignore[method-assign]
    return grounded


def warn_of_limits(task: Task) -> None:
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


def places_in(task: Task, table: tables.SpooledTable) -> list[extras.Place]:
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


def chances_of(
    task: Task,
    predictor: Predictor,
    comments: Iterator[Comment],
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
