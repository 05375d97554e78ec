"""What reading a video gives. Boxes are left, top, right, bottom in pixels of the upright frame."""

import collections
import dataclasses
import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

FORMAT = 1
UNREAD = "\ufffd"
"""Stands for letters that the recogniser lacks."""
_A_WHILE_S = 0.6
_ABOUT = ("width", "height", "duration_s", "frame_count")

Box = tuple[float, float, float, float]
Item = TypeVar("Item")
start_of = operator.attrgetter("start_s")


@dataclasses.dataclass(frozen=True, slots=True)
class Sighting:
    """A word in one frame, as it was read there."""

    time_s: float
    frame: int
    box: Box
    text: str
    confidence: float
    line: int
    """The same for the words of one line in this frame."""
    position: int = 0
    """The word's place in that line."""

    @property
    def height(self) -> float:
        """Of its letters: a column's is its width."""
        left, top, right, bottom = self.box
        return max(1, right - left if is_column(self) else bottom - top)

    @property
    def middle(self) -> float:
        return (self.box[1] + self.box[3]) / 2


@dataclasses.dataclass(frozen=True)
class Track:
    """One word for as long as it shows; or, in `Reading.lines`, one line."""

    text: str
    confidence: float
    start_s: float
    end_s: float
    box: Box
    """Where it is at `best_s`."""
    best_s: float
    """The time of its clearest sighting."""
    sightings: tuple[Sighting, ...] = ()
    """In order of time. Text that stays still and unchanged is not sighted again."""
    first_frame: int = 0
    last_frame: int = 0
    words: tuple["Track", ...] = dataclasses.field(default=(), repr=False)
    """A line's words."""

    @property
    def best(self) -> Sighting:
        return min(self.sightings, key=lambda one: abs(one.time_s - self.best_s))

    def box_at(self, frame: int) -> Box:
        """Where it was last sighted by then."""
        earlier = (one for one in reversed(self.sightings) if one.frame <= frame)
        return next(earlier, self.sightings[0]).box


Seen = list[tuple[Track, Sighting]]
"""A line in one frame: its words, and their sightings there."""


@dataclasses.dataclass(frozen=True)
class Reading:
    """All the text that was read in one video."""

    width: int
    height: int
    duration_s: float
    tracks: tuple[Track, ...]
    """In order of appearance, and in reading order where they appear together."""
    frame_count: int = 0
    unread_s: tuple[float, ...] = ()
    """The first few times at which a line was left out, since the recogniser lacks its letters."""

    @functools.cached_property
    def lines(self) -> tuple[Track, ...]:
        """The tracks joined into the lines that they were seen in, in the same order.

        A word is in several lines if it stays while its neighbours change.
        """
        return lines_among(self.sighted_lines())

    def sighted_lines(self) -> list[Seen]:
        seen = collections.defaultdict(list)
        for track in self.tracks:
            for one in track.sightings:
                seen[one.frame, one.line].append((track, one))
        return [sorted(line, key=lambda m: (m[1].position, m[1].box)) for line in seen.values()]

    def to_json(self) -> dict[str, Any]:
        def plain(item: Track | Sighting) -> dict[str, Any]:
            names = (field.name for field in dataclasses.fields(item))
            kept = {n: getattr(item, n) for n in names if n not in ("sightings", "words")}
            return kept | {"box": list(item.box)}

        lines = list(map(plain, self.lines))
        words = [plain(t) | {"sightings": list(map(plain, t.sightings))} for t in self.tracks]
        about = {"format": FORMAT} | {name: getattr(self, name) for name in _ABOUT}
        return about | {"unread_s": list(self.unread_s), "lines": lines, "tracks": words}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reading":
        def boxed(fields: dict[str, Any]) -> dict[str, Any]:
            return fields | {"box": tuple(fields["box"])}

        def track(fields: dict[str, Any]) -> Track:
            sightings = tuple(Sighting(**boxed(one)) for one in fields["sightings"])
            return Track(**boxed(fields | {"sightings": sightings}))

        about = {name: stored[name] for name in _ABOUT}
        about["unread_s"] = tuple(stored.get("unread_s", ()))
        return cls(tracks=tuple(map(track, stored["tracks"])), **about)


def lines_among(sighted: Iterable[Seen]) -> tuple[Track, ...]:
    variants = collections.defaultdict(list)
    for line in sighted:
        variants[tuple(id(word) for word, _ in line)].append(line)
    found = (line_of([w for w, _ in x[0]], [*map(_joined, x)]) for x in variants.values())
    lines, lines_of = [], collections.defaultdict[int, list[Track]](list)
    # The longest come first, and then those that were seen oftener and more surely.
    for one in sorted(
        found, key=lambda x: (-len(x.words), -sum(s.confidence for s in x.sightings))
    ):
        longer = [lines_of[id(word)] for word in one.words]
        if any(_adds_to(others, one) for others in longer):
            lines.append(_between([*itertools.chain(*longer)], one))
            for others in longer:
                others.append(lines[-1])
    return in_order(lines)


