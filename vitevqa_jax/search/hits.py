"""The places in one video where a phrase shows, or is said."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from vitevqa_jax.ocr.captions import Caption, captions_of
from vitevqa_jax.ocr.tracks import Box, Reading, Track, union
from vitevqa_jax.search.matching import Phrase
from vitevqa_jax.speech.transcripts import Transcript

_LONGEST_PAUSE_S = 1.0  # between two captions that a sentence runs through
_SILENCE_S = 3.0  # the same, between two lines that are said


@dataclasses.dataclass(frozen=True)
class Hit:
    video_id: str
    text: str
    """The whole of the lines that hold the phrase, as they were read."""
    start_s: float
    end_s: float
    box: Box
    score: float
    time_s: float
    """When it shows in `box`, or when its first word is said."""
    channel: str = "screen"

    def to_json(self) -> dict[str, Any]:
        times = {name: round(getattr(self, name), 3) for name in ("start_s", "end_s", "time_s")}
        return dataclasses.asdict(self) | times | {"box": list(self.box)}


def hits_in(video_id: str, reading: Reading, phrase: Phrase, language: str = "en") -> list[Hit]:
    """One for each place, best first."""
    found = [
        (match.score, lines[match.first : match.last + 1])
        for lines in _passages(captions_of(reading))
        for match in phrase.find([line.text for line in lines], language)
    ]
    hits, taken = [], set[tuple[int, ...]]()
    for score, lines in sorted(found, key=lambda one: (-one[0], len(one[1]))):
        # A line may be in several passages, and in several spellings.
        place = tuple(id(line.sightings) for line in lines)
        if place not in taken and not any((line,) in taken for line in place):
            taken.add(place)
            hits.append(_hit(video_id, lines, score))
    return hits


def hits_said(video_id: str, transcript: Transcript, phrase: Phrase, frame: Box) -> Iterator[Hit]:
    """Timed by their words in speech, and by their cues in a track. Their box is the `frame`."""
    lines = transcript.lines
    pauses = [n for n in range(1, len(lines)) if lines[n].start_s - lines[n - 1].end_s > _SILENCE_S]
    for start, end in itertools.pairwise([0, *pauses, len(lines)]):
        parts = [(word, line) for line in lines[start:end] for word in line.words or [line]]
        for match in phrase.find([word.text for word, _ in parts], transcript.language):
            words, holders = zip(*parts[match.first : match.last + 1], strict=True)
            text = " ".join(" ".join(line.text for line in dict.fromkeys(holders)).split())
            times = words[0].start_s, words[-1].end_s
            yield Hit(video_id, text, *times, frame, match.score, times[0], transcript.channel)


def _passages(captions: Sequence[Caption]) -> Iterator[Sequence[Track]]:
    """Runs of lines that a phrase may cross, and then each other way in which a line was read."""
    run: list[Track] = []
    end_s = 0.0
    for caption in captions:
        if caption.is_background:
            yield caption.lines
            continue
        if not 0 <= caption.start_s - end_s <= _LONGEST_PAUSE_S:
            yield run
            run = []
        run += caption.lines
        end_s = caption.end_s
    yield run
    for line in (line for caption in captions for line in caption.lines):
        for text, seen in {one.text: one for one in line.sightings}.items():
            if text != line.text:
                yield [dataclasses.replace(line, text=text, box=seen.box, best_s=seen.time_s)]


def _hit(video_id: str, lines: Sequence[Track], score: float) -> Hit:
    first = lines[0]
    start_s, end_s = max(line.start_s for line in lines), min(line.end_s for line in lines)
    if start_s > end_s:  # It runs from one caption into the next.
        start_s, end_s = min(line.start_s for line in lines), max(line.end_s for line in lines)
    else:
        first = max(lines, key=lambda line: line.start_s)
    shown = [line for line in lines if line.start_s <= first.best_s <= line.end_s]
    box = union(
        [first.box, *(line.box_at(first.best.frame) for line in shown if line is not first)]
    )
    text = " ".join(line.text for line in lines)
    return Hit(video_id, text, start_s, end_s, box, score, first.best_s)
