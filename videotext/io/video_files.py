"""Which files and folders are videos, what their ids are, and the hash of their content."""

import contextlib
import hashlib
import re
from pathlib import Path

from videotext.errors import InputError, listing
from videotext.io import files

# A suffix only marks a folder's file as a video. The content decides how it is read.
_USUAL_SUFFIXES = (".mp4", ".mov", ".webm", ".mkv", ".gif", ".avi", ".m4v")
_OTHER_SUFFIXES = (
    *(".ts", ".m2ts", ".mts", ".m2t", ".mpg", ".mpeg", ".vob", ".m2v", ".flv", ".f4v", ".wmv"),
    *(".asf", ".3gp", ".3g2", ".qt", ".ogv", ".mxf", ".dv", ".rm", ".rmvb", ".h264", ".h265"),
)
VIDEO_SUFFIXES = (*_USUAL_SUFFIXES, *_OTHER_SUFFIXES)
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
SUFFIXES = (*VIDEO_SUFFIXES, *PICTURE_SUFFIXES)


def is_picture(path: files.PathLike) -> bool:
    """Whether this is a picture's file, which is read as a video of one frame."""
    local = Path(path).expanduser()
    return local.suffix.lower() in PICTURE_SUFFIXES and not local.is_dir()


def pictures_in(path: files.PathLike) -> list[Path]:
    """The pictures that lie directly in a folder. A file has none."""
    local = local_path(path)
    return list(filter(_is_picture, _entries(local))) if local.is_dir() else []


def find_videos(path: files.PathLike) -> dict[str, Path]:
    """The videos at `path` by id, which is a file's name less its suffix, or a folder's name.

    `path` is one video, or a folder that holds video files or folders of frames. A recording
    beside its converted copy keeps its suffix: `a.ts` beside `a.mp4` has the id `a.ts`.
    """
    local = local_path(path)
    if local.is_file():
        return {local.stem: local}
    entries = [entry for entry in _entries(local) if not entry.name.startswith(".")]
    by_id: dict[str, list[Path]] = {}
    videos = list(filter(_is_video, entries))
    usual = {entry for entry in videos if entry.suffix.lower() in _USUAL_SUFFIXES}
    taken = {entry.stem for entry in usual}
    for entry in videos:
        yields = entry.stem in taken and entry not in usual
        by_id.setdefault(entry.name if yields else entry.stem, []).append(entry)
    if doubles := [" and ".join(map(str, same)) for same in by_id.values() if len(same) > 1]:
        raise InputError(f"These videos have the same id. Rename one of each:\n{listing(doubles)}")
    found = {entry.name: entry for entry in entries if _holds_frames(entry)}
    found |= {video_id: same[0] for video_id, same in by_id.items()}
    if found:
        return dict(sorted(found.items()))
    if _holds_frames(local):
        return {local.resolve().name: local}
    raise InputError(
        f"{path} holds no videos ({', '.join(_USUAL_SUFFIXES)} and others) and no folders of "
        "frames. Name the folder that they are in."
    )


def video_of(folder: files.PathLike, video_id: str) -> Path:
    """The video with this id in `folder`; yt-dlp's `TITLE [ID].mp4` counts too."""
    if video_id in ("", ".", "..") or re.search(r"[/\\\0]", video_id):
        raise InputError(f"video_id {video_id!r} must be a file's name, without a folder.")
    local = local_path(folder)
    with contextlib.suppress(OSError, ValueError):  # Such as a name that is too long.
        named = [local / f"{video_id}{suffix}" for suffix in _USUAL_SUFFIXES]
        if len(present := list(filter(Path.is_file, named))) == 1:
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
    local = local_path(path)
    try:
        if local.is_dir():
            parts = "".join(content_hash(picture) for picture in frames_in(local))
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


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def _is_picture(path: Path) -> bool:
    return is_picture(path) and not path.name.startswith(".")


def _holds_frames(path: Path) -> bool:
    try:
        return any(map(_is_picture, path.iterdir()))
    except OSError:  # A file, or a folder such as lost+found.
        return False


def local_path(path: files.PathLike) -> Path:
    if files.is_remote(path):
        raise InputError(f"{path} is a URL. Download the video and give the file's path.")
    local = Path(path).expanduser()
    if not local.is_file() and not local.is_dir():
        raise InputError(f"There is no video file or folder of frames at {path}. Check the path.")
    return local


def frames_in(folder: Path) -> list[Path]:
    """A folder's pictures, with the numbers in their names sorted as numbers."""

    def order(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.stem.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    pictures = pictures_in(folder)
    if not pictures:
        raise InputError(f"{folder} holds no frames. Put 1.jpg, 2.jpg and so on in it.")
    return sorted(pictures, key=order)
