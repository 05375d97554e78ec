"""Lines that stand next to each other, and come and go together."""

import dataclasses
import functools
import itertools
import math
import statistics
from collections.abc import Callable, Iterable

from vitevqa_jax.ocr.tracks import Box, Track, is_column, is_wide, start_of, turned, union

SLACK_S = 0.45
"""Times this close may be one moment, since the reader does not look at every frame."""
BRIEFEST_S = 0.15
"""What shows for less is a passing misreading."""

_LINE_GAP, _WORD_GAP = 0.8, 1.5  # in line heights
_MOST_UNLIKE = 2  # the ratio of two neighbours' heights


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    lines: tuple[Track, ...]
    start_s: float
    end_s: float
    is_still: bool = True

    @classmethod
    def of(cls, blocks: list["Block"]) -> "Block":
        """The reader is oftener late to see a line than early, so the widest times hold."""
        lines = tuple(line for block in blocks for line in block.lines)
        times = min(block.start_s for block in blocks), max(block.end_s for block in blocks)
        return cls(lines, *times, all(block.is_still for block in blocks))

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_rolled(self) -> bool:
        """Whether a line of it stays on show, higher up, after its turn."""
        return any(line.end_s > self.end_s for line in self.lines)

    @functools.cached_property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @functools.cached_property
    def is_vertical(self) -> bool:
        return 2 * sum(len(line.text) for line in self.lines if is_column(line)) > len(self.text)

    @functools.cached_property
    def box(self) -> Box:
        """Columns are turned into rows."""
        return turned(union(line.box for line in self.lines), self.is_vertical)

    @functools.cached_property
    def line_height(self) -> float:
        return statistics.median(_height(turned(one.box, self.is_vertical)) for one in self.lines)

    @functools.cached_property
    def letters(self) -> int:
        """How much it says. A clock or a score says nothing."""
        return sum(1 + is_wide(one) for one in self.text if one.isalpha())

    @functools.cached_property
    def confidence(self) -> float:
        lines = self.lines
        return statistics.fmean([one.confidence for one in lines], [len(one.text) for one in lines])

    def as_seen_together(self) -> tuple[Track, ...]:
        """Its lines. Those that move get the boxes that they had when the last one came."""
        if self.is_still or len(self.lines) == 1:
            return self.lines
        last = max((line.sightings[0] for line in self.lines), key=lambda one: one.frame)
        return tuple(
            dataclasses.replace(line, box=line.box_at(last.frame), best_s=last.time_s)
            for line in self.lines
        )

    def shared_s(self, other: "Block") -> float:
        """For how long both show; or, below zero, the pause between them."""
        return min(self.end_s, other.end_s) - max(self.start_s, other.start_s)

    def is_in_step(self, other: "Block", slack_s: float = SLACK_S) -> bool:
        apart_s = max(abs(self.start_s - other.start_s), abs(self.end_s - other.end_s))
        return apart_s <= slack_s and self.shared_s(other) >= max(self.seconds, other.seconds) / 2

    def is_like(self, other: "Block") -> bool:
        return 0.65 < self.line_height / other.line_height < 1 / 0.65

    def is_aligned(self, other: "Block") -> bool:
        """Whether they have one centre, or one left edge."""
        left, _, right, _ = (a - b for a, b in zip(self.box, other.box, strict=True))
        return min(abs(left + right), 2 * abs(left)) < self.line_height

    def rows_from(self, other: "Block") -> float:
        """The space between them, in line heights, if one is above the other."""
        a, b = self.box, other.box
        down = (max(a[1], b[1]) - min(a[3], b[3])) / self.line_height
        return down if a[0] < b[2] and b[0] < a[2] else float("inf")

    def is_in_lane_of(self, other: "Block") -> bool:
        return self.is_like(other) and self.is_aligned(other) and self.rows_from(other) < _LINE_GAP


def paragraphs(lines: Iterable[Block]) -> list[Block]:
    """Every line is in one of them. They are in order of appearance."""
    pages: list[list[Block]] = []  # Text that scrolls is cut where a line has gone.
    for group in groups(lines, _are_one):
        for number, line in enumerate(sorted(group, key=start_of)):
            if not number or line.start_s > min(one.end_s for one in pages[-1]):
                pages.append([])
            pages[-1].append(line)
    return sorted(map(Block.of, pages), key=start_of)


def together(blocks: Iterable[Block]) -> Iterable[tuple[Block, Block]]:
    """Each two that are on show at once, the earlier first."""
    shown: list[Block] = []
    for block in sorted(blocks, key=start_of):
        shown = [other for other in shown if other.end_s >= block.start_s]
        yield from zip(shown, itertools.repeat(block))
        shown.append(block)


def groups(blocks: Iterable[Block], belong: Callable[[Block, Block], bool]) -> list[list[Block]]:
    """The blocks that `belong` together, directly or through others."""
    group_of = {block: [block] for block in blocks}
    for one, other in together(group_of):
        if group_of[one] is not group_of[other] and belong(one, other):
            group_of[one] += group_of[other]
            group_of |= dict.fromkeys(group_of[other], group_of[one])
    return list({id(group): group for group in group_of.values()}.values())


def _are_one(one: Block, other: Block) -> bool:
    """Of two lines. Those of a sign that comes closer become legible one by one."""
    is_moving = not (one.is_still or other.is_still)
    is_passing = is_moving and one.shared_s(other) > 0.6 * min(one.seconds, other.seconds)
    if not (is_passing or one.is_in_step(other)):
        return False
    lines, is_vertical = (*one.lines, *other.lines), one.is_vertical or other.is_vertical
    if is_passing and any(map(_scrolls, lines)):
        return all(map(_scrolls, lines)) or math.isclose(*map(_pace, lines), rel_tol=0.1)
    frame = max(line.sightings[0].frame for line in lines)
    a, b = (turned(line.box_at(frame) if is_passing else line.box, is_vertical) for line in lines)
    low, high = sorted((_height(a), _height(b)))
    across, down = max(a[0], b[0]) - min(a[2], b[2]), max(a[1], b[1]) - min(a[3], b[3])
    is_stacked = across < 0 and down < _LINE_GAP * low
    is_level = down < -0.75 * low and -low < across < _WORD_GAP * low
    # A sign that touches a subtitle outlasts it, or differs in two of place, size and start.
    shared = (is_level or one.is_aligned(other)) + one.is_like(other)
    shared += abs(one.start_s - other.start_s) <= BRIEFEST_S
    is_akin = is_passing or (shared > 1 and abs(one.end_s - other.end_s) <= BRIEFEST_S)
    return high < _MOST_UNLIKE * low and (is_stacked or is_level) and is_akin


def _scrolls(line: Track) -> bool:
    a, b = line.sightings[0].box, line.sightings[-1].box
    return abs(a[0] - b[0]) < _height(line.box) / 2 < abs(a[1] - b[1]) / 2


def _pace(line: Track) -> float:
    first, last = line.sightings[0], line.sightings[-1]
    return (last.middle - first.middle) / max(BRIEFEST_S, last.time_s - first.time_s)


def _height(box: Box) -> float:
    return max(1.0, box[3] - box[1])
