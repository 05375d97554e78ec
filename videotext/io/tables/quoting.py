"""Tells whether a quote in delimited text encloses a cell, or is part of what someone wrote."""

import csv
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator
from typing import IO

from videotext.errors import InputError

logger = logging.getLogger(__name__)

NO_SEPARATOR = "\x1f"  # for a single column, whose commas are all text
_CURE = 'put the whole cell in quotes and double those inside ("say ""hi""")'


@dataclasses.dataclass(frozen=True)
class Delimited:
    """A text whose header is on line `start`, counted from 0."""

    text: IO[str]
    path: str
    start: int
    separator: str

    def _lines(self) -> Iterator[str]:
        self.text.seek(0)
        return itertools.islice(self.text, self.start, None)

    def rows(self, is_quoted: bool) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each row's place, its cells, and the lines that it takes."""
        header = next(self._lines())
        # A header typed as "video_id, comment" shows that those spaces are not part of the cells.
        spaced = header.count(f"{self.separator} ") == header.count(self.separator) > 0
        parsed, raw = itertools.tee(self._lines())
        reader = csv.reader(
            parsed,
            strict=True,
            delimiter=self.separator,
            skipinitialspace=spaced,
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

    def is_quoted(self) -> bool:
        """Many programs write TSV, or one column, with no quoting. It refuses an unclear file."""
        header = next(self._lines())
        if header.startswith('"') and header.rstrip().endswith('"'):
            return True
        width = header.count(self.separator)
        widths = {self._width(line, width) for line in self._lines() if line.strip()}
        lines_are_rows = widths == {width}
        may_be_bare = self.separator in ("\t", NO_SEPARATOR)
        if not may_be_bare and not lines_are_rows:
            return True
        try:
            joined, by_writer, by_hand = self._signs()
        except InputError:
            if may_be_bare and lines_are_rows:
                return False
            raise
        if may_be_bare and lines_are_rows and not by_writer and (by_hand or (joined and width)):
            return False
        if not joined or min(widths) < min(width, 1) or max(widths) > width:
            return True
        doubt = f"{self.path}, {joined}: a quote joins several lines into one cell"
        if may_be_bare and (by_hand or not by_writer):
            raise InputError(
                f"{doubt}, and each could be a row. If they are one, put the names in the header "
                f"in quotes too. If the quotes are part of the text, {_CURE}."
            )
        if may_be_bare or not by_writer:
            logger.warning("%s. If each line is a row, %s.", doubt, _CURE)
        return True

    def _width(self, line: str, of_header: int) -> int:
        """Its separators, less any at its end that the header lacks."""
        filled = line.rstrip(f"{self.separator}\r\n").count(self.separator)
        return min(line.count(self.separator), max(filled, of_header))

    def _signs(self) -> tuple[str, bool, bool]:
        """Where quotes first join what could be rows, and whose quotes the file seems to have."""
        joined, by_writer, by_hand = "", False, False
        is_single = self.separator == NO_SEPARATOR
        for place, cells, lines in self.rows(is_quoted=True):
            if '"' not in (raw := "".join(lines)):
                continue
            for cell in cells:
                is_enclosed = '"{}"'.format(cell.replace('"', '""')) in raw
                has_break = bool(re.search("[\r\n]", cell))
                if has_break and (is_single or self.separator in cell):
                    joined = joined or place
                by_hand |= '"' in cell and not is_enclosed
                by_writer |= '"' in cell and is_enclosed
                by_writer |= is_single and is_enclosed and "," in cell and not has_break
                # Excel ends a row with CR LF, and a line inside a cell with LF.
                by_writer |= has_break and "\r" not in cell and raw.endswith("\r\n")
        return joined, by_writer, by_hand
