"""Where in a keyframe the detector searches, and at what scale."""

from collections.abc import Sequence

import cv2
import numpy as np

from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.regions import Rect, area, around, cut, grown, overlap
from vitevqa_jax.ocr.tracking.keyframes import View
from vitevqa_jax.ocr.tracks import union

# The sizes at which the detector sees things, in pixels.
FINE_PIXELS = (960 * 540, 1600 * 900)  # A fine search keeps a picture's size, within these bounds.
QUICK_PIXELS = 640 * 360
CLOSE_UP_PIXELS = 640 * 360
FINE_EVERY_S = 1.0

_MOST_ENLARGED = 3
_SMALL_LINE, _CLEAR_LINE = 15, 26  # heights as the detector sees them
_LEAST_GAIN = 1.3
_LEAST_CHANGE = 20  # of 255, in any colour; compression noise stays below it
_CELL = 8
_MARGIN = 32
_MOST_REGIONS = 6
_MOST_SHARE = 0.6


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
            rects = changed(self._searched, view.rgb, lines)
        pixels = view.whole[0] * view.whole[1]
        scale = min(_MOST_ENLARGED, float(np.clip(pixels, *FINE_PIXELS) / pixels) ** 0.5)
        quick = _scale_to(QUICK_PIXELS * view.size[0] * view.size[1] // pixels, rects)
        if is_last or not rects or view.moment.time_s - self._fine_s >= FINE_EVERY_S:
            if self._rough or quick < scale:
                self._fine_s = view.moment.time_s
            rects, self._rough = merged(rects + self._rough, lines), []
        elif quick * _LEAST_GAIN < scale:
            scale, self._rough = quick, merged(rects + self._rough, ())
        for rect in rects:
            cut(self._searched, rect)[:] = cut(view.rgb, rect)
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
    rects = [grown(around(quad, size), round(3 * height), size) for quad in small]
    rects = merged(rects, [around(quad, size) for quad in others])
    closer = min(_MOST_ENLARGED, _CLEAR_LINE / height, _scale_to(CLOSE_UP_PIXELS, rects))
    return (rects if closer >= _LEAST_GAIN * scale else []), closer


def _scale_to(pixels: int, rects: Sequence[Rect]) -> float:
    return (pixels / max(1, sum(map(area, rects)))) ** 0.5


def changed(before: Pixels, now: Pixels, lines: Sequence[Rect]) -> list[Rect]:
    """Separate rectangles that hold every change, and cut through none of the known `lines`."""
    size = now.shape[1], now.shape[0]
    red, green, blue = cv2.split(cv2.absdiff(before, now))
    differs = cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)) > _LEAST_CHANGE
    if not differs.any():
        return []
    cells = cv2.dilate(differs.view(np.uint8), np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))
    near = cv2.dilate(cells[::_CELL, ::_CELL], np.ones((2 * _MARGIN // _CELL + 1,) * 2, np.uint8))
    blobs = cv2.connectedComponentsWithStats(near)[2][1:, :4] * _CELL
    rects = [around(np.array([(x, y), (x + w, y + h)]), size) for x, y, w, h in blobs]
    # The detector needs some blank around a line.
    rects = merged(rects, [grown(line, _CELL, size) for line in lines])
    if len(rects) > _MOST_REGIONS:
        rects = merged([union(rects)], lines)
    whole = (0, 0, *size)
    return [whole] if sum(map(area, rects)) > _MOST_SHARE * area(whole) else rects


def merged(rects: Sequence[Rect], lines: Sequence[Rect]) -> list[Rect]:
    """The rectangles, joined where they overlap, and widened to hold any line that they touch."""
    waiting, done = list(rects), list[Rect]()
    while waiting:
        rect = waiting.pop()
        touched = [other for other in (*done, *lines) if overlap(rect, other)]
        done = [other for other in done if other not in touched]
        whole = union([rect, *touched])
        (done if whole == rect else waiting).append(whole)
    return done
