"""Labels a table with a trained model, a batch of rows at a time."""

import collections
import itertools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csmv_jax.data import languages
from csmv_jax.data.context import is_blank
from csmv_jax.data.examples import CommentExamples
from csmv_jax.evaluation import scoring
from csmv_jax.evaluation.scoring import GROUNDING, POOLED
from csmv_jax.predict.context_columns import ContextColumns, likes_in, places_in
from csmv_jax.predict.features import Videos, VideoSource, only_video
from csmv_jax.predict.report import Summary
from videotext.comment_data.prediction_columns import AddedColumns
from videotext.engine.prediction import Batch, batches_of
from videotext.engine.task import Predictor
from videotext.errors import InputError, listing
from videotext.features import ids
from videotext.io import tables
from videotext.io.tables.table import Row

_log = logging.getLogger(__name__)
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768
_NO_VIDEO = "(no video named)"
_BLANK = "The comment is blank."
_UNREAD = "The comment is in a language that the model cannot read"


class _Entry(NamedTuple):
    row: Row
    video: str
    section: str  # the id that the comments which are its context share
    fault: str | None  # why it gets no label


class Labelling:
    """Checks the rows and opens their videos at once. `shapes` is for `CommentExamples.reusing`."""

    def __init__(
        self, table: tables.SpooledTable, source: VideoSource, predictor: Predictor, shapes: dict
    ) -> None:
        task = self._task = source.task
        self._table, self._predictor, self._shapes = table, predictor, shapes
        self._video_of, self._section_of = _videos_of_rows(table, source.videos)
        self.counts = collections.Counter(itertools.starmap(self._video_of, table))
        self.cut: collections.Counter[str] = collections.Counter()  # of the rows so far
        self._context = None
        if task.settings.reads_context:
            known = task.trained_sections
            self._context = ContextColumns(table, self._section_of, known, task.classes)
        self.seen = source.open(self.counts)
        if self.counts and len(self.seen.faults) == len(self.counts):
            raise self.unreadable("Nothing was written")
        faults = collections.Counter(entry.fault for entry in self._entries() if entry.fault)
        self.blanks = faults[_BLANK]
        self.unread = sum(count for fault, count in faults.items() if fault.startswith(_UNREAD))
        self.added = AddedColumns(table, task.classes, bool(faults))

    def unreadable(self, outcome: str) -> InputError:
        """Lists the unreadable videos. `outcome` says what became of their rows."""
        faults = self.seen.faults
        count = f"{len(faults):,} of {len(self.counts):,} videos could not be read"
        return InputError(f"{count}. {outcome}:\n{listing(faults.values())}")

    def rows(self, summary: Summary | None = None) -> Iterator[Row]:
        """The table's rows with their labels. It tells `summary` of each."""
        task, fits = self._task, self._task.calibration or {}
        labels = [x for x in task.classes if x not in task.assets.get("untrained_heads", ())]
        places = places_in(self._table) if any("together" in x for x in fits.values()) else []
        inner, likes_of = (GROUNDING, POOLED) if summary else (), likes_in(self._table)
        # Neighbours may be anywhere in the table, so such a one is scored whole.
        for batch in self._batches(len(places) or _BATCH):
            usable = [not entry.fault for entry in batch]
            found = self._run(list(itertools.compress(batch, usable)), *inner)
            found |= scoring.calibrated(found, labels, fits, [*itertools.compress(places, usable)])
            outputs, indices = [found.get(scoring.INNER + x) for x in inner], itertools.count()
            for row, video, _, fault in batch:
                if fault:
                    yield self.added.joined(row, {}, fault)
                    continue
                index = next(indices)
                chances = {label: found[label][index] for label in labels}
                if summary:
                    weights, vector = (None if x is None else x[index] for x in outputs)
                    text, persons = row["comment"], self.added.persons_labels(row)
                    summary.add(video, text, chances, persons, weights, vector, likes_of(row))
                yield self.added.joined(row, chances, None)
        if self.blanks:
            _log.info("%s blank comment(s) have no label.", f"{self.blanks:,}")
        if self.unread:
            message = (
                "%s comment(s) are in a language that the model cannot read, and have no label."
            )
            _log.warning(message, f"{self.unread:,}")

    def outputs(self, name: str) -> Iterator[np.ndarray]:
        """For each row, the model's output of that name."""
        if self.seen.faults:
            raise self.unreadable(f"Their rows have no {name}")
        is_by_step = name == GROUNDING and self._task.settings.reads_video
        for batch in self._batches(_BATCH):
            found = self._run(batch, name).get(scoring.INNER + name)
            if found is None:
                raise InputError(f"The model {self._task.config.model.name} has no output {name}.")
            for entry, output in zip(batch, found, strict=True):
                yield output[:, : self.seen.steps(entry.video)] if is_by_step else output

    def batches(self, size: int) -> Iterator[Batch]:
        """The rows as the model takes them."""
        if self.seen.faults:
            raise self.unreadable("Their rows have no inputs")
        for start, entries in zip(itertools.count(0, _BATCH), self._batches(_BATCH)):
            for inputs, rows in batches_of(self._examples(entries), size):
                yield Batch(inputs, start + rows)

    def _entries(self) -> Iterator[_Entry]:
        # A model that was trained on blank comments has learnt to label the video alone.
        knows_blanks = self._task.assets.get("blanks", True)
        readable = self._task.assets.get("languages")  # only the built-in model names any
        for place, row in self._table:
            video = self._video_of(place, row)
            lacks_text = is_blank(row["comment"]) and not (knows_blanks and self.seen.steps(video))
            fault = self.seen.faults.get(video, _BLANK if lacks_text else None)
            if readable and not fault and (code := languages.other_than(readable, row["comment"])):
                fault = f"{_UNREAD} (probably {code})."
            yield _Entry(row, video, self._section_of(place, row), fault)

    def _batches(self, size: int) -> Iterator[list[_Entry]]:
        """After the last, it tells of any rows that were cut."""
        entries = self._entries()
        while batch := list(itertools.islice(entries, size)):
            yield batch
        # A warning, since a program that sets up no logging sees nothing less.
        if cuts := self._task.limits.describe_cuts(self.cut):
            _log.warning(
                "%s It was trained so. A run with --config.model.cuts=false reads everything, and "
                "can start from this one (--config.init_from).",
                cuts,
            )

    def _run(self, entries: list[_Entry], *inner: str) -> scoring.Outputs:
        """The probabilities of each comment, and any of the outputs `inner`."""
        examples, classes = self._examples(entries).reusing(self._shapes), self._task.classes
        names = (scoring.INNER + name for name in inner)
        return scoring.probabilities(self._predictor, examples, classes, *names)

    def _examples(self, entries: list[_Entry]) -> CommentExamples:
        task, texts = self._task, [entry.row["comment"] for entry in entries]
        examples = task.examples_of(texts, [entry.video for entry in entries], self.seen)
        self.cut += examples.cut
        if self._context:
            sections = [entry.section for entry in entries]
            given = self._context.sections(set(sections))
            examples = examples.with_context(task.surroundings(texts, sections, given))
        return examples


