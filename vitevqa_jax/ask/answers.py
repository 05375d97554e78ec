"""A question as it is asked, and an answer with the place in the video that it comes from."""

import dataclasses
from typing import Any

from tfds_builders.m4_vitevqa.source.annotations import clean_text
from videotext.errors import InputError
from vitevqa_jax.ocr import Box

LONGEST_QUESTION = 1000


def clean_question(question: str, name: str) -> str:
    """Refuses one that is empty or too long. `name` is what the message calls it."""
    question = clean_text(question)
    if not 0 < len(question) <= LONGEST_QUESTION:
        raise InputError(
            f"{name} has {len(question):,} characters. Give from 1 to {LONGEST_QUESTION:,}."
        )
    return question


@dataclasses.dataclass(frozen=True)
class Answer:
    text: str
    confidence: float
    time_s: float
    box: Box
    """Around the text that was used; else the part of the frame that was looked at."""
    frame: int = 0

    def to_json(self) -> dict[str, Any]:
        box = [round(float(edge), 1) for edge in self.box]
        evidence = {"time_s": round(self.time_s, 3), "frame": self.frame, "box": box}
        return {"answer": self.text, "confidence": round(self.confidence, 3), "evidence": evidence}
