"""Finds the annotations in a copy of CSMV, however it was unpacked."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from etils import epath

from tfds_builders import folders
from videotext.comment_data.features import ZIP_ERRORS
from videotext.errors import InputError

HOMEPAGE = "https://github.com/IEIT-AGI/MSA-CRVI"
RECORDS = "lable_data_dict.json"  # so spelled in the release
SPLIT_FILES = {"train": "train_set.json", "validation": "dev_set.json", "test": "test_set.json"}
SEVERAL = "The source holds several sets of {}. Name a folder with one"
MAX_DEPTH = 4

_REQUIRED = (RECORDS, *SPLIT_FILES.values())
_ANNOTATION_NAMES = (*_REQUIRED, f"{RECORDS}.zip")

AnnotationFiles = dict[str, tuple[epath.Path, bytes]]
"""By a file's name in the release: where it was found, for messages, and its content."""


def find_annotations(source: epath.Path) -> AnnotationFiles | None:
    """The annotation files in a folder or a zip; None if it holds none of them."""
    several = SEVERAL.format("annotations")
    if source.is_dir():
        walk = folders.walk(source, MAX_DEPTH)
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
    with reading_zip(path), zipfile.ZipFile(file) as archive:
        # Some Windows tools write backslashes.
        members = {path / name.replace("\\", "/"): name for name in archive.namelist()}
        return {
            member: archive.read(name)
            for member, name in members.items()
            if member.name in _ANNOTATION_NAMES and "__MACOSX" not in name
        }


@contextlib.contextmanager
def reading_zip(path: epath.Path) -> Iterator[None]:
    """Refuses a zip that turns out to be damaged."""
    try:
        yield
    except ZIP_ERRORS as error:
        raise InputError(
            f"{path} is not a whole zip file ({error}). If it was cut short, copy it again."
        ) from None
