"""Streams upright frames, with their times, from a video file, a folder of frames or a picture."""

import contextlib
import dataclasses
import functools
import hashlib
import re
import struct
from collections.abc import Callable, Generator
from pathlib import Path
from types import ModuleType

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from videotext import extras
from videotext.errors import InputError, listing
from videotext.io import files

VIDEO_SUFFIXES = (".mp4", ".mov", ".webm", ".mkv", ".gif", ".avi", ".m4v")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
SUFFIXES = (*VIDEO_SUFFIXES, *PICTURE_SUFFIXES)
FOLDER_FPS = 30.0

Pixels = UInt8[np.ndarray, "height width 3"]
Size = tuple[int, int]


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
    """The upright size, and the length that the header promises (0 where it gives none)."""

    width: int
    height: int
    duration_s: float
    frame_count: int


def probe(path: files.PathLike, limits: Limits = DEFAULT_LIMITS) -> VideoInfo:
    """Describes a video, decoding only its first frame."""
    with contextlib.closing(read_frames(path, limits)) as frames:
        first = next(frames)
    local = _local(path)
    if local.is_dir():
        count = len(_pictures(local))
        return VideoInfo(first.width, first.height, count / FOLDER_FPS, count)
    if is_picture(local):
        return VideoInfo(first.width, first.height, 1 / FOLDER_FPS, 1)
    containers = _containers()
    with containers.open_video(local) as (container, stream):
        seconds = containers.duration(container)
        count = stream.frames or round(seconds * (stream.average_rate or 0))
    return VideoInfo(first.width, first.height, seconds, count)


def read_frames(
    path: files.PathLike, limits: Limits = DEFAULT_LIMITS, folder_fps: float = FOLDER_FPS
) -> Generator[Frame, None, None]:
    """Yields every frame in order, all at the first one's size, holding one at a time.

    Raises InputError for a file that is unreadable or over the limits. Damage in the middle or a
    missing end is raised when it is reached, after the frames before it.
    """
    local = _local(path)
    if local.is_dir():
        return _read_folder(local, limits, folder_fps)
    return _read_still(local, limits) if is_picture(local) else _read_file(local, limits)


def is_picture(path: files.PathLike) -> bool:
    """Whether this is a picture's file, which is read as a video of one frame."""
    local = Path(path).expanduser()
    return local.suffix.lower() in PICTURE_SUFFIXES and not local.is_dir()


def pictures_in(path: files.PathLike) -> list[Path]:
    """The pictures that lie directly in a folder. A file has none."""
    local = _local(path)
    return list(filter(_is_picture, _entries(local))) if local.is_dir() else []


def find_videos(path: files.PathLike) -> dict[str, Path]:
    """The videos at `path` by id, which is a file's name less its suffix, or a folder's name.

    `path` is one video, or a folder that holds video files or folders of frames.
    """
    local = _local(path)
    if local.is_file():
        return {local.stem: local}
    entries = [entry for entry in _entries(local) if not entry.name.startswith(".")]
    by_id: dict[str, list[Path]] = {}
    for entry in entries:
        if entry.suffix.lower() in VIDEO_SUFFIXES and not entry.is_dir():
            by_id.setdefault(entry.stem, []).append(entry)
    if doubles := [" and ".join(map(str, same)) for same in by_id.values() if len(same) > 1]:
        raise InputError(f"These videos have the same id. Rename one of each:\n{listing(doubles)}")
    found = {entry.name: entry for entry in entries if _holds_frames(entry)}
    found |= {video_id: same[0] for video_id, same in by_id.items()}
    if found:
        return dict(sorted(found.items()))
    if _holds_frames(local):
        return {local.resolve().name: local}
    raise InputError(
        f"{path} holds no videos ({', '.join(VIDEO_SUFFIXES)}) and no folders of frames. "
        "Name the folder that they are in."
    )