def in_order(tracks: Iterable[Track]) -> tuple[Track, ...]:
    """By first appearance, then row by row from the top, then along the row."""
    return tuple(
        track
        for _, together in itertools.groupby(sorted(tracks, key=start_of), start_of)
        for row in level_rows(together, lambda track: track.sightings[0].box)
        for track in _along(row)
    )


def level_rows(items: Iterable[Item], box_of: Callable[[Item], Box]) -> list[list[Item]]:
    """From the top. A row has those whose middles are within half a height of its first one's."""
    rows: list[list[Item]] = []
    for item in sorted(items, key=lambda item: box_of(item)[1] + box_of(item)[3]):
        a, b = box_of(item), box_of(rows[-1][0] if rows else item)
        if not rows or abs(a[1] + a[3] - b[1] - b[3]) >= min(a[3] - a[1], b[3] - b[1]):
            rows.append([])
        rows[-1].append(item)
    return rows


def _along(row: Sequence[Track]) -> list[Track]:
    """The lines of a row in the direction of its script, and each one's words as they were read."""
    lines = collections.defaultdict(list)
    for track in sorted(row, key=lambda track: track.sightings[0].box):
        lines[track.sightings[0].frame, track.sightings[0].line].append(track)
    is_leftwards = is_right_to_left("".join(track.text for track in row))
    step = -1 if is_leftwards or all(map(is_column, row)) else 1
    return [
        track
        for words in list(lines.values())[::step]
        for track in sorted(words, key=lambda track: track.sightings[0].position)
    ]


def is_right_to_left(text: str) -> bool:
    """Whether most of its letters are Arabic, Hebrew or the like."""
    kinds = collections.Counter(map(unicodedata.bidirectional, text))
    return kinds["R"] + kinds["AL"] > kinds["L"]


def is_wide(character: str) -> bool:
    """Whether it fills a square, as in Chinese and Japanese."""
    return unicodedata.east_asian_width(character) in "WF"


def is_column(line: Track | Sighting) -> bool:
    """Whether it is Chinese or Japanese that runs downwards."""
    left, top, right, bottom = line.box
    return bottom - top > 1.4 * (right - left) and sum(map(is_wide, line.text)) > 1


def turned(box: Box, is_turned: bool = True) -> Box:
    """Columns, which go from the right, become rows from the top."""
    return (box[1], -box[2], box[3], -box[0]) if is_turned else box


def key_of(text: str) -> str:
    """Its letters and digits in lower case, by which readings are compared."""
    return re.sub(r"[\W_]", "", text.casefold()) or text


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)


def _adds_to(longer: Sequence[Track], line: Track) -> bool:
    """Whether a word needs this line too: it has none, or stood so for a while without those."""
    shared_s = sum(
        max(0, min(line.end_s, one.end_s) - max(line.start_s, one.start_s)) for one in longer
    )
    is_seen_alone = any(
        not any(one.start_s <= seen.time_s <= one.end_s for one in longer)
        for seen in line.sightings
    )
    return not longer or (is_seen_alone and line.end_s - line.start_s - shared_s >= _A_WHILE_S)


def _between(longer: Sequence[Track], line: Track) -> Track:
    """The line without the time before and after its sightings when its words are in the others."""
    for one in longer:
        if line.first_frame <= one.last_frame < line.sightings[0].frame:
            start_s = round(one.end_s + 0.001, 3)
            line = dataclasses.replace(line, start_s=start_s, first_frame=one.last_frame + 1)
        if line.sightings[-1].frame < one.first_frame <= line.last_frame:
            end_s = round(one.start_s - 0.001, 3)
            line = dataclasses.replace(line, end_s=end_s, last_frame=one.first_frame - 1)
    return line


def union(boxes: Iterable[Box]) -> tuple[Any, Any, Any, Any]:
    """The smallest box that holds them all. Whole numbers stay whole."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _joined(line: Seen) -> Sighting:
    words = [seen for _, seen in line]
    return dataclasses.replace(
        words[0],
        box=union(word.box for word in words),
        text=" ".join(word.text for word in words),
        confidence=round(sum(word.confidence for word in words) / len(words), 4),
        position=0,
    )


def line_of(words: Sequence[Track], sightings: Sequence[Sighting]) -> Track:
    text = " ".join(word.text for word in words)
    best = max(sightings, key=lambda one: (one.text == text, clarity(one)))
    return Track(
        text=text,
        confidence=round(sum(word.confidence for word in words) / len(words), 4),
        start_s=max(word.start_s for word in words),
        end_s=min(word.end_s for word in words),
        box=best.box,
        best_s=best.time_s,
        sightings=tuple(sorted(sightings, key=lambda one: one.frame)),
        first_frame=max(word.first_frame for word in words),
        last_frame=min(word.last_frame for word in words),
        words=tuple(words),
    )


def clarity(sighting: Sighting) -> float:
    """Grows steeply with confidence, and gently with size."""
    left, top, right, bottom = sighting.box
    return sighting.confidence**8 * ((right - left) * (bottom - top)) ** 0.25
