"""Cuts a video into CSMV's windows, holding only a frame or two and one small clip at a time."""

import contextlib
import dataclasses
import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from videotext.errors import InputError
from videotext.io import files, video

FPS = 24
WINDOW = 16  # frames; windows do not overlap
STEP_S = WINDOW / FPS
_MAX_ASPECT = 8  # a thinner frame is squeezed, so that scaling it up cannot fill the memory
MAX_SIDE = 2048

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
        """The frame scaled by its short side, and cropped to its centre."""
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


# Other extractors' ways to scale a frame, so that their weights see the pixels they are used to.
# They are subclasses because digests cover a framing's fields, so `Framing` can take no more.


@dataclasses.dataclass(frozen=True)
class Whole(Framing):
    """Scales all of the frame to the model's size, as transformers' processors do with Pillow."""

    resample: int  # one of Pillow's filters

    def cut(self, frame: video.Frame) -> video.Pixels:
        image = Image.fromarray(frame.rgb())
        return np.asarray(image.resize((self.width, self.height), self.resample))


@dataclasses.dataclass(frozen=True)
class Stretched(Framing):
    """Scales to one size whatever the shape, as PyTorch's `interpolate` does; cuts the centre."""

    size: tuple[int, int]  # height and width before the cut

    def cut(self, frame: video.Frame) -> video.Pixels:
        rows = _sampled(frame.rgb(), self.size[0], self.height)
        columns = _sampled(rows.swapaxes(0, 1), self.size[1], self.width)
        return np.rint(columns.swapaxes(0, 1)).astype(np.uint8)


def _sampled(
    lines: Float[np.ndarray, "lines across 3"], scaled: int, kept: int
) -> Float[np.ndarray, "kept across 3"]:
    """The middle `kept` of `scaled` lines, each between its two nearest: no antialiasing."""
    centres = np.arange(kept, dtype=np.float32) + round((scaled - kept) / 2) + 0.5
    places = np.clip(centres * (len(lines) / scaled) - 0.5, 0, len(lines) - 1)
    before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
    share = (places % 1)[:, None, None]
    return lines[before] * (1 - share) + lines[after] * share


def stretched(framing: Framing, size: Any, where: object) -> Stretched:
    """`framing` with the value of a settings file's key `stretch`."""
    least = (framing.height, framing.width)
    is_pair = isinstance(size, list) and [type(side) for side in size] == [int, int]
    if not is_pair or not all(
        low <= side <= MAX_SIDE for low, side in zip(least, size, strict=True)
    ):
        raise InputError(
            f"{where}: stretch is {size!r}, but it must be [height, width] in pixels, from the "
            f"model's {list(least)} up to {MAX_SIDE}."
        )
    return Stretched(framing.frames, *least, min(size), (size[0], size[1]))


class ByPillow(Framing):
    """Scales by the short side with Pillow's bilinear filter, rounding the long side down."""

    def cut(self, frame: video.Frame) -> video.Pixels:
        short = min(frame.width, frame.height)

        def span(side: int, kept: int) -> tuple[float, float]:
            scaled = self.short_side * side // short
            start = (scaled - kept) // 2
            return start * side / scaled, (start + kept) * side / scaled

        (left, right), (top, bottom) = (
            span(frame.width, self.width),
            span(frame.height, self.height),
        )
        image, box = Image.fromarray(frame.rgb()), (left, top, right, bottom)
        return np.asarray(image.resize((self.width, self.height), Image.Resampling.BILINEAR, box))
