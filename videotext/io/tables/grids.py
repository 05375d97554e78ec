"""Finds the header among the rows of delimited text or of a workbook, and reads those below it."""

import logging
import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from videotext.errors import InputError
from videotext.io.tables.columns import Columns, Row, distinct, flag
from videotext.io.tables.filling import Record
from videotext.io.tables.table import SpooledTable

logger = logging.getLogger(__name__)

TOP_ROWS = 100  # in which the header is looked for
_TOTALS = {"total", "totals", "grand total", "sum"}

Grid = dict[int, list[str]]  # rows by their number, from 1
Rows = Iterator[tuple[str, list[str]]]  # each with its place in the file; the header is first


class Header(NamedTuple):
    """A row that has the required columns. `source` is its sheet, or its separator."""

    source: str
    number: int
    cells: list[str]
    is_named: bool  # The text has its own name, and not just a usual one.
    below: list[list[str]]

    @property
    def heads_rows(self) -> bool:
        """Whether it has several cells, and the next rows have as many."""
        return len(self.cells) > 1 and set(map(len, self.below)) == {len(self.cells)}


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def headers_in(grids: Mapping[str, Grid], columns: Columns) -> list[Header]:
    """From the top down."""
    found = []
    for source, grid in grids.items():
        rows = [(number, cells) for number, cells in grid.items() if _filled(cells)]
        for at, (number, cells) in enumerate(rows[:TOP_ROWS], 1):
            if not columns.missing(cells):
                below = [row for _, row in rows[at : at + 10]]
                found.append(Header(source, number, cells, any(map(columns.is_text, cells)), below))
    return sorted(found, key=lambda header: (header.number, -len(header.cells)))


def find_header(grids: Mapping[str, Grid], columns: Columns, path: str) -> Header:
    """Only a title may stand above it."""
    if not (headers := headers_in(grids, columns)):
        rows = [cells for grid in grids.values() for cells in list(grid.values())[:TOP_ROWS]]
        nearest = min(rows, key=lambda x: (len(columns.missing(x)), _filled(x) < 2), default=[])
        raise columns.error([*columns.missing(nearest), columns.text][0], nearest, path)
    # A title such as "Comments" passes for a header too, but the true one is wider.
    first = headers[0]
    later = [one for one in headers if one.heads_rows and one.is_named >= first.is_named]
    header = max([first, *later], key=lambda one: _filled(one.cells))
    # A comment that says "text" passes as well, and then rows of the table are above it.
    grid = grids[header.source]
    above = [cells for number, cells in grid.items() if number < header.number and _filled(cells)]
    like_rows = sum(_could_be_row(cells, header.cells, columns) for cells in above)
    # Over a single column any title could be a row, so one passes if the header is plainly one.
    is_apart = not _filled(grid.get(header.number - 1, []))
    titles = 1 if _filled(header.cells) == 1 and (header.is_named or is_apart) else 0
    if like_rows > titles:
        raise InputError(
            f"{path}: row {header.number} looks like the header, but what is above it may be rows "
            "of the table. If that is a title, remove it. If the header is the first row, name its "
            f"column with {flag(columns.text)}."
        )
    if above:
        logger.info("%s: the header is row %d, below a title.", path, header.number)
    return header


def _could_be_row(cells: list[str], header: list[str], columns: Columns) -> bool:
    """A title is one cell, a note such as "# Made: today", or a sentence that a comma has split."""
    is_note = re.match(r"# |sep=|.*:$", next(filter(None, cells)))
    is_sentence = cells[-1].startswith(" ") and not header[-1].startswith(" ")
    if is_note or (_filled(header) > 1 and (is_sentence or _filled(cells) == 1)):
        return False
    row = dict(zip(header, cells, strict=False))
    needed = [*columns.candidates(columns.text, header), *columns.candidates("video_id", header)]
    return all(row.get(name) for name in needed)


def sheet_rows(sheets: Mapping[str, Grid], columns: Columns, path: str) -> Rows:
    """Of the one sheet that has the columns."""
    # A sheet of notes may well have a cell "Text" or "Comments".
    ranks = [((bool(x.below), x.is_named), x.source) for x in headers_in(sheets, columns)]
    best = sorted({title for rank, title in ranks if rank == max(ranks)[0]})
    if len(best) > 1:
        raise InputError(f"{path} has a table on each of the sheets {', '.join(best)}. Keep one.")
    header = find_header({title: sheets[title] for title in best or sheets}, columns, path)
    for number, cells in sheets[header.source].items():
        if number >= header.number:
            yield f"sheet {header.source}, row {number}", cells


def records(rows: Rows, table: SpooledTable, columns: Columns) -> Iterator[Record]:
    """To fill `table` with. It hides the blank columns, and takes out a last row of totals."""
    place, header = next(rows)
    header = [name.strip() for name in header]
    names, found = distinct(header), columns.find(header, table.line(place))
    needed = max((header.index(found[name]) + 1 for name in columns.required), default=0)
    table.hidden = {name for name, given in zip(names, header, strict=True) if not given}
    for place, cells in rows:
        bare = [cell.strip().lstrip("\ufeff") for cell in cells]
        if not any(bare) or (bare == header and len(header) > 1):  # Joined files repeat it.
            continue
        # Where lines end with a separator, a cell too many falls under the header's blank.
        overflows = len(cells) > len(header) and not header[-1] and bare[len(header) - 1]
        if overflows or any(bare[len(header) :]) or len(cells) < needed:
            raise InputError(
                f"{table.line(place)} has {len(cells)} cell(s) and the header has {len(header)}. "
                "Complete the row, or put a text that holds the separator in quotes."
            )
        record = dict(zip(names, cells + [""] * len(names), strict=False))
        table.hidden -= {name for name in table.hidden if record[name].strip()}
        yield place, record, {}
    if len(table) > 2 and _is_totals(table.last()[1], table, columns.text):
        logger.info("%s holds the totals, and is left out.", table.line(table.last()[0]))
        table.drop_last()


def _is_totals(last: Row, table: SpooledTable, text: str) -> bool:
    """Whether the row says "total", has no other text or video, and has a column's sum."""

    def number(cell: str) -> float:
        digits = re.fullmatch(r"\W*?(-?\d+(\.\d+)?)\W*", cell.replace(",", ""))
        return float(digits[1]) if digits else 0

    last = {name: cell.strip(" :").lower() for name, cell in last.items()}
    own = {last.get(text, ""), last.get("video_id", "")} - {""}
    if _TOTALS.isdisjoint(last.values()) or own - _TOTALS:
        return False
    # The table still has this row, so a column that adds up comes to twice its total.
    sums = {x: sum(number(row[x]) for row in table.rows) for x in last if number(last[x])}
    is_formula = any(cell.startswith("=sum(") for cell in last.values())
    return is_formula or any(math.isclose(2 * number(last[x]), sums[x]) for x in sums)
