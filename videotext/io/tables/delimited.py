"""Reads delimited text, where a quote may enclose a cell or be part of what someone wrote."""

import collections
import csv
import itertools
import re
from collections.abc import Iterator
from typing import IO

from videotext.errors import InputError
from videotext.io.tables import grids, writing
from videotext.io.tables.columns import Columns

_NO_SEPARATOR = "\x1f"  # for a single column, whose commas are all text
_OUR_HEADER = re.compile(r'\ufeff"[^"]*"(,"[^"]*")*\r\n')
_CURE = 'put the whole cell in quotes and double those inside ("say ""hi""")'


def rows(text: IO[str], columns: Columns, path: str, allows_lines: bool) -> grids.Rows:
    """Of CSV or the like. With `allows_lines`, a text with no header has a row on each line."""
    csv.field_size_limit(2**31 - 1)
    is_saved_as_ours = bool(_OUR_HEADER.fullmatch(text.readline()))
    top = [line[:100_000] for line in itertools.islice(_lines(text), grids.TOP_ROWS)]
    parsed = {mark: _grid(top, mark) for mark in (",", ";", "\t", "|", _NO_SEPARATOR)}
    if allows_lines and not all("\t" in line.strip() for line in top if line.strip()):
        headers = grids.headers_in(parsed, columns)
        if not any(x.heads_rows or not "".join(top[: x.number - 1]).strip() for x in headers):
            yield "line 1", [columns.text]
            yield from ((f"line {n}", [line]) for n, line in enumerate(_lines(text), 1))
            return
    header = grids.find_header(parsed, columns, path)
    file = _File(text, path, header.number, header.source if header.cells[1:] else _NO_SEPARATOR)
    is_quoted = file.is_quoted()
    has_guards = _has_guards((cells for _, cells, _ in file.rows(is_quoted)), is_saved_as_ours)
    for place, cells, _ in file.rows(is_quoted):
        yield place, [*map(writing.unguarded, cells)] if has_guards else cells


def _lines(text: IO[str]) -> Iterator[str]:
    """Without byte order marks, DOS's Ctrl-Z, or the Markdown fence around a pasted table."""
    text.seek(0)
    is_fenced = text.read(100).lstrip("\ufeff\r\n").startswith("```")
    text.seek(0)
    for number, line in enumerate(text):
        line = line.removesuffix("\x1a") if number else line.lstrip("\ufeff")
        yield "\n" if is_fenced and re.fullmatch(r"```\w*\s*", line) else line


def _grid(lines: list[str], separator: str) -> grids.Grid:
    reader = csv.reader(lines, delimiter=separator)
    grid, number = {}, 1
    for cells in reader:
        grid[number], number = cells, reader.line_num + 1
    return grid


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


class _File:
    """A text from its header on, which is line `start`."""

    def __init__(self, text: IO[str], path: str, start: int, separator: str) -> None:
        self._text, self._path, self._start, self._separator = text, path, start, separator
        self._header = next(self._lines())
        self._gaps = self._header.count(separator)
        # A header typed as "video_id, comment" shows that those spaces are no part of a cell.
        self._is_spaced = self._header.count(f"{separator} ") == self._gaps > 0

    def _lines(self) -> Iterator[str]:
        return itertools.islice(_lines(self._text), self._start - 1, None)

    def rows(self, is_quoted: bool) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each row's place, its cells, and the lines that it takes."""
        parsed, raw = itertools.tee(self._lines())
        reader = csv.reader(
            parsed,
            strict=True,
            delimiter=self._separator,
            skipinitialspace=self._is_spaced,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        )
        done = 0
        try:
            for cells in reader:
                lines = list(itertools.islice(raw, reader.line_num - done))
                yield f"line {self._start + done}", cells, lines
                done = reader.line_num
        except csv.Error:
            raise InputError(
                f"{self._path}, line {self._start + done}: a quote is not closed at the end of "
                f"its cell. Copy the file again if it was cut short, or {_CURE}."
            ) from None

    def is_quoted(self) -> bool:
        """Many programs write TSV, or one column, with no quoting. It refuses an unclear file."""
        if self._header.startswith('"') and self._header.rstrip().endswith('"'):
            return True
        may_be_bare = self._separator in ("\t", _NO_SEPARATOR) and all(
            line.rstrip().count(self._separator) <= self._gaps <= line.count(self._separator)
            for line in filter(str.strip, self._lines())
        )
        try:
            joined, by_program, by_hand = self._signs()
        except InputError:
            if may_be_bare:
                return False
            raise
        if may_be_bare and not by_program and (by_hand or (joined and self._gaps)):
            return False
        if joined and (by_hand or not by_program):
            raise InputError(
                f"{self._path}, {joined}: a quote joins several lines into one cell, and each "
                "could be a row. If they are one, put the names in the header in quotes too. If "
                f"the quotes are part of the text, {_CURE}."
            )
        return True

    def _signs(self) -> tuple[str, bool, bool]:
        """Where quotes first join lines that could be rows; and who seems to have put quotes in."""
        joined, by_program, by_hand = "", False, False
        for place, cells, lines in self.rows(is_quoted=True):
            if '"' not in (raw := "".join(lines)):
                continue
            for cell in cells:
                if '"{}"'.format(cell.replace('"', '""')) not in raw:
                    by_hand |= '"' in cell
                elif '"' in cell or ("," in cell and not self._gaps and len(lines) == 1):
                    by_program = True
            parts = [line.rstrip("\r\n").split(self._separator) for line in lines if line.strip()]
            # Excel ends a row with CR LF, and a line inside a cell with LF.
            if raw.endswith("\r\n") and not lines[0].endswith("\r\n"):
                by_program = True
            elif len(parts) > 1 and min(map(len, parts)) >= len(cells):
                # The column at the far end from the joined cell shows whether they are rows.
                end = -1 if "\n" in cells[0] else 0
                if self._separator == "\t" or not self._gaps or self._match(cells[end], parts, end):
                    joined = joined or place
                    by_hand |= self._gaps > 0 and len({len(part[end]) for part in parts}) == 1
        return joined, by_program, by_hand

    def _match(self, own: str, lines: list[list[str]], end: int) -> bool:
        """Whether each line has a cell like `own` at that end, as v22 is like v1."""
        for parts in lines:
            cell = parts[end].lstrip() if self._is_spaced else parts[end]
            is_prose = parts[1].startswith(" ") and not (self._is_spaced or re.search(r"\d", cell))
            is_same_kind = (" " in cell, cell.isascii()) == (" " in own, own.isascii())
            is_same_size = len(own) <= 2 * len(cell) and len(cell) <= 2 * len(own)
            if cell != own and (is_prose or not is_same_kind or not is_same_size):
                return False
        return True
