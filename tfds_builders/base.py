"""A TFDS builder that knows which source its prepared data came from."""

import abc
import dataclasses
import functools
import inspect
import logging
import os
from collections.abc import Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import fingerprints, rows
from videotext.errors import InputError
from videotext.io import files, locks

logger = logging.getLogger(__name__)

BUILDERS: dict[str, type["SourcedBuilder"]] = {}

_ORIGIN_FILE = "source.json"
_ORIGIN_FORMAT = 1
_ARRAY_RECORD = tfds.core.FileFormat.ARRAY_RECORD


class OtherSourceError(InputError):
    """The builder's folder holds data that was prepared from something else."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a prepared set was made from."""

    source: str  # for people: a path or a few words
    fingerprint: str  # of the content


class SourcedBuilder(tfds.core.GeneratorBasedBuilder):
    """Adds `source=`, a lock and a record of origin to TFDS's builder, and writes Parquet.

    A subclass implements `_source_fingerprint` besides TFDS's three methods. Whatever else it
    writes under `self.data_path` while it generates is published with the splits, or not at all.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not inspect.isabstract(cls):
            BUILDERS[cls.name] = cls

    def __init__(self, *, source: files.PathLike | None = None, **kwargs: Any) -> None:
        self.source = _existing(source) if source else None
        # `_split_generators` sets this where it reads something other than `source`: a download.
        self.generated_from: Origin | None = None
        if kwargs.get("file_format") is _ARRAY_RECORD and not kwargs.get("data_dir"):
            # `tfds.data_source` asks for this of its own accord, and reads Parquet as well.
            del kwargs["file_format"]
        super().__init__(**kwargs)
        self._original_state["source"] = source  # what pickling keeps
        # For unfinished work. `prepare` gives all the sources of one dataset and config the same.
        self.work_folder: epath.Path = self.data_path.parent
        if not kwargs.get("file_format") and not self.info.splits:
            # The one format that builds without TensorFlow and that `tfds.load` reads.
            self.info.set_file_format("parquet", override=True)

    @abc.abstractmethod
    def _source_fingerprint(self) -> str | None:
        """A digest of the content and options asked for; None accepts whatever is prepared."""

    @functools.cached_property
    def wanted_fingerprint(self) -> str | None:
        """The digest of the source that was asked for; None accepts whatever is prepared."""
        return self._source_fingerprint()

    def file_digests(self, paths: Sequence[epath.Path]) -> list[str]:
        """The SHA-256 of each file. A large source is read only the first time."""
        name = fingerprints.of_values([self.info.full_name, *map(os.fspath, paths[:1])])[:16]
        return fingerprints.of_files(paths, self.data_dir_root / "digests" / f"{name}.json")

    @property
    def origin(self) -> Origin:
        """What the prepared data was made from."""
        record = files.read_json(self.data_path / _ORIGIN_FILE)
        if record["format"] > _ORIGIN_FORMAT:
            raise InputError(
                f"{self.data_dir} was prepared by a newer videotext-jax. Upgrade, or delete it."
            )
        return Origin(record["source"], record["fingerprint"])

    @property
    def prepared_at(self) -> float:
        """When the data was prepared, in seconds since the epoch."""
        path = self.data_path / _ORIGIN_FILE
        # epath gives whole seconds.
        return path.stat().mtime if files.is_remote(path) else os.stat(path).st_mtime

    def is_prepared(self) -> bool:
        # Written last, since moving a folder is not atomic on gs://.
        return (self.data_path / _ORIGIN_FILE).exists()

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        config = download_config or tfds.download.DownloadConfig()
        config = dataclasses.replace(config, try_download_gcs=False)
        if config.manual_dir and self.source is None:
            self.source = _existing(config.manual_dir)
            self.__dict__.pop("wanted_fingerprint", None)
        wanted = self.wanted_fingerprint
        rebuild = config.download_mode.overwrite_dataset
        if rebuild or not self.is_prepared():
            with locks.held(self.data_path.parent / f".{self.version}.lock"):
                if rebuild or not self.is_prepared():
                    self._prepare_afresh(download_config=config, **kwargs)
                    return
        if not self.info.splits:  # another process prepared it after this builder was made
            self.info.read_from_directory(self.data_dir)
        if wanted is None:
            self._log_reuse(self.origin)
        elif wanted != self.origin.fingerprint:
            raise OtherSourceError(
                f"{self.data_dir} holds other data, prepared from {self.origin.source}. Use "
                "another data_dir, or tfds_builders.prepare(), which keeps both."
            )

    def _prepare_afresh(self, **kwargs: Any) -> None:
        # The lock is ours, so these are what a killed process left.
        for leftover in self.data_path.parent.iterdir() if self.data_path.parent.exists() else ():
            if leftover.match(f"incomplete.*_{self.version}"):
                leftover.rmtree()
        if self.data_path.exists():
            self.data_path.rmtree()
        super().download_and_prepare(**kwargs)
        origin = self.generated_from or Origin(
            os.fspath(self.source or "its generator"), self.wanted_fingerprint or ""
        )
        record = {"format": _ORIGIN_FORMAT, **dataclasses.asdict(origin)}
        files.write_json(self.data_path / _ORIGIN_FILE, record)

    def _example_writer(self) -> Any:
        if self.info.file_format == tfds.core.FileFormat.PARQUET:
            return rows.ParquetWriter(self.info.file_format)
        return super()._example_writer()

    def _log_reuse(self, origin: Origin) -> None:
        logger.warning("Using %s, which was prepared from %s.", self.data_dir, origin.source)

    # TFDS prints these two to standard output, with sizes that it does not know.
    def _log_download_bytes(self) -> None:
        logger.info("Preparing %s.", self.info.full_name)

    def _log_download_done(self) -> None:
        logger.info("Prepared %s.", self.data_dir)


def _existing(source: files.PathLike) -> epath.Path:
    path = files.absolute(source)
    if not path.exists():
        raise InputError(f"The source {path} does not exist. Check the path.")
    return path
