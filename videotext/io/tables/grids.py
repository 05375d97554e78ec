"""Tables that are rows of cells under a header: delimited text and workbooks."""

import collections
import csv
import datetime
import io
import itertools
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

from videotext.errors import InputError
from videotext.io.tables import writing
from videotext.io.tables.columns import Columns, Layout, key_of
from videotext.io.tables.quoting import NO_SEPARATOR, Delimited
from videotext.io.tables.table import SpooledTable

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_USUAL_TITLE_ROWS, _MAX_TITLE_ROWS = 3, 100
_MAX_HEADER_LINES = 5
_MAX_CELL = 2**31 - 1
_OUR_HEADER = re.compile(r'"[^"]*"(,"[^"]*")*\r\n')

_Row = tuple[str, list[str]]  # its place in the file, and its cells


def read_delimited(
    text: IO[str], columns: Columns, table: SpooledTable, has_mark: bool = False
) -> None:
    """Fills `table` from CSV or the like. `has_mark` is whether UTF-8's byte order mark led it."""
    top = _top(text)
    start, separator = _find_header(top, table.path, columns)
    file = Delimited(text, table.path, start, separator)
    is_quoted = file.is_quoted()

    def rows() -> Iterator[_Row]:
        return ((place, cells) for place, cells, _ in file.rows(is_quoted))

    is_ours = has_mark and bool(_OUR_HEADER.fullmatch(top[0]))
    if _has_guards(rows(), is_ours):
        _fill(table, ((place, [*map(writing.unguarded, row)]) for place, row in rows()), columns)
    else:
        _fill(table, rows(), columns)


def _has_guards(rows: Iterator[_Row], is_saved_as_ours: bool) -> bool:
    """Whether we wrote the apostrophes before formulas. Then no formula stands without one."""
    _, header = next(rows)
    has_predictions = any(re.search("._(probs_.|confidence$)", name) for name in header)
    if not is_saved_as_ours and not has_predictions:
        return False
    cells = itertools.chain(header, (cell for _, row in rows for cell in row))
    guarded = collections.Counter(cell[0] == "'" for cell in cells if writing.needs_guard(cell))
    # Someone may have added rows to what `predict` wrote.
    return guarded[True] >= guarded[False] if has_predictions else not guarded[False]


def is_plain_text(text: IO[str], columns: Columns) -> bool:
    """Whether its lines are just texts: they have no header, and no tabs between cells."""
    top = _top(text)
    first = next((number for number, line in enumerate(top) if line.strip()), 0)
    headers = (found for found in _candidates(top) if _is_header(found[2], columns))
    has_header = any(at == first or _heads_rows(top[at:], mark) for at, mark, _ in headers)
    return not has_header and not all("\t" in line.strip() for line in top if line.strip())


def _top(text: IO[str]) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    text.seek(0)
    return list(itertools.islice(text, _MAX_TITLE_ROWS + _MAX_HEADER_LINES))


