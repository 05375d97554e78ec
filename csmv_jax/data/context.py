"""What the `context` model reads beside a comment: its video's hashtags and other comments."""

import collections
import dataclasses
import itertools
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from jaxtyping import Int

from csmv_jax.data.packs import Context
from csmv_jax.models.base import LABELS, CommentSettings
from videotext.engine.task import NO_EXAMPLE
from videotext.layers.ragged import PADDING
from videotext.pretrained.text import Tokenizer
from videotext.settings import require, require_at_least

if TYPE_CHECKING:
    from tfds_builders import csmv

Labels = tuple[int, ...]  # one for each of the run's labels; -1 where unknown
UNLABELLED: Labels = (-1, -1)
# Hangul's fillers, the empty braille cell, and marks that only vary or join other characters.
_UNSEEN = re.compile("[\u115f\u1160\u3164\uffa0\u2800\u034f\ufe00-\ufe0f\U000e0100-\U000e01ef]")


@dataclasses.dataclass
class Section:
    """A video's comment section: its hashtags, and its comments with their labels."""

    hashtags: set[str] = dataclasses.field(default_factory=set)
    comments: dict[str, Labels] = dataclasses.field(default_factory=dict)  # by text

    def first(self, count: int) -> dict[str, Labels]:
        """Labelled comments before the others, and among them a fixed pseudo-random choice."""

        def rank(text: str) -> tuple[bool, int, str]:
            return max(self.comments[text]) < 0, zlib.crc32(text.encode(errors="replace")), text

        return {text: self.comments[text] for text in sorted(self.comments, key=rank)[:count]}


class Sections:
    """Keeps enough of each video's comments to show any one of them `size` others."""

    def __init__(self, size: int) -> None:
        self.size, self._kept = size, size + 1
        self._videos: dict[str, Section] = collections.defaultdict(Section)

    def add(
        self, video_id: str, text: str | None, hashtag: str = "", labels: Labels = UNLABELLED
    ) -> None:
        section = self._videos[video_id]
        section.hashtags.update(_words(hashtag))
        if text is None:
            return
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
    def of(cls, comments: "csmv.Comments", size: int, labelled: bool) -> "Sections":
        """The sections of a split. Its labels are kept only if `labelled` is set."""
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


@dataclasses.dataclass(frozen=True)
class ContextSettings(CommentSettings):
    reads_context: ClassVar[bool] = True

    context_size: int = 20  # other comments that one reads, the labelled ones first
    context_tokens: int = 24  # tokens that are read of each of those comments
    label_masking: float = 0.15  # in training, the chance that another comment's labels are hidden
    # In training, the chance for each of these to be left out: the hashtag, the video, all other
    # comments, all of each label. So the model can do without any of them.
    absence: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "context_size", "context_tokens")
        for name in ("label_masking", "absence"):
            chance = getattr(self, name)
            require(0 <= chance <= 1, f"model.{name}", chance, "from 0 to 1")


class Surroundings:
    """The context of some comments: the `given` sections, with what `earlier` adds to them."""

    def __init__(
        self,
        texts: Sequence[str],
        video_ids: Sequence[str],
        given: Sections,
        earlier: Sections,
        tokenizer: Tokenizer,
        settings: ContextSettings,
        masks: bool = False,
        labels: Collection[str] = tuple(LABELS),
    ) -> None:
        self._settings, self._masks, self._labels = settings, masks, labels
        numbers: dict[str, int] = {}

        def number(text: str) -> int:
            return numbers.setdefault(text, len(numbers))

        # Each index ends in an entry for NO_EXAMPLE or PADDING, which are -1.
        videos = {video_id: place for place, video_id in enumerate(dict.fromkeys(video_ids))}
        self._videos = np.array([*(videos[video_id] for video_id in video_ids), PADDING], np.int32)
        self._own = np.array([*map(number, texts), PADDING], np.int32)
        self._hashtags = np.full(len(videos) + 1, PADDING, np.int32)
        # For each comment of a section: its text's number, then its labels.
        shape = (len(videos) + 1, settings.context_size + 1, 1 + len(labels))
        self._sections = np.full(shape, PADDING, np.int32)
        for video_id, place in videos.items():
            section = given.section(video_id, earlier)
            self._hashtags[place] = number(" ".join(sorted(section.hashtags)))
            for slot, (text, known) in enumerate(section.comments.items()):
                entry = (number(text), *known[: len(labels)])
                self._sections[place, slot, : len(entry)] = entry
        # A comment sees no copy of itself, which would show it its own label.
        first_alike: dict[str, int] = {}
        alike = (first_alike.setdefault(_plainly(text), n) for text, n in numbers.items())
        self._originals = np.array([*alike, PADDING], np.int32)
        self._bags = np.full((len(numbers) + 1, settings.context_tokens), PADDING, np.int32)
        for row, tokens in enumerate(tokenizer.encode(list(numbers), settings.context_tokens + 2)):
            self._bags[row, : len(tokens) - 2] = tokens[1:-1]  # less the start and end tokens

    def __call__(self, examples: Int[np.ndarray, " rows"], seed: Sequence[int]) -> Context:
        size, own, videos = self._settings.context_size, self._own[examples], self._videos[examples]
        sections, hashtags = self._sections[videos], self._hashtags[videos]
        is_own = self._originals[sections[..., 0]] == self._originals[own, None]
        sections[is_own] = PADDING
        own_last = np.argsort(is_own, axis=1, kind="stable")[:, :size, None]
        others = np.take_along_axis(sections, own_last, axis=1)
        sees_video = np.ones(len(examples), bool)
        for row in np.flatnonzero(examples != NO_EXAMPLE) if self._masks else ():
            rng = np.random.default_rng([*seed, examples[row]])
            absent = rng.random(3 + len(self._labels)) < self._settings.absence
            no_hashtag, no_video, no_others, *no_labels = absent
            hidden = (rng.random((size, 1)) < self._settings.label_masking) | np.array(no_labels)
            others[row, :, 1:][hidden] = -1
            sees_video[row] = not no_video
            if no_hashtag:
                hashtags[row] = PADDING
            if no_others:
                others[row] = PADDING
        bags = (self._bags[texts] for texts in (own, hashtags, others[..., 0]))
        labels = {head: others[..., column] for column, head in enumerate(self._labels, 1)}
        return Context(*bags, labels, sees_video)  # type: ignore[arg-type,call-arg]


def is_blank(text: str) -> bool:
    """Whether it has nothing but spaces and invisible marks."""
    visible = _UNSEEN.sub("", text)
    return all(x.isspace() or unicodedata.category(x) in ("Cc", "Cf") for x in visible)


def _plainly(text: str) -> str:
    """What copies of a comment share, even after a spreadsheet's guard against formulas."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().lstrip("'").split())
