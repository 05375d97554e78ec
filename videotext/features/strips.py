"""A strip of frames that spans a video's first steps, for a report."""

import numpy as np
from PIL import Image

from videotext.features import windows
from videotext.io import files, video

_HEIGHT, _WIDTH, _MAX_FRAMES = 80, 880, 24


def strip(path: files.PathLike, steps: int) -> Image.Image:
    """Whole frames side by side, each from the middle of its share of the time."""
    info = video.probe(path)
    count = min(max(round(_WIDTH / _HEIGHT * info.height / info.width), 1), _MAX_FRAMES)
    shown = video.frames_at(path, (np.arange(count) + 0.5) * steps * windows.STEP_S / count)
    return Image.fromarray(np.hstack([frame.rgb((_WIDTH // count, _HEIGHT)) for _, frame in shown]))


def thumbnail(path: files.PathLike) -> Image.Image:
    """The first frame, small."""
    frame = next(video.read_frames(path))
    width = min(max(round(2 * _HEIGHT * frame.width / frame.height), 1), _WIDTH)
    return Image.fromarray(frame.rgb((width, 2 * _HEIGHT)))
