"""Chooses the frames that the OCR reads: one in any 0.4 seconds, and one of any briefer caption."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from videotext.io import video
from vitevqa_jax.ocr.regions import Grey, Rect, around
from vitevqa_jax.ocr.tracks import Box

LONGEST_GAP_S = 0.36
GLIMPSE_GAP_S = 0.081
MOST_PIXELS = 1920 * 1080

_SKETCH_PIXELS = 640 * 360
_NOISE, _CONTRAST = 12, 40  # of 255
_SHORT_WORD, _LEAST_STROKES = (24, 12), 0.2  # a window in a sketch, and the share of it in ink
_REPEAT_S = 0.055  # A change of frame rate repeats pictures for less long.
_LONG_FRAME_S = 0.101  # A caption of 0.2 s may be in only one such frame.


@dataclasses.dataclass(frozen=True)
class Moment:
    """A frame's place in the video."""

    frame: int
    time_s: float
    until_s: float
    """When the next frame replaces it."""


class View:
    """A frame or a region of it, converted when first needed, and scaled down if over full HD."""

    def __init__(self, frame: video.Frame, until_s: float, region: Box | None = None) -> None:
        self.frame, self.moment = frame, Moment(frame.index, frame.time_s, until_s)
        scale = min(1.0, (MOST_PIXELS / (frame.width * frame.height)) ** 0.5)
        self.whole = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
        self._to_frame = np.divide((frame.width, frame.height), self.whole)
        corners = np.reshape(region or (0, 0, frame.width, frame.height), (2, 2)) / self._to_frame
        self._corner = np.minimum(corners[0].round().astype(int), np.subtract(self.whole, 1))
        width, height = np.maximum(1, corners[1].round().astype(int) - self._corner).tolist()
        self.size = width, height
        self.skipped: View | None = None
        """A frame between this and the glimpse or keyframe before it."""

    def in_frame(self, points: np.ndarray) -> Rect:
        """The box round these (x, y) of the view, in pixels of the whole frame."""
        size = self.frame.width, self.frame.height
        return around((points + self._corner) * self._to_frame, size)

    @functools.cached_property
    def rgb(self) -> video.Pixels:
        (left, top), (width, height) = self._corner, self.size
        return self.frame.rgb(self.whole)[top : top + height, left : left + width]

    @functools.cached_property
    def grey(self) -> Grey:
        """Slightly blurred, so that a shift by part of a pixel changes little."""
        return cv2.GaussianBlur(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), (3, 3), 0)

    @functools.cached_property
    def sketch(self) -> Grey:
        step = round((self.whole[0] * self.whole[1] / _SKETCH_PIXELS) ** 0.5)
        return np.ascontiguousarray(self.grey[:: max(1, step), :: max(1, step)])


def choose(
    frames: Iterable[video.Frame], duration_s: float = 0.0, region: Box | None = None
) -> Iterator[tuple[View, list[View], bool]]:
    """Each frame to look at, glimpses of those skipped before it, and whether it is the last.

    The last frame stays until the header's `duration_s`; without one, as long as the one before.
    """
    looked: View | None = None
    skipped: View | None = None
    kept_s = -np.inf
    glimpses: list[View] = []
    shown_s = 1 / video.FOLDER_FPS
    for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        shown_s = following.time_s - frame.time_s if following else shown_s
        is_held = following is None and duration_s > frame.time_s
        view = View(frame, duration_s if is_held else frame.time_s + shown_s, region)
        view.skipped = skipped
        if not (looked and following) or following.time_s - looked.moment.time_s > LONGEST_GAP_S:
            if looked and (at := _brief_caption(looked, glimpses, view)) is not None:
                yield glimpses[at], glimpses[:at], False
                glimpses = glimpses[at + 1 :]
            yield view, glimpses, following is None
            looked, kept_s, glimpses, skipped = view, frame.time_s, [], None
        elif following.time_s - kept_s > GLIMPSE_GAP_S:
            glimpses.append(view)
            kept_s, skipped = frame.time_s, None
        elif frame.time_s - kept_s <= GLIMPSE_GAP_S / 2 or not skipped:
            view.skipped, skipped = None, view


def _brief_caption(before: View, glimpses: Sequence[View], after: View) -> int | None:
    """The glimpse with the most strokes that come, stand still and go between the keyframes."""
    best, most = None, 255 * _LEAST_STROKES
    for at, glimpse in enumerate(glimpses):
        sketch, moment = glimpse.sketch, glimpse.moment
        later = (one for one in glimpses if one.moment.time_s - moment.time_s > _REPEAT_S)
        earlier, after_it = (before, *glimpses[:at]), (*glimpses[at + 1 :], after)
        marks = _differs(sketch, earlier) & _differs(sketch, after_it)
        if moment.until_s - moment.time_s < _LONG_FRAME_S:
            marks &= cv2.absdiff(sketch, next(later, after).sketch) < _NOISE
        marks &= cv2.morphologyEx(sketch, cv2.MORPH_GRADIENT, np.ones((3, 3))) > _CONTRAST
        density = cv2.blur(255 * marks.view(np.uint8), _SHORT_WORD)
        if density.max() > most:
            best, most = at, density.max()
    return best


def _differs(sketch: Grey, others: Sequence[View]) -> np.ndarray:
    differences = (cv2.absdiff(sketch, one.sketch) for one in others)
    return functools.reduce(cv2.max, differences) > _CONTRAST
