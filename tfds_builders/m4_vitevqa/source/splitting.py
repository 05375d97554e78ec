"""Splits one file of questions by video, with a tenth each for validation and test."""

import collections
import hashlib
from collections.abc import Callable, Mapping, Sequence

from tfds_builders.m4_vitevqa.source.annotations import Question
from videotext.errors import InputError, listing

HELD_OUT_SHARE = 0.1

Splits = dict[str, list[Question]]


def by_id(questions: Sequence[Question]) -> Splits:
    """A video's id alone decides, so no video moves when others are added."""
    return _split(questions, lambda video_id: int(_place(video_id) / 2**256 / HELD_OUT_SHARE))


def by_rank(questions: Sequence[Question]) -> Splits:
    """Exact tenths, for a set that never grows. Fewer than three videos are all trained on."""
    order = sorted({one.video_id for one in questions}, key=_place)
    count = max(1, round(HELD_OUT_SHARE * len(order))) if len(order) >= 3 else 0
    tenths = {video_id: rank // count if count else 2 for rank, video_id in enumerate(order)}
    return _split(questions, tenths.__getitem__)


def _place(video_id: str) -> int:
    return int.from_bytes(hashlib.sha256(video_id.encode()).digest())


def _split(questions: Sequence[Question], tenth_of: Callable[[str], int]) -> Splits:
    splits: Splits = {"train": [], "validation": [], "test": []}
    for one in questions:
        splits[{0: "test", 1: "validation"}.get(tenth_of(one.video_id), "train")].append(one)
    return {split: rows for split, rows in splits.items() if rows}


def refuse_copies(splits: Splits, digests: Mapping[str, str]) -> None:
    """`digests` are those of the video files. A copy under another name would leak."""
    copies: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for split, rows in splits.items():
        for one in rows:
            copies[digests[one.video_id]][one.video_id] = split
    leaks = [" and ".join(ids) for key, ids in copies.items() if key and len({*ids.values()}) > 1]
    if leaks:
        raise InputError(
            "These are copies of one video, and would fall in different splits. Give their "
            f"questions one video_id:\n{listing(leaks)}"
        )
