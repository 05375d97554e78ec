"""Follows a line for as long as it is one line: while it grows, is restyled, misread or moved."""

import bisect
import collections
import dataclasses
import itertools
import operator
import statistics
from collections.abc import Sequence

from rapidfuzz import fuzz

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.captions.blocks import BRIEFEST_S, SLACK_S, Block
from vitevqa_jax.ocr.tracks import Seen, Sighting, Track, start_of

_NO_PAUSE_S = 0.07
_BRIEF_S, _REST_S, _ABSENCE_S = 0.8, 0.6, 1.5
_SURE = 0.95
_LIKE, _ALIKE = 60, 85  # of 100
_end_of = operator.attrgetter("end_s")


class Thread:
    def __init__(self, line: Track) -> None:
        self.lines, self.fragments = [line], list[Track]()
        self.key, self.ids = tracks.key_of(line.text), set(map(id, line.words))
        self.start_s, self.end_s = line.start_s, line.end_s
        self.first, self.last = line.sightings[0], line.sightings[-1]

    @property
    def seconds(self) -> float:
        return sum(line.end_s - line.start_s for line in self.lines)

    def stages(self) -> list[tuple[float, Sighting]]:
        """Each sighting of its words, in order, with the time from which that word stood so."""
        words = {id(word): word for line in self.lines + self.fragments for word in line.words}
        stages = (
            (word.start_s if seen is word.sightings[0] else seen.time_s, seen)
            for word in words.values()
            for seen in word.sightings
            if self.start_s <= seen.time_s <= self.end_s
        )
        return sorted(stages, key=lambda stage: (stage[1].frame, stage[0]))

    def take(self, other: "Thread", is_whole: bool) -> None:
        if is_whole:
            self.ids, self.last = self.ids | other.ids, other.last
        (self.lines if is_whole else self.fragments).extend(other.lines)
        self.fragments += other.fragments
        self.start_s, self.end_s = min(self.start_s, other.start_s), max(self.end_s, other.end_s)


def lines_of(sighted: Sequence[Seen]) -> list[Block]:
    alone = {id(line[0][0]) for line in sighted if len(line) == 1}
    threads = _threads(tracks.lines_among(x for line in sighted for x in _less_sign(line, alone)))
    # A misreading may part a thread in two, which meet once it is taken in.
    threads = _continued(_less_fragments(_continued(threads, True)), False)
    holders = collections.Counter(word for one in threads for word in one.ids)
    ended = sorted(threads, key=_end_of)
    return [_block(one, _line(one, holders, _start_s(one, ended))) for one in threads]


def _less_sign(line: Seen, alone: set[int]) -> list[Seen]:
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


def _threads(lines: Sequence[Track]) -> list[Thread]:
    """The words that come or go with a line time it: most of them, unless they come in turn."""
    lines = sorted(lines, key=lambda line: line.sightings[-1].frame)
    last = {id(word): line for line in lines for word in line.words}
    lines.sort(key=lambda line: line.sightings[0].frame)
    first = {id(word): line for line in reversed(lines) for word in line.words}
    threads = []
    for line in lines:
        starts = [word.start_s for word in line.words if first[id(word)] is line] or [line.start_s]
        ends = [word.end_s for word in line.words if last[id(word)] is line]
        start_s = min(starts[0], statistics.median_high(starts))
        # The first letters of two typed lines may be one word.
        is_start = not ends and len(line.text) < 5 and line.sightings[1:]
        end_s = start_s + SLACK_S if is_start else statistics.median_high(ends or [line.end_s])
        threads.append(Thread(dataclasses.replace(line, start_s=start_s, end_s=end_s)))
    return threads


def _continued(threads: Sequence[Thread], may_scroll: bool) -> list[Thread]:
    """Joins those with the same letters, where one takes over from the other."""
    done, shown = list[Thread](), list[Thread]()
    for _, group in itertools.groupby(threads, lambda one: one.first.frame):
        fresh = list(group)
        shown = [one for one in shown if one.end_s > min(map(start_of, fresh)) - _ABSENCE_S]
        pairs = [(a, b) for a in shown for b in fresh if a.key == b.key]
        rise, earlier = _scrolled(pairs, fresh) if may_scroll else 0, set[Thread]()
        for a, b in sorted(pairs, key=lambda pair: abs(_rise(*pair) - rise)):
            if a not in earlier and b in fresh and _goes_on(a, b, rise):
                a.take(b, is_whole=True)
                earlier.add(a)
                fresh.remove(b)
        done, shown = done + fresh, shown + fresh
    return done


