"""What is kept of one video.

Boxes are left, top, right, bottom, as fractions of the upright frame. Frames count from 0.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float32, Int32, UInt8

PAPER_TRACKS = 200  # the paper keeps a video's first so many
SAMPLED_FRAMES = 3


class _Tokens:
    texts: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.texts)

    def at(self, positions: Sequence[int]) -> Self:
        """Only these of the tokens."""
        fields = dict(vars(self))
        for name, value in fields.items():
            if isinstance(value, tuple):
                fields[name] = tuple(value[at] for at in positions)
            elif isinstance(value, np.ndarray):
                fields[name] = value[list(positions)]
        return type(self)(**fields)

    def as_in_paper(self) -> Self:
        """The first 200."""
        return self.at(range(min(len(self), PAPER_TRACKS)))


@dataclasses.dataclass(frozen=True)
class Tracks(_Tokens):
    """A video's text, one entry per track (section 4.2), in reading order."""

    texts: tuple[str, ...]
    """Each track's commonest reading."""
    ids: tuple[str, ...]
    """The tracks' ids in the OCR file."""
    appearance: Float32[np.ndarray, "tracks appearance"]
    """From the first box that has the commonest reading."""
    first_boxes: Float32[np.ndarray, "tracks 4"]
    last_boxes: Float32[np.ndarray, "tracks 4"]
    first_frames: Int32[np.ndarray, " tracks"]
    last_frames: Int32[np.ndarray, " tracks"]
    largest_areas: Float32[np.ndarray, " tracks"]
    """The area of each track's largest box, as a fraction of the frame."""
    frame_counts: Int32[np.ndarray, " tracks"]
    """In how many frames each track was seen."""
    fasttext: Float32[np.ndarray, "tracks fasttext"] | None = None
    """None unless a fastText file was named at preparation."""


@dataclasses.dataclass(frozen=True)
class FrameText(_Tokens):
    """One frame's own OCR tokens, unrepaired by other frames, in reading order."""

    frame: int
    texts: tuple[str, ...]
    ids: tuple[str, ...]
    """The track that each token belongs to."""
    boxes: Float32[np.ndarray, "tokens 4"]
    appearance: Float32[np.ndarray, "tokens appearance"]
    fasttext: Float32[np.ndarray, "tokens fasttext"] | None = None


@dataclasses.dataclass(frozen=True)
class Objects:
    """The objects detected in one frame."""

    boxes: Float32[np.ndarray, "objects 4"]
    features: Float32[np.ndarray, "objects features"]

    def __len__(self) -> int:
        return len(self.boxes)


@dataclasses.dataclass(frozen=True)
class Preview:
    """A small picture of one frame for reports, with the tracks that show in it."""

    frame: int
    jpeg: bytes
    ids: tuple[str, ...]
    boxes: Float32[np.ndarray, "tracks 4"]


@dataclasses.dataclass(frozen=True)
class Video:
    """All that the models and reports know of one video."""

    video_id: str
    width: int
    height: int
    frame_count: int
    frames: UInt8[np.ndarray, "3 side side 3"]
    """RGB frames from the middle of each third of the video, squeezed to a square."""
    tracks: Tracks
    middle: FrameText
    """The middle frame's text, which is what M4C reads."""
    previews: tuple[Preview, ...]
    """One to three frames, chosen to show as many of the tracks as they can."""
    objects: Objects | None = None
    """The middle frame's objects; None where the source has no object features."""
    clips: Float32[np.ndarray, "clips features"] | None = None
    """S3D features, one a second; None where the source has none."""

    @classmethod
    def of_words(cls, video_id: str, texts: tuple[str, ...] = ()) -> "Video":
        """A video that has no pictures, boxes or times."""
        ids, zeros = tuple(map(str, range(len(texts)))), np.zeros(len(texts), np.int32)
        boxes, blank = np.zeros((len(ids), 4), np.float32), np.zeros((len(ids), 0), np.float32)
        tracks = Tracks(texts, ids, blank, boxes, boxes, zeros, zeros, boxes[:, 0], zeros + 1)
        middle = FrameText(0, texts, ids, boxes, blank)
        return cls(video_id, 0, 0, 1, np.zeros((0, 0, 0, 3), np.uint8), tracks, middle, ())