def _candidates(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for start in range(min(len(lines), _MAX_TITLE_ROWS)):
        for separator in sorted(_SEPARATORS, key=lines[start].count, reverse=True):
            cells = next(csv.reader(lines[start : start + _MAX_HEADER_LINES], delimiter=separator))
            yield start, separator, cells


def _is_header(cells: list[str], columns: Columns) -> bool:
    return any(cells) and not columns.missing([cell.strip() for cell in cells])


def _names_text(cells: list[str], columns: Columns) -> bool:
    """Whether it has the text's own name, and not just a usual one."""
    return key_of(columns.text) in map(key_of, cells)


def _width(cells: list[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _heads_rows(lines: list[str], separator: str) -> bool:
    """Whether the first line has several cells, and the next rows have as many."""
    rows = itertools.islice(filter(any, csv.reader(lines, delimiter=separator)), 10)
    lengths = [len(cells) for cells in rows]
    return len(lengths) > 1 and min(lengths) == max(lengths) > 1


def _find_header(lines: list[str], path: str, columns: Columns) -> tuple[int, str]:
    candidates = list(_candidates(lines))
    headers = [found for found in candidates if _is_header(found[2], columns)]
    if not headers:
        raise _no_header([cells for _, _, cells in candidates], path, columns)
    # A title such as "Comments" passes for a header too, but the true one is wider.
    later = [found for found in headers if _heads_rows(lines[found[0] :], found[1])]
    if _names_text(headers[0][2], columns):  # A comment may well start with "Content, ".
        later = [found for found in later if _names_text(found[2], columns)]
    start, separator, cells = max([headers[0], *later], key=lambda found: _width(found[2]))
    above = [row for at, mark, row in candidates if at < start and mark == separator]
    _warn_of_rows_above(above, cells, f"{path}, line {start + 1}")
    return start, separator if len(cells) > 1 else NO_SEPARATOR


def _warn_of_rows_above(above: Iterable[list[str]], header: list[str], where: str) -> None:
    """A comment that says "text" looks like a header, in a file whose own is not known."""
    widths = [_width(cells) for cells in above if any(cells)]
    if widths.count(_width(header)) > 1 or len(widths) > _USUAL_TITLE_ROWS:
        logger.warning("%s is taken as the header, and the rows above it are left out.", where)


def _no_header(candidates: list[list[str]], path: str, columns: Columns) -> InputError:
    nearest = min(
        candidates, key=lambda cells: (len(columns.missing(cells)), len(cells) < 2), default=[]
    )
    return columns.error([cell for cell in nearest if cell], path)


def read_workbook(content: bytes, columns: Columns, table: SpooledTable) -> None:
    """Fills `table` from the one sheet of an xlsx file that has the columns."""
    path = table.path
    try:
        sheets = _sheets(content)
    except Exception as error:  # openpyxl lets the errors of zipfile and of XML through
        raise InputError(
            f"{path} is not a whole xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    tables = {}
    for title, rows in sheets.items():
        top = [cells for _, cells in rows[:_MAX_TITLE_ROWS]]
        if starts := [start for start, cells in enumerate(top) if _is_header(cells, columns)]:
            start = max(starts, key=lambda start: _width(top[start]))
            _warn_of_rows_above(top[:start], top[start], table.line(rows[start][0]))
            tables[title] = rows[start:]
    if not tables:
        tops = [cells for rows in sheets.values() for _, cells in rows[:_MAX_TITLE_ROWS]]
        raise _no_header(tops, path, columns)
    filled = {title: rows for title, rows in tables.items() if any(any(c) for _, c in rows[1:])}
    # A sheet of notes may well have a cell "Text" or "Comments".
    named = {title: rows for title, rows in filled.items() if _names_text(rows[0][1], columns)}
    filled = named or filled
    if len(filled) > 1:
        raise InputError(f"{path} has a table on each of the sheets {', '.join(filled)}. Keep one.")
    rows = next(iter((filled or tables).values()))
    width = max(len(cells) for _, cells in rows)
    _fill(table, ((place, cells + [""] * (width - len(cells))) for place, cells in rows), columns)


def _sheets(content: bytes) -> dict[str, list[_Row]]:
    # A comment that starts with "=" is stored as a formula with no result, or an error for one.
    results, typed = _cells(content, data_only=True), _cells(content, data_only=False)
    sheets: dict[str, list[_Row]] = {title: [] for title in results}
    for title, rows in sheets.items():
        for number, pair in enumerate(zip(results[title], typed[title], strict=True), 1):
            cells = [
                _cell_text(source if result in (None, "#NAME?") else result)
                for result, source in itertools.zip_longest(*pair)
            ]
            rows.append((f"sheet {title}, row {number}", cells))
    return sheets


def _cells(content: bytes, data_only: bool) -> dict[str, list[tuple[Any, ...]]]:
    import openpyxl  # slow to import, and only workbooks need it

    cells = {}
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs record the wrong ones
                cells[sheet.title] = list(sheet.iter_rows(values_only=True))
    return cells


def _cell_text(value: Any) -> str:
    """What the cell would be in a CSV file."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else writing.unescaped(str(value))


def _fill(table: SpooledTable, rows: Iterator[_Row], columns: Columns) -> None:
    path, (header_place, header) = table.path, next(rows)
    header = [name.strip() for name in header]
    layout = Layout(columns, header, f"{path}, {header_place}")
    for known, name in layout.guessed.items():
        logger.info("%s: the column %s is read as %s.", path, name, known)
    names = layout.names
    needed = max((header.index(layout.found[name]) + 1 for name in columns.required), default=0)
    unused = {name for name, given in zip(names, header, strict=True) if not given}
    replies = [name for name in names if re.match(r"replies($|\W0\W)", name, re.IGNORECASE)]
    for place, cells in rows:
        bare = [cell.strip().lstrip("\ufeff") for cell in cells]
        if not any(bare) or (bare == header and len(header) > 1):  # joined files repeat the header
            continue
        # Where lines end with a separator, a cell too many falls under the header's blank.
        overflows = len(cells) > len(names) and not header[-1] and bare[len(names) - 1]
        if overflows or any(bare[len(names) :]):
            raise InputError(
                f"{path}, {place} has {len(cells)} cells and the header has {len(names)}. "
                "Put a comment that holds the separator in quotes."
            )
        if len(cells) < needed:
            raise InputError(
                f"{path}, {place} ends before its {names[needed - 1]}. Complete or remove it."
            )
        row = layout.row(cells + [""] * len(names))
        unused -= {name for name in unused if row[name].strip()}
        if any(re.search(r"[^\W\d]{2}", row[name]) for name in replies):
            message = "%s: the replies in its cells get no rows. Give the export as JSON for that."
            logger.warning(message, table.line(place))
            replies = []
        table.add(place, row)
    table.columns, table.hidden = [name for name in layout.columns if name not in unused], unused
