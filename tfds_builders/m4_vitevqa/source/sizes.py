"""Decides which frame size a video's pixel boxes refer to, and checks them against it."""

import math
from collections.abc import Sequence

from tfds_builders.m4_vitevqa.source import layout, ocr
from videotext.errors import InputError

Size = tuple[int, int]

# Resizing rounds the sides, often to a multiple of 16.
_SHAPE_TOLERANCE = 0.05


def of_boxes(found: layout.VideoFiles, decoded: Size) -> Size:
    """The annotated size, which still holds once a video is resized; else the decoded one."""
    if not found.sizes:
        return decoded
    path = found.get("frames") or found.get("video")
    if len(found.sizes) > 1:
        given = " and ".join(f"{width} x {height}" for width, height in found.sizes)
        raise InputError(
            f"The questions on {path} give the sizes {given}. Correct their video_width and "
            "video_height."
        )
    [(width, height)] = found.sizes
    if _same_shape(decoded, (height, width)) and not _same_shape(decoded, (width, height)):
        raise InputError(
            f"{path} is {decoded[0]} x {decoded[1]} upright, but its questions say {width} x "
            f"{height}. Rotate it to match its OCR, or correct video_width and video_height."
        )
    return width, height


def count_outside(found: layout.VideoFiles, boxes: Sequence[ocr.Box], size: Size) -> int:
    """How many boxes miss the frame. Some may stray, but most refute an annotated size."""
    width, height = size
    outside = sum(x0 >= width or y0 >= height or x1 < 0 or y1 < 0 for x0, y0, x1, y1 in boxes)
    if found.sizes and 2 * outside > len(boxes):
        raise InputError(
            f"{found.get('ocr')} has {outside} of its {len(boxes)} boxes outside the {width} x "
            f"{height} frame. Give the size it was made at as video_width and video_height."
        )
    return outside


def _same_shape(one: Size, other: Size) -> bool:
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=_SHAPE_TOLERANCE)
