"""Reads a table from a file, and tells its format by its content, not by its extension."""

import contextlib
import itertools
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from videotext.errors import InputError
from videotext.io import files
from videotext.io.tables import encodings, grids, records
from videotext.io.tables.table import IN_MEMORY, Columns, Row, SpooledTable, Table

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
) -> Table:
    """Reads CSV, TSV, JSON, JSON Lines or xlsx.

    The `required` and `optional` columns take those names however the file spells them, and the
    required ones always hold text. A table with no rows is refused. A text file's `encoding` is
    detected unless it is given.
    """
    with spool_table(path, required, optional, encoding=encoding) as table:
        places, rows = zip(*table, strict=True)
        return Table(table.columns, list(rows), table.path, list(places))


@contextlib.contextmanager
def spool_table(
    path: files.PathLike,
    required: Sequence[str] = ("video_id", "comment"),
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
) -> Iterator[SpooledTable]:
    """`read_table` for a table of any length: all rows are checked, and kept on disk.

    Only a workbook, or one JSON object such as yt-dlp's, is in memory whole while it is read.
    """
    with SpooledTable(os.fspath(path)) as table:
        with _seekable(path) as file:
            _read(file, Columns(required, optional), table, encoding)
        if len(table) and _is_total(table.last()[1], required):
            logger.warning("%s is a row of totals, and is left out.", table.line(table.last()[0]))
            table.drop_last()
        if not len(table):
            raise InputError(f"{path} has no rows. (yt-dlp writes comments with --write-comments.)")
        yield table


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


def _read(file: IO[bytes], columns: Columns, table: SpooledTable, encoding: str | None) -> None:
    name, start = table.path, file.read(4)
    if start == b"PK\x03\x04":
        grids.read_workbook(start + file.read(), columns, table)
        return
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old or a locked Excel file. Save it as plain xlsx or CSV.")
    blocks = encodings.decode_blocks(file, name, encoding)
    top = _unfenced("".join(itertools.islice(blocks, _TOP_BLOCKS)))
    if not top.strip():
        raise InputError(f"{name} is empty. It needs the columns {', '.join(columns.required)}.")
    # With no newline translation, and unlike splitlines, which also breaks at U+2028.
    with tempfile.SpooledTemporaryFile(IN_MEMORY, "w+", encoding="utf-8", newline="") as text:
        for block in itertools.chain([top], blocks):
            text.write(block)
        text.seek(0)
        (records.read_json if _JSON_START.match(top) else grids.read_delimited)(
            text, columns, table
        )


def _unfenced(text: str) -> str:
    """Drops the Markdown fence around a pasted table, and keeps the line numbers."""
    fenced = _CODE_FENCE.fullmatch(text)
    return "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1] if fenced else text


def _is_total(row: Row, required: Sequence[str]) -> bool:
    if len(required) < 2:
        return False
    first, *others = (row[name].strip(" :").lower() for name in required)
    return first in ("total", "totals", "grand total", "sum") and not any(others)
