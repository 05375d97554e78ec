"""Where in a keyframe the detector searches, and at what scale."""

from collections.abc import Sequence

import numpy as np

from videotext.io.video import Pixels
from vitevqa_jax.ocr import recognition, regions
from vitevqa_jax.ocr.keyframes import View
from vitevqa_jax.ocr.regions import Rect

# The sizes at which the detector sees things, in pixels.
FINE_PIXELS = (960 * 540, 1600 * 900)  # A fine search keeps a picture's size, within these bounds.
QUICK_PIXELS = 640 * 360
CLOSE_UP_PIXELS = 640 * 360
FINE_EVERY_S = 1.0

_MOST_ENLARGED = 3
_SMALL_LINE, _CLEAR_LINE = 15, 26  # heights as the detector sees them
_LEAST_GAIN = 1.3


class Planner:
    """Searches what has changed: finely if it is small or at rest, and else once a second."""

    def __init__(self) -> None:
        self._searched: Pixels | None = None  # each part as it was when last searched
        self._rough: list[Rect] = []  # the parts that have only been searched quickly
        self._fine_s = -np.inf

    def plan(self, view: View, lines: Sequence[Rect], is_last: bool) -> tuple[list[Rect], float]:
        """The rectangles of this frame to search for text, and the scale to search them at."""
        if self._searched is None:
            self._searched, rects = view.rgb.copy(), [(0, 0, *view.size)]
        else:
            rects = regions.changed(self._searched, view.rgb, lines)
        pixels = view.whole[0] * view.whole[1]
        scale = min(_MOST_ENLARGED, float(np.clip(pixels, *FINE_PIXELS) / pixels) ** 0.5)
        quick = _scale_to(QUICK_PIXELS * view.size[0] * view.size[1] // pixels, rects)
        if is_last or not rects or view.moment.time_s - self._fine_s >= FINE_EVERY_S:
            if self._rough or quick < scale:
                self._fine_s = view.moment.time_s
            rects, self._rough = regions.merged(rects + self._rough, lines), []
        elif quick * _LEAST_GAIN < scale:
            scale, self._rough = quick, regions.merged(rects + self._rough, ())
        for rect in rects:
            regions.cut(self._searched, rect)[:] = regions.cut(view.rgb, rect)
        return rects, scale


def close_ups(
    changing: Sequence[recognition.Quad],
    others: Sequence[recognition.Quad],
    scale: float,
    size: tuple[int, int],
) -> tuple[list[Rect], float]:
    """Where to look again, enlarged: round the `changing` lines that were too small at `scale`.

    Small text seldom stands alone, and its neighbours may have been missed or run together.
    """
    small = [quad for quad in changing if min(recognition.sides(quad)) * scale < _SMALL_LINE]
    if not small:
        return [], scale
    height = max(1.0, float(np.median([min(recognition.sides(quad)) for quad in small])))
    rects = [regions.grown(regions.around(quad, size), round(3 * height), size) for quad in small]
    rects = regions.merged(rects, [regions.around(quad, size) for quad in others])
    closer = min(_MOST_ENLARGED, _CLEAR_LINE / height, _scale_to(CLOSE_UP_PIXELS, rects))
    return (rects if closer >= _LEAST_GAIN * scale else []), closer


def brief_caption(view: View) -> tuple[list[Rect], float]:
    """Where to look closely for a caption that no other keyframe will have."""
    if view.caption is None:
        return [], 1
    rects = [regions.grown(view.caption, _CLEAR_LINE, view.size)]
    return rects, min(2, _scale_to(CLOSE_UP_PIXELS // 4, rects))


def _scale_to(pixels: int, rects: Sequence[Rect]) -> float:
    return (pixels / max(1, sum(map(regions.area, rects)))) ** 0.5
