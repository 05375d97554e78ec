"""A table in memory, and one on disk."""

import contextlib
import dataclasses
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

from videotext.io.tables.columns import Columns, Row

__all__ = ["Columns", "Row", "SpooledTable", "Table"]

_IN_MEMORY = 1 << 20  # bytes; a smaller table never touches the disk
_ROWS_PER_PAGE = 256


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
        self._page: list[tuple[str, Row]] = []  # the last rows, which are not yet on disk
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []

    def add(self, place: str, row: Row) -> None:
        if len(self._page) == _ROWS_PER_PAGE:
            try:
                self._starts.append(self._file.seek(0, 2))
                pickle.dump(self._page, self._file)
                self._file.flush()
            except OSError as error:  # a failed write names no file
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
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
        with contextlib.suppress(OSError):  # on a full disk, closing would fail once more
            self._file.close()


@dataclasses.dataclass
class _Rows:
    table: SpooledTable

    def __iter__(self) -> Iterator[Row]:
        return (row for _, row in self.table)
