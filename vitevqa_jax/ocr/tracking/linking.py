"""Links each keyframe's words to earlier ones, by position and text."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.regions import Rect
from vitevqa_jax.ocr.tracking import voting
from vitevqa_jax.ocr.tracking.keyframes import Moment, View
from vitevqa_jax.ocr.tracking.lines import Line
from vitevqa_jax.ocr.tracking.timing import Film, Stay
from vitevqa_jax.ocr.tracking.voting import Trail, Vote
from vitevqa_jax.ocr.tracks import Box, Sighting

LONGEST_ABSENCE_S = 1.5

_LEAST_CONFIDENCE = 0.5
_NUDGE = 0.25  # of a line's height
_REACH = 0.3  # of the frame's longer side: how far a moving word may be from where it is expected


@dataclasses.dataclass
class _Fresh:
    """A word that has just been read."""

    line: Line
    vote: Vote
    arrival: Stay
    trail: Trail | None = None
    origin: Box | None = None
    """Where it was, if it has moved as its neighbour has."""


@dataclasses.dataclass
class _Shown:
    """A line as the last keyframe had it."""

    rect: Rect
    words: dict[int, tuple[Trail, Rect]]
    """By each word's place in the line."""


class Linker:
    """Joins the words of successive keyframes into trails.

    Text that moves may be missed for a while. Text at rest is over once it vanishes or jumps.
    """

    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self._open: list[Trail] = []
        self._shown: dict[Line, _Shown] = {}
        self._leaving: dict[Trail, Stay] = {}  # those at rest that have just left their places
        self._film = Film()

    def add(self, view: View, glimpses: Sequence[View], lines: Sequence[Line]) -> None:
        """Takes a keyframe's lines. `glimpses`, the frames skipped before it, refine the times."""
        now = view.moment
        self._film.add(view, glimpses)
        corrected = {line: self._withdraw(line) for line in lines if line not in self._shown}
        going_on = {line for line in lines if line in self._shown and self._goes_on(line)}
        self._leaving = {}
        for line in self._shown.keys() - going_on:
            self._lose(self._shown[line], is_over=line in lines)
        self._open = [t for t in self._open if now.time_s - t.last.until_s <= LONGEST_ABSENCE_S]

        shown, fresh = {}, []
        for number, line in enumerate(lines):
            shown[line] = _Shown(line.rect, {})
            if line not in going_on:
                fresh += self._words(view, line, number)
                continue
            for position, (trail, _) in self._shown[line].words.items():
                trail.last, trail.is_still, trail.rests = now, *[not line.has_moved] * 2
                shown[line].words[position] = trail, _place(view, line, position)
                if line.has_moved:
                    trail.sightings.append(_sighting(view, line, number, position))
        self._match(fresh, view)
        for word in fresh:
            position = word.vote.sighting.position
            place = _place(view, word.line, position)
            if word.trail is None:
                start = corrected.get(word.line) or self._missed_since(word.line, view)
                word.trail = Trail(start or word.arrival.moment, now)
                self.trails.append(word.trail)
                self._open.append(word.trail)
            word.trail.add(word.vote, now)
            word.trail.rests = word.arrival.rests
            shown[word.line].words[position] = word.trail, place
        gone = {trail for trail, stay in self._leaving.items() if stay.vanishes}
        self._open = [trail for trail in self._open if trail.last == now or trail not in gone]
        self._shown = shown

    def _withdraw(self, line: Line) -> Moment | None:
        """Forgets the words that this line corrects, and says when they came."""
        corrects, line.corrects = line.corrects, ()  # else all their patches would be kept
        wrong = [
            trail
            for before in corrects
            if before in self._shown
            for trail, _ in self._shown[before].words.values()
        ]
        if not wrong or self._film.has_pause(line.rect):
            return None
        for trail in wrong:
            if len(trail.votes) == 1 and trail in self._open:
                self._open.remove(trail)
                self.trails.remove(trail)
        return max((trail.first for trail in wrong), key=lambda moment: moment.frame)

    def _goes_on(self, line: Line) -> bool:
        """Whether a line that both keyframes have was there all the while."""
        before = self._shown[line]
        if not before.words:
            return True
        if not line.has_moved:
            return not self._film.has_pause(line.rect)
        stay = self._film.after(before.rect)
        is_far = _apart(before.rect, line.rect) > _NUDGE * min(recognition.sides(line.quad))
        rested = stay.rests or any(trail.rests for trail, _ in before.words.values())
        return not (rested and is_far and (stay.lasts or self._film.before(line.rect).rests))

    def _lose(self, shown: _Shown, is_over: bool) -> None:
        """Finds when each word of a line was last there."""
        for trail, place in shown.words.values():
            stay = self._film.after(place)
            trail.last, trail.rests = stay.moment, trail.rests or stay.rests
            if is_over or (trail.rests and self._film.has_pause(shown.rect)):
                self._open = [other for other in self._open if other is not trail]
            elif trail.rests and (stay.vanishes or stay.is_sudden):
                self._leaving[trail] = stay

    def _words(self, view: View, line: Line, number: int) -> list[_Fresh]:
        votes = [_vote(view, line, number, position) for position in range(len(line.words))]
        return [
            _Fresh(line, vote, self._film.before(_place(view, line, position)))
            for position, vote in enumerate(votes)
            if vote.is_in_sentence or vote.sighting.confidence >= _LEAST_CONFIDENCE
        ]

    def _missed_since(self, line: Line, view: View) -> Moment | None:
        """When a line came, if that was before the last keyframe, where it was overlooked."""
        corners = view.in_frame(np.reshape(line.rect, (2, 2)))
        box = regions.around(corners, (view.frame.width, view.frame.height))
        ends = [
            trail.last.until_s
            for trail in self._open
            if trail.last != view.moment
            and regions.overlap(trail.sightings[-1].box, box)
            > regions.area(trail.leader.sighting.box) / 2
        ]
        return self._film.since(line.rect, max(ends, default=0))

    def _match(self, fresh: Sequence[_Fresh], view: View) -> None:
        """First by text and speed; then the rest, as having moved with their neighbours."""
        free = [trail for trail in self._open if trail.last != view.moment]
        reach = _REACH * max(view.frame.width, view.frame.height)
        _pair(fresh, free, reach, self._leaving)
        moves = [(w.vote.sighting.box, w.trail.sightings[-1].box) for w in fresh if w.trail]
        left = [word for word in fresh if word.trail is None]
        if moves and left:
            for word in left:
                box = word.vote.sighting.box
                now, before = moves[np.argmin([_apart(other, box) for other, _ in moves])]
                word.origin = tuple(np.add(box, np.subtract(before, now)).tolist())
            taken = {word.trail for word in fresh}
            _pair(left, [trail for trail in free if trail not in taken], reach, self._leaving)