def video_of(folder: files.PathLike, video_id: str) -> Path:
    """The video with this id in `folder`; yt-dlp's `TITLE [ID].mp4` counts too."""
    if video_id in ("", ".", "..") or re.search(r"[/\\\0]", video_id):
        raise InputError(f"video_id {video_id!r} must be a file's name, without a folder.")
    local = _local(folder)
    usual = [local / f"{video_id}{suffix}" for suffix in VIDEO_SUFFIXES]
    with contextlib.suppress(OSError, ValueError):  # Such as a name that is too long.
        if len(present := [path for path in usual if path.is_file()]) == 1:
            return present[0]  # Without listing a large folder for every id.
    found = find_videos(local)
    if video_id in found:
        return found[video_id]
    for name, path in found.items():
        if video_id == path.name or name.endswith(f"[{video_id}]"):
            return path
    raise InputError(f"{folder} has no video {video_id!r}. Add {video_id}.mp4, or correct the id.")


def content_hash(path: files.PathLike) -> str:
    """The SHA-256 of a video's bytes, or of its frames' in order. Names play no part."""
    local = _local(path)
    try:
        if local.is_dir():
            parts = "".join(content_hash(picture) for picture in _pictures(local))
            return hashlib.sha256(parts.encode()).hexdigest()
        with local.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except PermissionError:
        raise InputError(f"{path} may not be read. Change its permissions.") from None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except PermissionError:
        raise InputError(f"{folder} may not be read. Change its permissions.") from None


def _is_picture(path: Path) -> bool:
    return is_picture(path) and not path.name.startswith(".")


def _holds_frames(path: Path) -> bool:
    try:
        return any(map(_is_picture, path.iterdir()))
    except OSError:  # A file, or a folder such as lost+found.
        return False


def _containers() -> ModuleType:
    """Imported late, since the datasets use this module in installs that lack PyAV."""
    extras.require("av", "video")
    from videotext.io import containers

    return containers


def _local(path: files.PathLike) -> Path:
    if files.is_remote(path):
        raise InputError(f"{path} is a URL. Download the video and give the file's path.")
    local = Path(path).expanduser()
    if not local.is_file() and not local.is_dir():
        raise InputError(f"There is no video file or folder of frames at {path}. Check the path.")
    return local


def _read_file(path: Path, limits: Limits) -> Generator[Frame, None, None]:
    containers = _containers()
    with containers.open_video(path) as (container, stream):
        limits.check(path, containers.stored_size(stream), containers.duration(container))
        step = 1 / float(stream.average_rate or FOLDER_FPS)
        time_s = 0.0
        for index, picture in enumerate(containers.decode(container, stream, path)):
            if index == 0:
                start = picture.time or 0.0
                orientation = containers.Orientation.of(picture)
                width, height = orientation.size((picture.width, picture.height))
            elif picture.time is None or picture.time - start <= time_s:
                time_s += step
            else:
                time_s = picture.time - start
            # A header may leave out the length, or understate it.
            limits.check(path, (picture.width, picture.height), time_s)
            pixels = functools.partial(containers.convert, picture, orientation)
            yield Frame(index, time_s, width, height, pixels)


def _read_still(path: Path, limits: Limits) -> Generator[Frame, None, None]:
    image = _upright(path, limits)
    yield Frame(0, 0.0, *image.size, functools.partial(_scaled, image))


def _read_folder(folder: Path, limits: Limits, fps: float) -> Generator[Frame, None, None]:
    pictures = _pictures(folder)
    size = _upright(pictures[0], limits).size
    limits.check(folder, size, len(pictures) / fps)
    for index, path in enumerate(pictures):
        yield Frame(index, index / fps, *size, functools.partial(_read_picture, path, limits))


def _pictures(folder: Path) -> list[Path]:
    """A folder's pictures, with the numbers in their names sorted as numbers."""

    def order(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.stem.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    pictures = pictures_in(folder)
    if not pictures:
        raise InputError(f"{folder} holds no frames. Put 1.jpg, 2.jpg and so on in it.")
    return sorted(pictures, key=order)


def _upright(path: Path, limits: Limits) -> Image.Image:
    """The picture in RGB, as a viewer shows it."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "BMP")) as stored:
            limits.check(path, stored.size, 0)
            image = ImageOps.exif_transpose(stored)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} is not a readable picture ({error}). Copy it again, or save it as JPEG or PNG."
        ) from None
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # else dark text would lie on black
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _scaled(image: Image.Image, size: Size) -> Pixels:
    return np.array(image.resize(size, Image.Resampling.BILINEAR))


def _read_picture(path: Path, limits: Limits, size: Size) -> Pixels:
    return _scaled(_upright(path, limits), size)
