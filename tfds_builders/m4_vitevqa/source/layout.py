"""Finds each video's files by pattern, since copies of the gated release are laid out variously."""

import collections
import dataclasses
import os
import re
from collections.abc import Callable, Collection, Iterator

from etils import epath

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa.source import alignment
from videotext.errors import InputError, listing
from videotext.io import files
from videotext.io.video import PICTURE_SUFFIXES, VIDEO_SUFFIXES

USUAL_PATHS = {
    "video": "Video/{}.mp4",
    "frames": "Video/frames/{}/",
    "ocr": "OCR/{}.json",
    "appearance": "Feature/OCR_FRCN/{}/",
    "objects": "Feature/OBJ/{}/",
    "clips": "Feature/S3D/{}.npy",
}
FOLDER_ROLES = ("frames", "appearance", "objects")

_MAX_DEPTH = 6
_PART_OF_LAYOUT = re.compile(
    "video|frame|img|ocr|feat|frcn|appearance|obj|s3d|annot", re.IGNORECASE
)
_FILE_SUFFIXES = (*VIDEO_SUFFIXES, ".json", ".npy", ".jpg", ".png")


@dataclasses.dataclass(frozen=True)
class VideoFiles:
    """Where one video's data lies: a path for each role of USUAL_PATHS that was found."""

    video_id: str
    paths: dict[str, str]
    sizes: tuple[tuple[int, int], ...] = ()
    """Each different width and height that the video's questions give."""
    lacks: tuple[str, ...] = ()
    """Of "video" and "appearance", those that the source has for none of its videos."""
    ocr_fps: int = 0
    frames_fps: int = 0
    """The rates that the names of the OCR's and the frames' folders give; 0 where they do not."""

    def get(self, role: str) -> epath.Path | None:
        return files.absolute(self.paths[role]) if role in self.paths else None

    def stamp(self) -> str:
        """Changes when one of the files does. It reads none of them, and survives a move."""
        stamps: list[object] = []
        for role, path in sorted(self.paths.items()):
            if role not in FOLDER_ROLES:
                stamps.append([role, _stat(path)])
            elif files.is_remote(path):  # A request for each frame's file would take days.
                stamps.append([role, [name for name, _ in entries(path)]])
            else:
                stamps.append([role, [(one, _stat(f"{path}/{one}")) for one, _ in entries(path)]])
        if self.ocr_fps:
            stamps.append([self.ocr_fps, self.frames_fps])
        return fingerprints.of_values([self.video_id, *stamps])


def entries(folder: files.PathLike) -> list[tuple[str, bool]]:
    """The names in a folder, each with whether it is a folder, less what systems hide there."""
    if files.is_remote(folder):
        found = [
            (path.name, not path.name.lower().endswith(_FILE_SUFFIXES) and path.is_dir())
            for path in epath.Path(folder).iterdir()
        ]
    else:
        with os.scandir(folder) as scan:
            found = [(entry.name, entry.is_dir()) for entry in scan]
    hidden = (".", "__MACOSX", "lost+found")
    return sorted(entry for entry in found if not entry[0].startswith(hidden))


def json_files(source: epath.Path) -> list[epath.Path]:
    """The JSON files that could be annotations. Folders of per-video data are not searched."""
    # ViTXT-GQA's ground_annotation has parts of the splits, under names like the whole ones'.
    bulky = re.compile(r"[0-9]+|frames?|ocr.*|features?|obj.*|s3d|ground_ann.*", re.IGNORECASE)
    walk = _walk(source, (), lambda names: [name for name in names if not bulky.fullmatch(name)])
    return [
        source.joinpath(*parts)
        for parts, is_folder in walk
        if not is_folder and parts[-1].lower().endswith(".json")
    ]


