"""The columns that `predict` adds to a table, and the person's labels that are already in it."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from tfds_builders.csmv import Classes, classes
from tfds_builders.csmv.label_columns import LabelColumns
from videotext import tables
from videotext.errors import InputError

_log = logging.getLogger(__name__)
ERROR = "error"

Row = dict[str, Any]


class AddedColumns:
    """Earlier predictions in the table are replaced. All else of it is kept, corrections too."""

    def __init__(self, table: tables.SpooledTable, known: Classes, has_errors: bool) -> None:
        self._table, self._classes, self._has_errors = table, known, has_errors
        self._columns = [LabelColumns.find(label, table.columns) for label in known]
        self._own: dict[str, str | None] = {}  # the column of each label's, if it is clear which
        self._corrected: dict[str, str] = {}  # where what was typed over a prediction goes
        for columns in self._columns:
            self._find_own(columns)
        self._replaced = {name for columns in self._columns for name in columns.predicted}
        ends = ("", "_confidence", "_probs")
        added = [label + end for label in known for end in ends] + [ERROR] * has_errors
        self._renamed: dict[str, str] = {}
        for name in added:
            if name in table.columns and name not in self._replaced:
                kept = f"input_{name}"
                while kept in table.columns:
                    kept = f"input_{kept}"
                self._renamed[name] = kept
                _log.warning("The table's own column %s is kept as %s.", name, kept)

    def _find_own(self, columns: LabelColumns) -> None:
        table, label = self._table, columns.name
        try:
            self._own[label] = columns.only_own((row for _, row in table), table.path)
        except InputError as doubt:
            _log.warning("%s Until then, the report counts none of them.", doubt)
        if not columns.predicted:
            return
        _log.info("The table's earlier predictions of %s are replaced.", label)
        own = self._own.get(label)
        typed = [(place, row) for place, row in table if columns.correction(row) is not None]
        for place, row in typed:
            columns.persons_cell(row, own, table.line(place))  # refuses two labels for a row
        if typed:
            kept = own or f"{label}_label"
            while not own and kept in table.columns:
                kept = f"input_{kept}"
            self._corrected[label] = kept
            _log.info("Your %d correction(s) of %s are kept in %s.", len(typed), label, kept)

    def persons_labels(self, row: Row) -> dict[str, str]:
        """Spelt as the model's classes, where they are among those."""
        found = {}
        for columns in self._columns:
            cell = columns.persons_cell(row, self._own.get(columns.name), self._table.path)
            if key := classes.key_of(cell):
                same = (name for name in self._classes[columns.name] if name.casefold() == key)
                found[columns.name] = next(same, classes.spelling_of(cell))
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
        for columns in self._columns:
            if column := self._corrected.get(columns.name):
                typed = columns.correction(row)
                kept[column] = row.get(column) if typed is None else typed
        return kept | dict(self._added(chances)) | ({ERROR: fault} if self._has_errors else {})

    def _added(self, chances: Mapping[str, np.ndarray]) -> Iterator[tuple[str, Any]]:
        # The labels come first, so that a spreadsheet shows them beside the comment.
        for label, names in self._classes.items():
            own = chances.get(label)
            yield label, None if own is None else names[own.argmax()]
            yield f"{label}_confidence", None if own is None else float(own.max())
        for label, names in self._classes.items():
            own = chances.get(label)
            by_class = None if own is None else dict(zip(names, own.tolist(), strict=True))
            yield f"{label}_probs", by_class
