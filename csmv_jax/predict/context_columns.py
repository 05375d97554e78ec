"""The columns of a table that the context model reads: hashtags and people's labels."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from csmv_jax.data.context import Labels, Sections, is_blank
from tfds_builders.csmv import Classes
from tfds_builders.csmv.labels.classes import label_of, word_of
from videotext.errors import InputError, listing
from videotext.io import tables
from videotext.io.tables.table import Columns

_log = logging.getLogger(__name__)


class ContextColumns:
    """Reads a table's hashtags and labels as context, and checks every label at the start."""

    def __init__(
        self,
        table: tables.SpooledTable,
        video_of: Callable[[str, dict[str, Any]], str],
        trained: Sections,
        classes: Classes,
    ) -> None:
        self._table, self._video_of, self._classes = table, video_of, classes
        self._size, self._columns = trained.size, _find_columns(table, classes)
        faults, labelled_rows, known_rows = [], 0, 0
        for place, row in table:
            known_rows += video_of(place, row) in trained
            try:
                labelled_rows += max(self._labels(place, row)) >= 0
            except InputError as fault:
                faults.append(fault)
        if faults:
            raise InputError(f"Correct {len(faults):,} row(s):\n{listing(faults)}")
        _log.info(
            "%s row(s) have a label to learn from in %s, and %s are on videos that training saw.%s",
            f"{labelled_rows:,}",
            " or ".join(f"{label}_label" for label in classes),
            f"{known_rows:,}",
            f" Columns read too: {', '.join(self._columns.values())}." * bool(self._columns),
        )

    def sections(self, video_ids: Collection[str]) -> Sections:
        """Of these videos, from the whole table."""
        found = Sections(self._size)
        for place, row in self._table:
            if (video_id := self._video_of(place, row)) in video_ids:
                hashtag = word_of(self._cell(row, "hashtag"))
                text = None if is_blank(row["comment"]) else row["comment"]
                found.add(video_id, text, hashtag, self._labels(place, row))
        return found

    def _cell(self, row: Mapping[str, Any], known: str) -> Any:
        return row.get(self._columns[known]) if known in self._columns else None

    def _labels(self, place: str, row: Mapping[str, Any]) -> Labels:
        where = self._table.line(place)
        return tuple(
            label_of(self._cell(row, f"{label}_label"), known, f"{where}: {label}_label")
            for label, known in self._classes.items()
        )


def _find_columns(table: tables.SpooledTable, labels: Collection[str]) -> dict[str, str]:
    """The table's spelling of each known column that it has."""
    wanted = ("hashtag", *(f"{label}_label" for label in labels))
    # Unlike in training, a plain `opinion` is no label: it may be an earlier prediction.
    names = [name for name in table.columns if name.strip().casefold() not in labels]
    spelt = Columns((), wanted).renamed(names, table.path)
    return {known: names[spelt.index(known)] for known in wanted if known in spelt}
