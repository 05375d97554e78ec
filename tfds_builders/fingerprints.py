"""Digests of content, which identify a source even after it is moved."""

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence

from etils import epath

from videotext.errors import InputError
from videotext.io import files
from videotext.io.digests import of_values

__all__ = ["of_file", "of_files", "of_values"]

# A file can change again within one tick of its file system's clock and keep its time stamp.
_SETTLED_AFTER_S = 2.0


def of_file(path: epath.Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]


def of_files(paths: Sequence[epath.Path], memo: epath.Path) -> list[str]:
    """Each file's SHA-256. Files that have not changed since `memo` was written are not read."""
    try:
        known = files.read_json(memo)
    except (InputError, OSError):
        known = {}
    digests, settled = [], {}
    for path in paths:
        stamp, changed_at = _stamp(path)
        is_settled = time.time() - changed_at > _SETTLED_AFTER_S
        digests.append(known.get(stamp) or of_file(path))
        if is_settled:
            settled[stamp] = digests[-1]
    if settled != known:
        with contextlib.suppress(OSError):  # it only saves time, and the folder may be read-only
            files.write_json(memo, settled)
    return digests


def _stamp(path: epath.Path) -> tuple[str, float]:
    if files.is_remote(path):
        remote = path.stat()
        return f"{path}:{remote.length}:{remote.mtime}", remote.mtime
    local = os.stat(path)
    return f"{path}:{local.st_size}:{local.st_mtime_ns}:{local.st_ctime_ns}", local.st_ctime
