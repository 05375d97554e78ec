"""The half of the task that turns a dataset's comments, or any others, into a model's examples."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from csmv_jax import models
from csmv_jax.data import sources
from csmv_jax.data.context import Sections, Surroundings
from csmv_jax.data.examples import CommentExamples, Limits
from csmv_jax.models.base import LABELS
from videotext import settings
from videotext.comment_data.classes import Classes
from videotext.comment_data.features import VideoFeatures
from videotext.engine import task
from videotext.errors import InputError
from videotext.pretrained.text import TextModel

if TYPE_CHECKING:
    from tfds_builders import csmv

SPLITS = ("train", "validation", "test")

_log = logging.getLogger(__name__)


class Inputs(task.Task):
    """A run's settings, classes and tokenizer, and its data as examples."""

    def __init__(self, config: ConfigDict, assets: dict[str, Any] | None = None) -> None:
        super().__init__(config, assets)
        self._module = settings.model_module(models, config.model.name)
        self.model_class = self._module.Model
        self.settings = settings.settings_from(self._module.Settings, config.model)
        self._splits: dict[str, CommentExamples] = {}

    @functools.cached_property
    def classes(self) -> Classes:
        """The model's classes by label. Imported weights and workdirs of format 1 have CSMV's."""
        return self.assets.get("classes", LABELS)

    @functools.cached_property
    def data(self) -> "csmv.Dataset":
        from csmv_jax.data import datasets

        data = datasets.load(self.config, self.trained_on, self._assets)
        if self.settings.reads_video and data.features is None:
            raise InputError(
                f"{data.name} has no video features, which {self.config.model.name} needs. "
                "Choose a config option such as :i3d or :identity."
            )
        return data

    @property
    def is_custom(self) -> bool:
        """Whether the data is a user's table."""
        from tfds_builders import csmv

        return csmv.is_custom(self.config.data.name)

    @property
    def data_classes(self) -> Classes:
        """The dataset's classes by label, or CSMV's for made-up data that names none."""
        return getattr(self.data, "classes", LABELS)

    @functools.cached_property
    def text_model(self) -> TextModel:
        return TextModel.from_json(self.assets["text_model"])

    def data_fingerprint(self) -> str:
        return self.data.fingerprint

    def subset(self) -> str:
        return self.data.subset

    def examples(self, split: str) -> CommentExamples:
        if split not in SPLITS:
            raise InputError(f"CSMV has no split {split!r}. {settings.suggestion(split, SPLITS)}")
        if split not in self._splits:
            comments = self.data.comments(split)
            self._splits[split] = self.examples_in(comments, comments.video_ids, split == "train")
            if cuts := self.limits.describe_cuts(self._splits[split].cut):
                _log.info("The %s split has %s rows. %s", split, f"{len(comments):,}", cuts)
        return self._splits[split]

    def examples_in(
        self, comments: "csmv.Comments", shown: Sequence[str], masks: bool = False
    ) -> CommentExamples:
        """A split's comments, each with the features of the video that is `shown` to it."""
        made = self.examples_of(comments.texts, shown, self.data.features, self.labels_of(comments))
        if not self.settings.reads_context:
            return made
        # So the only labels in a context are those that the workdir keeps: the train split's.
        given = Sections.of(comments, self.settings.context_size, labelled=False)
        return made.with_context(
            self.surroundings(comments.texts, comments.video_ids, given, masks)
        )

    def labels_of(self, comments: "csmv.Comments") -> dict[str, Int[np.ndarray, " comments"]]:
        """The comments' labels as the model numbers its classes, which other data may not."""
        if self.data_classes.keys() != self.classes.keys():
            raise InputError(
                f"The model has the labels {', '.join(self.classes)}, and {self.data.name} has "
                f"{', '.join(self.data_classes)}. Name data with the model's."
            )
        labels = {}
        for label, names in self.classes.items():
            ours, theirs = [name.casefold() for name in names], self.data_classes[label]
            if unknown := [name for name in theirs if name.casefold() not in ours]:
                raise InputError(
                    f"The data has the {label} {unknown[0]!r}, and the model knows only "
                    f"{', '.join(names)}. Correct those rows, or train on them with init_from."
                )
            numbers = [*(ours.index(name.casefold()) for name in theirs), -1]
            labels[label] = np.array(numbers, np.int32)[comments.labels[label]]
        return labels

    def surroundings(
        self, texts: Sequence[str], video_ids: Sequence[str], given: Sections, masks: bool = False
    ) -> Surroundings:
        """The context of any comments: what is `given`, and what training saw of their videos."""
        earlier, tokenizer = self.trained_sections, self.text_model.tokenizer
        return Surroundings(
            texts, video_ids, given, earlier, tokenizer, self.settings, masks, self.classes
        )

    @functools.cached_property
    def trained_sections(self) -> Sections:
        """The comment sections of the train split, which the workdir keeps."""
        return Sections.from_json(self.assets.get("sections", {}), self.settings.context_size)

    @functools.cached_property
    def limits(self) -> Limits:
        encoder = self.text_model.settings
        max_tokens = min(self.settings.max_tokens, encoder.max_tokens)
        limits = Limits(max_tokens, 0, cuts=self.settings.cuts)
        if not self.settings.reads_video:
            return limits
        return dataclasses.replace(
            limits,
            max_steps=self.settings.max_steps,
            mask_padding=self.settings.mask_padding,
            padding_id=encoder.padding_id,
            padding_is_alike=encoder.first_position > 0,
        )

    def examples_of(
        self,
        texts: Sequence[str],
        video_ids: Sequence[str],
        features: VideoFeatures | None,
        labels: dict[str, Int[np.ndarray, " comments"]] | None = None,
    ) -> CommentExamples:
        """Any comments, as this task's model takes them."""
        features = features if self.settings.reads_video else None
        if features is not None:
            sources.check_features(self.config, self.assets, features.width, features.extractor)
        tokens = self.text_model.tokenizer.encode(texts)
        return CommentExamples(tokens, video_ids, features, self.limits, labels)
