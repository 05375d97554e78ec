"""Writes and reads ArrayRecord files, on a disk or in a bucket."""

import contextlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable

from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from etils import epath

from videotext.errors import InputError
from videotext.io import buckets, files


def write_records(path: epath.Path, records: Iterable[bytes]) -> None:
    """Writes a file whole or not at all, holding one record at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remote = files.is_remote(path)  # ArrayRecord writes only to a disk
    with tempfile.TemporaryDirectory(prefix=".", dir=None if remote else path.parent) as scratch:
        local = epath.Path(scratch) / "records"
        try:
            # Without threads, so that records cannot queue up in memory.
            options = "group_size:1,uncompressed,max_parallelism:1"
            with contextlib.closing(ArrayRecordWriter(os.fspath(local), options)) as writer:
                for record in records:
                    writer.write(record)
        except RuntimeError as error:  # how ArrayRecord reports a full disk
            raise OSError(f"{path} cannot be written: {error}") from None
        if not remote:
            local.replace(path)
            return
        with local.open("rb") as source, files.atomic_writer(path) as target:
            shutil.copyfileobj(source, target)


class Records:
    """Random access to one file of the prepared set in `folder`, from many threads at once."""

    def __init__(self, path: epath.Path, folder: epath.Path | None = None) -> None:
        self._path, self._folder = path, folder or path.parent.parent
        self._opening = threading.Lock()
        self._reader: ArrayRecordReader | None = None

    def __getitem__(self, position: int) -> bytes:
        remote = files.is_remote(self._path)
        # ArrayRecord has a client of its own, which gives up at the first 401 or 403.
        for wait in (*buckets.RETRY_WAITS_S, 0) if remote else (0,):
            try:
                return self._opened().read([position])[0]
            except (RuntimeError, IndexError, ValueError) as error:
                cause = str(error)
            time.sleep(wait)
        check = "Check the network, and that this account may read it. " if remote else ""
        raise InputError(
            f"{self._path} cannot be read ({cause}). {check}If it is damaged, delete "
            f"{self._folder} and prepare it again."
        )

    def _opened(self) -> ArrayRecordReader:
        with self._opening:
            if self._reader is None or not self._reader.ok():
                options = "readahead_buffer_size:0,max_parallelism:0"
                self._reader = ArrayRecordReader(
                    os.fspath(self._path), options, file_reader_buffer_size=1 << 15
                )
            return self._reader
