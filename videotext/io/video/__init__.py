"""Streams upright frames, with their times, from a video file, a folder of frames or a picture."""

# ruff: noqa: F401  (the names that other packages take from here)

import contextlib
import dataclasses
import hashlib
import itertools
import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from videotext import extras
from videotext.io import files
from videotext.io.video import pictures
from videotext.io.video.frames import FOLDER_FPS, Frame, Pixels, Size, VideoInfo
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

_ROUNDING_S = 0.0006  # Stored times are rounded to milliseconds.


def probe(path: files.PathLike) -> VideoInfo:
    """Describes a video, decoding only its first frame and any at which the size may change."""
    first, local = next(read_frames(path)), local_path(path)
    if stills := _pictures_of(local):
        return VideoInfo(first.width, first.height, len(stills) / FOLDER_FPS, len(stills))
    index = _module("packet_index").index_of(local)
    return VideoInfo(first.width, first.height, index.seconds, index.frames)


def identify(path: files.PathLike) -> tuple[str, VideoInfo]:
    """Its `content_hash` and its `probe`. Both are remembered until the file is touched."""

    def look() -> Any:
        info = probe(path)  # What is over the limits is refused before all of it is hashed.
        return content_hash(path), dataclasses.astuple(info)

    local = local_path(path)
    states = [one.stat() for one in _pictures_of(local) or [local]]
    stamp = [(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in states]
    name = hashlib.sha256(repr((local.resolve(), stamp)).encode()).hexdigest()[:32]
    # A second change within one tick of the file system's clock would leave the same stamp.
    changed_s = max(one.st_ctime for one in states)
    is_settled = time.time() - changed_s > (2.0 if changed_s.is_integer() else 0.02)
    digest, info = (
        files.cached_json(files.cache_dir("hashes") / name, look) if is_settled else look()
    )
    return digest, VideoInfo(*info)


def read_frames(path: files.PathLike) -> Generator[Frame, None, None]:
    """Yields every frame in order as a player shows it, all at one size, holding one at a time.

    Raises InputError for a file that is unreadable or over the limits. Damage in the middle or a
    missing end is raised when it is reached, after the frames before it.
    """
    stills = _pictures_of(local := local_path(path))
    return pictures.play(local, stills) if stills else _module("playback").play(local)


def frames_at(path: files.PathLike, times: Iterable[float]) -> Iterator[tuple[float, Frame]]:
    """Each time, in order, with the frame that is on show then. It holds two frames at most."""
    local, waiting = local_path(path), sorted(set(times), reverse=True)
    if not _pictures_of(local):
        for frame in _module("playback").jump(
            local, [at_s + _ROUNDING_S for at_s in reversed(waiting)]
        ):
            yield waiting.pop(), frame
    if not waiting:
        return
    with contextlib.closing(read_frames(path)) as played:
        for frame, following in itertools.pairwise(itertools.chain(played, [None])):
            assert frame is not None
            while waiting and (following is None or waiting[-1] + _ROUNDING_S < following.time_s):
                yield waiting.pop(), frame
            if not waiting:
                return


def _pictures_of(path: Path) -> list[Path]:
    if path.is_dir():
        return frames_in(path)
    return [path] if is_picture(path) else []


def _module(name: str) -> ModuleType:
    """What uses PyAV is imported late, since the datasets use this package without it."""
    return extras.require(f"videotext.io.video.{name}", "video")
