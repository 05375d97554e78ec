"""Finds each video's files by pattern, since copies of the gated release are laid out variously."""

import collections
import dataclasses
import os
import re
from collections.abc import Mapping

from etils import epath

from tfds_builders import fingerprints, folders
from tfds_builders.m4_vitevqa.source import alignment
from videotext.errors import InputError, listing
from videotext.io import files
from videotext.io.video import PICTURE_SUFFIXES, VIDEO_SUFFIXES

MAX_DEPTH = 6
USUAL_PATHS = {
    "video": "Video/{}.mp4",
    "frames": "Video/frames/{}/",
    "ocr": "OCR/{}.json",
    "appearance": "Feature/OCR_FRCN/{}/",
    "objects": "Feature/OBJ/{}/",
    "clips": "Feature/S3D/{}.npy",
}
# By an entry's suffix ("/" for a folder): its roles, and what a folder above it is called for each.
_ROLES = {
    "/": {"objects": "obj", "appearance": "ocr|frcn|appearance", "frames": "frame|video|img"},
    ".npy": {"clips": "s3d", "ocr": "ocr"},
    ".json": {"ocr": ""},
    **{suffix: {"video": ""} for suffix in VIDEO_SUFFIXES},
    **{suffix: {"picture": ""} for suffix in PICTURE_SUFFIXES},
}
_PART_OF_LAYOUT = re.compile("video|frame|img|ocr|feat|frcn|appearance|obj|s3d|annot", re.I)

Parts = tuple[str, ...]  # of a path inside the source


@dataclasses.dataclass(frozen=True)
class VideoFiles:
    """Where one video's data lies: a path for each role of USUAL_PATHS that was found."""

    video_id: str
    paths: dict[str, str]
    sizes: tuple[alignment.Size, ...] = ()
    """Each different width and height that the video's questions give."""
    lacks: tuple[str, ...] = ()
    """Of "video" and "appearance", those that the source has for none of its videos."""
    ocr_fps: int = 0
    frames_fps: int = 0
    """The rates that the names of the OCR's and the frames' folders give; 0 where they do not."""

    def path(self, role: str) -> epath.Path:
        if role not in self.paths:
            raise InputError(f"{USUAL_PATHS[role].format(self.video_id)} is missing. Add it.")
        return files.absolute(self.paths[role])

    def stamp(self) -> str:
        """Changes when one of the files does. It reads none of them, and survives a move."""
        stamps: list[object] = []
        for role, path in sorted(self.paths.items()):
            if role not in _ROLES["/"]:
                stamps.append([role, _stat(path)])
            elif files.is_remote(path):  # A request for each frame's file would take days.
                stamps.append([role, folders.names_in(self.path(role))])
            else:
                names = folders.names_in(self.path(role))
                stamps.append([role, [(name, _stat(f"{path}/{name}")) for name in names]])
        if self.ocr_fps:
            stamps.append([self.ocr_fps, self.frames_fps])
        return fingerprints.of_values([self.video_id, *stamps])


def find_videos(
    source: epath.Path, sizes: Mapping[str, set[alignment.Size]], task: str
) -> list[VideoFiles]:
    """The files of each video that has an entry in `sizes`, in order of id."""
    found = _candidates(source, sorted(sizes))
    for roles in found.values():  # A picture is a video of one frame, but a thumbnail is not.
        pictures = [x for x in roles.pop("picture", ()) if x[:-1] in ((), ("Video",))]
        if pictures and roles.keys().isdisjoint({"video", "frames"}):
            roles["video"] = pictures
    present = {role for roles in found.values() for role in roles}
    if present.isdisjoint({"video", "frames", "ocr"}):
        examples = (path.format(min(sizes)) for path in USUAL_PATHS.values())
        raise InputError(
            f"{source} has none of the {len(sizes):,} videos that the questions name. For the "
            f"questions alone, prepare m4_vitevqa/{task}_annotations. Else name the folder of the "
            f"unpacked download, with paths like these:\n{listing(examples)}"
        )
    if "frames" in present:
        present.add("video")
    lacks = tuple(role for role in ("video", "appearance") if role not in present)
    videos, doubles = [], []
    for video_id, roles in found.items():
        if "video" in roles:
            roles.pop("frames", None)
        paths, fps = {}, collections.defaultdict[str, int](int)
        for role, candidates in roles.items():
            best = max(candidates, key=_preference)
            tied = [source.joinpath(*x) for x in candidates if _preference(x) == _preference(best)]
            if len(tied) > 1:
                doubles.append(" and ".join(map(str, tied)))
            paths[role], fps[role] = str(tied[0]), alignment.rate_named_in(best[:-1])
        given = tuple(sorted(sizes[video_id]))
        videos.append(VideoFiles(video_id, paths, given, lacks, fps["ocr"], fps["frames"]))
    if doubles:
        raise InputError(
            f"These could each be meant. Move all but one out of {source}:\n{listing(doubles)}"
        )
    return videos


def _candidates(source: epath.Path, video_ids: list[str]) -> dict[str, dict[str, list[Parts]]]:
    """For each video, all that could fill each role."""
    found: dict[str, dict[str, list[Parts]]] = {video_id: {} for video_id in video_ids}
    for folder, inner, names in folders.walk(source, MAX_DEPTH):
        above = folder.parts[len(source.parts) :]
        entries = [(x, x, "/") for x in inner] + [(x, *os.path.splitext(x)) for x in names]
        entries += [(x, x, "/") for x in names if x in found and (folder / x).is_dir()]  # id a.png
        for name, stem, suffix in entries:
            role = _role(above, suffix.lower()) if stem in found else None
            if role and not _holds_other_data(folder / name, role):
                found[stem].setdefault(role, []).append((*above, name))
        if found.keys() & inner:  # the rest are other videos' folders, each with hundreds of files
            inner[:] = [name for name in inner if name not in found and _PART_OF_LAYOUT.match(name)]
    return found


def _role(above: Parts, suffix: str) -> str | None:
    for folder in (*reversed(above), ""):
        for role, pattern in _ROLES.get(suffix, {}).items():
            if re.search(pattern, folder, re.IGNORECASE):
                return role
    return None


def _holds_other_data(path: epath.Path, role: str) -> bool:
    """Names mislead: TEA's hier_ocr has no appearance, and fps10_video_vit_feat no frames."""
    suffixes = {"appearance": (".npy",), "frames": PICTURE_SUFFIXES}.get(role, ())
    names = folders.names_in(path) if suffixes else []
    return bool(names) and not any(name.lower().endswith(suffixes) for name in names)


def _preference(parts: Parts) -> tuple[bool, ...]:
    """Prefers a folder that says what it holds, anything to a pickle, and then the release's own
    rate and recogniser to ViTXT-GQA's 10 frames a second and CLIP-OCR."""
    named = any(re.search("ocr|video|frame", part, re.IGNORECASE) for part in parts[-2:-1])
    is_pickle, is_clips = parts[-1].lower().endswith(".npy"), "clipocr" in "/".join(parts).lower()
    return named, not is_pickle, alignment.rate_named_in(parts[:-1]) <= 0, not is_clips


def _stat(path: str) -> tuple[int, int] | None:
    try:
        if files.is_remote(path):
            remote = epath.Path(path).stat()
            return remote.length, remote.mtime
        local = os.stat(path)
    except FileNotFoundError:  # A broken link, which is reported with the other faulty files.
        return None
    return local.st_size, local.st_mtime_ns
