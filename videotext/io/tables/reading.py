"""Reads a table from a file, and tells its format by its content, not by its extension."""

import codecs
import contextlib
import itertools
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from videotext.errors import InputError
from videotext.io import files
from videotext.io.tables import encodings, grids, records
from videotext.io.tables.columns import Columns, Row
from videotext.io.tables.json_stream import JsonStream
from videotext.io.tables.table import IN_MEMORY, SpooledTable, Table

logger = logging.getLogger(__name__)

# Stricter than a first bracket, since the title above a CSV header may be "[draft]".
_JSON_START = re.compile(r'(?:\s|(?://|#).*\n)*(\{\s*["\'}]|\[\s*([\[\]{"]|null|$))')
_CODE_FENCE = re.compile(r"\s*```\w*\r?\n(.*\n)```\s*", re.DOTALL)
_TOP_BLOCKS = 4  # a megabyte: more than anyone pastes


def read_table(
    path: files.PathLike,
    required: Sequence[str] = ("video_id", "comment"),
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Table:
    """Reads CSV, TSV, JSON, JSON Lines or xlsx.

    The `required` and `optional` columns take those names however the file spells them, and the
    required ones always hold text. A table with no rows is refused. A text file's `encoding` is
    detected unless it is given. `headers` says which header is which column, where the file's is
    not a usual one: `{"comment": "Kommentar"}`.
    """
    with spool_table(path, required, optional, encoding=encoding, headers=headers) as table:
        places, rows = zip(*table, strict=True)
        return Table(table.columns, list(rows), table.path, list(places))


@contextlib.contextmanager
def spool_table(
    path: files.PathLike,
    required: Sequence[str] = ("video_id", "comment"),
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Iterator[SpooledTable]:
    """`read_table` for a table of any length: all rows are checked, and kept on disk.

    Only a workbook, or one JSON object such as yt-dlp's, is in memory whole while it is read.
    """
    columns = Columns(required, optional, headers or {})
    with SpooledTable(os.fspath(path)) as table:
        with _content(path, columns, encoding) as (content, has_mark):
            if not isinstance(content, bytes) and _is_json(content):
                records.read_json(content, columns, table)
            else:
                _read_grid(content, columns, table, has_mark)
        if len(table) and _is_total(table.last()[1], columns):
            logger.warning("%s is a row of totals, and is left out.", table.line(table.last()[0]))
            table.drop_last()
        if not len(table):
            raise InputError(f"{path} has no rows. (yt-dlp writes comments with --write-comments.)")
        if absent := [
            name for name, x in columns.headers.items() if x and name not in table.columns
        ]:
            raise columns.error(table.columns, table.path, absent)
        yield table


def read_unchecked(
    path: files.PathLike,
    column: str,
    *,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
    allows_lines: bool = False,
    **options: Any,
) -> tuple[list[tuple[str, Any]], bool]:
    """Rows with their places, for a caller that checks them itself; and whether they are JSON's.

    With `allows_lines`, a text with no header has a row on each line. `options` are for JSON.
    """
    columns, name = Columns([column], (), headers or {}), os.fspath(path)
    with _content(path, columns, encoding) as (content, has_mark), SpooledTable(name) as table:
        if not isinstance(content, bytes) and _is_json(content):
            found = records.placed_records(JsonStream(content, name, **options), columns, name)
            return [(at, _with_context(*one, columns, table.line(at))) for at, one in found], True
        if (
            not isinstance(content, bytes)
            and allows_lines
            and grids.is_plain_text(content, columns)
        ):
            content.seek(0)
            lines = enumerate(content, 1)
            return [(f"line {n}", {column: line}) for n, line in lines if line.strip()], False
        _read_grid(content, columns, table, has_mark)
        if len(table) and _is_total(table.last()[1], columns):
            table.drop_last()
        return list(table), False


def _with_context(record: Any, context: Mapping[str, Any], columns: Columns, where: str) -> Any:
    if not isinstance(record, dict):
        return record
    found = (
        {} if columns.text in record and not columns.headers else columns.found(list(record), where)
    )
    return {**context, **record, **{known: record[key] for known, key in found.items()}}


def _read_grid(
    content: bytes | IO[str], columns: Columns, table: SpooledTable, has_mark: bool
) -> None:
    if isinstance(content, bytes):
        grids.read_workbook(content, columns, table)
    else:
        grids.read_delimited(content, columns, table, has_mark)


@contextlib.contextmanager
def _seekable(path: files.PathLike) -> Iterator[IO[bytes]]:
    try:
        file = files.absolute(path).open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    with file, tempfile.SpooledTemporaryFile(IN_MEMORY) as copy:
        is_plain = file.seekable() and not files.is_remote(path)  # not a pipe, nor in a bucket
        if not is_plain:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
        yield file if is_plain else copy


@contextlib.contextmanager
def _content(
    path: files.PathLike, columns: Columns, encoding: str | None
) -> Iterator[tuple[bytes | IO[str], bool]]:
    """A workbook's bytes or any other file's text; and whether UTF-8's byte order mark led it."""
    # With no newline translation, and unlike splitlines, which also breaks at U+2028.
    spooled = tempfile.SpooledTemporaryFile(IN_MEMORY, "w+", encoding="utf-8", newline="")  # noqa: SIM115
    with spooled as text, _seekable(path) as file:
        start = file.read(4)
        if start == b"PK\x03\x04":
            yield start + file.read(), False
            return
        if start == b"\xd0\xcf\x11\xe0":
            raise InputError(
                f"{path} is an old or a locked Excel file. Save it as plain xlsx or CSV."
            )
        blocks = encodings.decode_blocks(file, os.fspath(path), encoding)
        top = _unfenced("".join(itertools.islice(blocks, _TOP_BLOCKS)))
        if not top.strip():
            raise InputError(
                f"{path} is empty. It needs the columns {', '.join(columns.required)}."
            )
        for block in itertools.chain([top], blocks):
            text.write(block)
        yield text, start.startswith(codecs.BOM_UTF8)


def _is_json(text: IO[str]) -> bool:
    text.seek(0)
    start = text.read(IN_MEMORY)
    text.seek(0)
    return bool(_JSON_START.match(start))


def _unfenced(text: str) -> str:
    """Drops the Markdown fence around a pasted table, and keeps the line numbers."""
    fenced = _CODE_FENCE.fullmatch(text)
    return "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1] if fenced else text


def _is_total(row: Row, columns: Columns) -> bool:
    """A row with no text, and a cell that says so."""
    if not columns.required or row[columns.text].strip():
        return False
    words = (str(cell).strip(" :").lower() for cell in row.values())
    return any(word in ("total", "totals", "grand total", "sum") for word in words)
