"""Lines that stand next to each other, and come and go together."""

import bisect
import dataclasses
import functools
import statistics
from collections.abc import Callable, Iterable, Sequence

from vitevqa_jax.ocr.captions.shared_words import SLACK_S, untangled
from vitevqa_jax.ocr.regions import apart
from vitevqa_jax.ocr.tracks import Box, Reading, Track, start_of, union

_LINE_GAP, _WORD_GAP = 0.8, 1.5  # in line heights
_MOST_UNLIKE = 2  # the ratio of two neighbours' heights


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    lines: tuple[Track, ...]
    start_s: float
    end_s: float

    @classmethod
    def of(cls, lines: Iterable[Track]) -> "Block":
        """The reader is oftener late to see a line than early, so the widest times hold."""
        held = tuple(lines)
        return cls(held, min(line.start_s for line in held), max(line.end_s for line in held))

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @functools.cached_property
    def box(self) -> Box:
        return union(line.box for line in self.lines)

    @functools.cached_property
    def line_height(self) -> float:
        return statistics.median(_height(line.box) for line in self.lines)

    @functools.cached_property
    def letters(self) -> int:
        """How much it says. A clock or a score says nothing."""
        return sum(letter.isalpha() for line in self.lines for letter in line.text)

    @functools.cached_property
    def is_still(self) -> bool:
        return all(_drift(line) < _height(line.box) / 4 for line in self.lines)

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

    def is_in_step(self, other: "Block") -> bool:
        apart_s = max(abs(self.start_s - other.start_s), abs(self.end_s - other.end_s))
        return apart_s <= SLACK_S and self.shared_s(other) >= max(self.seconds, other.seconds) / 2

    def beside(self, others: Sequence["Block"]) -> list["Block"]:
        """The briefer ones that show while it does. `others` are in order of appearance."""
        first = bisect.bisect_left(others, self.start_s - self.seconds, key=start_of)
        return [
            other
            for other in others[first : bisect.bisect_left(others, self.end_s, key=start_of)]
            if other.seconds < self.seconds
            and other.shared_s(self) > min(SLACK_S, other.seconds / 2)
            and not other.is_in_step(self)
        ]

    def is_tiled_by(self, parts: Sequence["Block"]) -> bool:
        """Whether they follow each other from its start to its end, as lines under a heading do."""
        ends = [self.start_s, *(part.end_s for part in parts)]
        starts = [*(part.start_s for part in parts), self.end_s]
        gaps = (abs(start_s - end_s) for start_s, end_s in zip(starts, ends, strict=True))
        return len(parts) > 1 and max(gaps) <= SLACK_S


def blocks_of(reading: Reading) -> list[Block]:
    """Every line is in one block. They are in order of appearance."""
    blocks: list[Block] = []
    for group in groups((Block.of([line]) for line in untangled(reading.lines)), _are_one):
        pages: list[list[Track]] = []  # Text that scrolls is cut where its first line has gone.
        for line in sorted((block.lines[0] for block in group), key=start_of):
            if not pages or line.start_s > pages[-1][0].end_s:
                pages.append([])
            pages[-1].append(line)
        blocks += map(Block.of, pages)
    return sorted(blocks, key=start_of)


def groups(blocks: Iterable[Block], belong: Callable[[Block, Block], bool]) -> list[list[Block]]:
    """The blocks that `belong` together, directly or through others. Both must be on show."""
    group_of: dict[Block, list[Block]] = {}
    shown: list[Block] = []
    for block in sorted(blocks, key=start_of):
        shown = [other for other in shown if other.end_s >= block.start_s]
        group_of[block] = [block]
        for other in shown:
            if group_of[other] is not group_of[block] and belong(other, block):
                group_of[other] += group_of[block]
                group_of |= dict.fromkeys(group_of[block], group_of[other])
        shown.append(block)
    return list({id(group): group for group in group_of.values()}.values())


def joined(blocks: Iterable[Block], belong: Callable[[Block, Block], bool]) -> list[Block]:
    """A block for each of `groups`."""
    found = groups(blocks, belong)
    return [Block.of(line for block in group for line in block.lines) for group in found]


def letters_in(blocks: Iterable[Block]) -> int:
    return sum(block.letters for block in blocks)


def telling(blocks: Iterable[Block]) -> list[Block]:
    """Those that are no passing misreading, clock or score, in order of appearance."""
    kept = (block for block in blocks if block.letters > 2 and block.seconds > SLACK_S)
    return sorted(kept, key=start_of)


def _are_one(one: Block, other: Block) -> bool:
    # The lines of a sign that comes closer become legible one by one.
    is_moving = not (one.is_still or other.is_still)
    is_passing = is_moving and one.shared_s(other) > 0.6 * min(one.seconds, other.seconds)
    if not (is_passing or one.is_in_step(other)):
        return False
    lines = (*one.lines, *other.lines)
    frame = max(line.sightings[0].frame for line in lines)
    a, b = (line.box_at(frame) if is_passing else line.box for line in lines)
    low, high = sorted((_height(a), _height(b)))
    across, down = max(a[0], b[0]) - min(a[2], b[2]), max(a[1], b[1]) - min(a[3], b[3])
    is_stacked = across < 0 and down < _LINE_GAP * low
    is_level = down < -low / 2 and across < _WORD_GAP * low
    return high < _MOST_UNLIKE * low and (is_stacked or is_level)


def _height(box: Box) -> float:
    return max(1.0, box[3] - box[1])


def _drift(line: Track) -> float:
    """How far it usually is from its box. A stray character at one end does not count."""
    return statistics.median(apart(seen.box, line.box) for seen in line.sightings)
