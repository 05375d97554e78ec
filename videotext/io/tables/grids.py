"""Tables that are rows of cells under a header: delimited text and workbooks."""

import collections
import csv
import datetime
import functools
import io
import itertools
import warnings
from collections.abc import Iterator
from typing import IO, Any

from videotext.errors import InputError
from videotext.io.tables import writing
from videotext.io.tables.table import Columns, SpooledTable

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a single column, whose commas are all text
_MAX_TITLE_ROWS = 100
_MAX_HEADER_LINES = 5
_MAX_CELL = 2**31 - 1

_Row = tuple[str, list[str]]  # its place in the file, and its cells


def read_delimited(text: IO[str], columns: Columns, table: SpooledTable) -> None:
    """Fills `table` from CSV or the like, finding the separator and the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    top = list(itertools.islice(text, _MAX_TITLE_ROWS + _MAX_HEADER_LINES))
    start, separator = _find_header(top, table.path, columns)
    # A header typed as "video_id, comment" shows that those spaces are not part of the cells.
    spaced = top[start].count(f"{separator} ") == top[start].count(separator) > 0
    split = functools.partial(
        _split, text, start, table.path, delimiter=separator, skipinitialspace=spaced
    )
    if separator in ("\t", _NO_SEPARATOR):
        try:
            collections.deque(split(), maxlen=0)
        except InputError:
            # Many programs write TSV with no quoting, so a quote is then part of the comment.
            split = functools.partial(split, quoting=csv.QUOTE_NONE)
            if len({len(cells) for _, cells in split() if cells}) > 1:
                raise
    _fill(table, split(), columns)


def _find_header(lines: list[str], path: str, columns: Columns) -> tuple[int, str]:
    candidates = []
    for start in range(min(len(lines), _MAX_TITLE_ROWS)):
        for separator in sorted(_SEPARATORS, key=lines[start].count, reverse=True):
            cells = next(csv.reader(lines[start : start + _MAX_HEADER_LINES], delimiter=separator))
            if any(cells) and not columns.missing(cells):
                return start, separator if len(cells) > 1 else _NO_SEPARATOR
            candidates.append(cells)
    raise _no_header(candidates, path, columns)


def _no_header(candidates: list[list[str]], path: str, columns: Columns) -> InputError:
    nearest = min(
        candidates, key=lambda cells: (len(columns.missing(cells)), len(cells) < 2), default=[]
    )
    return columns.error([cell for cell in nearest if cell], path)


def _split(text: IO[str], start: int, path: str, **dialect: Any) -> Iterator[_Row]:
    text.seek(0)
    reader = csv.reader(itertools.islice(text, start, None), strict=True, **dialect)
    place = f"line {start + 1}"
    try:
        for cells in reader:
            yield place, cells
            place = f"line {start + reader.line_num + 1}"
    except csv.Error:
        raise InputError(
            f"{path}, {place}: a quote is not closed at the end of its cell. Put the whole cell "
            'in quotes and double those inside ("say ""hi"""), or copy the file again if it was '
            "cut short."
        ) from None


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
        for start, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
            if any(cells) and not columns.missing(cells):
                tables[title] = rows[start:]
                break
    if not tables:
        tops = [cells for rows in sheets.values() for _, cells in rows[:_MAX_TITLE_ROWS]]
        raise _no_header(tops, path, columns)
    filled = {title: rows for title, rows in tables.items() if any(any(c) for _, c in rows[1:])}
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
    names = _distinct(columns.renamed(header, f"{path}, {header_place}"))
    needed = max((names.index(name) + 1 for name in columns.required), default=0)
    unused = {name for name, given in zip(names, header, strict=True) if not given}
    for place, cells in rows:
        bare = [cell.strip().lstrip("\ufeff") for cell in cells]
        if not any(bare) or bare == header:  # joined files repeat the header
            continue
        if any(bare[len(names) :]):
            raise InputError(
                f"{path}, {place} has {len(cells)} cells and the header has {len(names)}. "
                "Put a comment that holds the separator in quotes."
            )
        if len(cells) < needed:
            raise InputError(
                f"{path}, {place} ends before its {names[needed - 1]}. Complete or remove it."
            )
        row = dict(zip(names, cells + [""] * len(names), strict=False))
        unused -= {name for name in unused if row[name].strip()}
        table.add(place, row)
    table.columns, table.hidden = [name for name in names if name not in unused], unused


def _distinct(names: list[str]) -> list[str]:
    """Names the unnamed and the repeated by their position, so that no column is lost."""
    result: list[str] = []
    for position, name in enumerate(names, 1):
        if not name or name in result:
            name = f"{name or 'column'}_{position}"
            while name in names or name in result:
                name += "_"
        result.append(name)
    return result
