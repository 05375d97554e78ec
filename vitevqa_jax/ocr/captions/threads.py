"""Follows a line for as long as it is one line: while it grows, is restyled, misread or moved."""

import bisect
import collections
import dataclasses
import itertools
import statistics
from collections.abc import Sequence

from rapidfuzz import fuzz

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.captions.blocks import Block
from vitevqa_jax.ocr.captions.states import BRIEFEST_S, SLACK_S, State
from vitevqa_jax.ocr.tracks import Track, start_of

_NO_PAUSE_S = 0.07
_BRIEF_S, _REST_S, _ABSENCE_S = 0.8, 0.6, 1.5
_SURE = 0.95
_LIKE, _ALIKE = 60, 85  # of 100


@dataclasses.dataclass(eq=False)
class Thread:
    states: list[State]
    """Those with its whole text, in order of time."""
    start_s: float
    end_s: float
    fragments: list[State] = dataclasses.field(default_factory=list)

    @property
    def stages(self) -> list[State]:
        return sorted(self.states + self.fragments, key=lambda one: one.seen.frame)

    @property
    def seconds(self) -> float:
        return sum(state.seconds for state in self.states)

    def near(self, time_s: float) -> State:
        return min(self.states, key=lambda one: max(one.start_s - time_s, time_s - one.end_s))

    def take(self, other: "Thread", is_whole: bool) -> None:
        self.states += other.states * is_whole
        self.fragments += other.fragments + other.states * (not is_whole)
        self.start_s, self.end_s = min(self.start_s, other.start_s), max(self.end_s, other.end_s)


def lines_of(states: Sequence[State]) -> list[Block]:
    threads = [Thread([state], state.start_s, state.end_s) for state in states]
    # A misreading may part a thread in two, which meet once it is taken in.
    threads = _continued(_less_fragments(_continued(threads, True)), False)
    holders = collections.Counter(
        word for one in threads for word in set().union(*(state.ids for state in one.states))
    )
    ends = sorted(one.end_s for one in threads)
    return [_block(one, _line(one, holders, _start_s(one, ends))) for one in threads]


def _continued(threads: Sequence[Thread], may_scroll: bool) -> list[Thread]:
    """Joins those with the same letters, where one takes over from the other."""
    done, shown = list[Thread](), list[Thread]()
    for _, group in itertools.groupby(threads, lambda one: one.states[0].seen.frame):
        fresh = list(group)
        shown = [one for one in shown if one.end_s > min(map(start_of, fresh)) - _ABSENCE_S]
        pairs = [(a, b) for a in shown for b in fresh if a.states[0].key == b.states[0].key]
        rise, earlier = _scrolled(pairs, fresh) if may_scroll else 0, set[Thread]()
        for a, b in sorted(pairs, key=lambda pair: abs(_rise(*pair) - rise)):
            if a not in earlier and b in fresh and _goes_on(a, b, rise):
                a.take(b, is_whole=True)
                earlier.add(a)
                fresh.remove(b)
        done, shown = done + fresh, shown + fresh
    return done


def _rise(before: Thread, after: Thread) -> float:
    return before.states[-1].middle - after.states[0].middle


def _scrolled(pairs: Sequence[tuple[Thread, Thread]], fresh: Sequence[Thread]) -> float:
    """By how much most text has jumped up. With new text ahead of it, it is the next slide."""
    jumps = [(_rise(a, b), b.states[0]) for a, b in pairs if a.end_s < b.states[0].seen.time_s]
    jumps = [(rise, state) for rise, state in jumps if abs(rise) > state.height / 2]
    if not jumps:
        return 0
    rise = statistics.median_low(rise for rise, state in jumps for _ in state.key)
    first = min((state for _, state in jumps), key=lambda state: state.middle * rise)
    new = [one.states[0] for one in {*fresh} - {b for _, b in pairs} if one.seconds > SLACK_S]
    beside = (one for one in new if abs(one.seen.box[0] - first.seen.box[0]) < first.height)
    ahead = sum(
        0 < (first.middle - one.middle) / rise < 3 * first.height / abs(rise) for one in beside
    )
    return rise if ahead <= len(jumps) / 2 else 0


