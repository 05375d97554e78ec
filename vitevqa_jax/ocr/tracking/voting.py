"""Adds a word's many readings up to one track, and leaves out what is probably no text."""

import bisect
import collections
import dataclasses
import functools
import re
from collections.abc import Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.tracking.keyframes import Moment
from vitevqa_jax.ocr.tracks import Sighting, Track, digits_of, key_of

SURE, SURE_OF_DIGITS = 0.9, 0.7
_CLEAR_HEIGHT = 40
_LEAST_LIKENESS = 0.55

_LEAST_CONFIDENCE = 0.7
_LEAST_FOR_ONE_CHARACTER = 0.9
_SURE_OF_IDEOGRAPH, _SURE_OF_SHAPE = 0.97, 0.998
_SHAPES = set("一二三十丁工王川山口回田日曰目中井米区品皿凸凹ーロコニ")
_BULLETS = set("•·°◦●○■□▪◆►▶")


@dataclasses.dataclass(frozen=True)
class Vote:
    """One reading by the recogniser."""

    sighting: Sighting
    weakest: float
    """The probability of its least sure character."""
    is_cut: bool = False
    """Whether it touches the edge of the frame, and so may be only part of a word."""
    context: str = ""
    """The text of its whole line."""
    is_in_sentence: bool = False
    """Whether that line has several words, and reads well."""

    @functools.cached_property
    def key(self) -> str:
        return key_of(self.sighting.text)

    @property
    def weight(self) -> float:
        """Small text is misread alike in frame after frame, so size counts besides confidence."""
        left, top, right, bottom = self.sighting.box
        height = max(1, min(right - left, bottom - top, _CLEAR_HEIGHT))
        whole = 0.01 * len(self.key) if self.is_cut else 1
        return (self.weakest * self.sighting.confidence**2 * height) ** 2 * whole


def likeness(one: Vote, other: Vote) -> float:
    """From 1 for the same word to 0 for another. Two sure readings that differ are two words."""
    if one.key == other.key:
        return 1.0
    part, whole = sorted((one, other), key=lambda vote: len(vote.key))
    if part.is_cut and len(part.key) < len(whole.key):
        # The character at the edge may be half of one.
        count = max(1, len(part.key) - 1)
        if whole.key.startswith(part.key[:count]) or whole.key.endswith(part.key[-count:]):
            return 0.8
    weakest = min(one.weakest, other.weakest)
    is_slip = len(one.key) == len(other.key) >= 5 and Levenshtein.distance(one.key, other.key) == 1
    if digits_of(one.key) != digits_of(other.key):  # Clocks and scores change.
        if weakest >= SURE_OF_DIGITS:
            return 0.0
    elif weakest >= SURE and not is_slip:
        return 0.0
    return Levenshtein.normalized_similarity(one.key, other.key, score_cutoff=_LEAST_LIKENESS)


@dataclasses.dataclass(eq=False)
class Trail:
    """A track in the making."""

    first: Moment
    last: Moment
    sightings: list[Sighting] = dataclasses.field(default_factory=list)
    votes: list[Vote] = dataclasses.field(default_factory=list)
    is_still: bool = False
    _totals: dict[str, tuple[float, Vote]] = dataclasses.field(default_factory=dict)
    """Each text's weight, and its clearest reading."""
    rests: bool = False
    """Whether its strokes have been seen to stand still where they are."""
    leader: Vote = dataclasses.field(init=False)
    """The clearest reading of the text that has the most weight."""

    def add(self, vote: Vote, now: Moment) -> None:
        box = vote.sighting.box
        before = self.sightings[-1].box if self.sightings else (0, 0, 0, 0)
        self.last, self.is_still = now, regions.overlap(before, box) > 0.8 * regions.area(box)
        self.sightings.append(vote.sighting)
        self.votes.append(vote)
        total, clearest = self._totals.get(text := vote.sighting.text, (0, vote))
        self._totals[text] = total + vote.weight, max(clearest, vote, key=lambda one: one.weight)
        _, self.leader = max(self._totals.values(), key=lambda one: one[0])


def tracks_of(trails: Sequence[Trail]) -> tuple[Track, ...]:
    """The finished tracks, less stray marks and passing misreadings of another word."""
    kept = [trail for trail in trails if _is_text(trail.leader)]
    # Windows and tiles are read as 口, 回 or 田, so it takes one clear word to believe in those.
    if not any(len(found := _ideographs(x)) > 1 and found - _SHAPES and _is_clear(x) for x in kept):
        kept = list(filter(_is_clear, kept))
    by_second = collections.defaultdict(list)
    for trail in kept:
        for second in range(int(trail.first.time_s), int(trail.last.time_s) + 1):
            by_second[second].append(trail)
    return tracks.in_order(
        _track(trail)
        for trail in kept
        if not any(_interrupts(trail, other) for other in by_second[int(trail.first.time_s)])
    )


def _is_text(vote: Vote) -> bool:
    least = _LEAST_CONFIDENCE if len(vote.key) > 1 else _LEAST_FOR_ONE_CHARACTER
    return (vote.is_in_sentence or vote.sighting.confidence >= least) and vote.key not in _BULLETS


def _is_clear(trail: Trail) -> bool:
    """Whether its Chinese or Japanese, if it has any, needs no other word as a witness."""
    found, vote = _ideographs(trail), trail.leader
    if found <= _SHAPES:
        return not found or (trail.rests and vote.weakest >= _SURE_OF_SHAPE)
    # One doubtful character does not make a sentence a row of windows.
    sure = vote.sighting.confidence if len(found - _SHAPES) > 3 else vote.weakest
    return sure >= (SURE if len(found) > 1 else _SURE_OF_IDEOGRAPH)


def _ideographs(trail: Trail) -> set[str]:
    return set(re.findall("[\u3040-\u9fff]", trail.leader.key))


def _interrupts(trail: Trail, other: Trail) -> bool:
    """Whether a trail is the other misread or half hidden: like it, in its place, and amid it."""
    if not other.first.frame < trail.first.frame <= trail.last.frame < other.last.frame:
        return False
    seen = trail.leader.sighting
    at = bisect.bisect(other.sightings, seen.frame, key=lambda one: one.frame)
    boxes = seen.box, other.sightings[max(0, at - 1)].box
    return (
        regions.overlap(*boxes) > 0.6 * min(map(regions.area, boxes))
        and len(trail.votes) <= len(other.votes)
        and fuzz.partial_ratio(trail.leader.key, other.leader.key) >= 60
    )


def _track(trail: Trail) -> Track:
    best = trail.leader.sighting
    return Track(
        text=best.text,
        confidence=best.confidence,
        start_s=trail.first.time_s,
        end_s=max(trail.last.time_s, round(trail.last.until_s - 0.001, 3)),
        box=best.box,
        best_s=best.time_s,
        sightings=tuple(trail.sightings),
        first_frame=trail.first.frame,
        last_frame=trail.last.frame,
    )
