"""Tables that are rows of cells under a header: delimited text and workbooks."""

import collections
import csv
import itertools
import logging
import re
from collections.abc import Iterator
from typing import IO

from videotext.errors import InputError
from videotext.io.tables import writing
from videotext.io.tables.columns import Columns, flag
from videotext.io.tables.quoting import NO_SEPARATOR, Delimited

logger = logging.getLogger(__name__)

Rows = Iterator[tuple[str, list[str]]]  # each with its place in the file; the header is first
# By a row's number and its separator or sheet: that row, and a likely header's next few.
_Top = dict[tuple[int, str], list[list[str]]]

_TOP_ROWS, _NEXT_ROWS, _USUAL_TITLE_ROWS = 100, 10, 3
_OUR_HEADER = re.compile(r'\ufeff"[^"]*"(,"[^"]*")*\r\n')


def lines_of(text: IO[str]) -> Iterator[str]:
    """Without byte order marks, DOS's Ctrl-Z, or the Markdown fence around a pasted table."""
    text.seek(0)
    is_fenced = text.read(100).lstrip("\ufeff\r\n").startswith("```")
    text.seek(0)
    for number, line in enumerate(text):
        line = line.removesuffix("\x1a") if number else line.lstrip("\ufeff")
        yield "\n" if is_fenced and re.fullmatch(r"```\w*\s*", line) else line


def delimited_rows(text: IO[str], columns: Columns, path: str, allows_lines: bool) -> Rows:
    """Of CSV or the like. With `allows_lines`, a text with no header has a row on each line."""
    csv.field_size_limit(2**31 - 1)
    lines = [line[:100_000] for line in itertools.islice(lines_of(text), _TOP_ROWS)]
    top: _Top = {}
    for start, line in enumerate(lines):
        for mark in sorted(",;\t|", key=line.count, reverse=True):
            reader = csv.reader(lines[start:], delimiter=mark)
            top[start, mark] = rows = [next(reader)]
            if not columns.missing(rows[0]):
                rows += itertools.islice(filter(any, reader), _NEXT_ROWS)
    if allows_lines and not all("\t" in line.strip() for line in filter(str.strip, lines)):
        first = next(number for number, line in enumerate(lines) if line.strip())
        if not any(at[0] == first or _heads_rows(top[at]) for at in _headers(top, columns)):
            yield "line 1", [columns.text]
            yield from ((f"line {n}", [line]) for n, line in enumerate(lines_of(text), 1))
            return
    start, mark = _find_header(top, columns, path)
    mark = mark if len(top[start, mark][0]) > 1 else NO_SEPARATOR
    file = Delimited(lambda: itertools.islice(lines_of(text), start, None), path, start, mark)
    is_quoted = file.is_quoted()
    text.seek(0)
    is_saved_as_ours = bool(_OUR_HEADER.fullmatch(text.readline()))
    has_guards = _has_guards((row[1] for row in file.rows(is_quoted)), is_saved_as_ours)
    for place, cells, _ in file.rows(is_quoted):
        yield place, [*map(writing.unguarded, cells)] if has_guards else cells


def _has_guards(rows: Iterator[list[str]], is_saved_as_ours: bool) -> bool:
    """Whether we wrote the apostrophes before formulas. Then no formula stands without one."""
    header = next(rows)
    has_predictions = any(re.search("._(probs_.|confidence$)", name) for name in header)
    if not is_saved_as_ours and not has_predictions:
        return False
    cells = itertools.chain(header, itertools.chain.from_iterable(rows))
    guarded = collections.Counter(cell[0] == "'" for cell in cells if writing.needs_guard(cell))
    # Someone may have added rows to what `predict` wrote.
    return guarded[True] >= guarded[False] if has_predictions else not guarded[False]


def sheet_rows(sheets: dict[str, dict[int, dict[int, str]]], columns: Columns, path: str) -> Rows:
    """Of the one sheet that has the columns."""
    grids, tops = {}, {}
    for title, sheet in sheets.items():
        width = 1 + max(map(max, sheet.values()))
        rows = [[cells.get(at, "") for at in range(width)] for cells in sheet.values()]
        grids[title] = zip(sheet, rows, strict=True)
        numbers = enumerate(itertools.islice(sheet, _TOP_ROWS))
        tops[title] = {(number, title): rows[at : at + _NEXT_ROWS] for at, number in numbers}
    # A sheet of notes may well have a cell "Text" or "Comments".
    ranks = {
        title: max((len(top[at]) > 1, any(map(columns.is_text, top[at][0]))) for at in headers)
        for title, top in tops.items()
        if (headers := _headers(top, columns))
    }
    best = [title for title in ranks if ranks[title] == max(ranks.values())]
    if len(best) > 1:
        raise InputError(f"{path} has a table on each of the sheets {', '.join(best)}. Keep one.")
    top = tops[best[0]] if best else dict(collections.ChainMap(*tops.values()))
    start, title = _find_header(top, columns, path)
    return ((f"sheet {title}, row {n + 1}", row) for n, row in grids[title] if n >= start)


def _headers(top: _Top, columns: Columns) -> list[tuple[int, str]]:
    return [at for at, rows in top.items() if _filled(rows[0]) and not columns.missing(rows[0])]


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _heads_rows(rows: list[list[str]]) -> bool:
    """Whether the first has several cells, and the next have as many."""
    return len(rows) > 1 and {len(cells) for cells in rows} == {len(rows[0])} != {1}


def _find_header(top: _Top, columns: Columns, path: str) -> tuple[int, str]:
    if not (headers := _headers(top, columns)):
        firsts = (rows[0] for rows in top.values())
        nearest = min(firsts, key=lambda x: (len(columns.missing(x)), _filled(x) < 2), default=[])
        raise columns.error([*columns.missing(nearest), columns.text][0], nearest, path)
    # A title such as "Comments" passes for a header too, but the true one is wider.
    named = [at for at in headers if any(map(columns.is_text, top[at][0]))]
    later = [at for at in (named if headers[0] in named else headers) if _heads_rows(top[at])]
    start, key = max([headers[0], *later], key=lambda at: _filled(top[at][0]))
    header = top[start, key][0]
    # A comment that says "text" passes as well, and then rows of the table are above it.
    above = {
        n: rows[0] for (n, k), rows in top.items() if n < start and k == key and _filled(rows[0])
    }
    titles = [x for x in above.values() if not re.match(r"#|sep=|[^,]*:(\s|$)", x[0] or x[-1])]
    needed = [*columns.candidates(columns.text, header), *columns.candidates("video_id", header)]
    like_rows = [
        cells
        for cells in titles
        if 2 * _filled(cells) > _filled(header)
        and all(map(dict(zip(header, cells, strict=False)).get, needed))
    ]
    is_apart, is_named = start - 1 not in above, (start, key) in named
    allowed = is_apart + (is_named and (is_apart or _filled(header) == 1))
    if len(like_rows) > allowed or (not is_named and len(titles) > _USUAL_TITLE_ROWS):
        raise InputError(
            f"{path}: row {start + 1} looks like the header, but what is above it may be rows of "
            "the table. If that is a title, remove it. If the header is the first row, name its "
            f"column with {flag(columns.text)}."
        )
    if above:
        logger.info("%s: the header is row %d, below a title.", path, start + 1)
    return start, key
