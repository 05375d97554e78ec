"""Labelling comments as a task of the training loop."""

import logging
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from flax import nnx
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from csmv_jax import configs, warm_start
from csmv_jax.data import sources, synthetic
from csmv_jax.data.context import Sections, is_blank
from csmv_jax.data.packs import Pack
from csmv_jax.evaluation import calibration, report, scoring, shuffling
from csmv_jax.few_labels import choosing
from csmv_jax.inputs import SPLITS, Inputs
from csmv_jax.models import auxiliary, base
from csmv_jax.models.base import LABELS, head_of
from csmv_jax.predict.model import CommentModel
from videotext.comment_data.classes import Classes
from videotext.engine import task
from videotext.engine.workdir import Workdir
from videotext.layers import adapters
from videotext.layers.dropout import Dropout
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel
from videotext.pretrained.weights import under

if TYPE_CHECKING:
    from tfds_builders import csmv

_log = logging.getLogger(__name__)

FEATURE_WIDTHS = {"csmv/i3d": 1024, "csmv/r21d": 512, "csmv/videomae": 1408}


def assets_for(text_model: TextModel, feature_width: int) -> dict[str, Any]:
    """The least that a workdir must keep to build a model of comments."""
    return {"text_model": text_model.to_json(), "feature_width": feature_width, "blanks": False}


class Task(Inputs):
    """Labels comments on videos: CSMV, MultiClimate, MVSA, or a user's table."""

    scores_shuffled: ClassVar[bool] = True  # on a table's videos, to say whether they help

    @classmethod
    def config_to_resume(cls, config: ConfigDict, stored: ConfigDict) -> ConfigDict:
        config = configs.with_first_defaults(config, stored)
        return choosing.as_chosen(config, stored) if config.data.get("few_rows") else config

    def suited_to_data(self) -> task.Task:
        return choosing.task_for(self.config) if self.config.data.get("few_rows") else self

    def make_assets(self) -> dict[str, Any]:
        earlier = warm_start.text_model(self) if self.config.get("init_from") else None
        train = self.data.comments("train")
        text_model = earlier or TextModel.load(self.settings.text_encoder, lambda: train.texts)
        features = self.data.features if self.settings.reads_video else None
        extractor = features.extractor if features else None
        assets = assets_for(text_model, features.width if features else 0)
        assets["classes"] = {label: list(names) for label, names in self.data_classes.items()}
        if features and self.is_custom:
            steps = [
                min(features.steps(video), self.settings.max_steps) for video in train.video_ids
            ]
            assets["mean_steps"] = sum(steps) / len(steps)
        if self.settings.reads_context:
            sections = Sections.of(train, self.settings.context_size, labelled=True)
            assets["sections"] = sections.to_json()
        return assets | {
            "extractor": extractor.to_json() if extractor else None,
            "untrained_heads": [label for label, x in train.labels.items() if (x < 0).all()],
            "blanks": any(map(is_blank, train.texts)),
            "train_examples": len(train.texts),
        }

    def assets_to_share(self) -> dict[str, Any]:
        shared = {name: asset for name, asset in self.assets.items() if name != "sections"}
        return shared | {"classes": self.classes, "train_examples": 1}

    @classmethod
    def with_synthetic_data(cls, config: ConfigDict) -> "Task":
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
        has_own_labels = _listed(self.classes) != _listed(LABELS)
        for _, module in list(nnx.iter_modules(model)):
            if isinstance(module, base.SizedByClasses) and has_own_labels:
                module.set_classes(self.classes, rngs)
            if isinstance(module, base.StartsBySteps) and "mean_steps" in self.assets:
                module.start_for(self.assets["mean_steps"])
        if self.settings.adapter_rank:
            for block in model.text_encoder.transformer.blocks[self.settings.frozen_layers :]:
                adapters.add_adapters(block, self.settings.adapter_rank, rngs)
        if isinstance(model, auxiliary.WithAuxiliaryLosses):
            model.make_state(self.assets["train_examples"])
        return model

    def pretrained_weights(self) -> Weights:
        if self.config.get("init_from"):
            return warm_start.weights(self, Task)
        return under("text_encoder", self.text_model.pretrained_weights())

    def learning_rate_factor(self, path: str) -> float:
        if not path.startswith("text_encoder."):
            return 1.0
        block = re.match(r"text_encoder\.transformer\.blocks\.(\d+)", path)
        is_low = (int(block[1]) if block else 0) < self.settings.frozen_layers
        frozen = is_low or (self.settings.adapter_rank and adapters.is_frozen(path))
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
        found = scoring.probabilities(predictor, examples, self.classes)
        fits: scoring.Fits = self.calibration or {}
        if self.calibration is None and split == "validation" and self._calibrates(len(comments)):
            fits = scoring.fit(found, examples.labels, places)
        chances = scoring.calibrated(found, self.classes, fits, places)
        neighboured = [label for label in fits if places and "together" in fits[label]]
        variants = {"alone": {label: found[label] for label in neighboured}}
        note = self._note(split, examples.cut)
        if self._can_shuffle(split, comments):
            shown = shuffling.shuffled(comments.video_ids, self.config.seed)
            other = scoring.probabilities(
                predictor, self.examples_in(comments, shown), self.classes
            )
            variants["shuffled"] = swapped = scoring.calibrated(other, self.classes, fits, places)
            for label, true in examples.labels.items():
                if (true >= 0).any():
                    pair = chances[label], swapped[label]
                    said = shuffling.verdict(label, true, *pair, comments.whole_videos)
                    _log.info("%s split: %s", split.capitalize(), said)
                    note += f" {said}"
        scores, confusions = scoring.scores(chances, found, examples.labels, variants)
        scores = {"examples": len(comments)} | scores
        predictions: list[dict[str, Any]] = [{"id": comment_id} for comment_id in comments.ids]
        for label, names in self.classes.items():
            for row, best in zip(predictions, chances[label].argmax(1), strict=True):
                row[scoring.key_of(label)] = names[best]
        return task.Evaluation(
            scores,
            sum(scores[f"{label}_micro_f1"] for label in confusions),
            predictions,
            lambda: report.sections(self.config, scores, confusions, self.classes, note),
            calibration=dict(fits),
        )

    def _can_shuffle(self, split: str, comments: "csmv.Comments") -> bool:
        is_final = self.calibration is not None and split != "train"
        has_own_videos = self.settings.reads_video and self.is_custom
        return (
            self.scores_shuffled and is_final and has_own_videos and len({*comments.video_ids}) > 1
        )

    def _note(self, split: str, cut: Mapping[str, int]) -> str:
        """What a reader of the split's scores must know."""
        note = f" The data is a subset: {self.subset()}." if self.subset() else ""
        if split != "train" and self.is_custom:
            trained = set(self.data.comments("train").video_ids)
            if count := sum(video in trained for video in self.data.comments(split).video_ids):
                note += f" {count:,} of these comments are on videos that training saw."
        return f"{note} {self.limits.describe_cuts(cut)}"

    def _calibrates(self, rows: int) -> bool:
        """A workdir of format 1 has no `classes`, and only its context models were calibrated."""
        enough = self.settings.reads_context and rows >= calibration.FEWEST_FOR_CONTEXT
        return enough or "classes" in self.assets

    def open_model(self, workdir: Workdir, precision: str) -> CommentModel:
        return CommentModel(self, workdir, precision)


def _listed(classes: Classes) -> list[tuple[str, ...]]:
    return [(label, *names) for label, names in classes.items()]
