"""Writes what was read as the M4-ViteVQA release has it, for `m4_vitevqa` to be built from."""

import bisect
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from etils import epath
from jaxtyping import Float32

from videotext.errors import InputError
from videotext.io import files, own_files, video
from vitevqa_jax.ocr.tracks import Reading, Track

OCR, APPEARANCE, VIDEOS = "OCR", "Feature/OCR_FRCN", "Video"
AnyPath = TypeVar("AnyPath", Path, epath.Path)

_RECORD = f"{APPEARANCE}/extractor.json"
_EVEN_FRAMES = 1024  # A longer video lists this many frames, evenly spaced.


def extractor_of(root: Path) -> str:
    """The extractor that the folder records, or ""."""
    record = files.read_json(root / _RECORD) if (root / _RECORD).exists() else None
    return str(record.get("extractor")) if isinstance(record, dict) else ""


def claim(root: Path, extractor: str, replaced: Collection[str] = ()) -> None:
    """Records the extractor. OCR and features that were made otherwise must all be `replaced`."""
    record = root / _RECORD
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. With --videos, give a folder as --output.")
    if extractor_of(root) == extractor:
        return
    present = {path for part in (OCR, APPEARANCE) for path in (root / part).glob("[!.]*")}
    going = {path for video_id in replaced for path in (*parts(root, video_id), record)}
    if present - going:
        raise InputError(
            f"{root} holds OCR or appearance features that are not {extractor}'s, and they would "
            "be mixed or overwritten. Choose another --output, or replace them all: give each of "
            "their videos, and --overwrite."
        )
    for path in present:  # All at once, so that a stopped run leaves no mixture.
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    files.write_json(record, {"extractor": extractor})


def parts(root: AnyPath, video_id: str) -> tuple[AnyPath, AnyPath]:
    """A video's folder of features and its OCR file, in the order in which they are written."""
    return root / APPEARANCE / video_id, root / OCR / f"{video_id}.json"


def is_unrecorded(root: epath.Path, video_id: str) -> bool:
    """Whether a video has OCR, with no record to say whether it has been edited."""
    _, ocr = parts(root, video_id)
    return ocr.exists() and not own_files.record_path(ocr, root).exists()


def edited(root: epath.Path, video_ids: Iterable[str]) -> Iterator[epath.Path]:
    for folder, ocr in (parts(root, video_id) for video_id in video_ids):
        if ocr.exists():  # Features alone are what a stopped run left.
            yield from (path for path in (folder, ocr) if own_files.is_foreign(path, root))


def write(
    root: Path, video_id: str, reading: Reading, appearance: Float32[np.ndarray, "tracks width"]
) -> dict[str, str]:
    """Writes a video's OCR and features, and returns their paths by role. Frames count from 1."""
    shown = _tracks_by_frame(reading)
    folder, ocr = parts(root, video_id)
    ocr.unlink(missing_ok=True)  # It is written last, so it never stands beside other features.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    written: dict[tuple[int, ...], Path] = {}
    for frame, indices in shown.items():
        path = folder / f"{frame + 1}.npy"
        if not (indices in written and _link(written[indices], path)):
            np.save(path, appearance[list(indices)])
            written[indices] = path
    entries = {
        frame + 1: [_entry(index, reading.tracks[index], frame) for index in indices]
        for frame, indices in shown.items()
    }
    files.write_text(ocr, json.dumps(entries))
    return {"ocr": str(ocr), "appearance": str(folder)}


def place_video(root: Path, video_id: str, source: Path) -> None:
    """Makes the video a part of the folder, by a link wherever it can."""
    inside = Path(os.path.abspath(source)).is_relative_to(os.path.abspath(root))
    if video.is_picture(source):  # In any other folder, it could be some video's frame.
        if source.parent.resolve() == root.resolve() and source.stem == video_id:
            return
    elif inside or source.parent.resolve().is_relative_to(root.resolve()):
        return
    name = f"frames/{video_id}" if source.is_dir() else video_id + source.suffix
    target = root / VIDEOS / name
    if target.exists():
        if target.samefile(source) or video.content_hash(target) == video.content_hash(source):
            return
        raise InputError(f"{target} is another video than {source}. Remove or rename one.")
    target.unlink(missing_ok=True)  # a link whose video has moved
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() or not _link(source.resolve(), target):
        target.symlink_to(source.resolve())


def _link(existing: Path, new: Path) -> bool:
    try:
        os.link(existing, new)
    except OSError:  # Another file system, or one without hard links.
        return False
    return True


def _tracks_by_frame(reading: Reading) -> dict[int, tuple[int, ...]]:
    """Each track's first and last frames are listed, and the middle one, which M4C reads."""
    count = reading.frame_count
    ends = [frame for track in reading.tracks for frame in (track.first_frame, track.last_frame)]
    frames = sorted({*range(0, count, -(-count // _EVEN_FRAMES)), count // 2, *ends})
    shown: dict[int, list[int]] = {frame: [] for frame in frames}
    for index, track in enumerate(reading.tracks):
        start = bisect.bisect_left(frames, track.first_frame)
        for frame in frames[start : bisect.bisect_right(frames, track.last_frame)]:
            shown[frame].append(index)
    return {frame: tuple(indices) for frame, indices in shown.items() if indices}


def _entry(index: int, track: Track, frame: int) -> dict[str, Any]:
    left, top, right, bottom = track.box_at(frame)
    points = [left, top, right, top, right, bottom, left, bottom]
    return {"points": points, "ID": index, "ocr": track.text}
