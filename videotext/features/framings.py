"""Other extractors' ways to scale a frame, so that their weights see the pixels they are used to.

They are subclasses because digests cover a framing's fields, so `Framing` can take no more.
"""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

from videotext import video
from videotext.errors import InputError
from videotext.features import windows

MAX_SIDE = 2048


@dataclasses.dataclass(frozen=True)
class Stretched(windows.Framing):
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


def stretched(framing: windows.Framing, size: Any, where: object) -> Stretched:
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


class ByPillow(windows.Framing):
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
