"""What is said or subtitled in a video, as the same timed lines that its screen gives."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from vitevqa_jax.ocr import Box, Track
from vitevqa_jax.ocr.captions import Caption

NOWHERE: Box = (0, 0, 0, 0)
_KEYS = ("text", "confidence", "start_s", "end_s")


def line(
    text: str, confidence: float, start_s: float, end_s: float, words: Sequence[Track] = ()
) -> Track:
    """A line or a word that has no place in the frame."""
    start_s, end_s = round(start_s, 3), round(end_s, 3)
    return Track(text, round(confidence, 4), start_s, end_s, NOWHERE, start_s, words=tuple(words))


@dataclasses.dataclass(frozen=True)
class Transcript:
    channel: str
    language: str
    """The code of the commonest, or "und"."""
    lines: tuple[Track, ...]
    """In order of time. Those of speech have their words."""
    is_forced: bool = False
    """Whether it is a track of only the foreign dialogue."""
    damaged_s: float | None = None
    """When the sound first cannot be decoded."""

    @property
    def captions(self) -> list[Caption]:
        return [Caption(x.text, x.start_s, x.end_s, NOWHERE, False, (x,)) for x in self.lines]

    def to_json(self) -> dict[str, Any]:
        def plain(track: Track) -> dict[str, Any]:
            return {key: getattr(track, key) for key in _KEYS}

        lines = [plain(one) | {"words": list(map(plain, one.words))} for one in self.lines]
        return {"format": 1, "channel": self.channel, "language": self.language, "lines": lines}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Transcript":
        lines = (line(**x | {"words": [line(**w) for w in x["words"]]}) for x in stored["lines"])
        return cls(
            stored["channel"], stored["language"], tuple(lines), damaged_s=stored.get("damaged_s")
        )
