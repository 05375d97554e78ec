"""Reads JSON values one at a time. Unlike ijson, it allows comments, NaN and spare commas."""

import json
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

from videotext.errors import InputError
from videotext.io.tables.cells import levels

GAP = r"(?:[\s,\ufeff\x1a\x1e]|(?://|#|```)[^\r\n]*)*+"
_GAP = re.compile(GAP)
_BLOCK = 1 << 16
_MAX_DEPTH = 400  # pickle, which stores the rows, takes two of Python's 1,000 frames a level


def values(text: IO[str], path: str, **options: Any) -> Iterator[tuple[int, bool, Any]]:
    """Each value's line, whether it is an item of a top-level list, and the value."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats, **options)
    buffer, at, line, in_list = "", 0, 1, False
    while True:
        start = end = gap.end() if (gap := _GAP.match(buffer, at)) else at
        is_bracket, fault = buffer.startswith("]" if in_list else "[", start), ""
        try:
            value, end = (None, start + 1) if is_bracket else decoder.raw_decode(buffer, start)
            if sum(1 for _ in levels(value)) > _MAX_DEPTH:
                raise RecursionError
        except json.JSONDecodeError as error:
            end, fault = error.pos, f"not valid JSON ({error.msg}). Correct it, or copy the file"
            fault += " again if it was cut short"
        except RecursionError:
            fault = f"this value passes the limit of {_MAX_DEPTH} levels of brackets"
        except KeyError as error:
            fault = f"an object gives two values for {error}. Keep one"
        except ValueError:
            fault = f"a number passes the limit of {sys.get_int_max_str_digits():,} digits"
        # It may go on. What is waiting doubles, so that a long value is parsed only a few times.
        if (fault or end == len(buffer)) and (more := text.read(max(_BLOCK, len(buffer) - at))):
            buffer, at = buffer[at:] + more, 0
            continue
        if start == len(buffer) and not in_list:
            return
        first, line = line + buffer.count("\n", at, start), line + buffer.count("\n", at, end)
        if fault:
            raise InputError(f"{path}, line {line}, at {buffer[end : end + 30]!r}: {fault}.")
        if not is_bracket:
            yield first, in_list, value
        at, in_list = end, in_list != is_bracket


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs if len(merged) < len(pairs) else ():
        if merged[key] is not value and merged[key] != value:
            raise KeyError(key)
    return merged
