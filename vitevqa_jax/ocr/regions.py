"""Rectangles of a picture: which have changed since they were read, and where a line has moved."""

from collections.abc import Sequence

import cv2
import numpy as np

from videotext.io.video import Pixels
from vitevqa_jax.ocr.keyframes import Grey
from vitevqa_jax.ocr.tracks import Box, union

Rect = tuple[int, int, int, int]

_LEAST_CHANGE = 20  # of 255, in any colour; compression noise stays below it
_CELL = 8
_MARGIN = 32
_MOST_REGIONS = 6
_MOST_SHARE = 0.6


_REACH = 0.15  # of the picture's longer side
_MOST_DIFFERENCE = 0.3  # of the line's contrast; one changed stroke is more
_SEARCH_HEIGHT = 16


def around(points: np.ndarray, size: tuple[int, int]) -> Rect:
    """The part of the picture that holds these (x, y) points."""
    left, top = np.floor(points.min(0)).clip(0, size).astype(int).tolist()
    right, bottom = np.ceil(points.max(0)).clip(0, size).astype(int).tolist()
    return left, top, right, bottom


def grown(rect: Rect, margin: int, size: tuple[int, int]) -> Rect:
    """The rectangle with a margin on each side, within a picture of `size`."""
    return around(np.reshape(rect, (2, 2)) + np.array([[-margin], [margin]]), size)


def cut(picture: np.ndarray, rect: Rect) -> np.ndarray:
    return picture[rect[1] : rect[3], rect[0] : rect[2]]


def area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def overlap(one: Box, other: Box) -> float:
    """The area that two boxes share."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    return max(0, width) * max(0, min(one[3], other[3]) - max(one[1], other[1]))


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


def shows(patch: Grey, picture: Grey, rect: Rect) -> bool:
    """Whether the picture has the patch there, with not even one character changed."""
    return _are_alike(patch, cut(picture, rect))


def follow(patch: Grey, picture: Grey, rect: Rect) -> tuple[int, int] | None:
    """How far the patch has moved from `rect`, or None if it has changed or gone."""
    if shows(patch, picture, rect):
        return 0, 0
    if not patch.size:
        return None
    size = picture.shape[1], picture.shape[0]
    step = max(1, min(patch.shape) // _SEARCH_HEIGHT)
    window = grown(rect, round(_REACH * max(size)), size)
    searched, wanted = cut(picture, window)[::step, ::step], patch[::step, ::step]
    scores = cv2.matchTemplate(searched, wanted, cv2.TM_CCOEFF_NORMED)
    # The same words may show several times, and the nearest is likeliest.
    good = window[:2] + step * np.argwhere(scores >= scores.max() - 0.05)[:, ::-1]
    corner = good[np.abs(good - rect[:2]).sum(1).argmin()]
    near = around(np.array([corner, corner + patch.shape[::-1]]), size)
    window = grown(near, 3 * step, size)
    scores = cv2.matchTemplate(cut(picture, window), patch, cv2.TM_CCOEFF_NORMED)
    x, y = cv2.minMaxLoc(scores)[3]
    left, top = window[0] + _peak(scores[y], x), window[1] + _peak(scores[:, x], y)
    height, width = patch.shape
    centre = left + (width - 1) / 2, top + (height - 1) / 2
    if not _are_alike(patch, cv2.getRectSubPix(picture, (width, height), centre)):
        return None
    return round(left) - rect[0], round(top) - rect[1]


def _peak(scores: np.ndarray, at: int) -> float:
    """The top of the parabola through the best score and its neighbours."""
    if not 0 < at < len(scores) - 1:
        return at
    before, best, after = scores[at - 1 : at + 2].tolist()
    return at + (after - before) / max(1e-6, 2 * (2 * best - before - after))


def _are_alike(patch: Grey, other: Grey) -> bool:
    if other.shape != patch.shape or not patch.size:
        return False
    difference, contrast = cv2.absdiff(patch, other), int(np.ptp(patch))
    least_contrast = difference.max() / _MOST_DIFFERENCE
    if not contrast / 3 < least_contrast <= contrast:
        return bool(least_contrast <= contrast)
    # Part of a line may stand out less than the rest.
    nearby = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, np.ones((min(patch.shape),) * 2, np.uint8))
    return bool((difference <= _MOST_DIFFERENCE * np.maximum(nearby, contrast / 3)).all())
