"""Moves checkpoints to and from a bucket file by file, so that a failed request costs one file.

Orbax's own clients give up a whole checkpoint at the first 401 or 403, and take some refusals for
a missing file. So what Orbax reads is a local copy, and a fault in that copy is real damage.
"""

import concurrent.futures
import random
import shutil
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from etils import epath

from videotext.errors import InputError, RunError
from videotext.io import files

WAITS = (0.1, 0.2, 0.5, 1, 2, 4, 8, 16, 32)
"""The seconds before each new try, on average."""

_THREADS = 16
_CHUNK = 2**25
Result = TypeVar("Result")


def retried(action: Callable[[], Result], path: epath.Path) -> Result:
    """Repeats an `action` on a `path` in a bucket until it is answered. A 404 is an answer."""
    if not files.is_remote(path):
        return action()
    waits = iter(WAITS)
    while True:
        try:
            return action()
        except (FileNotFoundError, InputError, RunError):
            raise
        except Exception as error:  # each client has its own kinds, and a 403 may pass too
            if (wait := next(waits, None)) is None:
                cause = " ".join(str(error).split())[:200] or type(error).__name__
                raise RunError(
                    f"{path} could not be reached in {len(WAITS) + 1} tries ({cause}). Whole "
                    "checkpoints were left as they are. Check the network, the credentials and "
                    "the free space, and run the same command again."
                ) from error
        time.sleep(wait * random.uniform(0.5, 1.5))


def children(folder: epath.Path) -> list[epath.Path]:
    """What a folder holds; nothing if it is absent."""
    return retried(lambda: list(folder.iterdir()) if folder.exists() else [], folder)


def remove(folder: epath.Path) -> None:
    retried(lambda: folder.rmtree(missing_ok=True), folder)


def _file_names(folder: epath.Path) -> Iterator[str]:
    """Not by `walk` or `is_dir`, which take a refused request for an answer."""
    for path in children(folder):
        # Some tools mark a folder with an empty object, which gcsfs lists under the folder's name.
        if path == folder or (path.name == folder.name and not retried(path.exists, path)):
            continue
        if retried(path.stat, path).is_directory:
            yield from (f"{path.name}/{name}" for name in _file_names(path))
        else:
            yield path.name


def copy_folder(source: epath.Path, target: epath.Path, leaving: str = "") -> None:
    """Copies every file of `source`, except the one named `leaving`."""

    def copy(name: str) -> None:
        if not files.is_remote(target):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
        with (source / name).open("rb") as reader, (target / name).open("wb") as writer:
            shutil.copyfileobj(reader, writer, _CHUNK)

    remote = source if files.is_remote(source) else target
    names = [name for name in _file_names(source) if name != leaving]
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(lambda name: retried(lambda: copy(name), remote / name), names))
