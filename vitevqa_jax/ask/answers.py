"""A question as it is asked, and an answer with the place in the video that it comes from."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from tfds_builders.m4_vitevqa.source.annotations import clean_text
from videotext.errors import InputError
from vitevqa_jax.ocr import Box

LONGEST_QUESTION = 1000
LANGUAGE = "en"  # so that the OCR leaves out a sign in another script, and does not refuse it


def clean_question(question: str, name: str) -> str:
    """Refuses one that is empty or too long. `name` is what the message calls it."""
    question = clean_text(question)
    if not 0 < len(question) <= LONGEST_QUESTION:
        raise InputError(
            f"{name} has {len(question):,} characters. Give from 1 to {LONGEST_QUESTION:,}."
        )
    return question


def identity(settings: Any, module: Any) -> str:
    """A digest of an answerer's settings, which are JSON, and of its model's weights."""
    import jax  # not before a model is open, so that wrong flags are refused quickly

    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for weight in jax.tree.leaves(module):
        digest.update(np.asarray(weight).tobytes())
    return digest.hexdigest()


@dataclasses.dataclass(frozen=True)
class Answer:
    text: str
    confidence: float
    time_s: float
    box: Box
    """Around the text that was used; else the part of the frame that was looked at."""
    frame: int = 0
    channel: str = "screen"

    def to_json(self) -> dict[str, Any]:
        box = [round(float(edge), 1) for edge in self.box]
        evidence = {"time_s": round(self.time_s, 3), "frame": self.frame, "box": box}
        evidence["channel"] = self.channel
        return {"answer": self.text, "confidence": round(self.confidence, 3), "evidence": evidence}
