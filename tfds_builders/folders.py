"""Searches a source's folders, on a disk or in a bucket, and downloads what it lacks."""

import contextlib
import os
import sys
from collections.abc import Collection, Iterator

import pooch
from etils import epath

from videotext.errors import InputError, listing
from videotext.io import files, video

_HIDDEN = (".", "__MACOSX", "lost+found")
# These are taken for files: asking a bucket about each of 10,000 names would take minutes.
_FILE_SUFFIXES = (*video.SUFFIXES, ".json", ".npy", ".zip")


def names_in(folder: epath.Path) -> list[str]:
    """The names in a folder in order, less what systems hide there."""
    names = (
        [path.name for path in folder.iterdir()] if files.is_remote(folder) else os.listdir(folder)
    )
    return sorted(name for name in names if not name.startswith(_HIDDEN))


def walk(folder: epath.Path, depth: int) -> Iterator[tuple[epath.Path, list[str], list[str]]]:
    """Like `os.walk`: each folder, its folders (which the caller may prune), and its files."""
    names = names_in(folder)
    inner = [x for x in names if not x.lower().endswith(_FILE_SUFFIXES) and (folder / x).is_dir()]
    yield folder, inner, sorted(set(names) - set(inner))
    for name in inner if depth else ():
        with contextlib.suppress(PermissionError):
            yield from walk(folder / name, depth - 1)


def nearest(paths: Collection[epath.Path], if_several: str) -> epath.Path:
    """The path that is fewest folders down. A tie is refused with the words `if_several`."""
    depth = min(len(path.parts) for path in paths)
    tied = sorted(path for path in paths if len(path.parts) == depth)
    if len(tied) > 1:
        raise InputError(f"{if_several}:\n{listing(tied)}")
    return tied[0]


def download(url: str, sha256: str | None, folder: epath.Path, advice: str) -> epath.Path:
    """The file, which is kept in `folder`; or in the cache, if that is in a bucket."""
    local = files.cache_dir(f"downloads/{folder.name}") if files.is_remote(folder) else folder
    name, shows_bar = url.rpartition("/")[2], sys.stderr.isatty()
    try:
        return epath.Path(pooch.retrieve(url, sha256, name, str(local), progressbar=shows_bar))
    except OSError as error:  # first, since some of requests' errors are ValueErrors too
        fault = str(error)
    except ValueError:
        fault = "it does not have the expected checksum"
    raise InputError(f"Could not download {url}: {fault}. Try again, or {advice}.")
