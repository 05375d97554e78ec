"""A table whose rows wait on disk, so that its length costs no memory."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

Row = dict[str, Any]

IN_MEMORY = 1 << 20  # bytes; a smaller table never touches the disk
_ROWS_PER_PAGE = 256


class SpooledTable:
    """Iterating gives each row's place in the file and the row, as often as you like."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.columns: list[str] = []
        self.hidden: set[str] = set()  # names that rows were added with, and are given without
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
                yield place, {name: cell for name, cell in row.items() if name not in self.hidden}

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
