"""Cuts a video into CSMV's windows, holding only a frame or two and one small clip at a time."""

import contextlib
import dataclasses
import math
from collections.abc import Generator, Iterator

import numpy as np
from jaxtyping import UInt8

from videotext import files, video

FPS = 24
WINDOW = 16  # frames; windows do not overlap
STEP_S = WINDOW / FPS
_MAX_ASPECT = 8  # a thinner frame is squeezed, so that scaling it up cannot fill the memory

Clip = UInt8[np.ndarray, "frames height width 3"]


@dataclasses.dataclass(frozen=True)
class Framing:
    """What a backbone sees of a window: evenly spaced frames, scaled and cut to their centre."""

    frames: int
    height: int
    width: int
    short_side: int  # before the cut

    @property
    def positions(self) -> list[int]:
        """The middles of `frames` equal parts of a window."""
        return [WINDOW * (2 * part + 1) // (2 * self.frames) for part in range(self.frames)]

    def cut(self, frame: video.Frame) -> video.Pixels:
        scale = max(
            self.short_side / min(frame.width, frame.height),
            self.width / frame.width,
            self.height / frame.height,
        )
        width, height = (
            max(least, min(round(side * scale), _MAX_ASPECT * self.short_side))
            for side, least in ((frame.width, self.width), (frame.height, self.height))
        )
        left, top = (width - self.width) // 2, (height - self.height) // 2
        return frame.rgb((width, height))[top : top + self.height, left : left + self.width]


def resampled(path: files.PathLike) -> Generator[video.Frame, None, None]:
    """The frame on show at each 24th of a second, whatever the video's own rate."""
    promised_s = 0 if video.is_picture(path) else video.probe(path).duration_s  # saves a decoding
    tick = 0
    with contextlib.closing(video.read_frames(path)) as frames:
        shown = next(frames)
        for frame in frames:
            while tick < _nearest_tick(frame.time_s):
                yield shown
                tick += 1
            shown = frame
    # Only the header knows how long the last frame stays; without it, as long as the others did.
    usual_end_s = shown.time_s * (1 + 1 / max(shown.index, 1))
    end_s = promised_s if promised_s > shown.time_s else usual_end_s
    for _ in range(tick, max(_nearest_tick(end_s), 1)):
        yield shown


def _nearest_tick(seconds: float) -> int:
    return math.floor(seconds * FPS + 0.5 + 1e-6)


def clips(path: files.PathLike, framing: Framing, max_steps: int | None = None) -> Iterator[Clip]:
    """One clip for each whole window. A video shorter than that holds its last frame.

    Decoding stops after `max_steps`.
    """
    positions, steps = framing.positions, 0
    seen: dict[int, video.Pixels] = {}
    with contextlib.closing(resampled(path)) as frames:
        for tick, frame in enumerate(frames):
            if tick % WINDOW in positions:
                seen[tick % WINDOW] = framing.cut(frame)
            if tick % WINDOW == WINDOW - 1:
                yield np.stack([seen[position] for position in positions])
                steps += 1
                if steps == max_steps:
                    return
    if not steps:
        last = framing.cut(frame)
        yield np.stack([seen.get(position, last) for position in positions])
