"""Tables that are JSON objects: a list of them, JSON Lines, or what yt-dlp writes."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from videotext.errors import InputError
from videotext.io.tables.json_stream import JsonStream
from videotext.io.tables.table import Columns, SpooledTable, video_id_of


def read_json(text: IO[str], columns: Columns, table: SpooledTable) -> None:
    """Fills `table` from JSON or JSON Lines."""
    placed = _placed_records(JsonStream(text, table.path), columns)
    _add_records((pair for pair in placed if not _is_blank(pair[1])), columns, table)


@contextlib.contextmanager
def spool_rows(rows: Any, columns: Columns) -> Iterator[SpooledTable]:
    """A table of dicts, of a pandas frame, or of texts, which are the last required column."""
    if isinstance(rows, str | bytes | os.PathLike | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"rows is a {type(rows).__name__}. Give a list of dicts, or a frame.")

    def cell(name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        is_id = isinstance(value, float) and not Columns(["video_id"], ()).missing([name])
        return video_id_of(value, "rows") if is_id and value == value else value  # 7.0 is "7"

    def plain(row: Any) -> Any:
        if not isinstance(row, Mapping):
            return {columns.required[-1]: row} if isinstance(row, str) else row
        return {str(name): cell(str(name), value) for name, value in row.items()}

    records = (
        rows.to_dict("records") if hasattr(rows, "columns") and hasattr(rows, "to_dict") else rows
    )
    with SpooledTable("rows") as table:
        _add_records(((f"index {n}", plain(row)) for n, row in enumerate(records)), columns, table)
        yield table


def _add_records(placed: Iterable[tuple[str, Any]], columns: Columns, table: SpooledTable) -> None:
    renamings: dict[tuple[str, ...], list[str]] = {}
    for place, record in placed:
        where = table.line(place)
        if not isinstance(record, dict):
            raise InputError(f"{where} must be an object with {', '.join(columns.required)}.")
        keys = tuple(record)
        if keys not in renamings:
            if columns.missing(keys):
                raise columns.error(keys, where)
            renamings[keys] = columns.renamed(keys, where)
        row = dict(zip(renamings[keys], record.values(), strict=True))
        table.add(place, row | {name: _text(row[name], name, where) for name in columns.required})
    names = dict.fromkeys(name for renamed in renamings.values() for name in renamed)
    table.columns = list(names or columns.required)


def _placed_records(stream: JsonStream, columns: Columns) -> Iterator[tuple[str, Any]]:
    is_first = True
    while start := stream.peek():
        line, document = f"line {stream.line}", None
        records: Iterable[Any]
        if start == "[":
            records = (row for item in stream.items() for row in _rows_of_item(item, columns))
        else:
            records = _records(document := stream.value(), columns)
        for number, record in enumerate(records, 1):
            item = f"item {number}" if is_first else f"{line}, item {number}"
            yield line if record is document else item, record
        is_first = False


def _rows_of_item(item: Any, columns: Columns) -> list[Any]:
    return _yt_dlp_rows(item) if _is_yt_dlp(item) and columns.missing(item) else [item]


def _records(document: Any, columns: Columns) -> list[Any]:
    if not isinstance(document, dict) or not columns.missing(document):
        return [document]
    if _is_yt_dlp(document):
        return _yt_dlp_rows(document)
    values = list(document.values())
    if values and all(_is_row(value, columns) for value in values):  # keyed by id, as CSMV's are
        return [{"id": key} | value for key, value in document.items()]
    lists = [value for value in values if isinstance(value, list) and value]
    tables = [value for value in lists if _is_row(value[0], columns)]
    return tables[0] if len(tables) == 1 else [document]  # {"comments": [...]} and the like


def _is_row(value: Any, columns: Columns) -> bool:
    return isinstance(value, dict) and not columns.missing(value)


def _is_blank(record: Any) -> bool:
    values = record.values() if isinstance(record, dict) else [record]
    return all(value in (None, "") for value in values)


def _is_yt_dlp(value: Any) -> bool:
    if not isinstance(value, dict) or "id" not in value:
        return False
    if isinstance(comments := value.get("comments"), list):
        return all(isinstance(each, dict) and "text" in each for each in comments)
    return "extractor" in value or isinstance(value.get("entries"), list)


def _yt_dlp_rows(info: dict[str, Any]) -> list[dict[str, Any]]:
    rows = [row for entry in info.get("entries") or () if entry for row in _yt_dlp_rows(entry)]
    for comment in info.get("comments") or ():
        others = {key: value for key, value in comment.items() if key != "text"}
        rows.append({"video_id": info["id"], "comment": comment.get("text"), **others})
    return rows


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
