"""Tells the files that we wrote, and that nobody has changed since, from a person's.

A subtitle file has no place for a signature, so its digest is kept in a hidden folder: beside it,
or in the `root` of a layout. That travels with the files, and outlasts the cache.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from etils import epath

from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.video_files import VIDEO_SUFFIXES


def record(path: epath.Path, root: epath.Path | None = None) -> None:
    files.write_text(record_path(path, root), _digest(path))


def is_foreign(path: epath.Path, root: epath.Path | None = None, mark: bytes = b"") -> bool:
    """Whether a file or a folder holds anything else than what was recorded.

    A file with no record is ours if its first 64 KiB hold `mark`, as a page of ours does its title.
    """
    if not path.exists() or not (path.is_dir() or path.stat().length):
        return False
    if (stored := record_path(path, root)).exists():
        return stored.read_bytes() != _digest(path).encode()
    if path.is_dir() or not mark:
        return True
    with path.open("rb") as file:
        return mark not in file.read(2**16)


def refuse(foreign: Iterable[epath.Path], overwrite: bool) -> None:
    """If there are any."""
    if not overwrite and (names := listing(foreign)):
        raise InputError(
            "These files would be overwritten, but they have been edited, or there is no record "
            f"that this command wrote them. Choose another name, or give --overwrite:\n{names}"
        )


class Target(NamedTuple):
    """A file that a command may write. With no `suffixes`, any name but a video's will do."""

    path: files.PathLike | None
    suffixes: Sequence[str] = ()
    mark: bytes = b""


def check_targets(
    targets: Iterable[Target], inputs: Iterable[files.PathLike | None] = (), overwrite: bool = False
) -> None:
    """Refuses, before any work, a file that cannot be written, is in use, or is a person's."""
    taken, foreign = [files.absolute(path) for path in inputs if path is not None], []
    for name, suffixes, mark in targets:
        if name is None:
            continue
        path = files.absolute(name)
        tables.check_output(name, suffixes or [path.suffix.lower()])
        if path.suffix.lower() in VIDEO_SUFFIXES:
            raise InputError(f"{name} is named as a video is. Give a new file.")
        if any(_is_same(path, one) for one in taken):
            raise InputError(f"{name} is already another flag's file. Give a new file.")
        taken.append(path)
        foreign += [path] if is_foreign(path, mark=mark) else []
    refuse(foreign, overwrite)


def _is_same(*paths: epath.Path) -> bool:
    return paths[0] == paths[1] or (all(map(os.path.exists, paths)) and os.path.samefile(*paths))


def record_path(path: epath.Path, root: epath.Path | None = None) -> epath.Path:
    root = root or path.parent
    return root / ".videotext" / hashlib.sha256(os.fsencode(path.relative_to(root))).hexdigest()


def _digest(path: epath.Path) -> str:
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]
    parts = sorted(part.name + _digest(part) for part in path.iterdir() if part.name[0] != ".")
    return hashlib.sha256(os.fsencode("".join(parts))).hexdigest()
