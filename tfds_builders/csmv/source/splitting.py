"""Fixed 7:1:2 splits, which depend on the set of records and on nothing else."""

import hashlib
from collections.abc import Callable, Iterable, Mapping

from tfds_builders.csmv.source.annotations import Record, Splits
from tfds_builders.csmv.source.extras import Place

BY_VIDEO = "_by_video"
"""The end of a config's name, if no video is in two of its splits."""


def by_video_name(dataset: str) -> str:
    """The dataset with the same content, split by video. The demo set is so already."""
    if dataset == "csmv_demo":
        return dataset
    defaults = {"csmv": "csmv/comments", "csmv_custom": "csmv_custom/videos"}
    return defaults.get(dataset, dataset).removesuffix(BY_VIDEO) + BY_VIDEO


def whole_video(record: Record, places: Mapping[str, Place]) -> str:
    """The video that the record's clip was cut from, or else the clip itself."""
    return places[record.id].source_video if record.id in places else record.video_id


def by_video(records: Iterable[Record], places: Mapping[str, Place] | None = None) -> Splits:
    """Clips of one source video stay together."""
    return _split(records, lambda record: whole_video(record, places or {}))


def by_comment(records: Iterable[Record]) -> Splits:
    """Copies of a comment on one video stay together."""
    return _split(records, lambda record: f"{record.video_id}\n{record.text}")


def _split(records: Iterable[Record], group_of: Callable[[Record], str]) -> Splits:
    """Orders the groups by their SHA-256, and cuts. Three groups are enough to fill each split."""
    ordered = sorted(records)
    groups = sorted(set(map(group_of, ordered)), key=lambda g: hashlib.sha256(g.encode()).digest())
    test = max((2 * len(groups) + 5) // 10, len(groups) >= 2)
    validation = max((len(groups) + 5) // 10, len(groups) >= 3)
    names = ["train"] * (len(groups) - validation - test)
    names += ["validation"] * validation + ["test"] * test
    split_of = dict(zip(groups, names, strict=True))
    splits: Splits = {"train": [], "validation": [], "test": []}
    for record in ordered:
        splits[split_of[group_of(record)]].append(record)
    return splits
