"""Reads a user's table of labelled comments."""

import collections
import logging
import unicodedata
from collections.abc import Mapping
from typing import Any

from tfds_builders import fingerprints
from tfds_builders.csmv import splitting
from tfds_builders.csmv.annotations import EMOTIONS, NO_LABEL, OPINIONS, Record, Splits
from videotext import files, tables
from videotext.errors import InputError, listing

logger = logging.getLogger(__name__)

_LABELS = {"opinion": OPINIONS, "emotion": EMOTIONS}
_BLANKS = ("", "null", "none", "nan", "na", "n/a", "#n/a", "-")
_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {word: split for split, words in _SPLIT_NAMES.items() for word in words}
_ENOUGH_VIDEOS = 10  # for one in validation and two in test


def read(path: files.PathLike) -> Splits:
    """The records of each split: by the column `split` if there is one, else by a fixed rule."""
    table = tables.read_table(path, optional=(*_LABELS, "split", "hashtag"))
    if not set(_LABELS) & set(table.columns):
        raise InputError(
            f"{path} has no column opinion or emotion (it has {', '.join(table.columns[:12])}). "
            "Add one or both, or rename the columns that hold the labels."
        )
    for head in _LABELS:
        if {head, f"{head}_label"} <= set(table.columns):  # as in what `predict` writes
            raise InputError(f"{path} has both {head} and {head}_label. Keep the one to train on.")
    has_splits = any(word_of(row.get("split")) for row in table.rows)
    splits: Splits = {split: [] for split in _SPLIT_NAMES}
    faults, unlabelled = [], 0
    copies: collections.Counter[str] = collections.Counter()
    for index, row in enumerate(table.rows):
        try:
            record = _record(row, table.line(index), copies)
            if record.opinion == record.emotion == NO_LABEL:
                unlabelled += 1
            else:
                splits[_split(row, table.line(index)) if has_splits else "train"].append(record)
        except InputError as fault:
            faults.append(fault)
    if faults:
        raise InputError(f"Correct {len(faults):,} row(s):\n{listing(faults)}")
    if not splits["train"]:
        raise InputError(f"{path} has no labelled row to train on. Fill in opinion or emotion.")
    if unlabelled:
        logger.warning("%s: %s row(s) with no label are left out.", path, f"{unlabelled:,}")
    if has_splits:
        return {split: sorted(records) for split, records in splits.items()}
    return _fixed_split(splits["train"])


def _fixed_split(records: list[Record]) -> Splits:
    if len({record.video_id for record in records}) >= _ENOUGH_VIDEOS:
        return splitting.by_video(records)
    logger.warning(
        "With under %d videos and no column `split`, the split is by comment. The scores then say "
        "nothing of new videos.",
        _ENOUGH_VIDEOS,
    )
    return splitting.by_comment(records)


def _record(row: Mapping[str, Any], where: str, copies: collections.Counter[str]) -> Record:
    video_id = tables.video_id_of(row["video_id"], where)
    opinion, emotion = (label_of(row.get(head), head, f"{where}: {head}") for head in _LABELS)
    # An id by content keeps the data, and so a run, the same when the rows are sorted anew.
    stem = f"{video_id}_{fingerprints.of_values([row['comment'], opinion, emotion])[:8]}"
    copies[stem] += 1
    hashtag = str(row.get("hashtag") or "").encode(errors="replace").decode()
    return Record(f"{stem}_{copies[stem]}", video_id, row["comment"], hashtag, opinion, emotion)


def word_of(cell: Any) -> str:
    """The cell in lower case; "" for any of the ways to write a blank."""
    word = unicodedata.normalize("NFKC", str(cell)).strip().removesuffix(".").casefold()
    return "" if word in _BLANKS else word


def label_of(cell: Any, head: str, where: str) -> int:
    word, labels = word_of(cell), _LABELS[head]
    if word and word not in labels:
        raise InputError(f"{where} is {cell!r}. Use {', '.join(labels)}, or leave it blank.")
    return labels.index(word) if word else NO_LABEL


def _split(row: Mapping[str, Any], where: str) -> str:
    if (word := word_of(row.get("split"))) not in _SPLIT_OF:
        raise InputError(f"{where}: split is {row.get('split')!r}. Use train, validation or test.")
    return _SPLIT_OF[word]
