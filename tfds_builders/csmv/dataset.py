"""Reads prepared CSMV data, without TensorFlow."""

import dataclasses
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int32

from tfds_builders import base, preparing, rows
from tfds_builders.csmv import builder as builders
from tfds_builders.csmv import custom
from tfds_builders.csmv.source.annotations import Record
from tfds_builders.csmv.source.splitting import UNNAMED
from videotext.comment_data.classes import Classes
from videotext.comment_data.extras import Extras, Place
from videotext.comment_data.names import LABELS
from videotext.errors import InputError
from videotext.io import files

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Comments:
    """A split, column by column. Labels index the dataset's `classes`; -1 is no label."""

    ids: list[str]
    video_ids: list[str]
    texts: list[str]
    hashtags: list[str]
    opinions: Int32[np.ndarray, " comments"]
    emotions: Int32[np.ndarray, " comments"]
    own_labels: dict[str, Int32[np.ndarray, " comments"]] | None = None  # in place of those two
    places: list[Place] | None = None  # if the table says which rows are neighbours

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> dict[str, Int32[np.ndarray, " comments"]]:
        return self.own_labels or {"opinion": self.opinions, "emotion": self.emotions}

    @property
    def whole_videos(self) -> list[str]:
        """The video that each row's clip was cut from, or else its own."""
        places = self.places or [Place("", 0)] * len(self)
        return [x.source_video or own for x, own in zip(places, self.video_ids, strict=True)]


class Example(NamedTuple):
    comment: str
    features: Float32[np.ndarray, "steps width"] | None
    labels: dict[str, int]  # opinion and emotion, or the table's own


class Dataset:
    """A prepared dataset: its comments by split, its classes and its videos' features."""

    def __init__(self, name: str, builder: builders.Csmv) -> None:
        self.name = name
        self.fingerprint, self.origin = builder.fingerprint, builder.origin
        self.features = builder.open_features()
        self._builder, self._extras = builder, Extras.read(builder.data_path)
        self._held_back: set[str] = set()  # ids
        self.classes: Classes = self._extras.classes or LABELS

    @property
    def subset(self) -> str:
        """Such as "30 of CSMV's 8,210 videos"; "" for a whole set, a demo or a user's own."""
        return self._builder.subset

    def comments(self, split: str) -> Comments:
        """The comments of train, validation or test, in a fixed, shuffled order."""
        records = [x for x in self._builder.records(split) if x.id not in self._held_back]
        extras = self._extras
        own_labels = {
            name: np.array([extras.labels[record.id][column] for record in records], np.int32)
            for column, name in enumerate(extras.classes)
        }
        places = None
        if extras.places:
            places = [extras.places.get(record.id, Place("", 0)) for record in records]
        return Comments(
            ids=[record.id for record in records],
            video_ids=[record.video_id for record in records],
            texts=[record.text for record in records],
            hashtags=[record.hashtag for record in records],
            opinions=np.array([record.opinion for record in records], np.int32),
            emotions=np.array([record.emotion for record in records], np.int32),
            own_labels=own_labels or None,
            places=places,
        )

    def column(self, split: str, name: str) -> dict[str, Any]:
        """A field that only this dataset's examples have, by their ids."""
        return {x["id"][0].decode(): x[name][0] for x in rows.read_rows(self._builder, split)}

    def leaks_from(self, trained: "Dataset") -> list[Record]:
        """The rows of validation and test that a run on other data has been trained on."""
        seen = set(map(_content, trained._builder.records("train")))
        # What is in train here too is the table's own doing, by its column `split`.
        seen -= set(map(_content, self._builder.records("train")))
        held_out = (*self._builder.records("validation"), *self._builder.records("test"))
        return [record for record in held_out if _content(record) in seen]

    def hold_back(self, trained: "Dataset") -> None:
        """Takes those rows out."""
        self._held_back = {record.id for record in self.leaks_from(trained)}
        if self._held_back:
            logger.info("Leaving out %d rows that the run was trained on.", len(self._held_back))

    def examples(self, split: str) -> Iterator[Example]:
        """(comment, features, labels) for each comment, in the order of `comments`."""
        comments = self.comments(split)
        for row, (text, video_id) in enumerate(
            zip(comments.texts, comments.video_ids, strict=True)
        ):
            array = self.features.read(video_id) if self.features else None
            yield Example(text, array, {name: int(x[row]) for name, x in comments.labels.items()})


def _content(record: Record) -> tuple[str, str]:
    # A row on no video has an id in place of one, which changes with its label.
    return UNNAMED if record.video_id == record.id else record.video_id, record.text


def is_custom(name: str) -> bool:
    """Whether the dataset is read from a user's table, with videos or features beside it."""
    return issubclass(base.BUILDERS.get(name.partition("/")[0], object), custom.CsmvCustom)


def load(
    name: str = "csmv",
    source: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    **builder_options: Any,
) -> Dataset:
    """Opens csmv, csmv_custom, csmv_demo or a subclass, with any /CONFIG, prepared if need be."""
    known = sorted(name for name, kind in base.BUILDERS.items() if issubclass(kind, builders.Csmv))
    if name.partition("/")[0] not in known:
        raise InputError(f"{name!r} is not a CSMV dataset. Use one of {', '.join(known)}.")
    builder = preparing.prepare(name, source, data_dir, **builder_options)
    assert isinstance(builder, builders.Csmv)
    return Dataset(name, builder)
