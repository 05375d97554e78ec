"""`extract`: videos or pictures in, one VIDEO_ID.npy of features each out."""

import contextlib
import errno
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np
import tqdm
from etils import epath

from videotext.errors import InputError, listing
from videotext.features import backbone_kinds, batching, ids, records
from videotext.features.backbone import Backbone, Features
from videotext.io import files, video

_log = logging.getLogger(__name__)
_SOURCES = ".sources"  # for each .npy, what it was made from; extractor.json has the format version
# A note without it is an earlier version's, whose features are right only for an ordinary video.
_ADJUSTED = b"adjusted\n"
_LOG_EVERY_S = 10


def extract(
    videos: files.PathLike, output: files.PathLike, backbone: files.PathLike | None = None
) -> int:
    """Extracts what `output` lacks or what has changed, and returns the number of videos.

    If a video is bad, it finishes the others and then raises InputError.
    """
    found, folder = ids.without_table(videos), files.absolute(output)
    _recorded_in(folder)  # before a backbone is downloaded
    model = backbone_kinds.open_backbone(backbone)
    with _locked(folder):
        recorded = _recorded_in(folder)
        if recorded not in (None, model.extractor):
            raise InputError(
                f"{folder} holds features from {recorded}, and these would be from "
                f"{model.extractor}. Give that as --backbone, or choose another --output."
            )
        files.write_json(folder / records.FILE_NAME, (recorded or model.extractor).to_json())
        made, faults = _update(folder, found, model)
    _log.info(
        "Extracted %s video(s) with %s into %s; %s were there already.",
        f"{made:,}",
        model.extractor.name,
        folder,
        f"{len(found) - len(faults) - made:,}",
    )
    if faults:
        raise InputError(
            f"{len(faults):,} of {len(found):,} videos could not be read:\n{listing(faults)}"
        )
    return len(found)


def _recorded_in(folder: epath.Path) -> records.Extractor | None:
    """The extractor of the features that the folder holds, if it holds any."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --output.")
    recorded = records.of_folder(folder)
    if not any(path.suffix == ".npy" for path in folder.iterdir()):
        return None
    if recorded is None:
        raise InputError(
            f"{folder} holds .npy files and no {records.FILE_NAME}, so their extractor is not "
            "known. Choose another --output."
        )
    return recorded


@contextlib.contextmanager
def _locked(folder: epath.Path) -> Iterator[None]:
    (folder / _SOURCES).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if not files.is_remote(folder):
            lock = filelock.FileLock(os.fspath(folder / _SOURCES / ".lock"), blocking=False)
            try:
                stack.enter_context(lock)
            except filelock.Timeout:
                raise InputError(
                    f"Another `extract` is writing to {folder}. Wait for it."
                ) from None
        yield


def _update(folder: epath.Path, found: dict[str, Path], model: Backbone) -> tuple[int, list[str]]:
    """How many videos had to be extracted, and the faults of those that could not be."""
    faults: dict[str, str] = {}
    origins: dict[str, str] = {}

    @contextlib.contextmanager
    def noting_faults(video_id: str) -> Iterator[None]:
        try:
            yield
        except InputError as fault:
            faults[video_id] = str(fault)
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            faults[video_id] = f"{found[video_id]} has too long a name. Shorten it."

    for video_id in tqdm.tqdm(found, "Checking", unit="video", delay=2, disable=None):
        with noting_faults(video_id):
            origin = f"{video.content_hash(found[video_id])} {model.extractor.digest}"
            if not _is_current(folder, video_id, origin, found[video_id]):
                origins[video_id] = origin
    each = batching.features_of(model, {video_id: found[video_id] for video_id in origins})
    for video_id, made in _with_progress(each, len(origins)):
        with noting_faults(video_id):
            if isinstance(made, InputError):
                raise made
            _write(folder, video_id, origins[video_id], made)
    return len(origins.keys() - faults.keys()), [faults[each] for each in sorted(faults)]


def _with_progress(results: Iterator[batching.Result], total: int) -> Iterator[batching.Result]:
    """Shows a bar on a terminal. A log gets a line after the first video, and then now and then."""
    bar = tqdm.tqdm(results, total=total, unit="video", delay=2, disable=None)
    due = 0.0
    for done, result in enumerate(bar, 1):
        yield result
        if bar.disable and done < total and time.monotonic() >= due:
            _log.info("Done with %s of %s videos.", f"{done:,}", f"{total:,}")
            due = time.monotonic() + _LOG_EVERY_S


def _state(origin: str, target: epath.Path) -> bytes:
    return f"{origin} {target.stat().length}\n".encode()


def _is_current(folder: epath.Path, video_id: str, origin: str, source: Path) -> bool:
    target, note = folder / f"{video_id}.npy", folder / _SOURCES / video_id
    if not target.exists() or not note.exists():
        return False
    noted, state = note.read_bytes(), _state(origin, target)
    if noted == state and not video.is_adjusted(source):
        note.write_bytes(noted := state + _ADJUSTED)
    return noted == state + _ADJUSTED


def _write(folder: epath.Path, video_id: str, origin: str, features: Features) -> None:
    target, note = folder / f"{video_id}.npy", folder / _SOURCES / video_id
    note.unlink(missing_ok=True)
    with files.atomic_writer(target) as file:
        np.save(file, features)
    note.write_bytes(_state(origin, target) + _ADJUSTED)
