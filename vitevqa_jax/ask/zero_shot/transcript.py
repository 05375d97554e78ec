"""A video's lines, of all channels, in time and reading order; and excerpts of them as text."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vitevqa_jax.ask.zero_shot import words
from vitevqa_jax.ocr import Box, Track
from vitevqa_jax.ocr.captions import Caption

_FLICKER_S = 1.5
_SETTLED_S = 1.0  # after which a line has faded in
_GOLDEN = 0.618  # Its multiples spread evenly, however many of them are taken.
_PROSE = re.compile(r"[^<>{}=_]*[^\W\d]{2} [^\W\d]{2}[^<>{}=_]*")  # and no code, menu or clock


@dataclasses.dataclass(eq=False)
class Line:
    track: Track
    caption: Caption
    channel: str
    end_s: float

    @property
    def text(self) -> str:
        return self.track.text.replace("\n", " ")

    @property
    def is_shown(self) -> bool:
        return self.channel == "screen"

    @property
    def height(self) -> float:
        return max(1.0, min(np.subtract(self.track.box[2:], self.track.box[:2])))

    @functools.cached_property
    def time_s(self) -> float:
        """When it is first said, or clear to see."""
        start_s, seen = self.track.start_s, self.track.sightings
        if not seen or np.abs(np.subtract(seen[0].box, seen[-1].box)).max() > self.height / 2:
            return self.track.best_s
        return min(start_s + _SETTLED_S, (start_s + self.track.end_s) / 2)

    def shows_at(self, time_s: float) -> bool:
        return self.is_shown and self.track.start_s <= time_s <= self.end_s

    def box_at(self, time_s: float) -> Box:
        seen = self.track.sightings
        return min(seen, key=lambda one: abs(one.time_s - time_s)).box if seen else self.track.box

    def continues(self, before: "Line") -> bool:
        """Whether it is the next line of the same paragraph or speech."""
        if not (self.is_shown and before.is_shown):
            return self.channel == before.channel
        runs_on = self.text[0].islower() or (len(self.caption.lines) < 4 and self.text[0].isalpha())
        low, high = sorted((self.height, before.height))
        across, down = gaps(self.track.box, before.track.box)
        is_under = high < 1.4 * low and across < 0 and down < 0.7 * low
        return self.caption is before.caption and runs_on and is_under


def gaps(one: Box, other: Box) -> tuple[float, float]:
    """Across and down, in pixels. They are negative for an overlap."""
    across, down = np.maximum(one[:2], other[:2]) - np.minimum(one[2:], other[2:])
    return across, down


def lines_of(captions: Mapping[str, Iterable[Caption]]) -> list[Line]:
    """From each channel's captions. A line that only flickers comes once."""
    found, latest = list[Line](), dict[str, Line]()
    pairs = ((one, channel) for channel, own in captions.items() for one in own)
    for caption, channel in sorted(pairs, key=lambda pair: pair[0].start_s):
        for line in (Line(track, caption, channel, track.end_s) for track in caption.lines):
            same = latest.get(key := words.bare(line.text)) if line.is_shown else None
            if (
                same
                and same.caption is not caption
                and line.track.start_s < same.end_s + _FLICKER_S
            ):
                same.end_s = max(same.end_s, line.end_s)
            elif words.bare(line.text):
                found.append(line)
                latest |= {key: line} if line.is_shown else {}
    return found


def mentions(keys: Sequence[str], lines: Sequence[Line]) -> dict[Line, float]:
    """How much of a question each line has, from 0 to 1. A word in many lines counts for less."""
    held = {line: [key for key in keys if words.holds(line.text, key)] for line in lines}
    counts = collections.Counter(key for found in held.values() for key in found)
    totals = {line: sum(counts[key] ** -0.5 for key in found) for line, found in held.items()}
    most = max([1.0, *totals.values()])
    return {line: total / most for line, total in totals.items() if total}


def excerpt(worth: Mapping[Line, float], most_words: int, reach: int = 8) -> list[Line]:
    """The worthiest lines, and their neighbours within `reach`, in their own order."""
    lines, padded = list(worth), np.pad(np.array([*worth.values()]), reach)
    shifts = range(2 * reach + 1)
    around = np.max([padded[n:][: len(lines)] * 0.9 ** abs(n - reach) for n in shifts], 0)
    order = np.argsort(-around * [line.track.confidence for line in lines], kind="stable")
    counts = np.array([words.count(lines[at].text) for at in order])
    return [lines[at] for at in sorted(order[np.cumsum(counts) - counts < most_words])]


def overview(lines: Sequence[Line], mentioned: Mapping[Line, float], most_words: int) -> list[Line]:
    """The opening, and runs of three lines from all over; speech first, and then prose."""
    worth = {
        line: (1 - at // 3 * _GOLDEN % 1 + mentioned.get(line, 0.0) + (1 - at / len(lines)) ** 16)
        * (0.7 if _PROSE.fullmatch(line.text) else 0.1) ** line.is_shown
        for at, line in enumerate(lines)
    }
    return excerpt(worth, most_words, 0)


def clock(time_s: float) -> str:
    hours, seconds = divmod(int(time_s), 3600)
    return re.sub("^0:0?", "", f"{hours}:{seconds // 60:02}:{seconds % 60:02}")


def written(lines: Sequence[Line], timed: bool = False) -> list[str]:
    """Each line as a part of one text, in which a row has what starts together."""
    parts = []
    for before, line in itertools.pairwise([None, *lines]):
        assert line
        apart_s = abs(line.caption.start_s - before.caption.start_s) if before else 0
        if before and line.continues(before) and (line.is_shown or not timed):
            lead = " "
        elif before and line.channel == before.channel and apart_s < 0.5:
            lead = "; "
        else:
            time = f"[{clock(line.caption.start_s)}] " * timed
            lead = f"\n{time}{'Screen' if line.is_shown else 'Speech'}: "
        parts.append(lead + line.text)
    return parts