def _goes_on(before: Thread, after: Thread, rise: float) -> bool:
    a, b, pause_s = before.states[-1], after.states[0], after.start_s - before.end_s
    if a.ids & b.ids:  # The first letters of two typed lines may be one word.
        return a.seen.frame < b.seen.frame and (len(a.key) > 4 or pause_s < _BRIEF_S)
    shift = max(abs(a.seen.box[side] - b.seen.box[side]) for side in (0, 2))
    if abs(_rise(before, after)) < a.height / 2:
        # A word may be stressed too briefly to be timed.
        is_restyled = shift > 2 and len(a.key) > 6 and min(a.seconds, b.seconds) < _BRIEF_S
        return a.is_at(b) and pause_s < (SLACK_S if is_restyled else _NO_PAUSE_S)
    is_scrolled = max(shift / 2, abs(_rise(before, after) - rise)) < a.height / 2
    return is_scrolled and a.end_s < b.seen.time_s and pause_s < _BRIEF_S


def _less_fragments(threads: Sequence[Thread]) -> list[Thread]:
    """Each is taken in by the line that it grows into, or of which it is a passing misreading."""
    by_second = collections.defaultdict(list)
    seconds = {one: range(int(one.start_s - _BRIEF_S), int(one.end_s) + 2) for one in threads}
    for one in threads:
        for second in seconds[one]:
            by_second[second].append(one)
    kept = dict.fromkeys(threads)
    # From the last, so that a line has taken in its later stages when the earlier ones ask.
    for is_part, one in itertools.product((_grows_into, _is_misreading), reversed(threads)):
        near = (other for other in by_second[int(one.end_s)] if other in kept and other is not one)
        if one in kept and (hosts := [other for other in near if is_part(one, other)]):
            host = min(hosts, key=lambda other: abs(other.start_s - one.end_s))
            host.take(one, is_whole=False)
            del kept[one]
            for second in seconds[one]:
                by_second[second].append(host)
    return list(kept)


def _grows_into(part: Thread, whole: Thread) -> bool:
    a, b = part.states[-1], whole.states[0]
    is_next = whole.start_s - part.end_s < (_BRIEF_S if a.seconds < SLACK_S else BRIEFEST_S)
    if not is_next or a.seen.frame >= b.seen.frame or len(a.key) >= len(b.key):
        return False
    is_brief, last = a.seconds < _BRIEF_S, a.seen.text[-1]
    is_count = (last + b.key[len(a.key)]).isdigit() and (a.key.isdigit() or not is_brief)
    if is_count or (last in ".!?" and last not in b.seen.text[: len(a.seen.text) + 1]):
        return False
    one, other = (tracks.turned(state.seen.box, tracks.is_column(b.seen)) for state in (a, b))
    near, far = sorted((abs(other[0] - one[0]), abs(other[2] - one[2])))
    is_anchored = near < min(0.3 * far, b.height)
    # Centred captions of one word each may begin alike.
    is_sentence = len(b.words) > 1 or tracks.is_wide(b.key[0])
    ends = {len(a.key), len(a.key) - 1 or 1}  # The last letter may be half drawn.
    return (
        abs(one[1] + one[3] - other[1] - other[3]) < b.height
        and a.is_at(b)
        and (is_anchored or (is_brief and is_sentence))
        and max(fuzz.ratio(a.key[:end], b.key[:end]) for end in ends) >= _ALIKE
        and (is_brief or b.end_s > max(word.end_s for word in a.words) - SLACK_S)
    )


