"""Reads JSON values one at a time, and the items of a top-level list likewise."""

import json
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

from videotext.errors import InputError

_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1e]|(?://|#).*)*")
_BLOCK = 1 << 16
_MAX_DEPTH = 400  # pickle, which stores the rows, takes two of Python's 1,000 frames a level


class JsonStream:
    """Allows comments, NaN and spare commas, unlike ijson. `options` are `json.JSONDecoder`'s."""

    def __init__(self, text: IO[str], path: str, **options: Any) -> None:
        self._text, self._path = text, path
        options.setdefault("object_pairs_hook", self._without_repeats)
        self._decoder = json.JSONDecoder(strict=False, **options)
        self._buffer, self._at = "", 0
        self.line, self._column = 1, 1  # of the next character

    def peek(self) -> str:
        """Moves to the next value or bracket, and gives its first character; "" at the end."""
        while True:
            gap = _BETWEEN_VALUES.match(self._buffer, self._at)
            assert gap is not None
            if gap.end() + len("//") <= len(self._buffer) or not self._read_more():
                self._move_to(gap.end())
                return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
                _check_depth(value)
            except json.JSONDecodeError as error:
                if self._read_more():
                    continue
                self._move_to(error.pos)
                raise self._invalid(error.msg) from None
            except RecursionError:
                raise self._beyond(f"{_MAX_DEPTH} levels of brackets") from None
            except InputError:
                raise
            except ValueError:
                raise self._beyond(f"{sys.get_int_max_str_digits():,} digits in a number") from None
            if end < len(self._buffer) or not self._read_more():  # a number may go on
                self._move_to(end)
                return value

    def items(self) -> Iterator[Any]:
        """Of the list that starts here."""
        self._move_to(self._at + 1)
        while (start := self.peek()) != "]":
            if not start:
                raise self._invalid("Expecting ']'")
            yield self.value()
        self._move_to(self._at + 1)

    def _read_more(self) -> bool:
        """Doubles what is waiting, so that a long value is parsed only a few times."""
        more = self._text.read(max(_BLOCK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _move_to(self, end: int) -> None:
        if breaks := self._buffer.count("\n", self._at, end):
            self.line += breaks
            self._column = end - self._buffer.rfind("\n", self._at, end)
        else:
            self._column += end - self._at
        self._at = end

    def _invalid(self, why: str) -> InputError:
        return InputError(
            f"{self._path}, line {self.line}, column {self._column}: not valid JSON ({why}). "
            "Correct it, or copy the file again if it was cut short."
        )

    def _beyond(self, limit: str) -> InputError:
        return InputError(
            f"{self._path}, line {self.line}, column {self._column}: the value that starts here "
            f"passes the limit of {limit}. Put that part in quotes, or remove it."
        )

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            for key, value in pairs:
                if merged[key] != value:
                    raise InputError(
                        f"{self._path}: an object gives two values for {key!r}. Keep one."
                    )
        return merged


def _check_depth(value: Any) -> None:
    """Makes the limit on nesting the same in every version of Python."""
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        nested = [one for one in level if isinstance(one, dict | list)]
        if not nested:
            return
        level = [x for one in nested for x in (one.values() if isinstance(one, dict) else one)]
    raise RecursionError
