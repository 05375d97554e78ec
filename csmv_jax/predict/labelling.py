"""Labels a table with a trained model, a batch of rows at a time."""

import collections
import itertools
import logging
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from csmv_jax.data.context import is_blank
from csmv_jax.evaluation import scoring
from csmv_jax.inputs import Inputs
from csmv_jax.predict.context_columns import ContextColumns
from csmv_jax.predict.features import FeatureSource, Videos, only_video
from csmv_jax.predict.report import GROUNDING, Summary
from tfds_builders.csmv.labels.added import AddedColumns
from tfds_builders.csmv.source import extras
from videotext.engine.task import Predictor
from videotext.errors import InputError, listing
from videotext.features import ids
from videotext.io import tables
from videotext.io.tables.table import Columns, Row

POOLED = "pooled"
_log = logging.getLogger(__name__)
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768
_NO_VIDEO = "(no video named)"
_BLANK = "The comment is blank."


class _Entry(NamedTuple):
    video: str
    section: str  # the id that the comments which are its context share
    row: Row


class Labelling:
    """Checks the rows and opens their videos at once. `shapes` is for `CommentExamples.reusing`."""

    def __init__(
        self,
        task: Inputs,
        predictor: Predictor,
        table: tables.SpooledTable,
        videos: Videos | None,
        open_videos: Callable[[Collection[str]], FeatureSource],
        shapes: dict[Any, Any],
    ) -> None:
        self._task, self._predictor, self._table, self._shapes = task, predictor, table, shapes
        self._video_of, self._section_of = _videos_of_rows(table, videos)
        self.counts = collections.Counter(itertools.starmap(self._video_of, table))
        self._cut: collections.Counter[str] = collections.Counter()
        self._context = None
        if task.settings.reads_context:
            known = task.trained_sections
            self._context = ContextColumns(table, self._section_of, known, task.classes)
        self.seen = open_videos(self.counts) if self.counts else FeatureSource(None)
        if self.counts and len(self.seen.faults) == len(self.counts):
            raise InputError(self.describe_faults("Nothing was written"))
        faults = (self._fault(self._video_of(place, row), row) for place, row in table)
        self._blanks = sum(fault == _BLANK for fault in faults)
        self.added = AddedColumns(table, task.classes, bool(self.seen.faults or self._blanks))

    def _fault(self, video: str, row: Row) -> str | None:
        """Why a row gets no label, if it gets none."""
        if video in self.seen.faults or not is_blank(row["comment"]):
            return self.seen.faults.get(video)
        # A model that was trained on blank comments has learnt to label the video alone.
        sees = self.seen.features is not None and self.seen.features.steps(video)
        return None if sees and self._task.assets.get("blanks", True) else _BLANK

    def describe_faults(self, outcome: str) -> str:
        """A message that lists the unreadable videos. `outcome` says what became of their rows."""
        faults = self.seen.faults
        count = f"{len(faults):,} of {len(self.counts):,} videos could not be read"
        return f"{count}. {outcome}:\n{listing(faults.values())}"

    def rows(self, summary: Summary | None = None) -> Iterator[Row]:
        """The table's rows with their labels. It tells `summary` of each."""
        task, places = self._task, _places_in(self._task, self._table)
        labels = [x for x in task.classes if x not in task.assets.get("untrained_heads", ())]
        # Neighbours may be anywhere in the table, so such a one is scored whole.
        for batch in self._batches(len(places) or _BATCH):
            faults = [self._fault(entry.video, entry.row) for entry in batch]
            usable = [entry for entry, fault in zip(batch, faults, strict=True) if not fault]
            chances: scoring.Outputs = {}
            if usable:
                found = self._run(usable, GROUNDING if summary else "")
                own_places = list(itertools.compress(places, (not fault for fault in faults)))
                chances = scoring.calibrated(found, labels, task.calibration or {}, own_places)
            if usable and summary:
                about = [(video, row["comment"]) for video, _, row in usable]
                persons = [self.added.persons_labels(entry.row) for entry in usable]
                summary.add(about, chances, persons, found.get(scoring.INNER + GROUNDING))
            by_row = (
                dict(zip(labels, x, strict=True)) for x in zip(*chances.values(), strict=True)
            )
            for entry, fault in zip(batch, faults, strict=True):
                yield self.added.joined(entry.row, {} if fault else next(by_row), fault)
        if self._blanks:
            _log.info("%s blank comment(s) have no label.", f"{self._blanks:,}")
        self._tell_of_cuts()

    def notes(self) -> list[str]:
        """What a report must say of the rows so far."""
        blanks = f"Left out: {self._blanks:,} blank comment(s)." * bool(self._blanks)
        return list(filter(None, [blanks, self._task.limits.describe_cuts(self._cut)]))

    def outputs(self, name: str) -> Iterator[np.ndarray]:
        """For each row, the model's output of that name."""
        if self.seen.faults:
            raise InputError(self.describe_faults(f"Their rows have no {name}"))
        timed = self.seen.features if name == GROUNDING else None
        for batch in self._batches(_BATCH):
            found = self._run(batch, name).get(scoring.INNER + name)
            if found is None:
                raise InputError(f"The model {self._task.config.model.name} has no output {name}.")
            for entry, output in zip(batch, found, strict=True):
                yield output[:, : timed.steps(entry.video)] if timed else output
        self._tell_of_cuts()

    def _tell_of_cuts(self) -> None:
        # A warning, since a program that sets up no logging sees nothing less.
        if cuts := self._task.limits.describe_cuts(self._cut):
            _log.warning(
                "%s It was trained so. A run with --config.model.cuts=false reads everything, and "
                "can start from this one (--config.init_from).",
                cuts,
            )

    def _batches(self, size: int) -> Iterator[list[_Entry]]:
        entries = (_Entry(self._video_of(*x), self._section_of(*x), x[1]) for x in self._table)
        while batch := list(itertools.islice(entries, size)):
            yield batch

    def _run(self, entries: list[_Entry], inner: str) -> scoring.Outputs:
        """The probabilities of each comment, and the output `inner` if the model has it."""
        videos, sections, rows = zip(*entries, strict=True)
        task, texts = self._task, [row["comment"] for row in rows]
        examples = task.examples_of(texts, videos, self.seen.features).reusing(self._shapes)
        self._cut += examples.cut
        if self._context:
            given = self._context.sections(set(sections))
            examples = examples.with_context(task.surroundings(texts, sections, given))
        return scoring.probabilities(
            self._predictor, examples, task.classes, [scoring.INNER + inner]
        )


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


def _places_in(task: Inputs, table: tables.SpooledTable) -> list[extras.Place]:
    """Each row's, if the model has learnt to use neighbours and the table says which they are."""
    if not any("together" in fit for fit in (task.calibration or {}).values()):
        return []
    spelt = Columns((), ("source_video", "position")).renamed(table.columns, table.path)
    if "source_video" not in spelt:
        _log.info("This model can also use each row's neighbours, given a column source_video.")
        return []
    names = dict(zip(table.columns, spelt, strict=True))
    return [
        extras.place_of({names[name]: cell for name, cell in row.items()}, index, table.line(at))
        for index, (at, row) in enumerate(table)
    ]
