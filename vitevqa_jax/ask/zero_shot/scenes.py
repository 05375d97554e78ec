"""A few moments that between them show all of a video's text clearly."""

import bisect
import dataclasses
import functools

import numpy as np

from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ocr import Reading, Track

_TRIES = 7


@dataclasses.dataclass(frozen=True)
class Scene:
    """The words on show at one time."""

    time_s: float
    words: tuple[Word, ...] = dataclasses.field(compare=False)

    def shows(self, span: Span) -> bool:
        return not set(span.words).isdisjoint(self.words)

    @functools.cached_property
    def lines(self) -> list[Span]:
        return spans.lines_of(self.words)

    @functools.cached_property
    def paragraphs(self) -> list[Span]:
        """Stacked lines of one size."""
        return spans.blocks_of(self.lines, 1.3)

    @functools.cached_property
    def blocks(self) -> list[Span]:
        """Stacked lines of any size, as on one sign."""
        return spans.blocks_of(self.lines, 3.0)


class Timeline:
    """A video's text tracks, and a few scenes that between them show every word."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._starts = np.array([track.start_s for track in reading.tracks])
        self._ends = np.array([track.end_s for track in reading.tracks])
        self._doubles = set(filter(self._is_double, range(len(reading.tracks))))
        self.scenes = self._cover()
        """In order of time. They do not depend on the question, so questions share pictures."""

    def at(self, time_s: float) -> Scene:
        """The words on show, each as it was last sighted by then."""
        shown = np.flatnonzero((self._starts <= time_s) & (time_s <= self._ends))
        words = []
        for number in sorted(set(shown.tolist()) - self._doubles):
            track = self.reading.tracks[number]
            seen = bisect.bisect_right(track.sightings, time_s, key=lambda one: one.time_s)
            words.append(Word(number, track, track.sightings[max(0, seen - 1)]))
        return Scene(time_s, tuple(words))

    def worth(self, word: Word) -> float:
        """More for a word that is long, large, surely read, and more than a flicker."""
        track, size = word.track, word.height / min(self.reading.width, self.reading.height)
        lasting = min(1.0, 0.3 + track.end_s - track.start_s)
        letters = min(len(spans.bare(track.text)), 6)
        return letters * track.confidence**4 * min(size, 0.15) ** 0.5 * lasting

    def is_constant(self, word: Word) -> bool:
        """Whether it stays all through, as a channel's logo does."""
        slack_s = min(0.5, 0.1 * self.reading.duration_s)
        return word.track.start_s < slack_s and word.track.end_s > self.reading.duration_s - slack_s

    def _is_double(self, number: int) -> bool:
        """Whether it is a passing second reading, with other spaces, of a word that stays."""
        track = self.reading.tracks[number]
        spans_it = (self._starts < track.start_s) & (track.end_s < self._ends)
        for other in (self.reading.tracks[n] for n in np.flatnonzero(spans_it)):
            part, whole = sorted((spans.bare(track.text), spans.bare(other.text)), key=len)
            if part and part in whole:
                box = other.box_at(track.best.frame)
                across, down = (spans.overlap(track.box, box, axis) for axis in (0, 1))
                if min(across, down) > 0.5 * min(box[2] - box[0], box[3] - box[1]):
                    return True
        return False

    def _cover(self) -> list[Scene]:
        """Takes the words by worth, and for each that is not yet shown adds its best moment."""
        words = [Word(n, track, track.best) for n, track in enumerate(self.reading.tracks)]
        scenes, covered = [], set[Word]()

        def gain(scene: Scene) -> float:
            fresh = (word for word in scene.words if word not in covered)
            return sum(self.worth(word) * _clearness(word, scene.time_s) for word in fresh)

        for word in sorted(words, key=self.worth, reverse=True):
            if word not in covered and word.number not in self._doubles:
                scene = max(map(self.at, _moments(word.track)), key=gain)
                scenes.append(scene)
                covered.update(one for one in scene.words if not _is_stale(one, scene.time_s))
        return sorted(set(scenes), key=lambda scene: scene.time_s)


def _has_moved(track: Track) -> bool:
    first, last = track.sightings[0].box, track.sightings[-1].box
    return bool(np.abs(np.subtract(first, last)).max() > 0.5 * (first[3] - first[1]))


def _moments(track: Track) -> list[float]:
    """A moving word's box is known only where it was sighted."""
    if _has_moved(track):
        step = max(1, len(track.sightings) // _TRIES)
        times = [track.best_s, *(one.time_s for one in track.sightings[::step])]
    else:
        times = np.linspace(track.start_s, track.end_s, _TRIES + 2)[1:-1].tolist()
    return [min(max(time_s, track.start_s), track.end_s) for time_s in times]


def _is_stale(word: Word, time_s: float) -> bool:
    return abs(time_s - word.sighting.time_s) > 0.05 and _has_moved(word.track)


def _clearness(word: Word, time_s: float) -> float:
    """Less near a word's ends, where it may be fading, and where it was misread or has moved on."""
    track = word.track
    margin = min(time_s - track.start_s, track.end_s - time_s)
    is_misread = spans.bare(word.sighting.text) != spans.bare(track.text)
    return (0.7 + 0.3 * min(1.0, margin)) * (0.5 if is_misread or _is_stale(word, time_s) else 1.0)
