"""What a model is given: a pack of questions with their videos' text, frames and objects.

Question and OCR tokens lie end to end along a `slots` axis; see `videotext.layers.ragged`.
"""

import dataclasses
from typing import Any, NamedTuple, TypeAlias

from jaxtyping import Bool, Float, Int, UInt8

Array: TypeAlias = Any  # NumPy's on the host, JAX's inside a step

NO_WORD = -1
TIME_IDS = 1024
"""Frames have an id each in videos up to this long. In longer ones, neighbours share."""


@dataclasses.dataclass(frozen=True)
class Reads:
    """The parts of a video that a model reads. A pack holds no others."""

    ocr: str = "tracks"  # or "frame", the middle frame's own tokens; "transcript"; or "none"
    frames: bool = False
    objects: int = 0  # the most that are kept
    clips: int = 0  # the most S3D vectors that are kept
    shares_frames: bool = False  # the questions on one video share its frames in a pack


class QuestionTokens(NamedTuple):
    ids: Int[Array, " slots"]
    slots: Int[Array, "rows length"]


class OcrFeatures(NamedTuple):
    fasttext: Float[Array, "slots fasttext"] | Int[Array, "slots ngrams"]
    """Word vectors, or where the data has none, n-grams' hashes or word pieces' ids."""
    phoc: Bool[Array, "slots 604"]
    appearance: Float[Array, "slots appearance"]
    times: Int[Array, "slots 2"]
    """The first and the last frame."""
    boxes: Float[Array, "slots corners"]
    """A track's first and last box, or a frame's token's only one."""
    cues: Int[Array, "slots cues"] | None = None


class OcrTokens(NamedTuple):
    features: OcrFeatures
    slots: Int[Array, "rows length"]
    """In reading order."""


class SharedFrames(NamedTuple):
    """Each video's frames once, however many of the questions are about it."""

    frames: UInt8[Array, "videos frames side side 3"]
    of_row: Int[Array, " rows"]


class EncodedFrames(NamedTuple):
    """What a frozen video encoder has already made of each row's frames."""

    features: Float[Array, "rows features width"]


class Objects(NamedTuple):
    features: Float[Array, "rows objects features"]
    boxes: Float[Array, "rows objects 4"]
    mask: Bool[Array, "rows objects"]


class Clips(NamedTuple):
    features: Float[Array, "rows clips features"]
    mask: Bool[Array, "rows clips"]


class Targets(NamedTuple):
    """A class is a word of the vocabulary or, after all of those, a position in the OCR row."""

    first: Bool[Array, "rows classes"]
    """Every class that begins a right answer."""
    words: Int[Array, "rows steps"]
    """One right answer's classes and the end token, then NO_WORD."""


class Pack(NamedTuple):
    """The questions that one device computes at a time. A masked row has no question tokens."""

    question: QuestionTokens
    ocr: OcrTokens
    frames: UInt8[Array, "rows frames side side 3"] | SharedFrames | EncodedFrames | None = None
    objects: Objects | None = None
    targets: Targets | None = None
    clips: Clips | None = None


class SpanPack(NamedTuple):
    """What the text reader takes for a `Pack`: each row is a question and a window of text."""

    ids: Int[Array, " slots"]
    types: Int[Array, " slots"]
    slots: Int[Array, "rows length"]
    spans: Int[Array, "rows places 2"] | None = None
    """To train on: the first and last token of each place that has the answer, then NO_WORD."""
