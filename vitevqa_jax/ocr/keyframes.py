"""Chooses the frames that the OCR reads: few, but one in any 0.4 seconds of the video."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from jaxtyping import UInt8

from videotext.io import video

LONGEST_GAP_S = 0.36
GLIMPSE_GAP_S = 0.08
MOST_PIXELS = 1920 * 1080

Grey = UInt8[np.ndarray, "height width"]


@dataclasses.dataclass(frozen=True)
class Moment:
    """A frame's place in the video."""

    frame: int
    time_s: float
    until_s: float
    """When the next frame replaces it."""


class View:
    """A frame, converted when it is first needed, and scaled down if it is over full HD."""

    def __init__(self, frame: video.Frame, until_s: float) -> None:
        self.frame, self.moment = frame, Moment(frame.index, frame.time_s, until_s)
        scale = min(1.0, (MOST_PIXELS / (frame.width * frame.height)) ** 0.5)
        self.size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))

    @functools.cached_property
    def rgb(self) -> video.Pixels:
        return self.frame.rgb(self.size)

    @functools.cached_property
    def grey(self) -> Grey:
        """Slightly blurred, so that a shift by part of a pixel changes little."""
        return cv2.GaussianBlur(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), (3, 3), 0)


def choose(
    frames: Iterable[video.Frame], duration_s: float = 0.0
) -> Iterator[tuple[View, list[View], bool]]:
    """Each frame to look at, glimpses of those skipped before it, and whether it is the last.

    The last frame stays until the header's `duration_s`; without one, as long as the one before.
    """
    looked_s = kept_s = -np.inf
    glimpses: list[View] = []
    shown_s = 1 / video.FOLDER_FPS
    for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        shown_s = following.time_s - frame.time_s if following else shown_s
        is_held = following is None and duration_s > frame.time_s
        view = View(frame, duration_s if is_held else frame.time_s + shown_s)
        if following is None or following.time_s - looked_s > LONGEST_GAP_S:
            yield view, glimpses, following is None
            looked_s, kept_s, glimpses = frame.time_s, frame.time_s, []
        elif following.time_s - kept_s > GLIMPSE_GAP_S:
            glimpses.append(view)
            kept_s = frame.time_s