def _pair(
    words: Sequence[_Fresh], trails: Sequence[Trail], reach: float, leaving: dict[Trail, Stay]
) -> None:
    """Gives each word the likeliest trail that no other has, best pairs first."""
    pairs = [
        (cost, index, other)
        for index, word in enumerate(words)
        for other, trail in enumerate(trails)
        if (cost := _cost(trail, word, reach)) is not None
        and (trail not in leaving or _has_set_off(trail, leaving[trail], word))
    ]
    taken = set()
    for _, index, other in sorted(pairs):
        if words[index].trail is None and other not in taken:
            words[index].trail = trails[other]
            taken.add(other)


def _cost(trail: Trail, word: _Fresh, reach: float) -> float | None:
    """How badly a reading fits a trail, or None if it is another word."""
    vote = word.vote
    likeness = voting.likeness(trail.leader, vote)
    is_altered = likeness < 1 and min(trail.leader.weakest, vote.weakest) >= voting.SURE
    if not likeness or (is_altered and trail.rests and word.arrival.rests and not vote.is_cut):
        return None
    box, last = word.origin or vote.sighting.box, trail.sightings[-1].box
    height, last_height = (max(1.0, min(b[2] - b[0], b[3] - b[1])) for b in (box, last))
    is_cut = vote.is_cut or trail.votes[-1].is_cut
    if not is_cut and not 0.4 < height / last_height < 2.5:
        return None
    distance = min(_apart(box, last), _apart(box, trail.expected_box(vote.sighting.time_s)))
    company = Levenshtein.normalized_similarity(vote.context, trail.votes[-1].context)
    is_telling = likeness > 0.7 and (len(vote.key) > 1 or (company == 1 and " " in vote.context))
    allowed = max(height, last_height) * (2.0 if is_telling else 1.0)
    if is_telling and (not trail.is_still or (company == 1 and len(vote.context) > 3)):
        allowed = max(allowed, reach)
    if distance > allowed:
        return None
    return 1 - likeness + 0.3 * (1 - company) + 0.3 * distance / reach


def _apart(one: Box, other: Box) -> float:
    """The distance between the centres, less what a difference in length explains."""
    across = min(abs(one[0] - other[0]), abs(one[2] - other[2]))
    return math.hypot(across, (one[1] + one[3] - other[1] - other[3]) / 2)


def _has_set_off(trail: Trail, stay: Stay, word: _Fresh) -> bool:
    """Whether a word has moved from its rest, and is not the same word in the next caption."""
    box, last = word.vote.sighting.box, trail.sightings[-1].box
    if not stay.is_sudden and _apart(box, last) < 2 * _NUDGE * (last[3] - last[1]):
        return True
    company = Levenshtein.normalized_similarity(word.vote.context, trail.votes[-1].context)
    return company > 0.8 and not stay.lasts and not word.arrival.rests


def _place(view: View, line: Line, position: int) -> Rect:
    """Where a word's strokes are. A narrow one has some of its neighbours' too."""
    length, height = recognition.sides(line.quad)
    start, end = line.words[position].span
    more = max(0, 1.5 * height / max(1, length) - (end - start)) / 2
    widened = dataclasses.replace(line.words[position], span=(start - more, end + more))
    corners = _corners(line, widened).clip(line.rect[:2], line.rect[2:])
    return regions.around(corners, view.size)


def _corners(line: Line, word: recognition.Word) -> recognition.Quad:
    along = np.array(word.span)[:, None, None]
    return ((1 - along) * line.quad[[0, 3]] + along * line.quad[[1, 2]]).reshape(4, 2)


def _sighting(view: View, line: Line, number: int, position: int) -> Sighting:
    word, size = line.words[position], (view.frame.width, view.frame.height)
    box = regions.around(view.in_frame(_corners(line, word)), size)
    now, confidence = view.moment, round(word.confidence, 4)
    return Sighting(now.time_s, now.frame, box, word.text, confidence, number, position)


def _vote(view: View, line: Line, number: int, position: int) -> Vote:
    word = line.words[position]
    left, top, right, bottom = regions.around(_corners(line, word), view.size)
    room = 0.3 * recognition.sides(line.quad)[1]
    is_cut = min(left, view.size[0] - right) < room or min(top, view.size[1] - bottom) < 2
    is_in_sentence = len(line.words) > 2 and recognition.confidence(line.words) >= voting.SURE
    sighting = _sighting(view, line, number, position)
    return Vote(sighting, word.weakest, is_cut, line.text, is_in_sentence)
