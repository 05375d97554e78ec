"""Writes rows as JSON Lines, CSV or xlsx, in which text stays text: a whole file, or none."""

import codecs
import contextlib
import csv
import io
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from videotext.errors import InputError
from videotext.io import files
from videotext.io.tables.columns import distinct
from videotext.io.tables.table import SpooledTable

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
# XML cannot hold these, or would turn a carriage return into a line feed.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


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
        _check_workbook_row(os.fspath(path), number, list(row.values()))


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
            _write_workbook(file, os.fspath(path), _grid(rows))
        else:
            for row in rows:
                file.write(_json_line(row))


def _json_line(row: Mapping[str, Any]) -> bytes:
    # Legal in JSON, but many readers break lines at these.
    line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", _json(row))
    return line.encode(errors="backslashreplace") + b"\n"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())


def _grid(rows: Iterable[Mapping[str, Any]]) -> Iterator[list[Any]]:
    """The header, and then each row's cells."""
    # The header needs every row's keys, so the rows wait on disk until the last has been seen.
    is_filled: dict[tuple[str, ...], bool] = {}
    with SpooledTable("") as waiting:
        for row in rows:
            flat = dict(_flatten(row, ()))
            is_filled |= {key: is_filled.get(key) or x is not None for key, x in flat.items()}
            waiting.add("", {"cells": flat})
        # What is null in some rows, and an object in the others, has only its keys' columns.
        nested = {key[:1] for key in is_filled if key[1:]}
        keys = [key for key, filled in is_filled.items() if filled or key not in nested]
        # user.id is user_id, unless that is taken.
        yield distinct([("." if ("_".join(key),) in is_filled else "_").join(key) for key in keys])
        for row in waiting.rows:
            yield [row["cells"].get(key) for key in keys]


def _flatten(row: Mapping[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    for key, value in row.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, (*keys, str(key)))
        else:
            yield (*keys, str(key)), _cell(value.tolist() if hasattr(value, "tolist") else value)


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | tuple | dict):
        return _json(value)
    if isinstance(value, int) and abs(value) >= 10**15:
        return str(value)  # quoted, as text: too long for a spreadsheet's numbers
    return value


def needs_guard(text: str) -> bool:
    """Whether it starts like a formula, even after apostrophes: so a guard can be told from one."""
    text = text.lstrip("'")
    return bool(_FORMULA_START.match(text)) and not _NUMBER.fullmatch(text)


def _guarded(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and needs_guard(value) else value


def unguarded(cell: str) -> str:
    """What a cell of one of our CSV files held before it was written."""
    return cell[1:] if cell.startswith("'") and needs_guard(cell) else cell


def _check_workbook_row(path: str, number: int, cells: Sequence[Any]) -> None:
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


def _write_workbook(file: IO[bytes], path: str, rows: Iterable[Sequence[Any]]) -> None:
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

    try:
        for number, row in enumerate(rows):
            _check_workbook_row(path, number, row)
            sheet.append([*map(cell_of, row)])
        book.save(zipped := io.BytesIO())  # A zip file on a full disk fails again when collected.
    except BaseException:
        with contextlib.suppress(Exception):  # as does the sheet's temporary file, unless closed
            sheet.close()
        raise
    file.write(zipped.getbuffer())
