"""A question as it is asked, and an answer with the place in the video that it comes from."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from tfds_builders.m4_vitevqa.source.annotations import clean_text
from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import identify
from vitevqa_jax.ocr import Box, Reading, read_video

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


def screen_of(video: files.PathLike, language: str, sees: bool) -> Reading:
    """The text on the screen; or none, if that channel is left out."""
    if sees:
        return read_video(video, language)
    _, info = identify(video)
    return Reading(info.width, info.height, info.duration_s, ())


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
    parts: tuple["Answer", ...] = ()
    """A list's items or a summary's sentences, each with its own place."""

    @property
    def each_part(self) -> tuple["Answer", ...]:
        return self.parts or (self,) * bool(self.text)

    def to_json(self) -> dict[str, Any]:
        parts = [{"answer": one.text, "evidence": one._evidence()} for one in self.each_part]
        found = {"answer": self.text, "confidence": round(self.confidence, 3)}
        return found | {"evidence": self._evidence(), "parts": parts}

    def _evidence(self) -> dict[str, Any]:
        box = [round(float(edge), 1) for edge in self.box]
        return {
            "time_s": round(self.time_s, 3),
            "frame": self.frame,
            "box": box,
            "channel": self.channel,
        }

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Answer":
        return dataclasses.replace(
            cls(**fields), parts=tuple(map(cls.from_fields, fields["parts"]))
        )
