"""Streams upright frames, with their times, from a video file, a folder of frames or a picture."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from types import ModuleType

from videotext import extras
from videotext.errors import InputError
from videotext.io import display, files, stills
from videotext.io.display import Pixels, Size
from videotext.io.video_files import (
    PICTURE_SUFFIXES,
    SUFFIXES,
    VIDEO_SUFFIXES,
    content_hash,
    find_videos,
    frames_in,
    is_picture,
    local_path,
    pictures_in,
    video_of,
)

__all__ = [
    "DEFAULT_LIMITS",
    "FOLDER_FPS",
    "PICTURE_SUFFIXES",
    "SUFFIXES",
    "VIDEO_SUFFIXES",
    "Frame",
    "Limits",
    "Pixels",
    "Size",
    "VideoInfo",
    "content_hash",
    "find_videos",
    "frames_at",
    "is_adjusted",
    "is_picture",
    "pictures_in",
    "probe",
    "read_frames",
    "video_of",
]

FOLDER_FPS = 30.0
_ROUNDING_S = 0.0006  # Stored times are rounded to milliseconds.


@dataclasses.dataclass(frozen=True)
class Limits:
    """The longest video and the largest frame (8K) that are decoded."""

    seconds: float = 2 * 60 * 60
    pixels: int = 8192 * 4320

    def check(self, path: Path, size: Size, seconds: float) -> None:
        if size[0] * size[1] > self.pixels:
            raise InputError(
                f"{path} has frames of {size[0]} x {size[1]}, over the limit of "
                f"{self.pixels:,} pixels. Scale it down."
            )
        if seconds > self.seconds:
            raise InputError(
                f"{path} is longer than the limit of {self.seconds:,g} seconds. Cut it into parts."
            )


DEFAULT_LIMITS = Limits()


@dataclasses.dataclass(frozen=True)
class Frame:
    """One frame. Its pixels are converted only when asked for, so skipping a frame is cheap."""

    index: int
    time_s: float
    """Seconds since the first frame."""
    width: int
    height: int
    _pixels: Callable[[Size], Pixels] = dataclasses.field(repr=False, compare=False)

    def rgb(self, size: Size | None = None) -> Pixels:
        """The upright picture, scaled to (width, height) if that is given."""
        return self._pixels(size or (self.width, self.height))


@dataclasses.dataclass(frozen=True)
class VideoInfo:
    """The size of the frames, and the length (0 where a header should give it, and does not)."""

    width: int
    height: int
    duration_s: float
    frame_count: int


def probe(path: files.PathLike, limits: Limits = DEFAULT_LIMITS) -> VideoInfo:
    """Describes a video, decoding only its first frame and any at which the size may change."""
    with contextlib.closing(read_frames(path, limits)) as frames:
        first = next(frames)
    local = local_path(path)
    if local.is_dir():
        count = len(frames_in(local))
        return VideoInfo(first.width, first.height, count / FOLDER_FPS, count)
    if is_picture(local):
        return VideoInfo(first.width, first.height, 1 / FOLDER_FPS, 1)
    survey = _playback().survey(local, limits.check)
    return VideoInfo(first.width, first.height, survey.seconds, survey.frames)


def read_frames(
    path: files.PathLike, limits: Limits = DEFAULT_LIMITS, folder_fps: float = FOLDER_FPS
) -> Generator[Frame, None, None]:
    """Yields every frame in order as a player shows it, all at one size, holding one at a time.

    Raises InputError for a file that is unreadable or over the limits. Damage in the middle or a
    missing end is raised when it is reached, after the frames before it.
    """
    local = local_path(path)
    if local.is_dir():
        return _read_folder(local, limits, folder_fps)
    return _read_still(local, limits) if is_picture(local) else _read_file(local, limits)


def frames_at(path: files.PathLike, times: Iterable[float]) -> Iterator[tuple[float, Frame]]:
    """Each time, in order, with the frame that is on show then. It holds two frames at most."""
    local, waiting = local_path(path), sorted(set(times), reverse=True)
    if not local.is_dir() and not is_picture(local):
        wanted = [time_s + _ROUNDING_S for time_s in reversed(waiting)]
        for index, time_s, size, pixels in _playback().jump(local, DEFAULT_LIMITS.check, wanted):
            yield waiting.pop(), Frame(index, time_s, size[0], size[1], pixels)
        if not waiting:
            return
    with contextlib.closing(read_frames(path)) as frames:
        for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
            assert frame is not None
            while waiting and (following is None or waiting[-1] + _ROUNDING_S < following.time_s):
                yield waiting.pop(), frame
            if not waiting:
                return


def is_adjusted(path: files.PathLike) -> bool:
    """Whether its size, pixels' shape, HDR or transparency call for an adjustment.

    Earlier versions made none of these, so what they cached of such a video is wrong.
    """
    local, check = local_path(path), DEFAULT_LIMITS.check
    if not local.is_dir() and not is_picture(local):
        return _playback().is_adjusted(local, check)
    pictures = frames_in(local) if local.is_dir() else [local]
    return len(stills.sizes(pictures, check)) > 1 or any(
        stills.needs_darker_ground(picture, check) for picture in pictures
    )


def _playback() -> ModuleType:
    """Imported late, since the datasets use this module in installs that lack PyAV."""
    extras.require("av", "video")
    from videotext.io import playback

    return playback


def _read_file(path: Path, limits: Limits) -> Generator[Frame, None, None]:
    with contextlib.closing(_playback().play(path, limits.check)) as shown:
        for index, (time_s, (width, height), pixels) in enumerate(shown):
            yield Frame(index, time_s, width, height, pixels)


def _read_still(path: Path, limits: Limits) -> Generator[Frame, None, None]:
    image = display.opaque(stills.upright(path, limits.check))
    yield Frame(0, 0.0, *image.size, functools.partial(display.scaled, image))


def _read_folder(folder: Path, limits: Limits, fps: float) -> Generator[Frame, None, None]:
    pictures = frames_in(folder)
    first = stills.upright(pictures[0], limits.check).size
    limits.check(folder, first, len(pictures) / fps)
    canvas = display.canvas({first, *stills.sizes(pictures, limits.check)})
    limits.check(folder, canvas, 0)
    for index, path in enumerate(pictures):
        pixels = functools.partial(_read_picture, path, limits, canvas)
        yield Frame(index, index / fps, *canvas, pixels)


def _read_picture(path: Path, limits: Limits, canvas: Size, size: Size) -> Pixels:
    image = display.opaque(stills.upright(path, limits.check))
    return display.fitted(functools.partial(display.scaled, image), image.size, canvas, size)
