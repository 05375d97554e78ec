"""Reads delimited text, where a quote may enclose a cell or be part of what someone wrote."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator

from videotext.errors import InputError

NO_SEPARATOR = "\x1f"  # for a single column, whose commas are all text
_CURE = 'put the whole cell in quotes and double those inside ("say ""hi""")'


@dataclasses.dataclass(frozen=True)
class Delimited:
    """A text whose `lines` start with its header, which is line `start` of the file, from 0."""

    lines: Callable[[], Iterator[str]]
    path: str
    start: int
    separator: str

    def rows(self, is_quoted: bool) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each row's place, its cells, and the lines that it takes."""
        parsed, raw = itertools.tee(self.lines())
        reader = csv.reader(
            parsed,
            strict=True,
            delimiter=self.separator,
            skipinitialspace=self._is_spaced(),
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        )
        done = 0
        try:
            for cells in reader:
                lines = list(itertools.islice(raw, reader.line_num - done))
                yield f"line {self.start + done + 1}", cells, lines
                done = reader.line_num
        except csv.Error:
            raise InputError(
                f"{self.path}, line {self.start + done + 1}: a quote is not closed at the end of "
                f"its cell. Copy the file again if it was cut short, or {_CURE}."
            ) from None

    def _is_spaced(self) -> bool:
        """A header typed as "video_id, comment" shows that those spaces are no part of a cell."""
        header = next(self.lines())
        return header.count(f"{self.separator} ") == header.count(self.separator) > 0

    def is_quoted(self) -> bool:
        """Many programs write TSV, or one column, with no quoting. It refuses an unclear file."""
        header, mark = next(self.lines()), self.separator
        if header.startswith('"') and header.rstrip().endswith('"'):
            return True
        width = header.count(mark)
        may_be_bare = mark in ("\t", NO_SEPARATOR) and all(
            line.rstrip().count(mark) <= width <= line.count(mark)
            for line in filter(str.strip, self.lines())
        )
        # In prose a space follows a comma, and in CSV none does.
        between = re.compile(re.escape(mark) + "(?! )" * (mark != "\t" and not self._is_spaced()))
        joined, by_writer, by_hand = "", False, False
        try:
            for place, cells, lines in self.rows(is_quoted=True):
                if '"' not in (raw := "".join(lines)):
                    continue
                for cell in cells:
                    is_enclosed = '"{}"'.format(cell.replace('"', '""')) in raw
                    by_hand |= '"' in cell and not is_enclosed
                    by_writer |= is_enclosed and (
                        '"' in cell or (not width and len(lines) == 1 and "," in cell)
                    )
                parts = [between.split(line) for line in filter(str.strip, lines)]
                # Excel ends a row with CR LF, and a line inside a cell with LF.
                if raw.endswith("\r\n") and not lines[0].endswith("\r\n"):
                    by_writer = True
                elif len(parts) > 1 and min(map(len, parts)) >= len(cells):  # each could be a row
                    joined = joined or place
                    by_hand |= bool(width) and _look_like_ids([part[0] for part in parts])
        except InputError:
            if may_be_bare:
                return False
            raise
        if may_be_bare and not by_writer and (by_hand or (joined and width)):
            return False
        if joined and (by_hand or not by_writer):
            raise InputError(
                f"{self.path}, {joined}: a quote joins several lines into one cell, and each could "
                "be a row. If they are one, put the names in the header in quotes too. If the "
                f"quotes are part of the text, {_CURE}."
            )
        return True


def _look_like_ids(cells: list[str]) -> bool:
    return len(set(map(len, cells))) == 1 and not re.search(r'[\s"]', "".join(cells))
