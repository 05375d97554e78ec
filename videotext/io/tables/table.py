"""A table in memory or on disk, and how its video ids are recognised."""

import dataclasses
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

from videotext.errors import InputError
from videotext.io.tables.columns import Columns, Row, id_in_url

__all__ = ["IN_MEMORY", "Columns", "Row", "SpooledTable", "Table", "video_id_of"]

IN_MEMORY = 1 << 20  # bytes; a smaller table never touches the disk
_ROWS_PER_PAGE = 256

_SCIENTIFIC = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d+")
_SPREADSHEET_DIGITS = 15


@dataclasses.dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[dict[str, Any]]
    _path: str
    _places: list[str] = dataclasses.field(repr=False)

    def line(self, index: int) -> str:
        """Where `rows[index]` is in the file, for a message."""
        return f"{self._path}, {self._places[index]}"


class SpooledTable:
    """Iterating gives each row's place in the file and the row, as often as you like."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.columns: list[str] = []
        self.hidden: set[str] = set()  # names that rows were added with, and are given without
        self.padding: list[str] = []  # names that every row is given with, blank if it lacks them
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        self._page: list[tuple[str, Row]] = []

    def add(self, place: str, row: Row) -> None:
        if len(self._page) == _ROWS_PER_PAGE:
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(self._page, self._file)
            self._page = []
        self._page.append((place, row))

    def last(self) -> tuple[str, Row]:
        return self._page[-1]

    def drop_last(self) -> None:
        self._page.pop()

    def line(self, place: str) -> str:
        """A place with its file, for a message."""
        return f"{self.path}, {place}"

    def __len__(self) -> int:
        return len(self._starts) * _ROWS_PER_PAGE + len(self._page)

    def __iter__(self) -> Iterator[tuple[str, Row]]:
        for start in (*self._starts, None):
            if start is not None:
                self._file.seek(start)
            for place, row in self._page if start is None else pickle.load(self._file):
                kept = {name: cell for name, cell in row.items() if name not in self.hidden}
                yield place, kept | {name: row.get(name) for name in self.padding}

    @property
    def rows(self) -> Iterable[Row]:
        """The rows without their places, as often as you like."""
        return _Rows(self)

    def __enter__(self) -> "SpooledTable":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


class _Rows:
    def __init__(self, table: SpooledTable) -> None:
        self._table = table

    def __iter__(self) -> Iterator[Row]:
        return (row for _, row in self._table)


def video_id_of(value: Any, where: str) -> str:
    """The id in a cell, as text and without `.mp4`. `where` names the cell in a message."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 10**_SPREADSHEET_DIGITS:
        value = int(value)
    if value is not None and (isinstance(value, bool) or not isinstance(value, str | int | float)):
        raise InputError(f"{where}: video_id is {value!r}. It must be text.")
    text = "" if value is None or value != value else id_in_url(str(value).strip())
    # 123.0 has been through a float, unless it has digits that no float holds.
    if whole := re.fullmatch(r"(\d{16,40})[.,]0+", text):
        text = whole[1] if int(float(whole[1])) != int(whole[1]) else f"{float(whole[1]):E}"
    # The two ways in which people keep a spreadsheet from rounding: '123 and ="123".
    if guarded := re.fullmatch(r"'(\d+)|=\"(\d+)\"", text):
        text = guarded[1] or guarded[2]
    elif _is_rounded(text):
        raise InputError(
            f"{where}: video_id {text} has been rounded by a spreadsheet, and its last digits are "
            "lost. Take the ids from the original again, into a column formatted as text. "
            "(If this is the true id, write it with .mp4.)"
        )
    text = re.sub(r"^'(?=[-=+@])", "", text)  # as our CSV files guard YouTube's id -abc
    text = re.sub(r"\.mp4$", "", text, flags=re.IGNORECASE)
    if not text:
        raise InputError(f"{where}: video_id is blank. Fill it in, or remove the row.")
    return text


def _is_rounded(text: str) -> bool:
    if _SCIENTIFIC.fullmatch(text):
        return True
    lost = text[_SPREADSHEET_DIGITS:]
    is_counted = re.match(
        r"\d0{8}", text
    )  # made-up ids, as 7000000000000010000, are round by design
    return text.isdecimal() and len(lost) >= 3 and not lost.strip("0") and not is_counted
