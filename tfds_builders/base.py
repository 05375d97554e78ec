"""A TFDS builder that knows which source its prepared data came from."""

import abc
import contextlib
import dataclasses
import functools
import inspect
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import fingerprints, joining, rows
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
        self.source = existing(source) if source else None
        # `_split_generators` sets this where it reads something other than `source`: a download.
        self.generated_from: Origin | None = None
        self._rebuilds = False
        if kwargs.get("file_format") is _ARRAY_RECORD and not kwargs.get("data_dir"):
            # `tfds.data_source` asks for this of its own accord, and reads Parquet as well.
            del kwargs["file_format"]
        super().__init__(**kwargs)
        self._original_state["source"] = source  # what pickling keeps
        # The default place, for unfinished work. `prepare` gives it to every source.
        self.work_folder: epath.Path = self.data_path.parent
        self.info.joins = lambda: self._joins
        self._opened_joins: Sequence[joining.Join] | None = None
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

    @property
    def subset(self) -> str:
        """How much of a published set the prepared data is, if it is not all of it."""
        return ""

    def _may_be_default(self) -> bool:
        """False for a source that is only part of what the dataset's name promises."""
        return True

    def root_beside(self, fingerprint: str) -> epath.Path:
        """The data_dir of a source that does not take the default place."""
        return self.data_dir_root / "sources" / fingerprint[:16]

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
        return modified_at(self.data_path / _ORIGIN_FILE)

    @property
    def has_data(self) -> bool:
        """Whether anything is prepared in this builder's folder, from whatever source."""
        # Written last, since moving a folder is not atomic on gs://.
        return (self.data_path / _ORIGIN_FILE).exists()

    def is_prepared(self) -> bool:
        # If so, `tfds.load` reads the folder without the checks of `download_and_prepare`.
        if self.source is None:
            return self.has_data and not self.subset
        return self.has_data and self.wanted_fingerprint == self.origin.fingerprint

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        config = download_config or tfds.download.DownloadConfig()
        config = dataclasses.replace(config, try_download_gcs=False)
        if config.max_examples_per_split is not None:  # it would pass for the whole set
            raise InputError("Leave max_examples_per_split out, and read a slice, as train[:100].")
        if config.manual_dir and self.source is None:
            self.source = existing(config.manual_dir)
            self.__dict__.pop("wanted_fingerprint", None)
        self._rebuilds = rebuild = config.download_mode.overwrite_dataset
        wanted = self.wanted_fingerprint
        takes_default = self.data_path.parent == self.work_folder and not self.has_data
        if wanted and takes_default and not self._may_be_default():
            self._original_state["data_dir"] = beside = os.fspath(self.root_beside(wanted))
            self._data_dir_root, self._data_dir = self._build_data_dir(beside)
        if rebuild or not self.has_data:
            with locks.held(self.data_path.parent / f".{self.version}.lock"):
                if rebuild or not self.has_data:
                    self._prepare_afresh(download_config=config, **kwargs)
                    return
        if not self.info.splits:  # it was not in this builder's folder when the builder was made
            stored = tfds.builder_from_directory(self.data_dir).info.file_format
            self.info.set_file_format(stored, override=True)
            self.info.read_from_directory(self.data_dir)
        if wanted is None and self.subset:
            raise InputError(
                f"{self.data_dir} holds {self.subset}. To use that, name its source, "
                f"{self.origin.source}. To get the whole set, first move that folder to "
                f"{self.root_beside(self.origin.fingerprint) / self.info.full_name}."
            )
        if wanted is None:
            logger.info("Using %s, which was prepared from %s.", self.data_dir, self.origin.source)
        elif wanted != self.origin.fingerprint:
            raise OtherSourceError(
                f"{self.data_dir} holds other data, prepared from {self.origin.source}. Use "
                "another data_dir, or tfds_builders.prepare(), which keeps both."
            )

    def _prepare_afresh(self, **kwargs: Any) -> None:
        self._opened_joins = None
        # The lock is ours, so these are what a killed process left.
        for leftover in self.data_path.parent.iterdir() if self.data_path.parent.exists() else ():
            if leftover == self.data_path or leftover.match(f"incomplete.*_{self.version}"):
                leftover.rmtree()
        super().download_and_prepare(**kwargs)
        origin = self.generated_from or Origin(
            os.fspath(self.source or "its generator"), self.wanted_fingerprint or ""
        )
        record = {"format": _ORIGIN_FORMAT, **dataclasses.asdict(origin)}
        files.write_json(self.data_path / _ORIGIN_FILE, record)

    def _open_joins(self) -> Sequence[joining.Join]:
        """What the prepared set keeps apart from its rows, and an example is to have."""
        return ()

    @property
    def _joins(self) -> Sequence[joining.Join]:
        if self._opened_joins is None and self.has_data:
            self._opened_joins = self._open_joins()
        return self._opened_joins or ()

    def as_data_source(self, split: Any = None, *, decoders: Any = None, **kwargs: Any) -> Any:
        if not self._joins:
            return super().as_data_source(split, decoders=decoders, **kwargs)
        request = joining.Request.of(self.info, self._joins, decoders)
        stored = tfds.builder_from_directory(self.data_dir)
        return joining.data_sources(stored, split, request, **kwargs)

    def _as_dataset(self, split: Any, decoders: Any = None, **kwargs: Any) -> Any:
        if not self._joins:
            return super()._as_dataset(split, decoders, **kwargs)
        request = joining.Request.of(self.info, self._joins, decoders)
        stored = tfds.builder_from_directory(self.data_dir)
        return joining.dataset(stored, split, request, **kwargs)

    def _should_cache_ds(self, *args: Any, **kwargs: Any) -> bool:
        # TFDS goes by the size of the rows, and would keep all that is joined to them in memory.
        return not self._joins and super()._should_cache_ds(*args, **kwargs)

    @contextlib.contextmanager
    def _temporary_source(self) -> Iterator[epath.Path]:
        """An empty folder that is the source for a while, for a set that generates its files."""
        with tempfile.TemporaryDirectory() as folder:
            self.source = epath.Path(folder)
            try:
                yield self.source
            finally:
                self.source = None

    def _example_writer(self) -> Any:
        if self.info.file_format == tfds.core.FileFormat.PARQUET:
            return rows.ParquetWriter(self.info.file_format)
        return super()._example_writer()

    # TFDS prints these two to standard output, with sizes that it does not know.
    def _log_download_bytes(self) -> None:
        logger.info("Preparing %s.", self.info.full_name)

    def _log_download_done(self) -> None:
        logger.info("Prepared %s.", self.data_dir)


def modified_at(path: epath.Path) -> float:
    """In seconds since the epoch. epath itself gives whole seconds."""
    return path.stat().mtime if files.is_remote(path) else os.stat(path).st_mtime


def existing(source: files.PathLike) -> epath.Path:
    """The source's absolute path. One that is not there is refused."""
    path = files.absolute(source)
    if not path.exists():
        raise InputError(f"The source {path} does not exist. Check the path.")
    return path
