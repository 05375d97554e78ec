"""Matches the OCR's frame numbers to the video's frames, since some copies sample 10 a second."""

import logging
import re
from collections.abc import Sequence

from videotext.errors import InputError, listing
from videotext.io.video import VideoInfo

logger = logging.getLogger(__name__)

SPARE_FRAMES = 3
"""Decoders disagree about a video's last few frames."""
EARLY = 0.55
"""OCR of every second frame, or of fewer, ends before this share of the video."""

_NAMED = re.compile(
    r"(?<![a-z])fps[_-]?([0-9]{1,3})(?![0-9])|(?<![0-9.])([0-9]{1,3})[_-]?fps", re.I
)
_ENOUGH_VIDEOS, _MOST = 5, 0.9
_CURE = (
    "If the OCR was sampled at 10 frames a second, put fps10 in its folder's name. If it has the "
    "videos' own rate, name that, as in OCR_fps30."
)


def named_in(folders: Sequence[str]) -> int:
    """The rate in the last of the names that gives one, such as fps10_frames; else 0."""
    matches = [match for folder in folders if (match := _NAMED.search(folder))]
    return int(matches[-1][1] or matches[-1][2]) if matches else 0


def step(ocr_fps: int, ocr_frames: int, video: VideoInfo, video_fps: int) -> float:
    """How many of the video's frames pass between two of the OCR's."""
    if abs(video.frame_count - ocr_frames) <= SPARE_FRAMES or not video.duration_s:
        return 1.0
    return (video_fps or video.frame_count / video.duration_s) / ocr_fps


def check(early: Sequence[str], unbroken: Sequence[str], videos: int, is_named: bool) -> None:
    """`early` are those of the videos with text whose OCR ends early.

    One video's text may just end, but not every video's. `unbroken` files list every frame.
    """
    are_most = len(early) >= _MOST * videos
    if are_most and videos >= _ENOUGH_VIDEOS and not is_named:
        raise InputError(
            f"The OCR of {len(early):,} of {videos:,} videos ends by about the video's middle, so "
            f"its frames do not seem to be the video's. {_CURE}\n{listing(early, 5)}"
        )
    if doubtful := early if are_most else sorted({*early} & {*unbroken}):
        logger.warning(
            "These videos' OCR ends by about their middle. %s\n%s", _CURE, listing(doubtful, 5)
        )
