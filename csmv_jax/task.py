"""Labelling comments as a task of the training loop."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from csmv_jax import configs, models, warm_start
from csmv_jax.data import sources
from csmv_jax.data.context import Sections, Surroundings
from csmv_jax.data.examples import CommentExamples, Limits
from csmv_jax.data.packs import Pack
from csmv_jax.evaluation import scoring
from csmv_jax.models import auxiliary, base
from csmv_jax.models.base import LABELS, head_of
from tfds_builders import csmv
from videotext import settings
from videotext.engine import task
from videotext.errors import InputError
from videotext.layers import adapters
from videotext.layers.dropout import Dropout
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel
from videotext.pretrained.weights import under

SPLITS = ("train", "validation", "test")
FEATURE_WIDTHS = {"csmv/i3d": 1024, "csmv/r21d": 512, "csmv/videomae": 1408}


def assets_for(text_model: TextModel, feature_width: int) -> dict[str, Any]:
    """The least that a workdir must keep to build a model of comments."""
    return {"text_model": text_model.to_json(), "feature_width": feature_width}


class Task(task.Task):
    """Labels comments on videos: CSMV, MultiClimate, or a user's table."""

    def __init__(self, config: ConfigDict, assets: dict[str, Any] | None = None) -> None:
        super().__init__(config, assets)
        self._module = settings.model_module(models, config.model.name)
        self.model_class = self._module.Model
        self.settings = settings.settings_from(self._module.Settings, config.model)
        self._splits: dict[str, CommentExamples] = {}

    @classmethod
    def config_to_resume(cls, config: ConfigDict, stored: ConfigDict) -> ConfigDict:
        return configs.with_first_defaults(config, stored)

    @functools.cached_property
    def classes(self) -> csmv.Classes:
        """The model's classes by label. Imported weights and workdirs of format 1 have CSMV's."""
        return self.assets.get("classes", LABELS)

    @functools.cached_property
    def data(self) -> csmv.Dataset:
        data = sources.load(self.config, self.trained_on)
        if self.settings.reads_video and data.features is None:
            raise InputError(
                f"{data.name} has no video features, which {self.config.model.name} needs. "
                "Choose a config option such as :i3d or :identity."
            )
        return data

    @property
    def data_classes(self) -> csmv.Classes:
        """The dataset's classes by label, or CSMV's if a program's own `data` names none."""
        return getattr(self.data, "classes", LABELS)

    @functools.cached_property
    def text_model(self) -> TextModel:
        return TextModel.from_json(self.assets["text_model"])

    def make_assets(self) -> dict[str, Any]:
        earlier = warm_start.text_model(self) if self.config.get("init_from") else None
        train = self.data.comments("train")
        text_model = earlier or TextModel.load(self.settings.text_encoder, lambda: train.texts)
        features = self.data.features if self.settings.reads_video else None
        extractor = features.extractor if features else None
        assets = assets_for(text_model, features.width if features else 0)
        assets["classes"] = {label: list(names) for label, names in self.data_classes.items()}
        if self.settings.reads_context:
            sections = Sections.of(train, self.settings.context_size, labelled=True)
            assets["sections"] = sections.to_json()
        return assets | {
            "extractor": extractor.to_json() if extractor else None,
            "untrained_heads": [label for label, x in train.labels.items() if (x < 0).all()],
            "train_examples": len(train.texts),
        }

    def assets_to_share(self) -> dict[str, Any]:
        shared = {name: asset for name, asset in self.assets.items() if name != "sections"}
        return shared | {"classes": self.classes, "train_examples": 1}

    def data_fingerprint(self) -> str:
        return self.data.fingerprint

    def examples(self, split: str) -> CommentExamples:
        if split not in SPLITS:
            raise InputError(f"CSMV has no split {split!r}. {settings.suggestion(split, SPLITS)}")
        if split not in self._splits:
            comments = self.data.comments(split)
            self._splits[split] = self.examples_in(comments, comments.video_ids, split == "train")
        return self._splits[split]

    def examples_in(
        self, comments: csmv.Comments, shown: Sequence[str], masks: bool = False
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

    def labels_of(self, comments: csmv.Comments) -> dict[str, Int[np.ndarray, " comments"]]:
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
        limits = Limits(min(self.settings.max_tokens, encoder.max_tokens), 0)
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
        features: csmv.VideoFeatures | None,
        labels: dict[str, Int[np.ndarray, " comments"]] | None = None,
    ) -> CommentExamples:
        """Any comments, as this task's model takes them."""
        features = features if self.settings.reads_video else None
        if features is not None:
            sources.check_features(self.config, self.assets, features.width, features.extractor)
        tokens = self.text_model.tokenizer.encode(texts, self.limits.max_tokens)
        return CommentExamples(tokens, video_ids, features, self.limits, labels)

    @classmethod
    def with_synthetic_data(cls, config: ConfigDict) -> "Task":
        from csmv_jax.data import synthetic

        width = FEATURE_WIDTHS.get(sources.dataset_of(config), 1024)
        assets = assets_for(TextModel.load(config.model.text_encoder), width)
        made = cls(config, assets | {"train_examples": synthetic.TRAIN_EXAMPLES})
        features = synthetic.Features(width) if made.settings.reads_video else None
        examples = synthetic.examples(made.limits, features)
        if made.settings.reads_context:
            blank = [""] * len(examples)
            given = Sections(made.settings.context_size)
            examples = examples.with_context(made.surroundings(blank, blank, given))
        made._splits = dict.fromkeys(SPLITS, examples)
        return made

    def build_model(self, rngs: nnx.Rngs) -> nnx.Module:
        text, feature_width = self.text_model.settings, self.assets["feature_width"]
        model = self.model_class(self.settings, text, feature_width, rngs=rngs)
        if _listed(self.classes) != _listed(LABELS):
            for _, module in list(nnx.iter_modules(model)):
                if isinstance(module, base.SizedByClasses):
                    module.set_classes(self.classes, rngs)
        if self.settings.adapter_rank:
            adapters.add_adapters(model.text_encoder, self.settings.adapter_rank, rngs)
        if isinstance(model, auxiliary.WithAuxiliaryLosses):
            model.make_state(self.assets["train_examples"])
        return model

    def pretrained_weights(self) -> Weights:
        if self.config.get("init_from"):
            return warm_start.weights(self)
        return under("text_encoder", self.text_model.pretrained_weights())

    def learning_rate_factor(self, path: str) -> float:
        if not path.startswith("text_encoder."):
            return 1.0
        frozen = self.settings.adapter_rank and adapters.is_frozen(path)
        return 0.0 if frozen else self.settings.text_encoder_rate

    def loss_sums(self, model: Any, packs: Pack, dropout: Dropout) -> dict[str, Float[Array, ""]]:
        outputs = task.over_packs(model, packs, dropout)
        return auxiliary.sums(model, outputs, packs, self.classes) | {
            head: base.loss_sum(outputs[head], packs.labels[label], self.settings.loss)
            for label, head in zip(self.classes, map(head_of, self.classes), strict=True)
        }

    def loss_counts(self, packs: Pack) -> dict[str, Array]:
        known = {head_of(label): (packs.labels[label] >= 0).sum() for label in self.classes}
        return auxiliary.counts(self.model_class, packs) | known

    def predict(self, model: Any, pack: Pack) -> dict[str, Array]:
        return scoring.predictions_of(model(pack), self.classes)

    def evaluate(self, predictor: task.Predictor, split: str) -> task.Evaluation:
        examples, comments = self.examples(split), self.data.comments(split)
        if split == "train" and self.settings.reads_context:  # without training's masks
            examples = self.examples_in(comments, comments.video_ids)
        places = comments.places if self.config.data.get("neighbours") else None
        # A workdir of format 1 goes on giving the probabilities that it gave.
        refits = self.calibration is None and split == "validation" and "classes" in self.assets
        return scoring.evaluation(
            self.config,
            predictor,
            examples,
            comments.ids,
            self.classes,
            places,
            self.calibration,
            refits,
        )


def _listed(classes: csmv.Classes) -> list[tuple[str, ...]]:
    return [(label, *names) for label, names in classes.items()]
