"""Finds the annotations and the features in a copy of CSMV, however it was unpacked."""

import io
import re
import zipfile
import zlib
from typing import IO

from etils import epath

from tfds_builders import folders
from videotext.errors import InputError
from videotext.io import files

RECORDS = "lable_data_dict.json"  # so spelled in the release
SPLIT_FILES = {"train": "train_set.json", "validation": "dev_set.json", "test": "test_set.json"}

_REQUIRED = (RECORDS, *SPLIT_FILES.values())
_ANNOTATION_NAMES = (*_REQUIRED, f"{RECORDS}.zip")
_FEATURE_KINDS = ("i3d", "r21d", "videomae")
_SEVERAL = "The source holds several sets of {}. Name a folder with one"
_MAX_DEPTH = 4

AnnotationFiles = dict[str, tuple[epath.Path, bytes]]
"""By a file's name in the release: where it was found, for messages, and its content."""


def find_annotations(source: epath.Path) -> AnnotationFiles | None:
    """The annotation files in a folder or a zip; None if it holds none of them."""
    several = _SEVERAL.format("annotations")
    if source.is_dir():
        walk = folders.walk(source, _MAX_DEPTH)
        paths = [folder / x for folder, _, names in walk for x in names if not x.endswith(".npy")]
        contents = {path: path.read_bytes() for path in paths if path.name in _ANNOTATION_NAMES}
        archives = [path for path in paths if re.search(r"anno.*\.zip$", path.name, re.I)]
        if archives and not contents:
            return find_annotations(folders.nearest(archives, several))
    elif source.name in _ANNOTATION_NAMES:
        raise InputError(f"{source} is one of several files. Name its folder as the source.")
    else:
        with source.open("rb") as file:
            contents = _unzipped(source, file)
    if not contents:
        return None
    folder = folders.nearest({path.parent for path in contents}, several)
    contents = {path: content for path, content in contents.items() if path.parent == folder}
    if folder / RECORDS not in contents and (zipped := folder / f"{RECORDS}.zip") in contents:
        contents = _unzipped(zipped, io.BytesIO(contents[zipped])) | contents
    found = {path.name: (path, content) for path, content in contents.items()}
    if missing := [name for name in _REQUIRED if name not in found]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}. Copy the whole of the release's Comments_Anno."
        )
    return found


def _unzipped(path: epath.Path, file: IO[bytes]) -> dict[epath.Path, bytes]:
    try:
        with zipfile.ZipFile(file) as archive:
            # Some Windows tools write backslashes.
            members = {path / name.replace("\\", "/"): name for name in archive.namelist()}
            return {
                member: archive.read(name)
                for member, name in members.items()
                if member.name in _ANNOTATION_NAMES and "__MACOSX" not in name
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole zip file ({error}). If it was cut short, copy it again."
        ) from None


def find_features(source: epath.Path, kind: str) -> list[epath.Path]:
    """The .npy files of the one folder that holds features of this kind ("": of any kind)."""
    arrays, kinds = {}, {}
    for folder, _, names in folders.walk(source, _MAX_DEPTH) if source.is_dir() else ():
        if found := [folder / name for name in names if name.endswith(".npy")]:
            arrays[folder], kinds[folder] = found, _kind_named(folder.parts[len(source.parts) :])
    named = [folder for folder in arrays if kind in ("", kinds[folder])]
    unnamed = [folder for folder in arrays if not kinds[folder]]
    if not named and not unnamed:
        raise InputError(
            f"{source} holds no {kind or 'video'} features. Name a folder that has their .npy "
            "files, unzipped, as the release's visual_feature has."
        )
    paths = arrays[folders.nearest(named or unnamed, _SEVERAL.format("features"))]
    if files.is_remote(source):
        return paths
    # A broken link matters only if a comment needs it, and is then listed with the other faults.
    return [path for path in paths if path.exists()] or paths


def _kind_named(parts: tuple[str, ...]) -> str:
    for part in reversed(parts):
        letters = re.sub(r"[^a-z0-9]|plus", "", part.lower())  # R(2+1)D, r2plus1d -> r21d
        for kind in _FEATURE_KINDS:
            if kind in letters:
                return kind
    return ""
