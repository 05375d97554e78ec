"""Finds the table, and the videos or features beside it, in a user's source."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from etils import epath

from tfds_builders.csmv.storage import features
from videotext.errors import InputError, listing
from videotext.features import ids, records
from videotext.io import files, video

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".txt")
_USUAL_STEMS = ("labels", "comments")
_NO_FOLDERS = (".npy", *_TABLE_SUFFIXES, *video.SUFFIXES)
_MAX_DEPTH = 2

_Found = TypeVar("_Found")


def find_table(source: epath.Path) -> epath.Path:
    """The source if it is a file; else its only table, or the one named labels or comments."""
    if not source.is_dir():
        return source
    names = {path.name for path in source.iterdir()}
    found = sorted(
        source / name
        for name in names
        if name.lower().endswith(_TABLE_SUFFIXES)
        and not name.startswith((".", "~$"))  # Excel's lock file
        and not name.lower().endswith((".info.json", "readme.txt", records.FILE_NAME))
        and f"{Path(name).stem}.onnx" not in names
    )
    for choice in (found, *([p for p in found if p.stem.lower() == s] for s in _USUAL_STEMS)):
        if len(choice) == 1:
            return choice[0]
    if found:
        raise InputError(
            f"{source} holds several tables. Name one as the source:\n{listing(found)}"
        )
    raise InputError(
        f"{source} holds no table of labelled comments. Put labels.csv in it, with the columns "
        "video_id, comment, opinion and emotion, or name the table itself as the source."
    )


def find_features(root: epath.Path, wanted: Collection[str]) -> tuple[epath.Path, int]:
    """The folder with features for most of the wanted videos, and for how many."""

    def files_in(folder: epath.Path) -> dict[str, epath.Path]:
        names = features.file_names({path.name for path in folder.iterdir()}, wanted)
        return {video_id: folder for video_id, found in names.items() if found}

    found = _fullest(root, files_in)
    return next(iter(found.values()), root), len(found)


def find_videos(root: epath.Path, wanted: Collection[str]) -> Mapping[str, Path]:
    """The wanted videos of the folder that has most of them. A picture is a video too."""

    def videos_in(folder: epath.Path) -> dict[str, Path]:
        try:
            present = ids.videos_in(folder, wanted)
        except InputError:
            if any(path.stem in wanted and _is_video(path) for path in folder.iterdir()):
                raise
            return {}
        return {video_id: present[video_id] for video_id in wanted if video_id in present}

    def rank(found: dict[str, Path]) -> tuple[int, ...]:
        # Else thumbnails, or one video's frames 1.jpg and 2.jpg, could pass for the videos.
        return sum(not video.is_picture(path) for path in found.values()), len(found)

    return {} if files.is_remote(root) else _fullest(root, videos_in, rank)


def _is_video(path: epath.Path) -> bool:
    return path.suffix.lower() in video.SUFFIXES


def _fullest(
    root: epath.Path,
    look: Callable[[epath.Path], dict[str, _Found]],
    rank: Callable[[dict[str, _Found]], Any] = len,
) -> dict[str, _Found]:
    found = {folder: there for folder in _folders(root) if (there := look(folder))}
    most = max(map(rank, found.values()), default=None)
    fullest = [folder for folder in found if rank(found[folder]) == most]
    depth = min((len(folder.parts) for folder in fullest), default=0)
    nearest = [folder for folder in fullest if len(folder.parts) == depth]
    if len(nearest) > 1:
        raise InputError(
            f"Each of these folders has files for the table's videos. Keep one in {root}, or move "
            f"the table into one:\n{listing(nearest)}"
        )
    return found[nearest[0]] if nearest else {}


def _folders(folder: epath.Path, depth: int = 0) -> Iterator[epath.Path]:
    try:
        entries = sorted(folder.iterdir())
    except PermissionError:
        return
    yield folder
    for path in entries if depth < _MAX_DEPTH else ():
        is_litter = path.name.startswith(".") or path.name == "__MACOSX"
        if not is_litter and path.suffix.lower() not in _NO_FOLDERS and path.is_dir():
            yield from _folders(path, depth + 1)
