"""Writes and reads TFDS's shards of rows, without TensorFlow."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import writer
from tensorflow_datasets.core.data_sources import base, parquet
from tensorflow_datasets.proto import tf_example_pb2

from tfds_builders import array_records
from videotext.errors import InputError
from videotext.io import files

_SCHEMA = pa.schema([pa.field("data", pa.binary())])  # TFDS's: one serialised example a row
_ROWS_PER_GROUP = 1000


class ParquetWriter(writer.ExampleWriter):
    """Replaces TFDS's own, which in 4.9 drops most rows after a shard's first hundred."""

    def write(self, path: epath.PathLike, examples: Iterable[tuple[Any, bytes]]) -> None:
        records = (record for _, record in examples)
        with epath.Path(path).open("wb") as file, pq.ParquetWriter(file, _SCHEMA) as shard:
            while group := list(itertools.islice(records, _ROWS_PER_GROUP)):
                shard.write_table(pa.table({"data": group}, _SCHEMA))


def open_slices(source: parquet.ParquetDataSource) -> None:
    """Opens TFDS's Parquet data source, which in 4.9 gives the whole of a slice's shards."""
    parts = [_SCHEMA.empty_table()]
    for part in base.file_instructions(source.dataset_info, source.split):
        with epath.Path(part.filename).open("rb") as file:
            parts.append(pq.ParquetFile(file).read().slice(part.skip, part.take))
    source.data_source = parquet._ParquetTable(pa.concat_tables(parts))


def shard_dataset(filename: Any, buffer_size: int | None = None) -> Any:
    """A Parquet shard for `tf.data`. TFDS's own calls Python for every row, at twice the cost."""
    import tensorflow as tf

    def read(name: bytes) -> np.ndarray:
        with epath.Path(name.decode()).open("rb") as file:
            return pq.ParquetFile(file).read().column(0).to_numpy()

    records = tf.numpy_function(read, [filename], tf.string, stateful=False)
    return tf.data.Dataset.from_tensor_slices(tf.ensure_shape(records, [None]))


def read_rows(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[dict[str, list[Any]]]:
    """Each example as stored: a flat list of bytes, ints or floats under each feature's name."""
    if split not in builder.info.splits:
        raise InputError(
            f"{builder.name} has no examples in a split {split!r}. "
            f"Choose one of: {', '.join(builder.info.splits)}."
        )
    info = builder.info.splits[split]
    for path, length in zip(map(files.absolute, info.filepaths), info.shard_lengths, strict=True):
        for record in _read_shard(builder, path, length):
            features = tf_example_pb2.Example.FromString(record).features.feature
            yield {name: _values(feature) for name, feature in features.items()}


def _read_shard(builder: tfds.core.DatasetBuilder, path: epath.Path, length: int) -> list[bytes]:
    if builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
        shard = array_records.Records(path, builder.data_path)
        return [shard[position] for position in range(length)]
    try:
        with path.open("rb") as file:
            records = pq.ParquetFile(file).read().column(0).to_pylist()
        if len(records) != length:
            raise OSError(f"it has {len(records):,} rows, not {length:,}")
    except PermissionError:
        raise  # which is no reason to delete anything
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). "
            f"Delete {builder.data_dir} and prepare it again."
        ) from None
    return records


def _values(feature: Any) -> list[Any]:
    kind = feature.WhichOneof("kind")
    return getattr(feature, kind).value[:] if kind else []
