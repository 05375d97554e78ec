"""What is kept of one video.

Boxes are left, top, right, bottom, as fractions of the upright frame. Frames count from 0.
"""

import dataclasses

import numpy as np
from jaxtyping import Float32, Int32, UInt8

MAX_TRACKS = 200
SAMPLED_FRAMES = 3


@dataclasses.dataclass(frozen=True)
class Tracks:
    """A video's text, one entry per track (section 4.2): the first 200 in reading order."""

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

    def __len__(self) -> int:
        return len(self.texts)


@dataclasses.dataclass(frozen=True)
class FrameText:
    """One frame's own OCR tokens, unrepaired by other frames: the first 200 in reading order."""

    frame: int
    texts: tuple[str, ...]
    ids: tuple[str, ...]
    """The track that each token belongs to."""
    boxes: Float32[np.ndarray, "tokens 4"]
    appearance: Float32[np.ndarray, "tokens appearance"]
    fasttext: Float32[np.ndarray, "tokens fasttext"] | None = None

    def __len__(self) -> int:
        return len(self.texts)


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
