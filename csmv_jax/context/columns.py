"""The context in a table given to `predict`: its hashtags, and the labels of some of its rows."""

import difflib
import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from csmv_jax.context.sections import Labels, Sections
from csmv_jax.heads import LABELS
from tfds_builders.csmv import Classes, labelled
from tfds_builders.csmv.label_columns import LabelColumns
from videotext import tables
from videotext.errors import InputError, listing
from videotext.tables.table import Columns

_log = logging.getLogger(__name__)


class ContextColumns:
    """Checks every label at the start, so that a bad one is found before any work is done.

    `aliases` has the ids of any videos that `video_of` calls something else.
    """

    def __init__(
        self,
        table: tables.SpooledTable,
        video_of: Callable[[str, dict[str, Any]], str],
        trained: Sections,
        aliases: Mapping[str, str],
        classes: Classes = LABELS,
    ) -> None:
        self._classes = classes
        self._table, self._video_of, self._aliases = table, video_of, aliases
        self._size, self._columns = trained.size, _find_columns(table, classes)
        faults, labelled_rows, known_rows = [], 0, 0
        for place, row in table:
            known_rows += self.id_of(video_of(place, row)) in trained
            try:
                labelled_rows += max(self._labels(place, row)) >= 0
            except InputError as fault:
                faults.append(fault)
        if faults:
            raise InputError(f"Correct {len(faults):,} row(s):\n{listing(faults)}")
        _log.info(
            "Context: %s row(s) have a label, and %s are on videos that training saw. %s",
            f"{labelled_rows:,}",
            f"{known_rows:,}",
            f"Columns used: {', '.join(self._columns.values()) or 'none'}.",
        )

    def id_of(self, video: str) -> str:
        return self._aliases.get(video, video)

    def sections(self, video_ids: Collection[str]) -> Sections:
        """Of these videos, from the whole table."""
        found = Sections(self._size)
        for place, row in self._table:
            if (video_id := self.id_of(self._video_of(place, row))) in video_ids:
                hashtag = labelled.word_of(self._cell(row, "hashtag"))
                found.add(video_id, row["comment"], hashtag, self._labels(place, row))
        return found

    def _cell(self, row: Mapping[str, Any], known: str) -> Any:
        return row.get(self._columns[known]) if known in self._columns else None

    def _labels(self, place: str, row: Mapping[str, Any]) -> Labels:
        where = self._table.line(place)
        return tuple(
            labelled.label_of(
                self._cell(row, f"{label}_label"), label, f"{where}: {label}_label", self._classes
            )
            for label in self._classes
        )


def _find_columns(table: tables.SpooledTable, labels: Collection[str]) -> dict[str, str]:
    """The table's spelling of each known column that it has."""
    column_of = {label: f"{label}_label" for label in labels}
    wanted = ("hashtag", *column_of.values())
    # Unlike in training, a plain `opinion` is no label: it may be an earlier prediction.
    names = [name for name in table.columns if name.strip().casefold() not in labels]
    spelt = Columns((), wanted).renamed(names, table.path)
    found = {known: names[spelt.index(known)] for known in wanted if known in spelt}
    missing = [known for known in wanted if known not in found]
    of_labels = [LabelColumns.find(label, table.columns, table.rows) for label in labels]
    predicted = {name for columns in of_labels for name in columns.predicted}
    for name in (name for name in table.columns if name not in predicted):
        word = name.strip().casefold().removeprefix("input_")
        near = difflib.get_close_matches(column_of.get(word, word), missing, 1, 0.85)
        if near and name not in found.values():
            _log.warning("The column %s is not context. Name it %s if it is.", name, near[0])
    return found