def _rise(before: Thread, after: Thread) -> float:
    return before.last.middle - after.first.middle


def _scrolled(pairs: Sequence[tuple[Thread, Thread]], fresh: Sequence[Thread]) -> float:
    """By how much most text has jumped up. With new text ahead of it, it is the next slide."""
    jumps = [(_rise(a, b), b.first) for a, b in pairs if a.end_s < b.first.time_s]
    if not (jumps := [(rise, seen) for rise, seen in jumps if abs(rise) > seen.height / 2]):
        return 0
    rise = statistics.median_low(rise for rise, seen in jumps for _ in seen.text)
    first = min((seen for _, seen in jumps), key=lambda seen: seen.middle * rise)
    new = [one.first for one in {*fresh} - {b for _, b in pairs} if one.seconds > SLACK_S]
    beside = (one for one in new if abs(one.box[0] - first.box[0]) < first.height)
    ahead = sum(
        0 < (first.middle - one.middle) / rise < 3 * one.height / abs(rise) for one in beside
    )
    return rise if ahead <= len(jumps) / 2 else 0


def _goes_on(before: Thread, after: Thread, rise: float) -> bool:
    a, b, pause_s = before.last, after.first, after.start_s - before.end_s
    if before.ids & after.ids:
        return True
    shift = max(abs(a.box[side] - b.box[side]) for side in (0, 2))
    if abs(_rise(before, after)) < a.height / 2:
        # A word may be stressed too briefly to be timed.
        is_brief = min(before.lines[-1].end_s - a.time_s, after.seconds) < _BRIEF_S
        is_restyled = shift > 2 and len(before.key) > 6 and is_brief
        return _is_at(a, b) and pause_s < (SLACK_S if is_restyled else _NO_PAUSE_S)
    is_scrolled = max(shift / 2, abs(_rise(before, after) - rise)) < a.height / 2
    return is_scrolled and before.end_s < b.time_s and pause_s < _BRIEF_S


def _is_at(one: Sighting, other: Sighting) -> bool:
    return regions.overlap(one.box, other.box) > regions.area(one.box) / 2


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
    a, b, is_brief = part.last, whole.first, part.seconds < _BRIEF_S
    is_next = whole.start_s - part.end_s < (_BRIEF_S if part.seconds < SLACK_S else BRIEFEST_S)
    if not is_next or a.frame >= b.frame or len(part.key) >= len(whole.key):
        return False
    last = a.text[-1]
    is_count = (last + whole.key[len(part.key)]).isdigit() and (part.key.isdigit() or not is_brief)
    if is_count or (last in ".!?" and last not in b.text[: len(a.text) + 1]):
        return False
    one, other = (tracks.turned(seen.box, tracks.is_column(b)) for seen in (a, b))
    near, far = sorted((abs(other[0] - one[0]), abs(other[2] - one[2])))
    is_anchored = near < min(0.3 * far, b.height)
    # Centred captions of one word each may begin alike.
    is_centred = far - near < b.height and (" " in b.text or tracks.is_wide(whole.key[0]))
    ends = {len(part.key), len(part.key) - 1 or 1}  # The last letter may be half drawn.
    return (
        abs(one[1] + one[3] - other[1] - other[3]) < 0.6 * b.height
        and _is_at(a, b)
        and (is_anchored or (is_brief and is_centred))
        and max(fuzz.ratio(part.key[:end], whole.key[:end]) for end in ends) >= _ALIKE
        and (is_brief or whole.end_s > max(word.end_s for word in part.lines[-1].words) - SLACK_S)
    )


