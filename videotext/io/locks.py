"""Keeps a second run out of a workdir in use. A run that was killed holds it no longer."""

import contextlib
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator

import filelock
from etils import epath

from videotext.errors import InputError
from videotext.io import files

LEASE_RENEWAL_SECONDS = 10.0

_log = logging.getLogger(__name__)
_RENEWALS_MISSED = 3  # then the holder is taken for dead
_LOOKS_PER_RENEWAL = 5


def _in_use(folder: epath.Path) -> InputError:
    return InputError(f"Another run is using {folder}. Stop it, or choose another --workdir.")


@contextlib.contextmanager
def exclusive(folder: epath.Path) -> Iterator[None]:
    if files.is_remote(folder):
        with _lease(folder):
            yield
        return
    lock = filelock.FileLock(os.fspath(folder / ".lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise _in_use(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _lease(folder: epath.Path) -> Iterator[None]:
    """Buckets have no locks, so the holder keeps rewriting a file, and a newcomer watches it."""
    path, done = folder / ".lease", threading.Event()

    def read() -> str | None:
        try:
            return path.read_text()
        except FileNotFoundError:
            return None

    def write() -> str:
        mark = f"{socket.gethostname()} {os.getpid()} {time.time()}"
        path.write_text(mark)
        return mark

    def renew() -> None:
        while not done.wait(LEASE_RENEWAL_SECONDS):
            with contextlib.suppress(Exception):  # clients raise many kinds; the next try will do
                write()

    if (seen := read()) is not None:
        _log.info("Checking that the last run in %s has ended.", folder)
        for _ in range(_RENEWALS_MISSED * _LOOKS_PER_RENEWAL):
            time.sleep(LEASE_RENEWAL_SECONDS / _LOOKS_PER_RENEWAL)
            if (now := read()) is None:
                break
            if now != seen:
                raise _in_use(folder)
    mark = write()
    # Of two that start together, the later writer wins.
    time.sleep(LEASE_RENEWAL_SECONDS / _LOOKS_PER_RENEWAL)
    if read() != mark:
        raise _in_use(folder)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        path.unlink(missing_ok=True)
