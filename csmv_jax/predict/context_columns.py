"""The columns of a table that some models read too: hashtags, labels, likes and neighbours."""

import logging
import re
from collections.abc import Callable, Collection, Sequence

from csmv_jax.data.context import Labels, Sections, is_blank
from videotext.comment_data import extras
from videotext.comment_data.classes import Classes, label_of, word_of
from videotext.errors import InputError, listing
from videotext.io import tables
from videotext.io.tables.table import Columns, Row

_log = logging.getLogger(__name__)
_UNITS = {"": 1, "K": 1_000, "万": 10_000, "M": 1_000_000}


class ContextColumns:
    """Reads a table's hashtags and labels as context, and checks every label at the start."""

    def __init__(
        self,
        table: tables.SpooledTable,
        video_of: Callable[[str, Row], str],
        trained: Sections,
        classes: Classes,
    ) -> None:
        self._table, self._video_of, self._classes = table, video_of, classes
        # Unlike in training, a plain `opinion` is no label: it may be an earlier prediction.
        headers = [name for name in table.columns if name.strip().casefold() not in classes]
        labels = [f"{label}_label" for label in classes]
        self._size, self._headers = trained.size, _find(["hashtag", *labels], headers, table.path)
        faults, labelled_rows, known_rows = [], 0, 0
        for place, row in table:
            known_rows += video_of(place, row) in trained
            try:
                labelled_rows += max(self._labels(place, row)) >= 0
            except InputError as fault:
                faults.append(fault)
        if faults:
            raise InputError(f"Correct {len(faults):,} row(s):\n{listing(faults)}")
        if labelled_rows:
            _log.info("Your labels on %s row(s) are context for the others.", f"{labelled_rows:,}")
        if known_rows:
            _log.info("%s row(s) are on videos that training saw.", f"{known_rows:,}")
        if self._headers:
            _log.info("Columns read too: %s.", ", ".join(self._headers.values()))

    def sections(self, video_ids: Collection[str]) -> Sections:
        """Of these videos, from the whole table."""
        found = Sections(self._size)
        for place, row in self._table:
            if (video_id := self._video_of(place, row)) in video_ids:
                hashtag = word_of(_cells(row, self._headers).get("hashtag"))
                text = None if is_blank(row["comment"]) else row["comment"]
                found.add(video_id, text, hashtag, self._labels(place, row))
        return found

    def _labels(self, place: str, row: Row) -> Labels:
        cells, where = _cells(row, self._headers), self._table.line(place)
        return tuple(
            label_of(cells.get(f"{label}_label"), known, f"{where}: {label}_label")
            for label, known in self._classes.items()
        )


def places_in(table: tables.SpooledTable) -> list[extras.Place]:
    """Each row's place among its neighbours; none if the table does not say which they are."""
    headers = _find(["source_video", "position"], table.columns, table.path)
    if "source_video" not in headers:
        _log.info("This model can also use each row's neighbours, given a column source_video.")
        return []
    return [
        extras.place_of(_cells(row, headers), index, table.line(place))
        for index, (place, row) in enumerate(table)
    ]


def likes_in(table: tables.SpooledTable) -> Callable[[Row], int]:
    """What gives a row's likes, such as 1,234 or 1.2K. Any other cell counts as none."""
    headers = Columns((), ["likes"]).candidates("likes", table.columns)

    def likes(row: Row) -> int:
        cell = str(row.get(headers[0]) if headers else "").strip().upper()
        if re.fullmatch(r"[1-9]\d{0,2}([,. ]\d{3}){1,3}", cell):
            return int(re.sub(r"\D", "", cell))
        found = re.fullmatch(r"(\d{1,12}(?:[.,]\d{1,2})?) ?([KM万]?)", cell)
        return round(float(found[1].replace(",", ".")) * _UNITS[found[2]]) if found else 0

    return likes


def _find(wanted: Sequence[str], headers: Sequence[str], path: str) -> dict[str, str]:
    """The table's spelling of each wanted column that it has."""
    spelt = Columns((), wanted).renamed(headers, path)
    return {known: headers[spelt.index(known)] for known in wanted if known in spelt}


def _cells(row: Row, headers: dict[str, str]) -> Row:
    return {known: row[header] for known, header in headers.items() if header in row}
