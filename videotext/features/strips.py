"""A strip of frames that spans a video's first steps, for a report."""

import contextlib
import itertools

import numpy as np
from PIL import Image

from videotext.features import windows
from videotext.io import files

_HEIGHT, _WIDTH, _MAX_FRAMES = 80, 880, 24


def strip(path: files.PathLike, steps: int) -> Image.Image:
    """Whole frames side by side, each from the middle of its share of the time."""
    with contextlib.closing(windows.resampled(path)) as frames:
        frame = next(frames)
        count = min(max(round(_WIDTH / _HEIGHT * frame.height / frame.width), 1), _MAX_FRAMES)
        ticks = ((np.arange(count) + 0.5) * steps * windows.WINDOW / count).astype(int)
        tiles = []
        for gap in np.diff(ticks, prepend=0):
            for frame in itertools.islice(frames, gap):  # noqa: B007  (the last, if the video ends)
                pass
            tiles.append(frame.rgb((_WIDTH // count, _HEIGHT)))
    return Image.fromarray(np.hstack(tiles))


def thumbnail(path: files.PathLike) -> Image.Image:
    """The first frame, small."""
    with contextlib.closing(windows.resampled(path)) as frames:
        frame = next(frames)
        width = min(max(round(2 * _HEIGHT * frame.width / frame.height), 1), _WIDTH)
        return Image.fromarray(frame.rgb((width, 2 * _HEIGHT)))
