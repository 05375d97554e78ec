"""Finds the annotations and the features in a source, however it was unpacked."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from etils import epath

from videotext.errors import InputError, listing
from videotext.io import files

RECORDS = "lable_data_dict.json"  # so spelled in the release
SPLIT_FILES = {"train": "train_set.json", "validation": "dev_set.json", "test": "test_set.json"}
LABEL_MAPS = {"opinion": "opinion_label_map.json", "emotion": "emotion_label_map.json"}
FEATURE_KINDS = ("i3d", "r21d", "videomae")

_REQUIRED = (RECORDS, *SPLIT_FILES.values())
_ANNOTATION_NAMES = {*_REQUIRED, f"{RECORDS}.zip", *LABEL_MAPS.values()}
_MAX_DEPTH = 4

# A file's name in the release -> where it was found, for messages, and its content.
AnnotationFiles = dict[str, tuple[str, bytes]]


def find_annotations(source: epath.Path) -> AnnotationFiles | None:
    """The annotation files in a folder or a zip; None if it holds none of them."""
    if not source.is_dir():
        if source.name in _ANNOTATION_NAMES:
            raise InputError(f"{source} is one of several files. Name its folder as the source.")
        with source.open("rb") as file:
            return _annotations_in_zip(file, str(source))
    paths = list(_walk(source))
    folders = {path.parent for path in paths if path.name in _ANNOTATION_NAMES}
    if folders:
        folder = _shallowest({str(folder) for folder in folders}, "annotations")
        named = [path for path in paths if path.name in _ANNOTATION_NAMES]
        here = [path for path in named if str(path.parent) == folder]
        return complete({path.name: (str(path), path.read_bytes()) for path in here}, folder)
    archives = {str(path) for path in paths if re.search(r"anno.*\.zip$", path.name, re.I)}
    return find_annotations(epath.Path(_shallowest(archives, "annotations"))) if archives else None


def complete(found: AnnotationFiles, folder: str) -> AnnotationFiles:
    """Unzips the records and checks that no file is missing. An unzipped copy wins."""
    if RECORDS not in found and f"{RECORDS}.zip" in found:
        where, content = found[f"{RECORDS}.zip"]
        for name, unzipped in _unzip(io.BytesIO(content), where, {RECORDS}).items():
            found = {**found, RECORDS: (f"{where}/{name}", unzipped)}
    if missing := [name for name in _REQUIRED if name not in found]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}. Copy the whole of the release's Comments_Anno."
        )
    return found


def find_features(source: epath.Path, kind: str | None) -> list[epath.Path]:
    """The .npy files of the one folder that holds features of this kind (None: of any kind)."""
    by_folder: dict[str, list[epath.Path]] = {}
    for path in _walk(source) if source.is_dir() else ():
        if path.suffix == ".npy":
            by_folder.setdefault(str(path.parent), []).append(path)
    kinds = {folder: _kind_named(folder.removeprefix(str(source))) for folder in by_folder}
    folders = {folder for folder in by_folder if kind in (None, kinds[folder])}
    folders = folders or {folder for folder in by_folder if kinds[folder] is None}
    if not folders:
        raise InputError(
            f"{source} holds no {kind or 'video'} features. Name a folder that has their .npy "
            "files, unzipped, as the release's visual_feature has."
        )
    return by_folder[_shallowest(folders, "features")]


def _kind_named(relative_folder: str) -> str | None:
    for part in reversed(relative_folder.lower().split("/")):
        letters = re.sub(r"[^a-z0-9]|plus", "", part)  # R(2+1)D, r2plus1d -> r21d
        for kind in FEATURE_KINDS:
            if kind in letters:
                return kind
    return None


def _walk(folder: epath.Path, depth: int = 0) -> Iterator[epath.Path]:
    for path in sorted(folder.iterdir()):
        if _is_litter(path.name):
            continue
        if path.suffix in (".npy", ".json", ".zip", ".mp4"):
            # Asking a bucket about each of 10,000 files would take minutes.
            if files.is_remote(path) or path.exists():
                yield path
        elif depth < _MAX_DEPTH and path.is_dir():
            yield from _walk(path, depth + 1)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _shallowest(places: set[str], what: str) -> str:
    depth = min(place.count("/") for place in places)
    nearest = sorted(place for place in places if place.count("/") == depth)
    if len(nearest) > 1:
        raise InputError(
            f"The source holds several sets of {what}. Name a folder with one:\n{listing(nearest)}"
        )
    return nearest[0]


def _annotations_in_zip(file: IO[bytes], where: str) -> AnnotationFiles | None:
    members = {
        PurePosixPath(where, name): content
        for name, content in _unzip(file, where, _ANNOTATION_NAMES).items()
    }
    if not members:
        return None
    folder = _shallowest({str(path.parent) for path in members}, "annotations")
    here = [path for path in members if str(path.parent) == folder]
    return complete({path.name: (str(path), members[path]) for path in here}, folder)


def _unzip(file: IO[bytes], where: str, names: set[str]) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(file) as archive:
            # Some Windows tools write backslashes.
            members = {name.replace("\\", "/"): name for name in archive.namelist()}
            return {
                path: archive.read(name)
                for path, name in members.items()
                if PurePosixPath(path).name in names and "__MACOSX" not in path
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{where} is not a whole zip file ({error}). If it was cut short, copy it again."
        ) from None