def _is_misreading(part: Thread, whole: Thread) -> bool:
    pause_s = max(part.start_s - whole.end_s, whole.start_s - part.end_s)
    likeness = fuzz.partial_ratio(part.key, whole.key)
    if likeness < _LIKE or pause_s > SLACK_S or whole.seconds <= max(SLACK_S, part.seconds):
        return False
    a, sightings = part.first, (one for line in whole.lines for one in line.sightings)
    b = min(sightings, key=lambda one: abs(one.time_s - a.time_s))
    shares = 2 * len(part.ids & whole.ids) >= len(part.ids)
    is_slight = part.seconds <= SLACK_S or a.confidence < _SURE < b.confidence
    is_slight &= tracks.digits_of(part.key) in ("", tracks.digits_of(whole.key))
    if whole.start_s < a.time_s < whole.end_s:
        return shares or (is_slight and _is_at(a, b))
    is_alike = _is_at(a, b) and likeness >= _ALIKE and len(part.key) > 3 and len(whole.key) > 6
    return is_slight and (shares or is_alike)


def _line(thread: Thread, holders: collections.Counter[int], start_s: float) -> Track:
    """Spaces are lost more than added, and the stop of a typed line comes last."""
    best = max(thread.lines, key=lambda one: (len(one.words), tracks.clarity(one.best)))
    # A word that other lines have too is spelt as it is here.
    text = best.best.text if any(holders[id(word)] > 1 for word in best.words) else best.text
    last = thread.last
    text = last.text if last.text.startswith(text) and last.confidence > _SURE else text
    line = tracks.line_of(best.words, [seen for one in thread.lines for seen in one.sightings])
    return dataclasses.replace(line, text=text, start_s=start_s, end_s=thread.end_s)


def _start_s(thread: Thread, ended: list[Thread]) -> float:
    """Typing that moves its letters is first seen at a keyframe, and its pace tells the rest."""
    whole, stages = thread.lines[0], [one for _, one in thread.stages()] or [thread.first]
    now_s = stages[0].time_s
    first = " ".join(one.text for one in stages if one.time_s == now_s)
    is_growing = (
        " " in first
        and len(first) < len(whole.text) - 2
        and any(0 < start_of(word) - now_s < SLACK_S for word in whole.words)
    )
    is_typed = any(f"{one.text} " not in f"{whole.text} " for one in thread.fragments)
    if not (is_typed or is_growing) or thread.start_s < now_s - BRIEFEST_S:
        return thread.start_s
    letter_s = max(0, max(map(start_of, whole.words)) - now_s) / max(
        1, len(whole.text) - len(first)
    )
    at = bisect.bisect(ended, now_s, key=_end_of)
    free_s = max(
        [
            0,
            *(
                x.end_s
                for x in ended[max(0, at - 9) : at]
                if abs(x.last.middle - stages[0].middle) < 2 * x.last.height
            ),
        ]
    )
    return min(thread.start_s, max(free_s, now_s - min(letter_s * (len(first) - 1), SLACK_S)))


def _block(thread: Thread, line: Track) -> Block:
    """A line that rolls up, or scrolls in jumps, has its turn until it leaves its first rest."""
    first, last, height = thread.first.box, thread.last.box, thread.first.height
    stays: list[tuple[float, Sighting]] = []
    for from_s, one in thread.stages():
        if not stays or abs(one.middle - stays[-1][1].middle) > height / 4:
            stays.append((from_s, one))
    is_rolled = abs(thread.first.middle - thread.last.middle) > 0.7 * height
    if is_rolled and abs(first[0] - last[0]) < height / 2 and not tracks.is_column(line):
        for (from_s, rest), (until_s, _) in itertools.pairwise([*stays, (line.end_s, thread.last)]):
            if until_s - from_s > _REST_S:
                box = line.box[0], rest.box[1], line.box[2], rest.box[3]
                line = dataclasses.replace(line, box=box, best_s=rest.time_s)
                return Block((line,), line.start_s, until_s)
    # A stray character at one end does not count, nor does a stressed word that widens both.
    drift = statistics.median(regions.apart(seen.box, line.box) for seen in line.sightings)
    is_centred = len(stays) == 1 and abs(first[0] + first[2] - last[0] - last[2]) < height / 2
    return Block((line,), line.start_s, line.end_s, drift < height / 4 or is_centred)
