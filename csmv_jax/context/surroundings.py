"""Packs each comment's context, and in training hides parts of it at random."""

import dataclasses
import unicodedata
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np
from jaxtyping import Int

from csmv_jax.context.sections import Sections
from csmv_jax.heads import LABELS, CommentSettings
from csmv_jax.packs import NOBODY, Context
from videotext.engine.task import NO_EXAMPLE
from videotext.pretrained.tokenizer import Tokenizer
from videotext.settings import require, require_at_least


@dataclasses.dataclass(frozen=True)
class ContextSettings(CommentSettings):
    reads_context: ClassVar[bool] = True

    context_size: int = 20  # other comments that one reads, the labelled ones first
    context_tokens: int = 24  # of each of them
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

        # Each index ends in an entry for NO_EXAMPLE or NOBODY, which are -1.
        videos = {video_id: place for place, video_id in enumerate(dict.fromkeys(video_ids))}
        self._videos = np.array([*(videos[video_id] for video_id in video_ids), NOBODY], np.int32)
        self._own = np.array([*map(number, texts), NOBODY], np.int32)
        self._hashtags = np.full(len(videos) + 1, NOBODY, np.int32)
        # For each comment of a section: its text's number, then its labels.
        shape = (len(videos) + 1, settings.context_size + 1, 1 + len(labels))
        self._sections = np.full(shape, NOBODY, np.int32)
        for video_id, place in videos.items():
            section = given.section(video_id, earlier)
            self._hashtags[place] = number(" ".join(sorted(section.hashtags)))
            for slot, (text, known) in enumerate(section.comments.items()):
                entry = (number(text), *known[: len(labels)])
                self._sections[place, slot, : len(entry)] = entry
        # A comment sees no copy of itself, which would show it its own label.
        first_alike: dict[str, int] = {}
        alike = (first_alike.setdefault(_plainly(text), n) for text, n in numbers.items())
        self._originals = np.array([*alike, NOBODY], np.int32)
        self._bags = np.full((len(numbers) + 1, settings.context_tokens), NOBODY, np.int32)
        for row, tokens in enumerate(tokenizer.encode(list(numbers), settings.context_tokens + 2)):
            self._bags[row, : len(tokens) - 2] = tokens[1:-1]  # less the start and end tokens

    def __call__(self, examples: Int[np.ndarray, " rows"], seed: Sequence[int]) -> Context:
        size, own, videos = self._settings.context_size, self._own[examples], self._videos[examples]
        sections, hashtags = self._sections[videos], self._hashtags[videos]
        is_own = self._originals[sections[..., 0]] == self._originals[own, None]
        sections[is_own] = NOBODY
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
                hashtags[row] = NOBODY
            if no_others:
                others[row] = NOBODY
        bags = (self._bags[texts] for texts in (own, hashtags, others[..., 0]))
        labels = {head: others[..., column] for column, head in enumerate(self._labels, 1)}
        return Context(*bags, labels, sees_video)  # type: ignore[arg-type,call-arg]


def _plainly(text: str) -> str:
    """What copies of a comment share, even after a spreadsheet's guard against formulas."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().lstrip("'").split())
