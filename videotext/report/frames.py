"""A video's frames at given times, small enough to put in a page."""

import io
from collections.abc import Iterable
from typing import NamedTuple

from PIL import Image

from videotext.io import files, video


class Still(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    """Of the video's frame, in whose pixels boxes are given."""


def stills(
    path: files.PathLike, times: Iterable[float], largest: tuple[int, int] = (640, 480)
) -> dict[float, Still]:
    found = {}
    for time_s, frame in video.frames_at(path, times):
        picture, jpeg = Image.fromarray(frame.rgb()), io.BytesIO()
        picture.thumbnail(largest)
        picture.save(jpeg, "JPEG", quality=80)
        found[time_s] = Still(jpeg.getvalue(), frame.width, frame.height)
    return found
