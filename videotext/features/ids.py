"""The ids that a table may use for a file, and whether pictures are frames or videos."""

import collections
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from videotext.errors import InputError, listing
from videotext.io import files, video

_YT_DLP_NAME = re.compile(r".*\[([^\[\]]+)\]", re.DOTALL)
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_COLLECTIONS = ("videos", "pictures", "images", "photos")  # no one video is called that


def bracketed(names: Iterable[str]) -> dict[str, str]:
    """The names that end in `[ID]`, as yt-dlp's do, by each id that only one of them has."""
    by_id = collections.defaultdict(list)
    for name in names:
        if match := _YT_DLP_NAME.fullmatch(name):
            by_id[match[1]].append(name)
    return {video_id: same[0] for video_id, same in by_id.items() if len(same) == 1}


def videos_in(folder: files.PathLike, wanted: Collection[str] = ()) -> Mapping[str, Path]:
    """A folder's videos under all of their ids. Ids are looked up, and never joined to a path.

    A picture is a video if one of `wanted` names it and no video, so a thumbnail does not count.
    """
    videos = _under_all_ids(video.find_videos(folder))
    if not (others := [video_id for video_id in wanted if video_id not in videos]):
        return videos
    pictures = _pictures_by_stem(folder)
    if doubles := [pictures[each] for each in others if len(pictures.get(each, ())) > 1]:
        raise InputError(
            "These pictures have the same id. Rename one of each, or give the ids with their "
            f"suffixes:\n{listing(' and '.join(map(str, same)) for same in doubles)}"
        )
    stills = _under_all_ids(_by_id(pictures))
    if not (named := {each: stills[each] for each in others if each in stills}):
        return videos
    # A folder whose pictures are videos is not itself one, and its name may be a picture's id.
    return stills if Path(folder).expanduser() in videos.values() else named | videos


def without_table(folder: files.PathLike, stored: Collection[str] = ()) -> dict[str, Path]:
    """Each video and picture once, by id. `stored` is the ids that the output holds already."""
    videos, pictures = video.find_videos(folder), _pictures_by_stem(folder)
    if pictures and Path(folder).expanduser() in videos.values():
        if not are_frames(folder):
            videos = {}
        elif any("frame" in stem.lower() for stem in pictures) or videos.keys() & stored:
            return videos
        else:
            raise InputError(
                f"The numbered pictures in {folder} may be one video's frames, or may each stand "
                "alone. If they stand alone, call the folder (or a link to it) `pictures`. If they "
                "are frames, put it in another folder, and give that one as --videos."
            )
    stills = _by_id({stem: same for stem, same in pictures.items() if stem not in videos})
    return dict(sorted((stills | videos).items()))


def are_frames(folder: files.PathLike) -> bool:
    """Whether a folder's pictures are one numbered series, but for a few such as `cover.jpg`."""
    stems = [path.stem.lower() for path in video.pictures_in(folder)]
    numbered = [_LAST_NUMBER.sub("/", stem) for stem in stems if _LAST_NUMBER.search(stem)]
    if len(set(numbered)) != 1 or 2 * len(numbered) <= len(stems):
        return False
    name = files.absolute(folder).name.lower()
    return name not in _COLLECTIONS or ("frame" in numbered[0] and name != "pictures")


def _pictures_by_stem(folder: files.PathLike) -> dict[str, list[Path]]:
    by_stem: dict[str, list[Path]] = {}
    for path in video.pictures_in(folder):
        by_stem.setdefault(path.stem, []).append(path)
    return by_stem


def _by_id(by_stem: Mapping[str, list[Path]]) -> dict[str, Path]:
    """`a.jpg` and `a.png` keep their suffixes."""
    return {
        path.name if len(same) > 1 else stem: path
        for stem, same in by_stem.items()
        for path in same
    }


def _under_all_ids(found: dict[str, Path]) -> dict[str, Path]:
    by_bracket = {video_id: found[name] for video_id, name in bracketed(found).items()}
    return by_bracket | {path.name: path for path in found.values()} | found
