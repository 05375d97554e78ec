"""The columns that `predict` adds to a table, which `columns` recognises when it comes back."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from videotext.comment_data import classes
from videotext.comment_data.columns import LabelColumns
from videotext.errors import InputError
from videotext.io import tables

_log = logging.getLogger(__name__)

Row = dict[str, Any]


class AddedColumns:
    """Adds predictions to rows. It replaces earlier ones, and keeps people's corrections."""

    def __init__(
        self, table: tables.SpooledTable, known: classes.Classes, has_errors: bool
    ) -> None:
        self._table, self._classes, self._has_errors = table, known, has_errors
        self._spellings = {label: {c.casefold(): c for c in known[label]} for label in known}
        self.error = "video_error" if "error" in known else "error"
        self._own: dict[LabelColumns, str | None] = {}  # for the labels where it is clear which
        self._corrected: dict[LabelColumns, str] = {}  # where what was typed over goes
        self._replaced: set[str] = set()
        self._renamed: dict[str, str] = {}
        for label in known:
            columns = LabelColumns.find(label, table.columns, table.rows)
            self._sort_out(columns)
            self._make_room([label, f"{label}_confidence", f"{label}_probs", *columns.predicted])
        # An earlier run gave a reason only for rows that it gave no figures.
        explained = (row for row in table.rows if row.get(self.error))
        if self._replaced and not any(x.has_figures(row) for row in explained for x in self._own):
            self._replaced.add(self.error)
        if has_errors:
            self._make_room([self.error])
        for name, kept in self._renamed.items():
            _log.info("The table's own column %s is kept as %s.", name, kept)

    def _sort_out(self, columns: LabelColumns) -> None:
        table, label = self._table, columns.name
        try:
            own = self._own[columns] = columns.only_own(table.rows, table.path)
        except InputError as doubt:
            _log.info("%s Until then, the report counts no %s of yours.", doubt, label)
            # Beside new predictions these would look like a person's.
            self._renamed |= {name: f"unsure_{name}" for name in columns.unsure}
            return
        if columns.shows_corrections:
            _log.info("The table's earlier predictions of %s are replaced.", label)
            self._replaced.update(columns.predicted)
        typed = 0
        for place, row in table if columns.predicted else ():
            columns.persons_cell(row, own, table.line(place))  # refuses two labels for a row
            typed += columns.correction(row) is not None
        if typed:
            kept = self._corrected[columns] = own or f"{label}_label"
            _log.info("Your %d correction(s) of %s are kept in %s.", typed, label, kept)

    def _make_room(self, names: list[str]) -> None:
        """Renames them with one prefix, so that figures still mark their predictions."""
        prefix, headers = "input_", self._table.columns
        while any(prefix + name in headers for name in names):
            prefix += "input_"
        self._renamed |= {n: prefix + n for n in names if n in headers and n not in self._replaced}

    def persons_labels(self, row: Row) -> dict[str, str]:
        """The labels that a person gave the row, in the model's spelling where it has the class."""
        found = {}
        for columns, own in self._own.items():
            cell = columns.persons_cell(row, own, self._table.path)
            names = self._spellings[columns.name]
            if (key := classes.key_of(cell)) in names or classes.word_of(cell):
                found[columns.name] = names.get(key, classes.spelling_of(cell))
        return found

    def joined(
        self, row: Row, chances: Mapping[str, Float[np.ndarray, " classes"]], fault: str | None
    ) -> Row:
        """The row as it is written. A label that `chances` lacks is left blank."""
        kept = {
            self._renamed.get(name, name): cell
            for name, cell in row.items()
            if name not in self._replaced
        }
        for columns, column in self._corrected.items():
            typed = columns.correction(row)
            kept[column] = row.get(column) if typed is None else typed
        return kept | dict(self._added(chances)) | ({self.error: fault} if self._has_errors else {})

    def _added(self, chances: Mapping[str, np.ndarray]) -> Iterator[tuple[str, Any]]:
        # The labels come first, so that a spreadsheet shows them beside the comment.
        for label, names in self._classes.items():
            own = chances.get(label)
            yield label, None if own is None else names[int(own.argmax())]
            yield f"{label}_confidence", None if own is None else float(own.max())
        for label, names in self._classes.items():
            own = chances.get(label)
            by_class = None if own is None else dict(zip(names, own.tolist(), strict=True))
            yield f"{label}_probs", by_class
