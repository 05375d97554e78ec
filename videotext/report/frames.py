"""A video's frames at given times, small enough to put in a page."""

import contextlib
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from videotext.io import files, video

_LARGEST = (640, 480)


class Still(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    """Of the video's frame, in whose pixels boxes are given."""


def frames_at(path: files.PathLike, times: Iterable[float]) -> Iterator[tuple[float, video.Frame]]:
    """Each time, in order, with the frame that is on show then. It holds two frames at most."""
    waiting = sorted(set(times), reverse=True)
    with contextlib.closing(video.read_frames(path)) as frames:
        for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
            assert frame is not None
            # The tracks' times are rounded to milliseconds.
            while waiting and (following is None or waiting[-1] < following.time_s - 0.0006):
                yield waiting.pop(), frame
            if not waiting:
                return


def stills(path: files.PathLike, times: Iterable[float]) -> dict[float, Still]:
    found = {}
    for time_s, frame in frames_at(path, times):
        picture, jpeg = Image.fromarray(frame.rgb()), io.BytesIO()
        picture.thumbnail(_LARGEST)
        picture.save(jpeg, "JPEG", quality=80)
        found[time_s] = Still(jpeg.getvalue(), frame.width, frame.height)
    return found
