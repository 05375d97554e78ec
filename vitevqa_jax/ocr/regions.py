"""Rectangles of a picture, as left, top, right and bottom."""

import math

import numpy as np
from jaxtyping import UInt8

from vitevqa_jax.ocr.tracks import Box

Rect = tuple[int, int, int, int]
Grey = UInt8[np.ndarray, "height width"]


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


def apart(one: Box, other: Box) -> float:
    """The distance between the centres, less what a difference in length explains."""
    across = min(abs(one[0] - other[0]), abs(one[2] - other[2]))
    return math.hypot(across, (one[1] + one[3] - other[1] - other[3]) / 2)


def overlap(one: Box, other: Box) -> float:
    """The area that two boxes share."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    return max(0, width) * max(0, min(one[3], other[3]) - max(one[1], other[1]))