def _is_misreading(part: Thread, whole: Thread) -> bool:
    pause_s = max(part.start_s - whole.end_s, whole.start_s - part.end_s)
    likeness = fuzz.partial_ratio(part.states[0].key, whole.states[0].key)
    if likeness < _LIKE or pause_s > SLACK_S or whole.seconds <= max(SLACK_S, part.seconds):
        return False
    a, b = part.states[0], whole.near(part.states[0].seen.time_s)
    shares = any(2 * len(a.ids & state.ids) >= len(a.ids) for state in whole.states)
    is_slight = part.seconds <= SLACK_S or a.seen.confidence < _SURE < b.seen.confidence
    has_digits = tracks.digits_of(a.key) in ("", tracks.digits_of(b.key))
    is_alike = a.is_at(b) and is_slight and has_digits
    if whole.start_s < a.seen.time_s < whole.end_s:
        return shares or is_alike
    is_alike &= likeness >= _ALIKE and len(a.key) > 3 and len(b.key) > 6
    return is_alike or (shares and is_slight and has_digits)


def _line(thread: Thread, holders: collections.Counter[int], start_s: float) -> Track:
    """Spaces are lost more than added, and the stop of a typed line comes last."""
    best = max(thread.states, key=lambda one: (len(one.words), tracks.clarity(one.seen)))
    pairs = zip(best.words, best.parts, strict=True)
    # A word that other lines have too is spelt as it is here.
    text = " ".join((word if holders[id(word)] == 1 else seen).text for word, seen in pairs)
    seen = sorted((one.seen for one in thread.states), key=lambda one: one.frame)
    text = seen[-1].text if seen[-1].text.startswith(text) and seen[-1].confidence > _SURE else text
    line = tracks.line_of(best.words, seen)
    return dataclasses.replace(line, text=text, start_s=start_s, end_s=thread.end_s)


def _start_s(thread: Thread, ends: list[float]) -> float:
    """Typing that moves its letters is first seen at a keyframe, and its pace tells the rest."""
    whole, (first, *others) = thread.states[0], thread.stages
    is_typed = any(f"{one.seen.text} " not in f"{whole.seen.text} " for one in thread.fragments)
    now_s = first.seen.time_s
    if not is_typed or first is whole or thread.start_s < now_s - _NO_PAUSE_S:
        return thread.start_s
    next_s = whole.start_s if others[0] is whole else others[0].seen.time_s
    letter_s = max(0, next_s - now_s) / max(1, len(others[0].key) - len(first.key))
    free_s = max([0, *ends[: bisect.bisect(ends, now_s)][-1:]])
    return max(free_s, now_s - min(letter_s * (len(first.key) - 1), 0.3))


def _block(thread: Thread, line: Track) -> Block:
    """A line that rolls up, or scrolls in jumps, has its turn until it leaves its first rest."""
    first, last, height = line.sightings[0].box, line.sightings[-1].box, thread.states[0].height
    stays: list[list[State]] = []
    for one in thread.stages:
        if not stays or abs(one.middle - stays[-1][0].middle) > height / 4:
            stays.append([])
        stays[-1].append(one)
    rest = next((stay[-1] for stay in stays if stay[-1].end_s - stay[0].start_s > _REST_S), None)
    is_rolled = abs(stays[0][0].middle - stays[-1][-1].middle) > 0.7 * height
    if rest and is_rolled and abs(first[0] - last[0]) < height / 2 and not tracks.is_column(line):
        box = line.box[0], rest.seen.box[1], line.box[2], rest.seen.box[3]
        line = dataclasses.replace(line, box=box, best_s=rest.seen.time_s)
        return Block((line,), line.start_s, rest.end_s)
    # A stray character at one end does not count, nor does a stressed word that widens both.
    drift = statistics.median(regions.apart(seen.box, line.box) for seen in line.sightings)
    is_centred = len(stays) == 1 and abs(first[0] + first[2] - last[0] - last[2]) < height / 2
    return Block((line,), line.start_s, line.end_s, drift < height / 4 or is_centred)
