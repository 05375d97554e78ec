"""Paths that may be local or on gs://, and writes that leave a whole file or none."""

import contextlib
import functools
import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from etils import epath

from videotext.errors import InputError
from videotext.io import buckets

PathLike = str | os.PathLike[str]

_PARTIAL = ".videotext-{}.partial"
_ABANDONED_S = 24 * 3600


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def absolute(path: PathLike) -> epath.Path:
    """The path with `~` expanded, from the root; a gs:// path stays as it is."""
    if is_remote(path):
        buckets.configure()
        try:
            return epath.Path(path)
        except KeyError:
            raise InputError(f"{path} is a URL that cannot be opened. Give a local path.") from None
    return epath.Path(os.path.abspath(os.path.expanduser(path)))


def cache_dir(name: str) -> Path:
    """A folder for what can be made again: under VIDEOTEXT_CACHE, or the user's cache folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("VIDEOTEXT_CACHE") or home / "videotext").expanduser() / name
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Names `path` in an error of the system that names no file, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".partial")):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@functools.cache
def _sweep(folder: epath.Path) -> None:
    """Deletes what killed writers left. One that lives may be on any host, so only age tells."""
    for path in () if is_remote(folder) else Path(folder).glob(_PARTIAL.format("*")):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_S:
                path.unlink()


@contextlib.contextmanager
def atomic_writer(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a binary file that takes its name only once the block ends without an error."""
    target = absolute(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    _sweep(target.parent)
    # A name of its own, so that two writers of one target never mix their bytes.
    partial = target.with_name(_PARTIAL.format(secrets.token_hex(8)))
    with naming(target):
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def cached_json(path: Path, make: Callable[[], Any]) -> Any:
    """What this file of a cache holds. If it is absent or damaged, `make` gives it."""
    with contextlib.suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    value = make()
    with contextlib.suppress(OSError):  # The cache may be read-only or full.
        write_text(path, json.dumps(value))
    return value


def parse_json(content: bytes, name: PathLike) -> Any:
    """Parses JSON in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        return json.loads(content)
    except RecursionError:
        limit = sys.getrecursionlimit()
        raise InputError(f"{name} is nested past Python's limit of {limit:,} levels.") from None
    except ValueError as error:
        raise InputError(
            f"{name} is not valid JSON ({error}). If it was cut short, copy it again."
        ) from None


def read_json(path: PathLike) -> Any:
    try:
        content = absolute(path).read_bytes()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise InputError(f"There is no file {path}. Check the path.") from None
    return parse_json(content, path)
