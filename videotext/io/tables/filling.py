"""Checks the rows of any format, and fills a table with them."""

import collections
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from videotext.errors import InputError
from videotext.io.tables import exports
from videotext.io.tables.columns import Columns, Layout, Row, flag
from videotext.io.tables.json_stream import is_nested
from videotext.io.tables.table import SpooledTable

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 100_000  # in a comment or a question
_TOTALS = {"total", "totals", "grand total", "sum"}

Placed = Iterator[tuple[str, Layout, Row]]  # each row with its place in the file


def from_cells(
    rows: Iterator[tuple[str, list[str]]], table: SpooledTable, columns: Columns
) -> Placed:
    """The rows of a grid, whose first is its header."""
    place, header = next(rows)
    header = [name.strip() for name in header]
    layout = Layout(columns, header, table.line(place))
    needed = max((header.index(layout.found[name]) + 1 for name in columns.required), default=0)
    table.hidden = {name for name, given in zip(layout.names, header, strict=True) if not given}
    for place, cells in rows:
        bare = [cell.strip().lstrip("\ufeff") for cell in cells]
        if not any(bare) or (bare == header and len(header) > 1):  # Joined files repeat it.
            continue
        # Where lines end with a separator, a cell too many falls under the header's blank.
        overflows = len(cells) > len(header) and not header[-1] and bare[len(header) - 1]
        if overflows or any(bare[len(header) :]) or len(cells) < needed:
            raise InputError(
                f"{table.line(place)} has {len(cells)} cell(s) and the header has {len(header)}. "
                "Complete the row, or put a text that holds the separator in quotes."
            )
        row = layout.row(cells + [""] * len(header))
        table.hidden -= {name for name in table.hidden if row[name].strip()}
        yield place, layout, row
    if len(table) > 2 and _ends_with_totals(table, columns.text):
        logger.info("%s holds the totals, and is left out.", table.line(table.page.pop()[0]))


def _ends_with_totals(table: SpooledTable, text: str) -> bool:
    """Whether the last row says that it is a total, has no other text, and has a column's sum."""

    def number(cell: str) -> float:
        digits = re.fullmatch(r"\W*?(-?\d+(\.\d+)?)\W*", cell.replace(",", ""))
        return float(digits[1]) if digits else 0

    last = {name: cell.strip(" :").lower() for name, cell in table.page[-1][1].items()}
    if _TOTALS.isdisjoint(last.values()) or last.get(text, "") not in ("", *_TOTALS):
        return False
    sums = {x: sum(number(row[x]) for row in table.rows) / 2 for x in last if number(last[x])}
    is_formula = any(cell.startswith("=sum(") for cell in last.values())
    return is_formula or any(math.isclose(number(last[x]), sums[x]) for x in sums)


def from_objects(
    records: Iterable[tuple[str, Any, Row]], table: SpooledTable, columns: Columns, checks: bool
) -> Placed:
    """The rows of JSON, with what they inherit. With `checks`, each must have its text."""
    layouts: dict[tuple[str, ...], Layout] = {}
    for place, record, context in records:
        where = table.line(place)
        if not isinstance(record, dict):
            raise InputError(f"{where} must be an object with {', '.join(columns.required)}.")
        nested = [key for key, value in record.items() if is_nested(value)]
        if (keys := (*record, "", *nested)) not in layouts:
            layouts[keys] = Layout(columns, list(record), where, nested)
        row = layouts[keys].row(list(record.values()))
        inherited = {name: x for name, x in context.items() if row.get(name) in (None, "")}
        row = {k: x for k, x in inherited.items() if k not in exports.PARENT} | row | inherited
        if "parent_comment" in context:
            table.padding = [name for name in exports.PARENT if name in (*context, *table.padding)]
        for name in columns.required if checks else ():
            if name not in row:
                raise columns.error(name, record, where)
            row[name] = _text(row[name], name, where)
        yield place, layouts[keys], row


def _text(value: Any, name: str, where: str) -> str:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{where}: {name} must be text, not a list or an object.")
    if value is None or value != value:  # pandas writes NaN for a blank
        return ""
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise InputError(f"{where}: {name} holds half of an emoji (a lone surrogate). Remove it.")
    return value if isinstance(value, str) else json.dumps(value)


def fill(table: SpooledTable, columns: Columns, rows: Placed) -> None:
    """Refuses a text past the limit, counts in place of texts, and replies inside a cell."""
    names: dict[str, None] = {}
    guessed: dict[str, str] = {}
    name, counts_over_texts = columns.text, collections.Counter[str]()
    for place, layout, row in rows:
        if len(text := str(row.get(name, "")).strip()) > MAX_CHARACTERS:
            raise InputError(
                f"{table.line(place)}: the {name} has {len(text):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Shorten or remove it."
            )
        if text and name in layout.guessed:
            counts_over_texts[layout.guessed[name]] += 1 if exports.COUNT.fullmatch(text) else -1
        for key in layout.replies:
            if exports.holds_prose(row[key]):
                raise InputError(
                    f"{table.line(place)}: {key!r} holds replies, which would get no labels. Give "
                    f"each a row or a JSON object, or leave them out with {flag('replies', '')}."
                )
        names |= dict.fromkeys(row)
        guessed |= layout.guessed
        table.add(place, row)
    table.columns = [known for known in names or columns.required if known not in table.hidden]
    for header in +counts_over_texts:
        raise InputError(
            f"{table.path}: the column {header!r} holds numbers, and seems to count "
            f"{name}s. Name the column of texts, even if it is this one, with {flag(name)}."
        )
    for known, header in columns.headers.items():
        if header and names and known not in names:
            raise columns.error(known, names, table.path)
    for known, header in guessed.items():
        logger.info("%s: the column %s is read as %s.", table.path, header, known)
