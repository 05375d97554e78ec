"""Labels a table with a trained model, a batch of rows at a time."""

import collections
import itertools
import logging
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csmv_jax.evaluation import calibration, scoring
from csmv_jax.predict.columns import AddedColumns, ContextColumns
from csmv_jax.predict.features import FeatureSource, Videos, only_video
from csmv_jax.predict.report import GROUNDING, Summary
from csmv_jax.task import Task
from tfds_builders.csmv.source import extras
from videotext.engine.task import Predictor
from videotext.errors import InputError, listing
from videotext.io import tables
from videotext.io.tables.table import Columns, Row

POOLED = "pooled"
_log = logging.getLogger(__name__)
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768


class Labelling:
    """Checks the rows and opens their videos at once. `shapes` is for `CommentExamples.reusing`."""

    def __init__(
        self,
        task: Task,
        predictor: Predictor,
        table: tables.SpooledTable,
        videos: Videos | None,
        open_videos: Callable[[Collection[str]], FeatureSource],
        shapes: dict[Any, Any],
    ) -> None:
        self._task, self._predictor, self._table, self._shapes = task, predictor, table, shapes
        self._video_of, aliases = _videos_of_rows(table, videos)
        self.counts = collections.Counter(itertools.starmap(self._video_of, table))
        self._context = None
        if task.settings.reads_context:
            known = task.trained_sections
            self._context = ContextColumns(table, self._video_of, known, aliases, task.classes)
        self.seen = open_videos(self.counts) if self.counts else FeatureSource(None)
        if self.counts and len(self.seen.faults) == len(self.counts):
            raise InputError(self.describe_faults("Nothing was written"))
        self.added = AddedColumns(table, task.classes, bool(self.seen.faults))

    def describe_faults(self, outcome: str) -> str:
        """A message that lists the unreadable videos. `outcome` says what became of their rows."""
        faults = self.seen.faults
        count = f"{len(faults):,} of {len(self.counts):,} videos could not be read"
        return f"{count}. {outcome}:\n{listing(faults.values())}"

    def rows(self, summary: Summary | None = None) -> Iterator[Row]:
        """The table's rows with their labels. It tells `summary` of each."""
        fits, untrained = self._task.calibration or {}, self._task.assets.get("untrained_heads", ())
        places = _places_in(self._task, self._table)
        # Neighbours may be anywhere in the table, so such a one is scored whole.
        for batch in self._batches(len(places) or _BATCH):
            usable = [n for n, (video, _) in enumerate(batch) if video not in self.seen.faults]
            about = [(batch[n][0], batch[n][1]["comment"]) for n in usable]
            shown = summary.choose(about) if summary else {}
            outputs, weights = self._run(about, GROUNDING, shown)
            own_places = [places[n] for n in usable] if places else []
            found = {
                label: calibration.apply(fits.get(label, {}), outputs[label], own_places)
                for label in outputs
                if label not in untrained
            }
            if summary:
                for index, by_scale in weights.items():
                    shown[index].weights = by_scale.mean(0)
                summary.add(about, found, [self.added.persons_labels(batch[n][1]) for n in usable])
            numbers = itertools.count()
            for video, row in batch:
                if fault := self.seen.faults.get(video):
                    yield self.added.joined(row, {}, fault)
                else:
                    number = next(numbers)
                    yield self.added.joined(row, {k: x[number] for k, x in found.items()}, None)

    def outputs(self, name: str) -> Iterator[np.ndarray]:
        """For each row, the model's output of that name."""
        if self.seen.faults:
            raise InputError(self.describe_faults(f"Their rows have no {name}"))
        for batch in self._batches(_BATCH):
            about = [(video, row["comment"]) for video, row in batch]
            _, found = self._run(about, name, range(len(about)))
            if not found:
                raise InputError(f"The model {self._task.config.model.name} has no output {name}.")
            for index, (video, _) in enumerate(about):
                cuts = name == GROUNDING and self.seen.features
                yield found[index][:, : cuts.steps(video)] if cuts else found[index]

    def _batches(self, size: int) -> Iterator[list[tuple[str, Row]]]:
        rows = ((self._video_of(place, row), row) for place, row in self._table)
        while batch := list(itertools.islice(rows, size)):
            yield batch

    def _run(
        self, about: list[tuple[str, str]], name: str, wanted: Collection[int]
    ) -> tuple[dict[str, np.ndarray], dict[int, np.ndarray]]:
        """The probabilities of each (video, comment), and the output `name` of those `wanted`."""
        if not about:
            return {}, {}
        videos, texts = zip(*about, strict=True)
        examples = self._task.examples_of(texts, videos, self.seen.features).reusing(self._shapes)
        if self._context:
            ids = list(map(self._context.id_of, videos))
            around = self._task.surroundings(texts, ids, self._context.sections(set(ids)))
            examples = examples.with_context(around)
        kept = {}

        def predictor(examples: Any) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
            for indices, outputs in self._predictor(examples):
                pairs = zip(indices.tolist(), outputs.get(f"model/{name}", ()), strict=False)
                kept.update({i: x.astype(np.float32) for i, x in pairs if i in wanted})
                yield indices, outputs

        return scoring.probabilities(predictor, examples, self._task.classes), kept


def _videos_of_rows(
    table: tables.SpooledTable, videos: Videos | None
) -> tuple[Callable[[str, Row], str], dict[str, str]]:
    """What gives a row's video; and if that is a file's name, the id that training knew it by."""

    def by_column(place: str, row: Row) -> str:
        return tables.video_id_of(row.get("video_id"), table.line(place))

    if videos is None and "video_id" not in table.columns:
        _log.info(
            "With no column video_id, the comments are taken to be on one video. If another "
            "column names their videos, give --column=video_id=HEADER."
        )
        return lambda *_: "video", {}
    if not only_video(videos):
        return by_column, {}
    named = {str(row.get("video_id") or "").strip().removesuffix(".mp4") for row in table.rows}
    named -= {""}
    if not (only := only_video(videos, named)):  # the ids name a folder's pictures
        return by_column, {}
    name = only.name or only.resolve().name
    if len(named) == 1 and min(named) not in name:
        _log.warning("The table is about the video %s, and is scored against %s.", min(named), name)
    aliases = {name: min(named, default=Path(name).stem)}
    return by_column if len(named) > 1 else lambda *_: name, aliases


def _places_in(task: Task, table: tables.SpooledTable) -> list[extras.Place]:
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
