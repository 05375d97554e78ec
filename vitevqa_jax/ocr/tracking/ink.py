"""Compares the strokes of text in several pictures, to find where they stay, move or go."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float32

from vitevqa_jax.ocr.regions import Grey, Rect, around, cut, grown

Shift = tuple[int, int]

SAME = 0.2
"""The most `change` that is put down to the background."""

_FAINT = 0.3  # of the text's contrast: what is fainter belongs to the background
_REACH = 0.15  # of the picture's longer side
_MOST_DIFFERENCE = 0.3  # of the line's contrast; one changed stroke is more
_SEARCH_HEIGHT = 16


def strokes(patches: Sequence[Grey]) -> Float32[np.ndarray, "patches height width"]:
    """The thin, strong marks in a patch of text, then in other patches of the same place."""
    span = (min(patches[0].shape) // 8 * 2 + 3,) * 2
    marks = np.stack([one.astype(np.float32) - cv2.blur(one, span) for one in patches])
    strong = int(0.98 * (marks[0].size - 1))  # np.percentile would take longer than all the rest
    faint = _FAINT * float(np.partition(np.abs(marks[0]), strong, None)[strong])
    return marks - marks.clip(-faint, faint)


def change(patch: Grey, other: Grey) -> float:
    """How much the most altered character differs. Another letter gives about 1."""
    if other.shape != patch.shape or not patch.size:
        return np.inf
    before, now = strokes([patch, other])
    across = int(patch.shape[0] > patch.shape[1])
    character = (max(1, min(patch.shape) // 2),) * 2
    worst = cv2.blur(np.square(now - before).sum(across, keepdims=True), character).max()
    return float(worst / max(1e-6, np.square(before).sum(across).mean()))


def presence(patches: Sequence[Grey]) -> Float32[np.ndarray, " patches"]:
    """How much of the first patch's text each has: about 1 for all, and 0 for none."""
    if not patches[0].size:
        return np.zeros(len(patches), np.float32)
    marks = strokes(patches)
    shared = (marks * marks[0]).sum((1, 2))
    return shared / max(1e-6, shared[0])


def follow(patch: Grey, picture: Grey, rect: Rect, guess: Shift | None = None) -> Shift | None:
    """How far the patch has moved from `rect`, or None if it has changed or gone."""
    if not patch.size:
        return None
    size = picture.shape[1], picture.shape[0]
    step = max(1, min(patch.shape) // _SEARCH_HEIGHT)
    if guess and (shift := _settled(patch, picture, rect, np.add(rect[:2], guess), step)):
        return shift
    window = grown(rect, round(_REACH * max(size)), size)
    searched, wanted = cut(picture, window)[::step, ::step], patch[::step, ::step]
    scores = cv2.matchTemplate(searched, wanted, cv2.TM_CCOEFF_NORMED)
    # The same words may show several times, and the nearest is likeliest.
    good = window[:2] + step * np.argwhere(scores >= scores.max() - 0.05)[:, ::-1]
    return _settled(patch, picture, rect, good[np.abs(good - rect[:2]).sum(1).argmin()], step)


def _settled(patch: Grey, picture: Grey, rect: Rect, corner: np.ndarray, step: int) -> Shift | None:
    """The exact shift, if the patch is within three steps of this corner."""
    size, (height, width) = (picture.shape[1], picture.shape[0]), patch.shape
    window = grown(around(np.array([corner, corner + patch.shape[::-1]]), size), 3 * step, size)
    if window[2] - window[0] < width or window[3] - window[1] < height:
        return None
    scores = cv2.matchTemplate(cut(picture, window), patch, cv2.TM_CCOEFF_NORMED)
    x, y = cv2.minMaxLoc(scores)[3]
    left, top = window[0] + _peak(scores[y], x), window[1] + _peak(scores[:, x], y)
    centre = left + (width - 1) / 2, top + (height - 1) / 2
    if not are_alike(patch, cv2.getRectSubPix(picture, (width, height), centre)):
        return None
    return round(left) - rect[0], round(top) - rect[1]


def _peak(scores: np.ndarray, at: int) -> float:
    """The top of the parabola through the best score and its neighbours."""
    if not 0 < at < len(scores) - 1:
        return at
    before, best, after = scores[at - 1 : at + 2].tolist()
    return at + (after - before) / max(1e-6, 2 * (2 * best - before - after))


def are_alike(patch: Grey, other: Grey) -> bool:
    """Whether not even one character has changed."""
    if other.shape != patch.shape or not patch.size:
        return False
    difference, contrast = cv2.absdiff(patch, other), int(np.ptp(patch))
    least_contrast = difference.max() / _MOST_DIFFERENCE
    if not contrast / 3 < least_contrast <= contrast:
        return bool(least_contrast <= contrast)
    # Part of a line may stand out less than the rest.
    nearby = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, np.ones((min(patch.shape),) * 2, np.uint8))
    return bool((difference <= _MOST_DIFFERENCE * np.maximum(nearby, contrast / 3)).all())
