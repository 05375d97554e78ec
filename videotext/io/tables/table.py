"""A table in memory or on disk, and how its columns and video ids are recognised."""

import dataclasses
import difflib
import pickle
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from videotext.errors import InputError

# CSMV's own names for them.
_SYNONYMS = {"videofileid": "videoid", "opinionlabel": "opinion", "emotionlabel": "emotion"}
_SYNONYMS |= {"hashtags": "hashtag"}

Row = dict[str, Any]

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


@dataclasses.dataclass(frozen=True)
class Columns:
    """The columns that the caller knows by name."""

    required: Sequence[str]
    optional: Sequence[str]

    def missing(self, names: Iterable[str]) -> list[str]:
        """The required columns that `names` lacks, ignoring case, spaces and punctuation."""
        present = {_key(name) for name in names}
        return [name for name in self.required if _key(name) not in present]

    def renamed(self, names: Sequence[str], where: str) -> list[str]:
        """`names`, with the known ones spelled as the caller spells them."""
        result = list(names)
        for known in (*self.required, *self.optional):
            found = [index for index, name in enumerate(names) if _key(name) == _key(known)]
            exact = [index for index in found if names[index] == known]
            if len(exact or found) > 1:
                raise InputError(f"{where}: {len(found)} columns are named {known}. Keep one.")
            for index in exact or found:
                result[index] = known
        return result

    def error(self, names: Sequence[str], where: str) -> InputError:
        missing = self.missing(names)
        near = difflib.get_close_matches(missing[0], names, n=1)
        advice = f"Rename {near[0]!r}, if that is it." if near else "Add it, or rename one."
        seen = ", ".join(repr(name[:30]) for name in names[:12]) or "none"
        return InputError(f"{where} has no column {' or '.join(missing)} (it has {seen}). {advice}")


def _key(name: str) -> str:
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return _SYNONYMS.get(key, key)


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


def video_id_of(value: Any, where: str) -> str:
    """The id in a cell, as text and without `.mp4`. `where` names the cell in a message."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 10**_SPREADSHEET_DIGITS:
        value = int(value)
    if value is not None and (isinstance(value, bool) or not isinstance(value, str | int | float)):
        raise InputError(f"{where}: video_id is {value!r}. It must be text.")
    text = "" if value is None or value != value else str(value).strip()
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
    is_counted = "0" * 8 in text  # a made-up id such as 7000000000000010000 is round by design
    return text.isdecimal() and len(lost) >= 3 and not lost.strip("0") and not is_counted
