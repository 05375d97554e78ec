"""A published set of labelled texts with a picture each, which is read as a user's table is."""

import abc
import functools
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import folders
from tfds_builders.csmv import builder, custom
from tfds_builders.csmv.source import annotations
from videotext.errors import InputError, listing
from videotext.io import files, locks


class Published(custom.CsmvCustom):
    """`source` is a local copy of the set; without one, it downloads."""

    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name="comments", description="The texts alone."),
        tfds.core.BuilderConfig(name="pictures", description="With each picture as a JPEG."),
        tfds.core.BuilderConfig(name="videos", description="With the features of the pictures."),
    ]
    MANUAL_DOWNLOAD_INSTRUCTIONS = ""
    ROWS: ClassVar[int]
    _WHOLE: ClassVar[str]  # after a subset's count of rows
    _DOWNLOAD: ClassVar[str]  # the name of the downloaded copy
    _ADVICE: ClassVar[str]  # how to get a copy by hand

    @abc.abstractmethod
    def _fetch(self, scratch: Path) -> Path:
        """Downloads into `scratch`, and returns the folder in it to keep."""

    @abc.abstractmethod
    def _picture(self, video_id: str) -> Path: ...

    @abc.abstractmethod
    def _fields(self, record: annotations.Record) -> dict[str, Any]:
        """What an example has beside its ids, its text and its picture."""

    def _features_with(self, **fields: Any) -> tfds.features.FeaturesDict:
        features = {name: tfds.features.Text() for name in ("id", "video_id", "text")} | fields
        if self.kind == "pictures":
            features["image"] = tfds.features.Image(encoding_format="jpeg")
        return tfds.features.FeaturesDict(features)

    @property
    def subset(self) -> str:
        rows = self.info.splits.total_num_examples
        is_whole = self.info.metadata.get("whole", rows == self.ROWS)
        return "" if is_whole else f"{rows:,} of {self._WHOLE}"

    def _may_be_default(self) -> bool:
        is_download = self.source == self._downloaded
        return is_download or sum(map(len, self._source_splits.values())) == self.ROWS

    @property
    def _downloaded(self) -> epath.Path:
        return self.data_dir_root / "downloads" / self._DOWNLOAD

    def _source_fingerprint(self) -> str | None:
        if self.source is None and not self._downloaded.exists():
            if self.has_data and not self._prefers_videos:
                return None
            self._download_copy(self._downloaded)
        self.source = self.source or self._downloaded
        return super()._source_fingerprint()

    def _download_copy(self, folder: epath.Path) -> None:
        if files.is_remote(folder):
            raise InputError(f"The pictures must be on a local disk, so {self._ADVICE}.")
        with locks.held(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
                    self._fetch(Path(scratch)).rename(folder)

    def _unzip(self, url: str, scratch: Path, *suffixes: str) -> None:
        path = folders.download(url, None, epath.Path(scratch), self._ADVICE)
        if not zipfile.is_zipfile(path):
            raise InputError(f"{url} did not give a whole zip. Try again, or {self._ADVICE}.")
        with zipfile.ZipFile(path) as archive:
            archive.extractall(scratch, [x for x in archive.namelist() if x.endswith(suffixes)])

    @functools.cached_property
    def _seen(self) -> Mapping[str, Path]:
        pictures = {one: self._picture(one) for one in builder.videos_of(self._source_splits)}
        if missing := [path for path in pictures.values() if not path.is_file()]:
            raise InputError(
                f"{len(missing):,} picture(s) are missing. For a whole copy, {self._ADVICE}:\n"
                + listing(missing)
            )
        return pictures

    def _generate_examples(self, records: list[annotations.Record]) -> builder.Examples:
        for record in records:
            example = {"id": record.id, "video_id": record.video_id, "text": record.text}
            image = {"image": self._seen[record.video_id]} if self.kind == "pictures" else {}
            yield record.id, example | self._fields(record) | image
