"""Links each keyframe's words to earlier ones, by position and text."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.regions import Grey, Rect, apart
from vitevqa_jax.ocr.tracking import voting
from vitevqa_jax.ocr.tracking.keyframes import Moment, View
from vitevqa_jax.ocr.tracking.lines import Line
from vitevqa_jax.ocr.tracking.timing import Stay, has_pause, overlooked_since, stay
from vitevqa_jax.ocr.tracking.voting import Trail, Vote
from vitevqa_jax.ocr.tracks import Box, Sighting

LONGEST_ABSENCE_S = 1.5

_MEMORY_S = 1.5  # longer than the time between fine searches
_LEAST_CONFIDENCE = 0.5
_NUDGE = 0.25  # of a line's height
_REACH = 0.3  # of the frame's longer side: how far a word may move between two readings


@dataclasses.dataclass
class _Fresh:
    """A word that has just been read."""

    line: Line
    vote: Vote
    place: Rect
    arrival: Stay
    trail: Trail | None = None
    origin: Box | None = None
    """Where it was, if it has moved as its neighbour has."""


class Linker:
    """Joins the words of successive keyframes into trails.

    Text that moves may be missed for a while. Text at rest is over once it vanishes or jumps.
    """

    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self._open: list[Trail] = []
        self._shown: dict[Line, dict[Trail, Rect]] = {}  # the last keyframe's words and places
        self._leaving: dict[Trail, Stay] = {}  # those at rest that have just left their places
        self._step: list[View] = []  # from the last keyframe but one to the last
        self._film: list[tuple[Moment, Grey]] = []

    def add(self, view: View, glimpses: Sequence[View], lines: Sequence[Line]) -> None:
        """Takes a keyframe's lines. `glimpses`, the frames skipped before it, refine the times."""
        now = view.moment
        self._step = [*self._step[-1:], *glimpses, view]
        self._film = [one for one in self._film if now.time_s - one[0].until_s <= _MEMORY_S]
        self._film += ((one.moment, one.grey) for one in (*glimpses, view))
        corrected = {line: self._withdraw(line) for line in lines if line not in self._shown}
        going_on = {line for line in lines if line in self._shown and self._goes_on(line)}
        self._leaving = {}
        for line in self._shown.keys() - going_on:
            self._lose(line, is_over=line in lines)
        self._open = [t for t in self._open if now.time_s - t.last.until_s <= LONGEST_ABSENCE_S]

        shown: dict[Line, dict[Trail, Rect]] = {line: {} for line in lines}
        fresh = []
        for number, line in enumerate(lines):
            if line not in going_on:
                fresh += self._words(view, line, number)
                continue
            for trail in self._shown[line]:
                position = trail.sightings[-1].position
                shown[line][trail], trail.last = _place(view, line, position), now
                trail.is_still = trail.rests = not line.moved_from
                if line.moved_from:
                    trail.sightings.append(_vote(view, line, number, position).sighting)
        self._match(fresh, view)
        if moves := [(w.vote.sighting.box, w.trail.sightings[-1].box) for w in fresh if w.trail]:
            for word in fresh:
                box = word.vote.sighting.box
                here, before = min(moves, key=lambda move: apart(move[0], box))
                word.origin = tuple(np.add(box, np.subtract(before, here)).tolist())
            self._match(fresh, view)
        for word in fresh:
            if word.trail is None:
                start = corrected.get(word.line) or self._missed_since(word.line, view)
                word.trail = Trail(start or word.arrival.moment, now)
                self.trails.append(word.trail)
                self._open.append(word.trail)
            word.trail.add(word.vote, now)
            word.trail.rests = word.arrival.rests
            shown[word.line][word.trail] = word.place
        gone = {trail for trail, left in self._leaving.items() if left.vanishes}
        self._open = [trail for trail in self._open if trail.last == now or trail not in gone]
        self._shown = shown

    def _withdraw(self, line: Line) -> Moment | None:
        """Forgets the words that this line corrects, and says when they came."""
        corrects, line.corrects = line.corrects, ()  # else all their patches would be kept
        wrong = [trail for before in corrects for trail in self._shown.get(before, ())]
        if not wrong or has_pause(line.rect, self._step):
            return None
        for trail in wrong:
            if len(trail.votes) == 1 and trail in self._open:
                self._open.remove(trail)
                self.trails.remove(trail)
        return max((trail.first for trail in wrong), key=lambda moment: moment.frame)

    def _goes_on(self, line: Line) -> bool:
        """Whether a line that both keyframes have was there all the while."""
        if not self._shown[line]:
            return True
        if not line.moved_from:
            return not has_pause(line.rect, self._step)
        left = stay(line.moved_from, self._step)
        is_far = apart(line.moved_from, line.rect) > _NUDGE * min(recognition.sides(line.quad))
        rested = left.rests or any(trail.rests for trail in self._shown[line])
        return not (rested and is_far and (left.lasts or stay(line.rect, self._step[::-1]).rests))

    def _lose(self, line: Line, is_over: bool) -> None:
        """Finds when each word of a line was last there."""
        for trail, place in self._shown[line].items():
            left = stay(place, self._step)
            trail.last, trail.rests = left.moment, trail.rests or left.rests
            if is_over or (trail.rests and has_pause(line.moved_from or line.rect, self._step)):
                self._open = [other for other in self._open if other is not trail]
            elif trail.rests and (left.vanishes or left.is_sudden):
                self._leaving[trail] = left

    def _words(self, view: View, line: Line, number: int) -> list[_Fresh]:
        fresh = []
        for position in range(len(line.words)):
            vote, place = _vote(view, line, number, position), _place(view, line, position)
            if vote.is_in_sentence or vote.sighting.confidence >= _LEAST_CONFIDENCE:
                fresh.append(_Fresh(line, vote, place, stay(place, self._step[::-1])))
        return fresh

    def _missed_since(self, line: Line, view: View) -> Moment | None:
        """When a line came, if that was before the last keyframe, where it was overlooked."""
        box, free_s = view.in_frame(np.reshape(line.rect, (2, 2))), 0.0
        for trail in self._open:
            least = regions.area(trail.leader.sighting.box) / 2
            if trail.last != view.moment and regions.overlap(trail.sightings[-1].box, box) > least:
                free_s = max(free_s, trail.last.until_s)
        film = [one for one in self._film if one[0].time_s >= free_s]
        return overlooked_since(line.rect, film, len(self._step))

    def _match(self, words: Sequence[_Fresh], view: View) -> None:
        """Gives each word the likeliest trail, best pairs first."""
        taken = {word.trail for word in words}
        free = {one: None for one in self._open if one.last != view.moment and one not in taken}
        reach = _REACH * max(view.frame.width, view.frame.height)
        pairs = [
            (cost, word, trail)
            for word, trail in itertools.product((w for w in words if not w.trail), free)
            if (cost := _cost(trail, word, reach, self._leaving.get(trail))) is not None
        ]
        for _, word, trail in sorted(pairs, key=lambda pair: pair[0]):
            if word.trail is None and trail in free:
                word.trail = trail
                del free[trail]


