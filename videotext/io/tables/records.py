"""Tables that are JSON objects: a list of them, JSON Lines, or a site's export."""

import contextlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from videotext.errors import InputError
from videotext.io.tables.columns import Columns, Layout, key_of
from videotext.io.tables.json_stream import JsonStream
from videotext.io.tables.nesting import PARENT, Finder, Record, is_cell, unread_replies
from videotext.io.tables.table import SpooledTable, video_id_of

logger = logging.getLogger(__name__)


def read_json(text: IO[str], columns: Columns, table: SpooledTable) -> None:
    """Fills `table` from JSON or JSON Lines."""
    _add_records(placed_records(JsonStream(text, table.path), columns, table.path), columns, table)


@contextlib.contextmanager
def spool_rows(rows: Any, columns: Columns) -> Iterator[SpooledTable]:
    """A table of dicts, of a pandas frame, or of texts, which are the last required column."""
    if isinstance(rows, str | bytes | os.PathLike | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"rows is a {type(rows).__name__}. Give a list of dicts, or a frame.")

    def cell(name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        is_id = isinstance(value, float) and key_of(name) == "videoid"
        return video_id_of(value, "rows") if is_id and value == value else value  # 7.0 is "7"

    def plain(row: Any) -> Any:
        if not isinstance(row, Mapping):
            return {columns.required[-1]: row} if isinstance(row, str) else row
        return {str(name): cell(str(name), value) for name, value in row.items()}

    records = (
        rows.to_dict("records") if hasattr(rows, "columns") and hasattr(rows, "to_dict") else rows
    )
    find = Finder(columns, "rows").records
    placed = ((f"index {n}", one) for n, row in enumerate(records) for one in find(plain(row)))
    with SpooledTable("rows") as table:
        _add_records(placed, columns, table)
        yield table


def _add_records(
    placed: Iterable[tuple[str, Record]], columns: Columns, table: SpooledTable
) -> None:
    layouts: dict[tuple[str, ...], Layout] = {}
    names: dict[str, None] = {}
    guessed: dict[tuple[str, str], None] = {}
    unread: dict[str, str] = {}
    for place, (record, context) in placed:
        where = table.line(place)
        if not isinstance(record, dict):
            raise InputError(f"{where} must be an object with {', '.join(columns.required)}.")
        nested = {key for key, value in record.items() if not is_cell(key, value)}
        keys = (*record, "", *nested)
        if keys not in layouts:
            layouts[keys] = Layout(columns, list(record), where, nested)
            guessed |= dict.fromkeys(layouts[keys].guessed.items())
        row = layouts[keys].row(list(record.values()))
        inherited = {name: x for name, x in context.items() if row.get(name) in (None, "")}
        row = {name: x for name, x in inherited.items() if name not in PARENT} | row | inherited
        if missing := [name for name in columns.required if name not in row]:
            raise columns.error(list(record), where, missing)
        if "parent_comment" in context:
            table.padding = [name for name in PARENT if name in context or name in table.padding]
        if columns.text == "comment":
            unread = dict.fromkeys(unread_replies(row), where) | unread
        names |= dict.fromkeys(row)
        table.add(place, row | {name: _text(row[name], name, where) for name in columns.required})
    table.columns = list(names or columns.required)
    for known, key in guessed:
        logger.info("%s: the key %s is read as %s.", table.path, key, known)
    for key, where in unread.items():
        logger.warning("%s: the replies under %s get no rows. List them as comments.", where, key)


def placed_records(stream: JsonStream, columns: Columns, path: str) -> Iterator[tuple[str, Record]]:
    """What should be rows, unchecked, each with its place in the file."""
    find, is_first = Finder(columns, path).records, True
    while start := stream.peek():
        line = f"line {stream.line}"
        items = stream.items() if start == "[" else [stream.value()]
        number = 0
        for item in items:
            records = find(item)
            for record in records:
                number += 1
                place = f"item {number}" if is_first else f"{line}, item {number}"
                if not _is_blank(record.fields):
                    yield line if start != "[" and len(records) == 1 else place, record
        is_first = False


def _is_blank(record: Any) -> bool:
    values = record.values() if isinstance(record, dict) else [record]
    return all(value in (None, "") for value in values)


def _text(value: Any, name: str, where: str) -> str:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{where}: {name} must be text, not a list or an object.")
    if value is None or value != value:  # pandas writes NaN for a blank
        return ""
    if not isinstance(value, str):
        return json.dumps(value)
    if re.search("[\ud800-\udfff]", value):
        raise InputError(f"{where}: {name} holds half of an emoji (a lone surrogate). Remove it.")
    return value
