"""Reads a table from a file, and tells its format by its content, not by its extension."""

import contextlib
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from videotext.errors import InputError
from videotext.io import files
from videotext.io.tables import delimited, exports, grids, json_stream
from videotext.io.tables.cells import video_id_of
from videotext.io.tables.columns import Columns, key_of
from videotext.io.tables.filling import Record, fill
from videotext.io.tables.table import SpooledTable, Table

# Stricter than a first bracket, since the title above a CSV header may be "[draft]".
_JSON_START = re.compile(json_stream.GAP + r'(\{\s*["\'}]|\[\s*([\[\]{"]|null|$))')


def read_table(
    path: files.PathLike,
    required: Sequence[str] = ("video_id", "comment"),
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
    verbatim: bool = False,
) -> Table:
    """Reads CSV, TSV, JSON, JSON Lines or xlsx.

    The `required` and `optional` columns take those names however the file spells them, and the
    required ones always hold text. A table with no rows is refused. Text with no byte order mark
    is in `encoding`, or else in UTF-8. `headers` says which header is which column, where the
    file's is not a usual one: `{"comment": "Kommentar"}`. `verbatim` is for a stored run whose
    rows kept a workbook's stored values, YouTube's HTML and TikTok's share addresses.
    """
    with _spooled(path, Columns(required, optional, headers or {}, verbatim), encoding) as table:
        places, rows = zip(*table, strict=True)
        return Table(table.columns, list(rows), table.path, list(places))


def spool_table(
    path: files.PathLike,
    required: Sequence[str] = ("video_id", "comment"),
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> contextlib.AbstractContextManager[SpooledTable]:
    """`read_table` for a table of any length: all rows are checked, and kept on disk.

    Only a workbook, or one JSON object such as yt-dlp's, is in memory whole while it is read.
    """
    return _spooled(path, Columns(required, optional, headers or {}), encoding)


@contextlib.contextmanager
def _spooled(
    path: files.PathLike, columns: Columns, encoding: str | None
) -> Iterator[SpooledTable]:
    with SpooledTable(os.fspath(path)) as table:
        _read(table, columns, encoding)
        if not len(table):
            raise InputError(f"{path} has no rows. (yt-dlp writes comments with --write-comments.)")
        yield table


def read_unchecked(
    path: files.PathLike,
    column: str,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
    allows_lines: bool = False,
    verbatim: bool = False,
    **options: Any,
) -> tuple[list[tuple[str, Any]], bool]:
    """Rows with their places, for a caller that checks them itself; and whether they are JSON's.

    With `allows_lines`, a text with no header has a row on each line. `options` are for JSON.
    """
    with SpooledTable(os.fspath(path)) as table:
        columns = Columns([column], (), headers or {}, verbatim)
        is_json = _read(table, columns, encoding, False, allows_lines, **options)
        return list(table), is_json


@contextlib.contextmanager
def spool_rows(rows: Any, columns: Columns) -> Iterator[SpooledTable]:
    """A table of dicts, of a pandas frame, or of texts."""
    if isinstance(rows, str | bytes | os.PathLike | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"rows is a {type(rows).__name__}. Give a list of dicts, or a frame.")
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")

    def cell(name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        is_id = isinstance(value, float) and key_of(name) == "videoid"
        return video_id_of(value, "rows") if is_id and value == value else value  # 7.0 is "7"

    def records() -> Iterator[Record]:
        finder = exports.Finder(columns, "rows")
        for index, row in enumerate(rows):
            if isinstance(row, Mapping):
                row = {str(name): cell(str(name), value) for name, value in row.items()}
            yield from ((f"index {index}", *found) for found in finder.rows([row], "", {}))

    with SpooledTable("rows") as table:
        fill(table, columns, records(), checks=True)
        yield table


def _read(
    table: SpooledTable,
    columns: Columns,
    encoding: str | None,
    checks: bool = True,
    allows_lines: bool = False,
    **options: Any,
) -> bool:
    """Fills the table from its file, and says whether that is JSON."""
    path = table.path
    with _seekable(path) as file:
        start = file.read(4)
        if start == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path} is an old or locked Excel file. Save it as xlsx or CSV.")
        if start == b"PK\x03\x04":
            from videotext.io.tables import workbooks

            rows = grids.sheet_rows(
                workbooks.read_sheets(file, path, columns.verbatim), columns, path
            )
            fill(table, columns, grids.records(rows, table, columns), checks)
            return False
        marked = json.detect_encoding(start)
        # UTF-8's mark stays in the text, since it helps to tell the CSV files that we wrote.
        encoding = (encoding or marked) if marked == "utf-8" else marked.removesuffix("-sig")
        with _decoded(file, path, encoding) as text:
            if not (top := text.read(1 << 20)).strip("\ufeff \t\r\n"):
                raise InputError(f"{path} is empty. It needs a column {columns.text}.")
            text.seek(0)
            if is_json := bool(_JSON_START.match(top)):
                records = _json_records(text, columns, path, **options)
            else:
                rows = delimited.rows(text, columns, path, allows_lines)
                records = grids.records(rows, table, columns)
            fill(table, columns, records, checks)
            return is_json


@contextlib.contextmanager
def _seekable(path: str) -> Iterator[IO[bytes]]:
    try:
        file = files.absolute(path).open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    with file, tempfile.SpooledTemporaryFile(1 << 20) as copy:
        is_plain = file.seekable() and not files.is_remote(path)  # not a pipe, nor in a bucket
        if not is_plain:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
        yield file if is_plain else copy


@contextlib.contextmanager
def _decoded(file: IO[bytes], path: str, encoding: str) -> Iterator[IO[str]]:
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Name one such as cp1252.") from None
    try:
        yield text
    except UnicodeError as error:
        before = b""
        if isinstance(error, UnicodeDecodeError):  # Its bytes end where reading has got to.
            good = file.tell() - len(error.object) + error.start
            file.seek(0)
            before = file.read(good)
        line = 1 + len(re.findall(r"\r\n?|\n", before.decode(encoding, "replace")))
        raise InputError(
            f"{path}, line {line}: not valid {encoding.upper()}. Save it as UTF-8, or name its "
            "encoding, as in --encoding=cp1252 (in training, --config.data.encoding=cp1252)."
        ) from None


def _json_records(text: IO[str], columns: Columns, path: str, **options: Any) -> Iterator[Record]:
    finder, number = exports.Finder(columns, path), 0
    for line, is_item, value in json_stream.values(text, path, **options):
        found = list(finder.rows([value] if is_item else value, "", {}))
        for record, inherited in found:
            number += 1
            place = f"line {line}" if len(found) == 1 and not is_item else f"item {number}"
            cells = record.values() if isinstance(record, dict) else [record]
            if any(cell not in (None, "") for cell in cells):
                yield place, record, inherited