def _videos_of_rows(
    table: tables.SpooledTable, videos: Videos | None
) -> tuple[Callable[[str, Row], str], Callable[[str, Row], str]]:
    """What gives a row's video, and what gives the id of its comment section."""

    def by_column(place: str, row: Row) -> str:
        return tables.video_id_of(row.get("video_id"), table.line(place))

    if videos is None and "video_id" not in table.columns:
        _log.info(
            "With no column video_id, each comment is read alone. If another column names their "
            "videos, give --column=video_id=HEADER."
        )
        return lambda *_: _NO_VIDEO, lambda place, row: f"{place}\0{row['comment']}"
    if not only_video(videos):
        return by_column, by_column
    named = {by_column(at, row) for at, row in table if str(row.get("video_id") or "").strip()}
    if len(named) > 1 or not (only := only_video(videos, named)):  # or the ids name its pictures
        return by_column, by_column
    name = only.name or only.resolve().name
    section = min(named, default=Path(name).stem)  # as training would have known it
    if named and section not in ids.videos_in(only, named):
        raise InputError(
            f"The table is about the video {section}, and --videos is {name}. If they are the "
            f"same, rename that to {section}{only.suffix}, or give --column=video_id= to ignore "
            "the table's ids."
        )
    return lambda *_: name, lambda *_: section
