"""Reads a video's per-frame OCR and merges it into tracks (section 4.2)."""

import collections
import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from etils import epath

from tfds_builders.m4_vitevqa.source import annotations, arrays
from videotext.errors import InputError
from videotext.io import files

Box = tuple[float, float, float, float]

_LAYOUT = '{"FRAME": [{"points": [8 numbers], "ID": track, "ocr": text}, ...], ...}'


@dataclasses.dataclass(frozen=True)
class Reading:
    """One box of text in one frame."""

    number: int
    """The frame as the file numbers it, which also names its feature file."""
    row: int
    """The place in that frame's list, and so in its feature file."""
    track_id: str
    text: str
    box: Box
    """Left, top, right, bottom in pixels."""


@dataclasses.dataclass(frozen=True)
class Track:
    """The readings that share an id, in order of time."""

    readings: tuple[Reading, ...]

    @property
    def best(self) -> Reading:
        """The first box that has the commonest reading; a tie goes to the earlier reading."""
        counts = collections.Counter(reading.text for reading in self.readings if reading.text)
        return max(self.readings, key=lambda reading: counts[reading.text])


def read_ocr(path: epath.Path) -> dict[int, list[Reading]]:
    """Each frame's readings, by the file's frame numbers in rising order."""
    if path.suffix.lower() == ".npy":
        document = arrays.read_npy(path)
    else:
        content = path.read_bytes()
        is_blank = not content.strip(b" \t\r\n\xef\xbb\xbf")
        document = {} if is_blank else files.parse_json(content, path)
    if isinstance(document, np.ndarray):
        document = document.tolist()
    if document == []:
        return {}
    if not isinstance(document, dict):
        raise InputError(f"{path} is not an OCR file. It should be {_LAYOUT}.")
    frames: dict[int, list[Reading]] = {}
    for key, entries in document.items():
        try:
            number = frame_number(str(key))
            if number is None or number in frames:
                raise ValueError("not a frame number, or a repeated one")
            if not isinstance(entries, list | tuple | None):
                raise ValueError("not a list")
            frames[number] = [_reading(number, *entry) for entry in enumerate(entries or ())]
        except ValueError as error:
            raise InputError(f"{path}, frame {key!r:.30}: {error}. Use {_LAYOUT}.") from None
    return dict(sorted(frames.items()))


def frame_number(name: str) -> int | None:
    """The number in "7", "0007", "frame_7" or "7.jpg"."""
    match = re.fullmatch(r"(?:.*[^\W\d][_-]?|.*_)?([0-9]{1,9})(?:\.[A-Za-z]+)?", name.strip())
    return int(match[1]) if match else None


def _reading(number: int, row: int, entry: Any) -> Reading:
    if not isinstance(entry, dict):
        raise ValueError(f"entry {row + 1} is not an object")
    fields = {str(key).strip().lower(): value for key, value in entry.items()}
    if missing := [key for key in ("points", "ID", "ocr") if key.lower() not in fields]:
        raise ValueError(f"entry {row + 1} has no {' or '.join(missing)}")
    track, text = (
        value.item() if isinstance(value, np.generic) else value
        for value in (fields["id"], fields["ocr"])
    )
    if isinstance(text, bool) or not isinstance(text, str | int | float | None):
        raise ValueError(f"the ocr of entry {row + 1} is not text")
    try:
        points = [float(value) for value in np.ravel(fields["points"]).tolist()]
    except (TypeError, ValueError, OverflowError):
        points = []
    if len(points) != 8 or not all(map(math.isfinite, points)):
        raise ValueError(f"the points of entry {row + 1} are not 8 numbers")
    xs, ys = points[0::2], points[1::2]
    return Reading(
        number=number,
        row=row,
        track_id=annotations.identifier(track, f"the ID of entry {row + 1}"),
        text="" if text is None else annotations.clean_text(text),
        box=(min(xs), min(ys), max(xs), max(ys)),
    )


def merge_tracks(readings: Iterable[Reading]) -> list[Track]:
    """The tracks in reading order of their first boxes, less those never read as any text."""
    by_id = collections.defaultdict(list)
    for reading in sorted(readings, key=lambda reading: (reading.number, reading.track_id)):
        by_id[reading.track_id].append(reading)
    tracks = [Track(tuple(group)) for group in by_id.values() if any(one.text for one in group)]
    return [tracks[index] for index in reading_order([one.readings[0].box for one in tracks])]


def reading_order(boxes: Sequence[Box]) -> list[int]:
    """Indices of the boxes, line by line from the top and then from the left."""
    return [index for line in lines_of(boxes) for index in line]


def lines_of(boxes: Sequence[Box]) -> list[list[int]]:
    """Indices of the boxes: the lines from the top, each from the left.

    Two boxes share a line if each one's middle is level with the other, so that a tall box
    does not swallow the lines beside it.
    """
    middles = [(top + bottom) / 2 for _, top, _, bottom in boxes]

    def is_level(one: int, other: int) -> bool:
        return boxes[other][1] <= middles[one] <= boxes[other][3]

    lines: list[list[int]] = []
    for index in sorted(range(len(boxes)), key=lambda index: (middles[index], boxes[index])):
        if lines and is_level(index, lines[-1][0]) and is_level(lines[-1][0], index):
            lines[-1].append(index)
        else:
            lines.append([index])
    return [sorted(line, key=boxes.__getitem__) for line in lines]
