"""Finds the table, and the videos or features beside it, in a user's source."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from etils import epath

from tfds_builders import folders
from videotext.comment_data import features
from videotext.errors import InputError, listing
from videotext.features import ids, records
from videotext.io import files, video

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".txt")
_USUAL_STEMS = ("labels", "comments")
_MAX_DEPTH = 2


def find_table(source: epath.Path) -> epath.Path:
    """The source if it is a file; else its only table, or the one named labels or comments."""
    if not source.is_dir():
        return source
    names = folders.names_in(source)
    found = [
        source / name
        for name in names
        if name.lower().endswith(_TABLE_SUFFIXES)
        and not name.startswith("~$")  # Excel's lock file
        and not name.lower().endswith((".info.json", "readme.txt", records.FILE_NAME))
        and f"{Path(name).stem}.onnx" not in names
    ]
    if not found:
        raise InputError(
            f"{source} holds no table of labelled comments. Put labels.csv in it, with the columns "
            "video_id, comment, opinion and emotion, or name the table itself as the source."
        )
    for stem in _USUAL_STEMS:
        if len(usual := [path for path in found if path.stem.lower() == stem]) == 1:
            return usual[0]
    return folders.nearest(found, f"{source} holds several tables. Name one as the source")


def find_videos_or_features(
    table: epath.Path, wanted: Collection[str], prefers_videos: bool
) -> epath.Path | Mapping[str, Path]:
    """The folder of features, or else each video's file."""
    counts = {
        folder: sum(map(bool, features.file_names(set(names), wanted).values()))
        for folder, _, names in folders.walk(table.parent, _MAX_DEPTH)
    }
    with_features = _fullest({folder: count for folder, count in counts.items() if count})
    if with_features and counts[with_features] == len(wanted) and not prefers_videos:
        return with_features
    videos = {} if files.is_remote(table) else find_videos(table.parent, wanted)
    if len(videos) == len(wanted):
        return videos
    if with_features and counts[with_features] > len(videos):
        return with_features
    raise InputError(
        f"{len(wanted) - len(videos):,} of {len(wanted):,} videos of {table} have no "
        "file. Put ID.mp4 or ID.jpg, or features as ID.npy, for all of them beside the table "
        f"or in one folder there:\n{listing(each for each in wanted if each not in videos)}"
    )


def find_videos(root: epath.Path, wanted: Collection[str]) -> Mapping[str, Path]:
    """The wanted videos of the folder that has most of them. A picture is a video too."""
    found, ranks = {}, {}
    for folder, _, names in folders.walk(root, _MAX_DEPTH):
        try:
            present = ids.videos_in(folder, wanted)
        except InputError:
            if any(
                x.stem in wanted and x.suffix.lower() in video.SUFFIXES for x in map(Path, names)
            ):
                raise
            continue
        if there := {video_id: present[video_id] for video_id in wanted if video_id in present}:
            # By count alone, thumbnails or one video's frames could pass for the videos.
            moving = sum(not video.is_picture(path) for path in there.values())
            found[folder], ranks[folder] = there, (moving, len(there))
    return found[fullest] if (fullest := _fullest(ranks)) else {}


def _fullest(ranks: Mapping[epath.Path, Any]) -> epath.Path | None:
    best = max(ranks.values(), default=None)
    fullest = [folder for folder, rank in ranks.items() if rank == best]
    advice = "Each of these folders has the table's videos. Keep one, or move the table into one"
    return folders.nearest(fullest, advice) if fullest else None
