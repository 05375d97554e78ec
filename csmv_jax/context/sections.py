"""Each video's hashtags and a bounded choice of its comments, whatever the order they come in."""

import collections
import dataclasses
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterable
from typing import Any

from tfds_builders import csmv

Labels = tuple[int, ...]  # one for each of the run's labels; -1 where unknown
UNLABELLED: Labels = (-1, -1)


@dataclasses.dataclass
class Section:
    hashtags: set[str] = dataclasses.field(default_factory=set)
    comments: dict[str, Labels] = dataclasses.field(default_factory=dict)  # by text

    def first(self, count: int) -> dict[str, Labels]:
        """Labelled comments before the others, and among them a fixed pseudo-random choice."""

        def rank(text: str) -> tuple[bool, int, str]:
            return (
                max(self.comments[text]) < 0,
                zlib.crc32(text.encode(errors="replace")),
                text,
            )

        return {text: self.comments[text] for text in sorted(self.comments, key=rank)[:count]}


class Sections:
    """Keeps enough of each video's comments to show any one of them `size` others."""

    def __init__(self, size: int) -> None:
        self.size, self._kept = size, size + 1
        self._videos: dict[str, Section] = collections.defaultdict(Section)

    def add(self, video_id: str, text: str, hashtag: str = "", labels: Labels = UNLABELLED) -> None:
        section = self._videos[video_id]
        section.hashtags.update(_words(hashtag))
        # Of copies that disagree, any label would do; the higher one does not depend on the order.
        section.comments[text] = tuple(map(max, _pairs(section.comments.get(text, ()), labels)))
        if len(section.comments) > 2 * self._kept:
            section.comments = section.first(self._kept)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._videos

    def section(self, video_id: str, earlier: "Sections") -> Section:
        """A video's section. What `earlier` knows of the video fills in what is not given here."""
        here, there = (each._videos.get(video_id, Section()) for each in (self, earlier))
        merged = Section(here.hashtags or there.hashtags, dict(there.comments))
        for text, given in here.first(self._kept).items():
            pairs = _pairs(given, merged.comments.get(text, ()))
            merged.comments[text] = tuple(g if g >= 0 else known for g, known in pairs)
        return Section(merged.hashtags, merged.first(self._kept))

    @classmethod
    def of(cls, comments: csmv.Comments, size: int, labelled: bool) -> "Sections":
        made = cls(size)
        labels: Iterable[Labels] = [UNLABELLED] * len(comments)
        if labelled:
            labels = zip(*(column.tolist() for column in comments.labels.values()), strict=True)
        for row in zip(comments.video_ids, comments.texts, comments.hashtags, labels, strict=True):
            made.add(*row)
        return made

    def to_json(self) -> dict[str, Any]:
        return {
            video_id: {"hashtags": sorted(section.hashtags), "comments": section.first(self._kept)}
            for video_id, section in self._videos.items()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], size: int) -> "Sections":
        made = cls(size)
        for video_id, section in stored.items():
            comments = {text: tuple(labels) for text, labels in section["comments"].items()}
            made._videos[video_id] = Section(set(section["hashtags"]), comments)
        return made


def _pairs(first: Labels, second: Labels) -> Iterable[tuple[int, int]]:
    return itertools.zip_longest(first, second, fillvalue=-1)


def _words(hashtag: str) -> list[str]:
    """`#NBA, #fyp`, `nba fyp` and `["nba", "fyp"]` are the same two hashtags."""
    return re.findall(r"""[^\s#,;'"[\]]+""", unicodedata.normalize("NFKC", hashtag).casefold())
