"""Matches OCR to its video, in frame rate and frame size, and refuses what does not fit."""

import logging
import math
import re
from collections.abc import Collection, Mapping, Sequence

from videotext.errors import InputError, listing
from videotext.io.video import VideoInfo

logger = logging.getLogger(__name__)

Size = tuple[int, int]

EVERY_FRAME = -1
"""The rate of OCR that numbers the video's own frames, however many a second those are."""
SPARE_FRAMES = 3
"""Decoders disagree about a video's last few frames."""

_NAMED_RATE = re.compile(
    r"(?<![a-z])fps[_-]?([0-9]{1,3})(?![0-9])|(?<![0-9.])([0-9]{1,3})[_-]?fps|every_frame", re.I
)
_EARLY = 0.55  # OCR of every second frame, or of fewer, ends before this share of the video
_MOST = 0.9
_SHAPE_TOLERANCE = 0.05  # resizing rounds the sides, often to a multiple of 16


def rate_named_in(folders: Sequence[str]) -> int:
    """The rate in the last of the names that gives one, such as fps10_frames; else 0."""
    matches = [match for folder in folders if (match := _NAMED_RATE.search(folder))]
    return int(matches[-1][1] or matches[-1][2] or EVERY_FRAME) if matches else 0


def step(ocr_fps: int, ocr_frames: int, video: VideoInfo, video_fps: int) -> float:
    """How many of the video's frames pass between two of the OCR's."""
    as_many = abs(video.frame_count - ocr_frames) <= SPARE_FRAMES
    if ocr_fps in (0, EVERY_FRAME) or as_many or not video.duration_s:
        return 1.0
    return (video_fps if video_fps > 0 else video.frame_count / video.duration_s) / ocr_fps


def size_of_boxes(path: object, annotated: Sequence[Size], decoded: Size) -> Size:
    """The annotated size, which still holds once a video is resized; else the decoded one."""
    if len(annotated) > 1:
        given = " and ".join(f"{width} x {height}" for width, height in annotated)
        raise InputError(
            f"The questions on {path} give the sizes {given}. Correct their video_width and "
            "video_height."
        )
    [(width, height)] = annotated or [decoded]
    if _same_shape(decoded, (height, width)) and not _same_shape(decoded, (width, height)):
        raise InputError(
            f"{path} is {decoded[0]} x {decoded[1]} upright, but its questions say {width} x "
            f"{height}. Rotate it to match its OCR, or correct video_width and video_height."
        )
    return width, height


def _same_shape(one: Size, other: Size) -> bool:
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=_SHAPE_TOLERANCE)


def lie_outside(boxes: Sequence[Sequence[float]], size: Size) -> bool:
    """A tracker may follow a few boxes out of the frame, but not many."""
    width, height = size
    outside = sum(x0 >= width or y0 >= height or x1 < 0 or y1 < 0 for x0, y0, x1, y1 in boxes)
    return outside > (1 - _MOST) * len(boxes)


def signs_of_rate(reached: float, frames: int, lists_all: bool, is_named: bool) -> dict[str, bool]:
    """A file that lists every frame, even those without text, must reach the video's end."""
    return {
        "short": lists_all and reached < _MOST * frames - SPARE_FRAMES,
        "early": not is_named and reached < _EARLY * frames,
    }


def check(signs: Mapping[str, Collection[str]], numbers_own_frames: bool) -> None:
    """`signs` are those of each video that has text."""
    outside, resized, short, early = (
        [video_id for video_id, found in signs.items() if sign in found]
        for sign in ("outside", "resized", "short", "early")
    )
    # One video's text may just end, but not every video's.
    doubtful = early if early and len(early) >= _MOST * len(signs) else short
    if doubtful and not numbers_own_frames:
        raise InputError(
            f"The OCR of {len(doubtful):,} of {len(signs):,} videos ends well before the video "
            "does, so its frames may not be the video's. If it was sampled at 10 frames a second, "
            "put fps10 in its folder's name, and do likewise for a folder of frames. If it numbers "
            f"the videos' own frames, name its folder OCR_every_frame.\n{listing(doubtful, 5)}"
        )
    if outside:
        raise InputError(
            "Over a tenth of these videos' OCR boxes lie outside the frame. Give the size that the "
            f"OCR was made at as the questions' video_width and video_height:\n{listing(outside)}"
        )
    if resized:
        logger.info("%s resized video(s) have their boxes scaled to fit.", f"{len(resized):,}")
