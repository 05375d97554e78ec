"""Fills a table with the records of any format: names their columns, and checks them."""

import collections
import json
import logging
import re
from collections.abc import Iterable
from typing import Any

from videotext.errors import InputError
from videotext.io.tables import cells
from videotext.io.tables.columns import Columns, Row, distinct, flag, key_of
from videotext.io.tables.exports import PARENT
from videotext.io.tables.table import SpooledTable

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 100_000  # in a comment or a question

Record = tuple[str, Any, Row]  # a place in the file, what should be a row, and what it inherits


class _Layout:
    """Makes rows of the records that have the same keys."""

    def __init__(self, columns: Columns, record: Row, where: str) -> None:
        # A `video` that is an object, or `comments` that are a list, are no id and no text.
        own = [key for key in record if any(columns.is_own(name, key) for name in columns.known)]
        usable = [key for key in record if key in own or not cells.is_nested(record[key])]
        found = columns.find(usable, where)
        self.guessed = {known: key for known, key in found.items() if key not in own}
        # Among a video's statistics, even `comment` is a count.
        has_statistics = {"share", "view", "play"} & set(map(key_of, record))
        is_doubted = columns.text in self.guessed or (has_statistics and not columns.headers)
        self.doubted = found.get(columns.text) if is_doubted else None
        self._comment, self._verbatim = found.get("comment"), columns.verbatim
        # A column such as post_url says more than the id, so it stays beside it.
        is_id = key_of(found.get("video_id", "video_id")) == "videoid"
        self._video = None if is_id else found.pop("video_id")
        new = {known: f"input_{known}" for known in columns.headers}
        new |= {key: known for known, key in found.items()}
        self._names = distinct([new.get(key, key) for key in record])
        replies = [name for name in self._names if re.match("replies($|0)", key_of(name))]
        self.replies = replies if columns.reads_replies else []

    def row(self, record: Row) -> Row:
        row = {}
        if self._video:
            row["video_id"] = cells.id_in_url(record[self._video], self._verbatim)
        row.update(zip(self._names, record.values(), strict=True))
        if self._comment:
            row["comment"] = cells.as_typed(key_of(self._comment), row["comment"], self._verbatim)
        return row


def fill(table: SpooledTable, columns: Columns, records: Iterable[Record], checks: bool) -> None:
    """With `checks`, every row must have text in the required columns."""
    layouts: dict[tuple[Any, ...], _Layout] = {}
    names: dict[str, None] = {}
    counts_over_texts = collections.Counter[str]()
    for place, record, inherited in records:
        where = table.line(place)
        if not isinstance(record, dict):
            raise InputError(f"{where} must be an object with {', '.join(columns.required)}.")
        if (shape := (*record, *map(type, record.values()))) not in layouts:
            layouts[shape] = _Layout(columns, record, where)
        layout = layouts[shape]
        row = layout.row(record)
        if inherited := {k: x for k, x in inherited.items() if row.get(k) in (None, "")}:
            row = {k: x for k, x in inherited.items() if k not in PARENT} | row | inherited
            table.padding = [name for name in PARENT if name in (*inherited, *table.padding)]
        for name in columns.required if checks else ():
            if name not in row:
                raise InputError(f"{columns.error(name, record, where)}{_way_out(row)}")
            row[name] = _text(row[name], name, where)
        if len(text := str(row.get(columns.text, "")).strip()) > MAX_CHARACTERS:
            raise InputError(
                f"{where}: the {columns.text} has {len(text):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Shorten or remove it."
            )
        if text and layout.doubted:
            counts_over_texts[layout.doubted] += 1 if cells.COUNT.fullmatch(text) else -1
        if unread := [key for key in layout.replies if cells.holds_prose(row[key])]:
            raise InputError(
                f"{where}: {unread[0]!r} holds replies, which would get no labels. Give each a "
                f"row or a JSON object, or leave them out with {flag('replies', '')}."
            )
        names |= dict.fromkeys(row)
        table.add(place, row)
    table.columns = [name for name in names or columns.required if name not in table.hidden]
    if counts := list(+counts_over_texts):
        raise InputError(
            f"{table.path}: the column {counts[0]!r} holds numbers, which may be counts. Name "
            f"the column of {columns.text}s, even if it is this one, with {flag(columns.text)}."
        )
    for known, header in columns.headers.items():
        if header and names and known not in names:
            raise columns.error(known, names, table.path)
    guessed = {known: key for one in layouts.values() for known, key in one.guessed.items()}
    for known, key in guessed.items():
        logger.info("%s: the column %s is read as %s.", table.path, key, known)


def _way_out(row: Row) -> str:
    if "parent_comment" in row:
        return f" To read no replies, give {flag('replies', '')}."
    return " Or save the rows in it as a list of objects." if cells.has_objects(row) else ""


def _text(value: Any, name: str, where: str) -> str:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{where}: {name} must be text, not a list or an object.")
    if value is None or value != value:  # pandas writes NaN for a blank
        return ""
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise InputError(f"{where}: {name} holds half of an emoji (a lone surrogate). Remove it.")
    return value if isinstance(value, str) else json.dumps(value)
