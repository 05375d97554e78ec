"""The columns that `predict` adds to a table, and those it reads: people's labels and context."""

import difflib
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from csmv_jax.data.context import Labels, Sections
from csmv_jax.models.base import LABELS
from tfds_builders.csmv import Classes
from tfds_builders.csmv.source import classes, labelled
from tfds_builders.csmv.source.label_columns import LabelColumns
from tfds_builders.csmv.source.labelled import word_of
from videotext.errors import InputError, listing
from videotext.io import tables
from videotext.io.tables.table import Columns

_log = logging.getLogger(__name__)

Row = dict[str, Any]


class AddedColumns:
    """Adds predictions to rows. It replaces earlier ones, and keeps people's corrections."""

    def __init__(self, table: tables.SpooledTable, known: Classes, has_errors: bool) -> None:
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
        self._make_room([self.error] * has_errors)
        for name, kept in self._renamed.items():
            _log.warning("The table's own column %s is kept as %s.", name, kept)

    def _sort_out(self, columns: LabelColumns) -> None:
        table, label = self._table, columns.name
        try:
            own = self._own[columns] = columns.only_own(table.rows, table.path)
        except InputError as doubt:
            _log.warning("%s Until then, the report counts no %s of yours.", doubt, label)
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
            if (key := classes.key_of(cell)) in names or word_of(cell):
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


class ContextColumns:
    """Reads a table's hashtags and labels as context, and checks every label at the start.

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
            "Each comment is read with the others on its video. %s row(s) have a label to learn "
            "from, and %s are on videos that training saw.%s",
            f"{labelled_rows:,}",
            f"{known_rows:,}",
            f" Columns read too: {', '.join(self._columns.values())}." * bool(self._columns),
        )

    def id_of(self, video: str) -> str:
        """The id under which training would have known the video."""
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
