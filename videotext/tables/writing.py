"""Writes rows as JSON Lines, CSV or xlsx: a whole file, or none."""

import codecs
import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from videotext import files
from videotext.errors import InputError
from videotext.tables import workbooks

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def check_output(
    path: files.PathLike, suffixes: Sequence[str] = (".jsonl", ".csv", ".xlsx")
) -> None:
    """Refuses a path that `write_table` could not write. Changes nothing on disk."""
    target = files.absolute(path)
    if target.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}.")
    if files.is_remote(target):
        return
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({folder}: {error.strerror}). Choose another place."
        ) from None


def check_rows(path: files.PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Refuses, before any work on them, rows that the format of `path` cannot hold."""
    for number, row in enumerate(rows, 1) if _is_workbook(path) else ():
        workbooks.check_row(os.fspath(path), number, list(row.values()))


def _is_workbook(path: files.PathLike) -> bool:
    return os.fspath(path).lower().endswith(".xlsx")


def write_table(path: files.PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes the rows, one in memory at a time, in the format that the extension names."""
    check_output(path)
    with files.atomic_writer(path) as file:
        if os.fspath(path).lower().endswith(".csv"):
            # Without a byte order mark, Excel garbles emoji.
            text = codecs.getwriter("utf-8-sig")(file, "backslashreplace")
            writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(map(_guarded, cells) for cells in _grid(rows))
        elif _is_workbook(path):
            workbooks.write(file, os.fspath(path), _grid(rows))
        else:
            for row in rows:
                file.write(_json_line(row))


def _json_line(row: Mapping[str, Any]) -> bytes:
    line = _json(row)
    # Legal in JSON, but many readers break lines at these.
    line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
    return line.encode(errors="backslashreplace") + b"\n"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())


def _grid(rows: Iterable[Mapping[str, Any]]) -> Iterator[list[Any]]:
    """The header, and then each row's cells."""
    # The header needs every row's keys, so the rows wait on disk until the last has been seen.
    columns: dict[str, None] = {}
    nested: set[str] = set()
    filled: set[str] = set()
    with tempfile.TemporaryFile() as waiting:
        for row in rows:
            flat = dict(_flatten(row))
            columns |= dict.fromkeys(flat)
            nested |= row.keys() - flat.keys()
            filled |= {name for name, value in flat.items() if value is not None}
            waiting.write(_json_line(flat))
        waiting.seek(0)
        for name in nested - filled:  # null in some rows, and a column for each key in the others
            columns.pop(name, None)
        yield list(columns)
        for flat in map(json.loads, waiting):
            yield [_cell(flat.get(column)) for column in columns]


def _flatten(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}_")
        else:
            yield f"{prefix}{key}", value


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return _json(value)
    if isinstance(value, int) and abs(value) >= 10**15:
        return str(value)  # quoted, as text: too long for a spreadsheet's numbers
    return value


def _guarded(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA_START.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
