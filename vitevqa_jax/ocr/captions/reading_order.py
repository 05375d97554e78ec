"""The order in which a person reads the lines that are on show together, and code's indentation."""

import re
import statistics
from collections.abc import Iterable, Sequence

from vitevqa_jax.ocr.tracks import Track, is_right_to_left, level_rows

_PROSE = 12  # characters in a line; shorter ones side by side are a table's cells
_CODE = re.compile(r"=.|[_{}]|\w[(\[]|[:;]$|^[a-z]\w*:|</?\w+")


def rows_of(lines: Iterable[Track]) -> list[list[Track]]:
    """From the top, and each row from where its script starts. Prose goes column by column."""
    rows, section = list[list[Track]](), list[Track]()
    for row in _rows(lines):
        if section and min(len(_columns(section)), len(_columns(section + row))) < 2:
            rows, section = rows + _read(section), []
        section += row
    return rows + _read(section)


def text_of(rows: Sequence[Sequence[Track]], above: Sequence[Track] = ()) -> str:
    """Code keeps its indentation, from a margin that it shares with what has scrolled `above`."""
    code = max(_columns([*above, *(line for row in rows for line in row)]), key=_length)
    # A box is longer than its text by about a third of its height.
    pitch = sum(max(1, b[2] - b[0] - (b[3] - b[1]) / 3) for b in (one.box for one in code))
    pitch /= _length(code)
    middles = [(line.box[0] + line.box[2]) / 2 for line in code]
    is_code = sum(bool(_CODE.search(line.text)) for line in code) >= max(1, len(code) / 3)
    is_indented = is_code and max(middles) - min(middles) > pitch
    indents = {id(one): round((one.box[0] - code[0].box[0]) / pitch) * is_indented for one in code}
    return "\n".join(" ".join(" " * indents.get(id(o), 0) + o.text for o in row) for row in rows)


def _length(lines: Iterable[Track]) -> int:
    return sum(len(line.text) for line in lines)


def _read(section: Sequence[Track]) -> list[list[Track]]:
    columns = _columns(section)
    is_prose = all(
        len(column) > 1 and statistics.median(len(line.text) for line in column) >= _PROSE
        for column in columns
    )
    if _runs_leftwards(section):
        columns.reverse()
    return [row for part in (columns if is_prose else [section]) for row in _rows(part)]


def _rows(lines: Iterable[Track]) -> list[list[Track]]:
    rows = level_rows(lines, lambda line: line.box)
    return [sorted(row, key=lambda line: line.box, reverse=_runs_leftwards(row)) for row in rows]


def _columns(lines: Iterable[Track]) -> list[list[Track]]:
    """The lines, parted wherever a gap runs from top to bottom."""
    columns, edge = list[list[Track]](), float("-inf")
    for line in sorted(lines, key=lambda line: line.box):
        if line.box[0] > edge:
            columns.append([])
        columns[-1].append(line)
        edge = max(edge, line.box[2])
    return columns


def _runs_leftwards(lines: Iterable[Track]) -> bool:
    return is_right_to_left("".join(line.text for line in lines))
