"""Compares the strokes of text in several pictures, whatever moves behind them."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

Grey = UInt8[np.ndarray, "height width"]

SAME = 0.2
"""The most `change` that is put down to the background."""

_FAINT = 0.3  # of the text's contrast: what is fainter belongs to the background


def strokes(patches: Sequence[Grey]) -> Float32[np.ndarray, "patches height width"]:
    """The thin, strong marks in a patch of text, then in other patches of the same place."""
    span = (min(patches[0].shape) // 8 * 2 + 3,) * 2
    marks = np.stack([one.astype(np.float32) - cv2.blur(one, span) for one in patches])
    faint = _FAINT * float(np.percentile(np.abs(marks[0]), 98))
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


def nearer_to_first(patches: Sequence[Grey]) -> list[bool]:
    """Whether each patch is more like the first than like the last."""
    marks = strokes(patches)
    first, last = (np.square(marks - end).sum((1, 2)) for end in (marks[0], marks[-1]))
    return (first < last).tolist()
