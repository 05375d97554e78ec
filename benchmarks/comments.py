"""Comments and video features in memory, in place of prepared data."""

import csv
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.options import Workload
from tfds_builders import csmv
from tfds_builders.csmv.source import annotations, layout
from tfds_builders.csmv.source.annotations import Record, Splits
from videotext.errors import InputError
from videotext.io import files, tables

CSMV_COMMENTS, TINY_COMMENTS = 107_267, 560
_COMMENTS_A_VIDEO = 13
# CSMV's, in words that are one token each. The tokenizer adds two more.
_WORD_QUANTILES = {0: 1, 0.5: 10, 0.9: 25, 0.99: 41, 0.9995: 78, 1: 235}
_WORDS = ("this", "is", "so", "good", "bad", "I", "love", "the", "dog", "why", "not", "you", "see")


class ListedLengths(csmv.IdentityFeatures):
    """Features as long as a CSV says. A video that it lacks takes the length of another."""

    def __init__(self, path: str) -> None:
        rows = list(csv.DictReader(Path(path).read_text().splitlines()))
        try:
            self._steps = {row["video_id"]: int(row["steps"]) for row in rows}
        except (KeyError, TypeError, ValueError):
            self._steps = {}
        self._all = list(self._steps.values())
        if min(self._all, default=0) < 1:
            raise InputError(f"{path} must be a CSV of video_id and steps, which are 1 or more.")

    def steps(self, video_id: str) -> int:
        other = self._all[zlib.crc32(video_id.encode()) % len(self._all)]
        return self._steps.get(video_id, other)


class CommentData:
    """Has the parts of `csmv.Dataset` that the task uses."""

    name, fingerprint = "csmv/identity", "benchmark"

    def __init__(self, splits: Splits, features: csmv.VideoFeatures) -> None:
        self._splits, self.features = splits, features

    @classmethod
    def of(cls, workload: Workload, made_up_count: int = 0) -> "CommentData":
        features = ListedLengths(workload.lengths) if workload.lengths else csmv.IdentityFeatures()
        if workload.comments:
            return cls(_read(workload.comments), features)
        count = made_up_count or (TINY_COMMENTS if workload.tiny else CSMV_COMMENTS)
        return cls(_made_up(count), features)

    def comments(self, split: str) -> csmv.Comments:
        records = self._splits[split]
        return csmv.Comments(
            ids=[one.id for one in records],
            video_ids=[one.video_id for one in records],
            texts=[one.text for one in records],
            hashtags=[one.hashtag for one in records],
            opinions=np.array([one.opinion for one in records], np.int32),
            emotions=np.array([one.emotion for one in records], np.int32),
        )

    def sections(self, count: int) -> tuple[list[str], list[str]]:
        """The texts and videos of `count` comments: whole sections at random, the last one cut."""
        by_video: dict[str, list[str]] = {}
        for records in self._splits.values():
            for one in records:
                by_video.setdefault(one.video_id, []).append(one.text)
        order = sorted(by_video, key=lambda video: zlib.crc32(video.encode()))
        texts = [text for video in order for text in by_video[video]]
        if len(texts) < count:
            raise InputError(
                f"{count:,} comments are to be scored, and there are {len(texts):,}. Give more, "
                "or lower --scored-comments or --predicted-comments."
            )
        return texts[:count], [video for video in order for _ in by_video[video]][:count]


def _read(path: str) -> Splits:
    source = files.absolute(path)
    if source.is_dir() or source.suffix == ".zip":
        found = layout.find_annotations(source)
        if found is None:
            raise InputError(f"{path} holds no CSMV annotations. Name Comments_Anno, or a table.")
        return annotations.parse(found)
    rows = tables.read_table(path).rows
    return _labelled_at_random(
        [str(row["comment"]) for row in rows], [str(row["video_id"]) for row in rows]
    )


def _made_up(count: int) -> Splits:
    rng = np.random.default_rng(0)
    lengths = np.interp(rng.random(count), list(_WORD_QUANTILES), list(_WORD_QUANTILES.values()))
    ends = np.cumsum(lengths.round().astype(int))
    words = np.array(_WORDS, object)[rng.integers(len(_WORDS), size=ends[-1])]
    videos = rng.integers(max(1, count // _COMMENTS_A_VIDEO), size=count)
    texts = [" ".join(part) for part in np.split(words, ends[:-1])]
    return _labelled_at_random(texts, [str(video) for video in videos])


def _labelled_at_random(texts: Sequence[str], videos: Sequence[str]) -> Splits:
    """Split 7:1:2 by comment, as CSMV is. What the labels say has no bearing on speed."""
    rng = np.random.default_rng(0)
    labels = rng.integers([len(csmv.OPINIONS), len(csmv.EMOTIONS)], size=(len(texts), 2)).tolist()
    records = [
        Record(str(at), videos[at], texts[at], "", *labels[at])
        for at in rng.permutation(len(texts))
    ]
    train, seen = round(0.7 * len(records)), round(0.8 * len(records))
    return {"train": records[:train], "validation": records[train:seen], "test": records[seen:]}