def _cost(trail: Trail, word: _Fresh, reach: float, left: Stay | None) -> float | None:
    """How badly a reading fits a trail, or None if it is another word."""
    vote, box, last = word.vote, word.origin or word.vote.sighting.box, trail.sightings[-1].box
    height, last_height = (max(1.0, min(b[2] - b[0], b[3] - b[1])) for b in (box, last))
    if (distance := apart(box, last)) > max(reach, 2 * height, 2 * last_height):
        return None
    likeness = voting.likeness(trail.leader, vote)
    is_altered = likeness < 1 and min(trail.leader.weakest, vote.weakest) >= voting.SURE
    if not likeness or (is_altered and trail.rests and word.arrival.rests and not vote.is_cut):
        return None
    is_cut = vote.is_cut or trail.votes[-1].is_cut
    if not is_cut and not 0.4 < height / last_height < 2.5:
        return None
    company = Levenshtein.normalized_similarity(vote.context, trail.votes[-1].context)
    if left and (company <= 0.8 or left.lasts or word.arrival.rests):
        return None  # It has not moved off from its rest, but is the same word in the next caption.
    is_telling = likeness > 0.7 and (len(vote.key) > 1 or (company == 1 and " " in vote.context))
    may_fly = is_telling and (not trail.is_still or (company == 1 and len(vote.context) > 3))
    if not may_fly and distance > max(height, last_height) * (2 if is_telling else 1):
        return None
    return 1 - likeness + 0.3 * (1 - company) + 0.3 * distance / reach


def _place(view: View, line: Line, position: int) -> Rect:
    """Where a word's strokes are. A narrow one has some of its neighbours' too."""
    length, height = recognition.sides(line.quad)
    start, end = line.words[position].span
    more = max(0, 1.5 * height / max(1, length) - (end - start)) / 2
    corners = _corners(line, (start - more, end + more)).clip(line.rect[:2], line.rect[2:])
    return regions.around(corners, view.size)


def _corners(line: Line, span: tuple[float, float]) -> recognition.Quad:
    along = np.array(span)[:, None, None]
    return ((1 - along) * line.quad[[0, 3]] + along * line.quad[[1, 2]]).reshape(4, 2)


def _vote(view: View, line: Line, number: int, position: int) -> Vote:
    word, now = line.words[position], view.moment
    corners, confidence = _corners(line, word.span), round(word.confidence, 4)
    box = view.in_frame(corners)
    sighting = Sighting(now.time_s, now.frame, box, word.text, confidence, number, position)
    left, top, right, bottom = regions.around(corners, view.size)
    room = 0.3 * recognition.sides(line.quad)[1]
    is_cut = min(left, view.size[0] - right) < room or min(top, view.size[1] - bottom) < 2
    is_in_sentence = len(line.words) > 2 and recognition.confidence(line.words) >= voting.SURE
    return Vote(sighting, word.weakest, is_cut, line.text, is_in_sentence)
