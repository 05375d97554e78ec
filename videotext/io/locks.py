"""Lets one process at a time use a folder, on a disk or in a bucket. A killed one frees it."""

import contextlib
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator

import filelock
from etils import epath

from videotext.errors import InputError
from videotext.io import files

LEASE_RENEWAL_SECONDS = 10.0
RENEWALS_MISSED = 3  # then the holder is taken for dead

logger = logging.getLogger(__name__)
_POLLS_PER_RENEWAL = 5


def exclusive(folder: epath.Path) -> contextlib.AbstractContextManager[None]:
    """Holds a workdir, or refuses if another run has it."""

    def refuse() -> None:
        raise InputError(f"Another run is using {folder}. Stop it, or choose another --workdir.")

    return _locked(folder / ".lock", refuse)


def held(path: epath.Path) -> contextlib.AbstractContextManager[None]:
    """Waits for the lock named `path`."""
    message = "Waiting for another process that is preparing %s."
    return _locked(path, lambda: logger.info(message, path.parent))


@contextlib.contextmanager
def _locked(path: epath.Path, if_taken: Callable[[], None]) -> Iterator[None]:
    if files.is_remote(path):
        lease_path = files.absolute(os.fspath(path).removesuffix(".lock") + ".lease")
        with lease(lease_path, LEASE_RENEWAL_SECONDS, if_taken):
            yield
        return
    lock = filelock.FileLock(os.fspath(path))
    try:
        holding = lock.acquire(timeout=0)
    except filelock.Timeout:
        if_taken()
        holding = lock.acquire()
    with holding:
        yield


@contextlib.contextmanager
def lease(path: epath.Path, renewal_s: float, if_taken: Callable[[], None]) -> Iterator[None]:
    """Buckets have no locks, so the holder keeps rewriting a file, and a newcomer watches it."""
    poll_s, done = renewal_s / _POLLS_PER_RENEWAL, threading.Event()

    def read() -> str | None:
        try:
            return path.read_text()
        except FileNotFoundError:  # also where it was replaced during the read
            return "" if path.exists() else None

    def write() -> str:
        mark = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}"
        path.write_text(mark)
        return mark

    def stays(mark: str, polls: int) -> bool:
        for _ in range(polls):
            time.sleep(poll_s)
            if read() != mark:
                return False
        return True

    def take() -> bool:
        while (seen := read()) is not None:
            logger.info("Checking that the last process in %s has ended.", path.parent)
            if stays(seen, RENEWALS_MISSED * _POLLS_PER_RENEWAL):
                break
            if read() is not None:
                return False
        # Of two that start together, the later writer wins. After a slow write the other may have
        # gone ahead, which only its next renewal shows.
        start, mark = time.monotonic(), write()
        return stays(mark, 1 if time.monotonic() - start < poll_s else 2 * _POLLS_PER_RENEWAL)

    def renew() -> None:
        while not done.is_set():
            with contextlib.suppress(Exception):  # clients raise many kinds; the next try will do
                write()
            done.wait(renewal_s)

    if not take():
        if_taken()
        while not take():
            pass
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        path.unlink(missing_ok=True)
