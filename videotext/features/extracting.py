"""`extract`: videos or pictures in, one VIDEO_ID.npy of features each out."""

import contextlib
import logging
from pathlib import Path

import numpy as np
import tqdm
from etils import epath

from videotext.errors import InputError, listing
from videotext.features import backbone_kinds, ids, records
from videotext.features.backbone import Backbone, Features, digest_of_file
from videotext.io import files, locks, video

_log = logging.getLogger(__name__)
# Holds a note for each ID.npy: the digests of its video and its extractor, its size, `adjusted`
# if frames were shown as a player shows them, and its own digest. A stored note may end early.
_SOURCES = ".sources"


def extract(
    videos: files.PathLike,
    output: files.PathLike,
    backbone: files.PathLike | None = None,
    precision: str = "float32",
) -> int:
    """Extracts what `output` lacks or what has changed, and returns the number of videos.

    If a video is bad, it finishes the others and then raises InputError.
    """
    folder = files.absolute(output)
    recorded = _recorded_in(folder)  # before a backbone is downloaded
    found = ids.without_table(videos, {path.stem for path in folder.glob("*.npy")})
    backbone = backbone or records.hub_name(recorded)
    model = backbone_kinds.open_backbone(backbone, recorded is not None, precision)
    (folder / _SOURCES).mkdir(parents=True, exist_ok=True)
    with locks.held(folder / _SOURCES / ".lock"):
        recorded = _recorded_in(folder)
        if recorded is None:
            files.write_json(folder / records.FILE_NAME, model.extractor.to_json())
        elif recorded != model.extractor:
            raise InputError(
                f"{folder} holds features from {recorded}, and these would be from "
                f"{model.extractor}. Give that as --backbone, or choose another --output."
            )
        made, faults = _update(folder, found, model)
    message = "Extracted %d video(s) with %s into %s; %d were there already."
    _log.info(message, made, model.extractor.name, folder, len(found) - len(faults) - made)
    if faults:
        raise InputError(
            f"{len(faults):,} of {len(found):,} videos could not be extracted:\n{listing(faults)}"
        )
    return len(found)


def _recorded_in(folder: epath.Path) -> records.Extractor | None:
    """The extractor of the features that the folder holds, if it holds any."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --output.")
    recorded = records.of_folder(folder)
    if not any(folder.glob("*.npy")):
        return None
    if recorded is None:
        raise InputError(
            f"{folder} holds .npy files and no {records.FILE_NAME}, so their extractor is not "
            "known. Choose another --output."
        )
    return recorded


def _update(folder: epath.Path, found: dict[str, Path], model: Backbone) -> tuple[int, list[str]]:
    """How many videos had to be extracted, and the faults of those that could not be."""
    faults: dict[str, str] = {}
    origins: dict[str, list[str]] = {}
    for video_id, path in tqdm.tqdm(found.items(), "Checking", unit="video", delay=2, disable=None):
        try:
            origin = [video.content_hash(path), model.digest]
            noted = _note(folder, video_id)
            if noted[:2] != origin or not (noted[3:] or next(video.read_frames(path)).is_plain):
                origins[video_id] = origin
        except InputError as fault:
            faults[video_id] = str(fault)
    for video_id, made in model.features_of({video_id: found[video_id] for video_id in origins}):
        if isinstance(made, InputError):
            faults[video_id] = str(made)
        elif not _write(folder, video_id, origins[video_id], made):
            faults[video_id] = (
                f"{folder / video_id}.npy is not as `extract` wrote it. Move it away."
            )
    return len(origins.keys() - faults.keys()), [faults[each] for each in sorted(faults)]


def _note(folder: epath.Path, video_id: str) -> list[str]:
    """The note's words, if a file of the noted size is there."""
    target, note = folder / f"{video_id}.npy", folder / _SOURCES / video_id
    words = note.read_text().split() if target.exists() and note.exists() else []
    return words if words and words[2:3] == [str(target.stat().length)] else []


def _write(folder: epath.Path, video_id: str, origin: list[str], features: Features) -> bool:
    """False if another's file is in the way. It may be their only copy."""
    target, noted = folder / f"{video_id}.npy", _note(folder, video_id)
    if not target.exists() or (noted and noted[4:] in ([], [digest_of_file(target)])):
        with files.atomic_writer(target) as file:
            np.save(file, features)
    elif not _holds(target, features):  # It does if a run was stopped just before the note.
        return False
    note = f"{' '.join(origin)} {target.stat().length}\nadjusted\n{digest_of_file(target)}\n"
    files.write_text(folder / _SOURCES / video_id, note)
    return True


def _holds(target: epath.Path, features: Features) -> bool:
    with contextlib.suppress(ValueError, EOFError, TypeError), target.open("rb") as file:
        stored = np.lib.format.read_array(file)
        return stored.shape == features.shape and np.allclose(stored, features, atol=1e-3)
    return False
