"""Answers from what is said or subtitled: a run of words that a pretrained reader picks."""

import bisect
import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from vitevqa_jax.ask.zero_shot import cues
from vitevqa_jax.ocr import Track
from vitevqa_jax.search.matching import stems_of
from vitevqa_jax.speech.transcripts import Transcript

if TYPE_CHECKING:
    from vitevqa_jax.ask.span_reader import SpanReader

NAME = "DistilBERT"
LEAST_CONFIDENCE = 0.25
_READ_LINES, _NEAR_LINES = 10, 2  # on each side of the best mention, and of the answer


class Said(NamedTuple):
    text: str
    confidence: float
    """The reader's probability, times the share of the question's words that are said nearby."""
    time_s: float
    channel: str


class Listener:
    def __init__(self, precision: str = "float32") -> None:
        self._precision = precision

    @functools.cached_property
    def _reader(self) -> "SpanReader":
        from videotext.engine import precision, runtime
        from vitevqa_jax.ask.span_reader import SpanReader

        runtime.configure()
        return SpanReader(precision=precision.resolve(self._precision))

    def answer(self, transcripts: Sequence[Transcript], question: str) -> Said | None:
        """None for a question of yes or no, and for one whose words nobody says."""
        asked = cues.parse(question)
        keys = set(stems_of(" ".join(asked.keys)))
        if asked.is_yes_or_no or not keys:
            return None
        found = filter(None, (self._in(one, question, keys) for one in transcripts))
        return max(found, key=lambda said: said.confidence, default=None)

    def _in(self, transcript: Transcript, question: str, keys: set[str]) -> Said | None:
        """The reader always picks something, so the question's own words must bear it out."""
        held = [keys.intersection(stems_of(line.text)) for line in transcript.lines]
        shares = [
            len(set().union(*held[_around(at, _NEAR_LINES)])) / len(keys) for at in range(len(held))
        ]
        if not any(shares):
            return None
        read = _around(shares.index(max(shares)), _READ_LINES)
        words: list[tuple[Track, float]] = [
            (word, share)
            for line, share in zip(transcript.lines[read], shares[read], strict=True)
            for word in line.words or [line]
        ]
        texts = [word.text.replace("\n", " ") + " " for word, _ in words]
        ends = list(itertools.accumulate(map(len, texts)))
        for span in self._reader(question, "".join(texts), 1):
            word, share = words[bisect.bisect_right(ends, span.start)]
            if not keys.issuperset(stems_of(span.text)) or " or " in question:  # no mere echo
                return Said(span.text, span.probability * share, word.start_s, transcript.channel)
        return None


def is_about_looks(question: str) -> bool:
    """Whether it asks for a colour, a title or a place in the frame."""
    return not cues.parse(question).cues.isdisjoint(
        ("colour", "title", "left", "right", "up", "down")
    )


def _around(at: int, reach: int) -> slice:
    return slice(max(0, at - reach), at + reach + 1)
