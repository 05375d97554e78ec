"""One pass over a video: links each keyframe's words to earlier ones, by position and text."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import tqdm
from rapidfuzz.distance import Levenshtein

from videotext.io import files, video
from vitevqa_jax.ocr import keyframes, recognition, regions, voting
from vitevqa_jax.ocr.keyframes import Moment, View
from vitevqa_jax.ocr.spotting import Line, Spotter
from vitevqa_jax.ocr.tracks import Box, Reading, Sighting
from vitevqa_jax.ocr.voting import Trail, Vote

LONGEST_ABSENCE_S = 1.5

_LEAST_CONFIDENCE = 0.5
_REACH = 0.3  # of the frame's longer side: how far a moving word may be from where it is expected


@dataclasses.dataclass
class _Fresh:
    """A word that has just been read."""

    line: Line
    vote: Vote
    trail: Trail | None = None
    origin: Box | None = None
    """Where it was, if it has moved as its neighbour has."""


class Linker:
    """Joins the words of successive keyframes into trails."""

    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self._open: list[Trail] = []
        self._shown: dict[Line, dict[int, Trail]] = {}  # by each word's place in its line

    def add(self, view: View, glimpses: Sequence[View], lines: Sequence[Line]) -> None:
        """Takes a keyframe's lines. `glimpses`, the frames skipped before it, refine the times."""
        now = view.moment
        for line in self._shown.keys() - set(lines):
            if last := _last_showing(line, glimpses):
                for trail in self._shown[line].values():
                    trail.last = last
        self._open = [t for t in self._open if now.time_s - t.last.until_s <= LONGEST_ABSENCE_S]

        shown, fresh = {}, []
        for number, line in enumerate(lines):
            shown[line] = self._shown.get(line, {})
            for position, trail in shown[line].items():
                trail.last, trail.is_still = now, not line.has_moved
                if line.has_moved:
                    trail.sightings.append(_sighting(view, line, number, position))
            if line not in self._shown:
                fresh += [
                    _Fresh(line, _vote(view, line, number, position))
                    for position, word in enumerate(line.words)
                    if word.confidence >= _LEAST_CONFIDENCE
                ]
        self._match(fresh, view)
        starts = {word.line: now for word in fresh if word.trail is None}
        starts = {line: _last_showing(line, glimpses[::-1]) or now for line in starts}
        for word in fresh:
            if word.trail is None:
                word.trail = Trail(starts[word.line], now)
                self.trails.append(word.trail)
                self._open.append(word.trail)
            word.trail.add(word.vote, now)
            shown[word.line][word.vote.sighting.position] = word.trail
        self._shown = shown

    def _match(self, fresh: Sequence[_Fresh], view: View) -> None:
        """First by text and speed; then the rest, as having moved with their neighbours."""
        free = [trail for trail in self._open if trail.last != view.moment]
        reach = _REACH * max(view.frame.width, view.frame.height)
        _pair(fresh, free, reach)
        moves = [(w.vote.sighting.box, w.trail.sightings[-1].box) for w in fresh if w.trail]
        left = [word for word in fresh if word.trail is None]
        if moves and left:
            for word in left:
                box = word.vote.sighting.box
                now, before = moves[np.argmin([_apart(other, box) for other, _ in moves])]
                word.origin = tuple(np.add(box, np.subtract(before, now)).tolist())
            taken = {word.trail for word in fresh}
            _pair(left, [trail for trail in free if trail not in taken], reach)


def _pair(words: Sequence[_Fresh], trails: Sequence[Trail], reach: float) -> None:
    """Gives each word the likeliest trail that no other has, best pairs first."""
    pairs = [
        (cost, index, other)
        for index, word in enumerate(words)
        for other, trail in enumerate(trails)
        if (cost := _cost(trail, word, reach)) is not None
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
    if not likeness:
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


def _last_showing(line: Line, glimpses: Sequence[View]) -> Moment | None:
    """How far into the glimpses the line stays where it is."""
    moment = None
    for glimpse in glimpses:
        if not regions.shows(line.patch, glimpse.grey, line.rect):
            break
        moment = glimpse.moment
    return moment


def _corners(line: Line, word: recognition.Word) -> recognition.Quad:
    along = np.array(word.span)[:, None, None]
    return ((1 - along) * line.quad[[0, 3]] + along * line.quad[[1, 2]]).reshape(4, 2)


def _sighting(view: View, line: Line, number: int, position: int) -> Sighting:
    word, size = line.words[position], (view.frame.width, view.frame.height)
    box = regions.around(_corners(line, word) * np.divide(size, view.size), size)
    now, confidence = view.moment, round(word.confidence, 4)
    return Sighting(now.time_s, now.frame, box, word.text, confidence, number, position)


def _vote(view: View, line: Line, number: int, position: int) -> Vote:
    word = line.words[position]
    left, top, right, bottom = regions.around(_corners(line, word), view.size)
    room = 0.3 * recognition.sides(line.quad)[1]
    is_cut = min(left, view.size[0] - right) < room or min(top, view.size[1] - bottom) < 2
    context = " ".join(one.text for one in line.words)
    return Vote(_sighting(view, line, number, position), word.weakest, is_cut, context)


def scan(path: files.PathLike) -> Reading:
    """Reads a video's text tracks, without the cache."""
    spotter, linker = Spotter(), Linker()
    info = video.probe(path)
    total = info.frame_count or None
    frames = tqdm.tqdm(video.read_frames(path), "Reading", total, False, disable=None, delay=2)
    for view, glimpses, is_last in keyframes.choose(frames, info.duration_s):
        linker.add(view, glimpses, spotter.look(view, is_last))
    frame, duration_s = view.frame, round(view.moment.until_s, 3)
    tracks = voting.tracks_of(linker.trails)
    return Reading(frame.width, frame.height, duration_s, tracks, frame.index + 1)