def find_videos(source: epath.Path, video_ids: Collection[str], task: str) -> list[VideoFiles]:
    """Each video's files, in the order given."""
    wanted = set(video_ids)

    def worth_entering(names: list[str]) -> list[str]:
        if wanted.isdisjoint(names):
            return names
        # The rest are other videos' folders, each with hundreds of files.
        return [name for name in names if name not in wanted and _PART_OF_LAYOUT.match(name)]

    found: dict[str, dict[str, list[tuple[str, ...]]]] = {
        video_id: collections.defaultdict(list) for video_id in video_ids
    }
    for parts, is_folder in _walk(source, (), worth_entering):
        video_id, suffix = (parts[-1], "/") if is_folder else os.path.splitext(parts[-1])
        role = _role(parts[:-1], suffix.lower()) if video_id in wanted else None
        if role and not _holds_other_data(source.joinpath(*parts), role):
            found[video_id][role].append(parts)
    present = {role for roles in found.values() for role in roles}
    if present.isdisjoint({"video", "frames", "ocr"}):
        examples = (path.format(next(iter(video_ids))) for path in USUAL_PATHS.values())
        raise InputError(
            f"{source} has none of the {len(wanted):,} videos that the questions name. For the "
            f"questions alone, prepare m4_vitevqa/{task}_annotations. Else name the folder of the "
            f"unpacked download, with paths like these:\n{listing(examples)}"
        )
    has = {"video": present & {"video", "frames"}, "appearance": "appearance" in present}
    return _choose(source, found, tuple(role for role in has if not has[role]))


def _holds_other_data(path: epath.Path, role: str) -> bool:
    """Names mislead: TEA's hier_ocr has no appearance, and fps10_video_vit_feat no frames."""
    suffixes = {"appearance": (".npy",), "frames": PICTURE_SUFFIXES}.get(role)
    if suffixes is None:
        return False
    names = [name.lower() for name, _ in entries(path)]
    return bool(names) and not any(name.endswith(suffixes) for name in names)


def _choose(
    source: epath.Path, found: dict[str, dict[str, list[tuple[str, ...]]]], lacks: tuple[str, ...]
) -> list[VideoFiles]:
    videos, doubles = [], []
    for video_id, roles in found.items():
        if "video" in roles:
            roles.pop("frames", None)
        paths, fps = {}, {}
        for role, candidates in roles.items():
            best = max(map(_preference, candidates))
            chosen = [one for one in candidates if _preference(one) == best]
            paths[role] = str(source.joinpath(*chosen[0]))
            fps[role] = alignment.rate_named_in(chosen[0][:-1])
            if len(chosen) > 1:
                doubles.append(" and ".join(str(source.joinpath(*one)) for one in chosen))
        videos.append(
            VideoFiles(video_id, paths, (), lacks, fps.get("ocr", 0), fps.get("frames", 0))
        )
    if doubles:
        raise InputError(
            f"These could each be meant. Move all but one out of {source}:\n{listing(doubles)}"
        )
    return videos


def _preference(parts: tuple[str, ...]) -> tuple[bool, ...]:
    """Prefers a folder that says what it holds, anything to a pickle, and then the release's own
    rate and recogniser to ViTXT-GQA's 10 frames a second and CLIP-OCR."""
    named = any(re.search("ocr|video|frame", part, re.IGNORECASE) for part in parts[-2:-1])
    is_pickle, is_clips = parts[-1].lower().endswith(".npy"), "clipocr" in "/".join(parts).lower()
    return named, not is_pickle, alignment.rate_named_in(parts[:-1]) <= 0, not is_clips


def _role(folders: tuple[str, ...], suffix: str) -> str | None:
    if suffix in VIDEO_SUFFIXES:
        return "video"
    if suffix == ".json":
        return "ocr"
    patterns = {
        "/": {"objects": "obj", "appearance": "ocr|frcn|appearance", "frames": "frame|video|img"},
        ".npy": {"clips": "s3d", "ocr": "ocr"},
    }.get(suffix, {})
    for folder in reversed(folders):
        for role, pattern in patterns.items():
            if re.search(pattern, folder, re.IGNORECASE):
                return role
    return None


def _walk(
    root: epath.Path, parts: tuple[str, ...], enter: Callable[[list[str]], list[str]]
) -> Iterator[tuple[tuple[str, ...], bool]]:
    listed = entries(root.joinpath(*parts))
    for name, is_folder in listed:
        yield (*parts, name), is_folder
    if len(parts) < _MAX_DEPTH:
        for name in enter([name for name, is_folder in listed if is_folder]):
            yield from _walk(root, (*parts, name), enter)


def _stat(path: str) -> tuple[int, int] | None:
    try:
        if files.is_remote(path):
            remote = epath.Path(path).stat()
            return remote.length, remote.mtime
        local = os.stat(path)
    except FileNotFoundError:  # A broken link, which is reported with the other faulty files.
        return None
    return local.st_size, local.st_mtime_ns
