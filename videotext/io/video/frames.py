"""What every reader of videos gives, and the limits that each of them keeps to."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from videotext.errors import InputError

Pixels = UInt8[np.ndarray, "height width 3"]
Size = tuple[int, int]  # width and height
Draw = Callable[[Size], Pixels]

FOLDER_FPS = 30.0
MAX_SECONDS = 2 * 60 * 60
MAX_PIXELS = 8192 * 4320


@dataclasses.dataclass(frozen=True)
class Frame:
    """One frame. Its pixels are converted only when asked for, so skipping a frame is cheap."""

    index: int
    time_s: float  # since the first frame
    width: int
    height: int
    _draw: Draw = dataclasses.field(repr=False, compare=False)
    is_plain: bool = True  # its video has one size, square pixels, no HDR and no alpha

    def rgb(self, size: Size | None = None) -> Pixels:
        """The upright picture, scaled to (width, height) if that is given."""
        return self._draw(size or (self.width, self.height))


@dataclasses.dataclass(frozen=True)
class VideoInfo:
    """The size of the frames, and the length (0 where a header should give it, and does not)."""

    width: int
    height: int
    duration_s: float
    frame_count: int


def check_limits(path: Path, size: Size, seconds: float = 0) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(
            f"{path} has frames of {size[0]} x {size[1]}, over the limit of {MAX_PIXELS:,} "
            "pixels. Scale it down."
        )
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{path} is longer than the limit of {MAX_SECONDS:,} seconds. Cut it into parts."
        )
