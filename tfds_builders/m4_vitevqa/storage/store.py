"""The prepared videos: a TFDS folder of ArrayRecord shards, one record a video, and an index."""

import dataclasses
import io
import os
import tempfile
import threading
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from etils import epath
from jaxtyping import Float32

from tfds_builders.m4_vitevqa.storage import encoding, staging
from videotext.errors import InputError
from videotext.io import files

FORMAT = 1
SPLIT = "videos"
_NAME = "m4_vitevqa_videos"
_VIDEOS_PER_SHARD = 256


@dataclasses.dataclass(frozen=True)
class Index:
    """What batching and vocabularies need to know of every video, in the order of the records."""

    fingerprint: str
    extractor: str
    widths: encoding.Widths
    shard_lengths: list[int]
    texts: dict[str, list[str]]
    middle_texts: dict[str, list[str]]

    @classmethod
    def read(cls, folder: epath.Path) -> "Index":
        stored = files.read_json(folder / "index.json")
        if stored.pop("format") > FORMAT:
            raise InputError(
                f"{folder.parent} was prepared by a newer videotext-jax. Upgrade, or delete it."
            )
        return cls(**{**stored, "widths": encoding.Widths(**stored["widths"])})

    def shards(self, folder: epath.Path, file_format: str = "array_record") -> list[epath.Path]:
        return _template(folder, file_format).sharded_filepaths(len(self.shard_lengths))


def write(
    folder: epath.Path,
    staged: epath.Path,
    summaries: Sequence[staging.Summary],
    widths: encoding.Widths,
    fingerprint: str,
    extractor: str,
) -> None:
    """Gathers staged records into shards, holding one record at a time."""
    starts = range(0, len(summaries), _VIDEOS_PER_SHARD)
    groups = [summaries[start : start + _VIDEOS_PER_SHARD] for start in starts]
    index = Index(
        fingerprint=fingerprint,
        extractor=extractor,
        widths=widths,
        shard_lengths=[len(group) for group in groups],
        texts={one.video_id: one.texts for one in summaries},
        middle_texts={one.video_id: one.middle_texts for one in summaries},
    )
    for path, group in zip(index.shards(folder), groups, strict=True):
        write_records(path, ((staged / one.record).read_bytes() for one in group))
    write_metadata(folder, index, "array_record")
    files.write_json(folder / "index.json", {"format": FORMAT, **dataclasses.asdict(index)})


def write_metadata(folder: epath.Path, index: Index, file_format: str) -> None:
    """Lets `tfds.builder_from_directory` read the folder."""
    split = tfds.core.SplitInfo(
        name=SPLIT,
        shard_lengths=index.shard_lengths,
        num_bytes=sum(path.stat().length for path in index.shards(folder, file_format)),
        filename_template=_template(folder, file_format),
    )
    identity = tfds.core.DatasetIdentity(
        _NAME, tfds.core.Version(f"{FORMAT}.0.0"), os.fspath(folder), __name__
    )
    info = tfds.core.DatasetInfo(builder=identity, features=encoding.features(index.widths))
    info.set_file_format(file_format)
    info.set_splits(tfds.core.SplitDict([split]))
    info.write_to_directory(folder)


def _template(folder: epath.Path, file_format: str) -> tfds.core.ShardedFileTemplate:
    return tfds.core.ShardedFileTemplate(
        data_dir=folder, dataset_name=_NAME, split=SPLIT, filetype_suffix=file_format
    )


def write_records(path: epath.Path, records: Iterable[bytes]) -> None:
    """Writes an ArrayRecord file whole or not at all. ArrayRecord itself knows nothing of epath."""
    with tempfile.TemporaryDirectory() as scratch:
        local = os.path.join(scratch, "records")
        writer = ArrayRecordWriter(local, "group_size:1,uncompressed")
        try:
            try:
                for record in records:
                    writer.write(record)
            finally:
                writer.close()
        except RuntimeError as error:
            raise OSError(f"{local} cannot be written: {error}") from None
        with open(local, "rb") as source, files.atomic_writer(path) as target:
            while block := source.read(1 << 22):
                target.write(block)


def pack_matrix(matrix: Float32[np.ndarray, "rows width"]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, matrix)
    return buffer.getvalue()


def unpack_matrix(record: bytes) -> Float32[np.ndarray, "rows width"]:
    return np.load(io.BytesIO(record))


class Records:
    """Random access to one ArrayRecord file, from any thread."""

    def __init__(self, path: epath.Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._reader: ArrayRecordReader | None = None

    def __getitem__(self, position: int) -> bytes:
        with self._lock:
            try:
                if self._reader is None:
                    options = "readahead_buffer_size:0,max_parallelism:0"
                    self._reader = ArrayRecordReader(
                        os.fspath(self._path), options, file_reader_buffer_size=1 << 15
                    )
                return self._reader.read([position])[0]
            except (RuntimeError, IndexError) as error:
                raise InputError(
                    f"{self._path} cannot be read ({error}). "
                    f"Delete {self._path.parent.parent} and prepare it again."
                ) from None
