"""Lets one process at a time prepare a dataset, on a disk or in a bucket."""

import contextlib
import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from videotext.io import files

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def held(path: epath.Path) -> Iterator[None]:
    """Waits for the lock named `path`. The lock of a process that died is free again."""
    if files.is_remote(path):
        with leased(path):
            yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(os.fspath(path))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        logger.warning("Waiting for another process that is preparing %s.", path.parent)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def leased(folder: epath.Path, lifetime_s: float = 120.0) -> Iterator[None]:
    """A lock for stores that have none: it is yours if, having written a claim, you see no other.

    The holder renews its claim, so one that is older than `lifetime_s` is a dead process's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    claim = folder / uuid.uuid4().hex
    while True:
        claim.write_text("claimed")
        oldest_alive = claim.stat().mtime - lifetime_s  # by the store's clock, not this host's
        if not any(other != claim and _since(other, oldest_alive) for other in folder.iterdir()):
            break
        claim.unlink()
        time.sleep(random.SystemRandom().uniform(0.01, 0.1) * lifetime_s)
    released = threading.Event()

    def renew() -> None:
        while not released.wait(lifetime_s / 6):
            claim.write_text("claimed")

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        claim.unlink(missing_ok=True)


def _since(claim: epath.Path, moment: float) -> bool:
    try:
        return claim.stat().mtime >= moment
    except Exception:  # each of epath's back ends has its own error for a claim just withdrawn
        return claim.exists()
