"""Writes an xlsx workbook in which text stays text."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

from videotext.errors import InputError

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
# XML cannot hold these, or would turn a carriage return into a line feed.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_ESCAPED = re.compile("_x(00[01][0-9A-F]|FFF[EF])_")


def unescaped(text: str) -> str:
    """Undoes the format's way of writing control characters."""
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


def check_row(path: str, number: int, cells: Sequence[Any]) -> None:
    """Refuses what a sheet cannot hold, which openpyxl would cut off in silence."""
    longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
    for size, most, what in (
        (number, _MAX_ROWS, "rows"),
        (len(cells), _MAX_COLUMNS, "columns"),
        (longest, _MAX_CHARACTERS, "characters in a cell"),
    ):
        if size > most:
            raise InputError(
                f"Cannot write {path}: row {number:,} passes Excel's limit of {most:,} {what}. "
                "Write a .csv or a .jsonl file."
            )


def write(file: IO[bytes], path: str, rows: Iterable[Sequence[Any]]) -> None:
    """The first row is the header. Cells are text, numbers or None."""
    import openpyxl  # slow to import, and only workbooks need it

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell_of(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        if not isinstance(value, str):
            return value
        text = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        cell = openpyxl.cell.WriteOnlyCell(sheet, text.encode(errors="backslashreplace").decode())
        cell.data_type, cell.number_format = "s", "@"  # no formula, and no rounding when edited
        return cell

    for number, row in enumerate(rows):
        check_row(path, number, row)
        sheet.append([*map(cell_of, row)])
    book.save(file)
