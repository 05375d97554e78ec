"""The context in a table given to `predict`: its hashtags, and the labels of some of its rows."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from csmv_jax.context.sections import Labels, Sections
from csmv_jax.heads import LABELS
from tfds_builders.csmv import labelled
from videotext import tables
from videotext.errors import InputError, listing
from videotext.tables.table import Columns

_log = logging.getLogger(__name__)
_KNOWN = ("hashtag", *(f"{head}_label" for head in LABELS))


class ContextColumns:
    """Checks every label at the start, so that a bad one is found before any work is done."""

    def __init__(
        self, table: tables.SpooledTable, video_of: Callable[[str, dict[str, Any]], str], size: int
    ) -> None:
        self._table, self._video_of, self._size = table, video_of, size
        # Unlike in training, a plain `opinion` is no label: it may be an earlier prediction.
        names = [name for name in table.columns if name.strip().casefold() not in LABELS]
        spelt = Columns((), _KNOWN).renamed(names, table.path)
        self._columns = {known: names[spelt.index(known)] for known in _KNOWN if known in spelt}
        for name in set(table.columns) - set(names):
            if (known := f"{name.strip().casefold()}_label") not in self._columns:
                _log.warning("The column %s is not context. Name it %s if it is.", name, known)
        faults = []
        for place, row in table:
            try:
                self._labels(place, row)
            except InputError as fault:
                faults.append(fault)
        if faults:
            raise InputError(f"Correct {len(faults):,} row(s):\n{listing(faults)}")

    def sections(self, videos: Collection[str]) -> Sections:
        """Of these videos, from the whole table."""
        found = Sections(self._size)
        for place, row in self._table:
            if (video := self._video_of(place, row)) in videos:
                cell = self._cell(row, "hashtag")
                words = map(labelled.word_of, cell if isinstance(cell, list) else [cell])
                found.add(video, row["comment"], " ".join(words), self._labels(place, row))
        return found

    def _cell(self, row: Mapping[str, Any], known: str) -> Any:
        return row.get(self._columns[known]) if known in self._columns else None

    def _labels(self, place: str, row: Mapping[str, Any]) -> Labels:
        opinion, emotion = (
            labelled.label_of(self._cell(row, known), head, f"{self._table.line(place)}: {known}")
            for head, known in zip(LABELS, _KNOWN[1:], strict=True)
        )
        return opinion, emotion
