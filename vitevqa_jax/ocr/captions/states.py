"""A line as one keyframe shows it, and the time for which it stays so."""

import bisect
import dataclasses
import functools
import itertools
import operator
import statistics
from collections.abc import Iterable

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.tracks import Reading, Sighting, Track

SLACK_S = 0.45
"""Times this close may be one moment, since the reader does not look at every frame."""
BRIEFEST_S = 0.15
"""What shows for less is a passing misreading."""

_Line = list[tuple[Track, Sighting]]
_time_of = operator.attrgetter("seen.time_s")


@dataclasses.dataclass(eq=False)
class State:
    words: tuple[Track, ...]
    parts: tuple[Sighting, ...]
    """Each word's sighting."""
    start_s: float = 0
    end_s: float = 0

    @functools.cached_property
    def seen(self) -> Sighting:
        return tracks.joined(self.parts)

    @functools.cached_property
    def key(self) -> str:
        return tracks.key_of("".join(word.text for word in self.words))

    @functools.cached_property
    def ids(self) -> set[int]:
        return set(map(id, self.words))

    @property
    def height(self) -> float:
        left, top, right, bottom = self.seen.box
        return max(1, right - left if tracks.is_column(self.seen) else bottom - top)

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def middle(self) -> float:
        return (self.seen.box[1] + self.seen.box[3]) / 2

    def is_at(self, other: "State") -> bool:
        return regions.overlap(self.seen.box, other.seen.box) > regions.area(self.seen.box) / 2

    def own_times(self, end: int) -> list[float]:
        """When the words that are first seen here came; or, for -1, those last seen here went."""
        pairs = zip(self.words, self.parts, strict=True)
        return [(one.start_s, one.end_s)[end] for one, seen in pairs if seen is one.sightings[end]]


def states_of(reading: Reading) -> list[State]:
    """In order of time."""
    lines = [[(reading.tracks[at], seen) for at, seen in line] for line in reading.sighted_lines()]
    alone = {id(line[0][0]) for line in lines if len(line) == 1}
    parts = (zip(*part, strict=True) for line in lines for part in _less_sign(line, alone))
    pieces = [State(words, sightings) for words, sightings in parts]
    pieces.sort(key=lambda one: (one.seen.frame, one.seen.box))
    frames = itertools.groupby(pieces, lambda one: one.seen.frame)
    states = [state for _, together in frames for state in _whole(together)]
    last: dict[int, State] = {}
    for at, state in enumerate(states):
        # Most words decide, since one may be hidden for a while. But they may come one by one.
        starts, now_s = state.own_times(0), state.seen.time_s
        state.start_s = min(starts[0], statistics.median_high(starts)) if starts else now_s
        state.end_s = statistics.median_high(state.own_times(-1) or [now_s])
        # A word that lasts from one state into the next says nothing of when that came.
        for before in [last[id(word)] for word in state.words if id(word) in last]:
            if not before.own_times(-1):
                before.end_s = max(before.seen.time_s, state.start_s - 0.001)
            elif not starts:
                state.start_s = min(now_s, before.end_s + 0.001)
        last |= dict.fromkeys(state.ids, state)
        # Nor does one that was timed by a like word in the line that it replaced.
        for before in states[bisect.bisect(states, state.start_s, hi=at, key=_time_of) : at]:
            if state.is_at(before) and not before.key.startswith(state.key):
                state.start_s = max(state.start_s, min(before.end_s, now_s))
    return states


def _less_sign(line: _Line, alone: set[int]) -> list[_Line]:
    """Parts from a line a first or last word that has a life of its own, and was read along."""
    for (word, seen), rest in ((line[0], line[1:]), (line[-1], line[:-1])):
        start_s = min((one.start_s for one, _ in rest), default=0)
        end_s = max((one.end_s for one, _ in rest), default=word.end_s)
        is_earlier = word.start_s < (start_s - SLACK_S if word.start_s else start_s)
        stays = id(word) in alone and is_earlier and end_s + BRIEFEST_S < word.end_s
        is_last = all(other is one.sightings[-1] for one, other in rest)
        passes = start_s < word.start_s > word.end_s - SLACK_S and word.end_s < end_s - SLACK_S
        if (stays and len(word.text) > 2) or (passes and is_last):
            return [[(word, seen)], rest]
    return [line]


def _whole(pieces: Iterable[State]) -> list[State]:
    """Joins, from the left, the pieces of a line that the detector has parted at a larger word."""
    done: list[State] = []
    for piece in pieces:
        if left := next((one for one in done if _is_before(one, piece)), None):
            done.remove(left)
            one, other = (piece, left) if tracks.is_right_to_left(piece.key) else (left, piece)
            piece = State(one.words + other.words, one.parts + other.parts)
        done.append(piece)
    return done


def _is_before(one: State, other: State) -> bool:
    a, b = one.seen.box, other.seen.box
    apart = max(abs(b[0] - a[2]), abs(a[1] + a[3] - b[1] - b[3])) / min(one.height, other.height)
    is_in_step = abs(one.words[-1].end_s - other.words[0].end_s) < BRIEFEST_S
    return apart < 0.6 and is_in_step and not tracks.is_column(one.seen)
