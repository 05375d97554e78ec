"""Adds to each row, as it is read, what is stored only once: its video's features or text."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any, SupportsIndex

import tensorflow_datasets as tfds
from etils import etree

from videotext.errors import InputError

Example = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Join:
    """Fields that are looked up by the row's field `key`. `read` must pickle, for Grain."""

    key: str
    features: dict[str, tfds.features.FeatureConnector]
    read: Callable[[str], Example]


class Info(tfds.core.DatasetInfo):
    """Describes whole examples once they are prepared. What it writes describes the rows alone."""

    joins: Callable[[], Sequence[Join]] = staticmethod(tuple)

    @property
    def features(self) -> tfds.features.FeaturesDict:
        rows, joined = super().features, _features_of(self.joins())
        return tfds.features.FeaturesDict({**rows, **joined}) if joined else rows

    @property
    def supervised_keys(self) -> Any:
        """Joined fields go beside the row's input, and a joined label takes its label's place."""
        given, label = super().supervised_keys
        joined = _features_of(self.joins())
        labels = [name for name, x in joined.items() if isinstance(x, tfds.features.ClassLabel)]
        inputs = {name: name for name in (given, *joined) if name not in labels}
        return inputs if len(inputs) > 1 else given, next(iter(labels), label)


@dataclasses.dataclass(frozen=True)
class Request:
    """What is to be read, given TFDS's argument `decoders`."""

    joins: Sequence[Join]
    row_decoders: Any
    left_out: Collection[str] = ()

    @classmethod
    def of(cls, info: tfds.core.DatasetInfo, joins: Sequence[Join], decoders: Any) -> "Request":
        is_partial = isinstance(decoders, tfds.decode.PartialDecoding)
        named = set((decoders.decoders if is_partial else decoders) or ())
        if joined := sorted(named & set(_features_of(joins))):
            raise InputError(f"{joined[0]} is joined to the rows decoded. Give it no decoder.")
        if not is_partial:
            return cls(joins, decoders)
        wanted = set(decoders.extract_features(info.features))
        needed = [join for join in joins if wanted & join.features.keys()]
        return cls(needed, decoders.decoders, set(info.features) - wanted)

    def trimmed(self, example: Example) -> Example:
        return {name: value for name, value in example.items() if name not in self.left_out}


class Source(Sequence[Example]):
    """A data source of whole examples."""

    def __init__(self, rows: Any, request: Request) -> None:
        self._rows, self._request = rows, request

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: SupportsIndex) -> Example:  # type: ignore[override]
        return self._whole(self._rows[range(len(self))[position]])

    def __getitems__(self, positions: Sequence[int]) -> list[Example]:
        return [self._whole(row) for row in self._rows.__getitems__(positions)]

    def __repr__(self) -> str:
        return f"Joined{self._rows!r}"  # Grain's checkpoints know a source by this

    def _whole(self, row: Example) -> Example:
        for join in self._request.joins:
            row |= join.read(row[join.key].decode())
        return self._request.trimmed(row)


def data_sources(
    stored: tfds.core.DatasetBuilder, split: Any, request: Request, **kwargs: Any
) -> Any:
    """A source for each split that `split` names, of the rows that `stored` reads."""

    def whole(split: str) -> Sequence[Any]:
        rows = stored.as_data_source(split, decoders=request.row_decoders, **kwargs)
        is_decoded = rows.deserialize_method == tfds.decode.DeserializeMethod.DESERIALIZE_AND_DECODE
        return Source(rows, request) if is_decoded else rows

    return etree.py.map(whole, {x: x for x in stored.info.splits} if split is None else split)


def dataset(stored: tfds.core.DatasetBuilder, split: Any, request: Request, **kwargs: Any) -> Any:
    """A `tf.data.Dataset` of whole examples, of the rows that `stored` reads."""

    def whole(row: Example) -> Example:
        for join in request.joins:
            row = row | _tensors(join, row[join.key])
        return request.trimmed(row)

    return stored.as_dataset(split, decoders=request.row_decoders, **kwargs).map(whole)


def _tensors(join: Join, key: Any) -> Example:
    import tensorflow as tf

    def read(key: bytes) -> list[Any]:
        found = join.read(key.decode())
        return [found[name] for name in join.features]

    types = [feature.tf_dtype for feature in join.features.values()]
    tensors = tf.numpy_function(read, [key], types, stateful=False)
    return {
        name: tf.ensure_shape(tensor, feature.shape)
        for (name, feature), tensor in zip(join.features.items(), tensors, strict=True)
    }


def _features_of(joins: Sequence[Join]) -> dict[str, tfds.features.FeatureConnector]:
    return {name: feature for join in joins for name, feature in join.features.items()}
