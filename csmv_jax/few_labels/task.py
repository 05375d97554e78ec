"""The task of a run whose heads are fitted at once, and scored by cross-validation."""

import dataclasses
import logging
from typing import Any

import numpy as np
import scipy
from jaxtyping import Array, Bool

from csmv_jax import task as comments_task
from csmv_jax.data.examples import CommentExamples
from csmv_jax.data.packs import Pack
from csmv_jax.evaluation import scoring
from csmv_jax.few_labels import head
from csmv_jax.models.base import head_of
from tfds_builders import csmv
from tfds_builders.csmv.source.splitting import gist
from videotext.engine import task
from videotext.errors import InputError
from videotext.pretrained.hub import Weights
from videotext.report.sections import Section, Table
from videotext.studies.statistics import Bootstrap, Interval, Tallies

_log = logging.getLogger(__name__)
CROSS_VALIDATION = "cross_validation"
_FEWEST_GROUPS = 2 * head.FOLDS
_FEWEST_SCORED = 30  # rows of a held-out split that a run gives a score for


class Task(comments_task.Task):
    fits_at_once = True
    _fitted: tuple[Weights, scoring.Outputs] | None = None  # with the held-out chances

    def make_assets(self) -> dict[str, Any]:
        train = self.data.comments("train")
        for label, true in train.labels.items():
            if 0 < (count := len(set(_groups(train, true >= 0)))) < _FEWEST_GROUPS:
                raise InputError(
                    f"Only {count} different row(s) to train on have a label of {label}. Label "
                    f"{_FEWEST_GROUPS} or more, or leave it out of --config.data.labels."
                )
            if len(used := set(true[true >= 0])) == 1:  # which would score 100%
                raise InputError(
                    f"Every {label} to train on is {self.data_classes[label][used.pop()]!r}. Label "
                    "rows of two classes or more, or leave it out of --config.data.labels."
                )
        return super().make_assets()

    def scored_splits(self) -> list[str]:
        held_out = super().scored_splits()
        large = [split for split in held_out if len(self.data.comments(split)) >= _FEWEST_SCORED]
        return [CROSS_VALIDATION, *large]

    def split_for(self, split: str) -> str:
        if self.data_fingerprint() != self.trained_on or len(self.examples(split)):
            return split
        _log.info("The run has no %s rows, so these scores are by cross-validation.", split)
        return CROSS_VALIDATION

    def examples(self, split: str) -> CommentExamples:
        return super().examples("train" if split == CROSS_VALIDATION else split)

    def predict(self, model: Any, pack: Pack) -> dict[str, Array]:
        outputs = model(pack)
        pooled = {scoring.INNER + scoring.POOLED: outputs[scoring.POOLED]}
        return scoring.predictions_of(outputs, self.classes) | pooled

    def fit(self, predictor: task.Predictor) -> tuple[Weights, dict[str, Any]]:
        weights, held_out = self._cross_validated(predictor)
        train = self.data.comments("train")
        places = train.places if self.config.data.neighbours else None
        return weights, dict(scoring.fit(held_out, self.labels_of(train), places))

    def _cross_validated(self, predictor: task.Predictor) -> tuple[Weights, scoring.Outputs]:
        """The encoder is frozen, so a stored run's `predictor` gives the same result again."""
        if self._fitted:
            return self._fitted
        train, name = self.data.comments("train"), scoring.INNER + scoring.POOLED
        prompts = [head.prompts_for(names) for names in self.classes.values()]
        texts = [*train.texts, *(text for own in prompts for text in own)]
        videos = train.video_ids + train.video_ids[:1] * (len(texts) - len(train))
        examples = self.examples_of(texts, videos, self.data.features)
        vectors = scoring.probabilities(predictor, examples, self.classes, name)[name]
        x, *of_prompts = np.split(vectors, np.cumsum([len(train), *map(len, prompts[:-1])]))
        weights, held_out = {}, {}
        for (label, true), own in zip(self.labels_of(train).items(), of_prompts, strict=True):
            names, known = head.directions_of(own[:, : self.text_model.settings.width]), true >= 0
            fitted = head.Head(np.zeros((x.shape[1], len(names))), np.zeros(len(names)))
            chances = fitted.chances(x)
            if known.any():
                groups, seed = _groups(train, known), self.config.seed
                fitted, chances[known] = head.choose(x[known], true[known], names, groups, seed)
            held_out[label] = chances.astype(np.float32)
            for part, weight in fitted._asdict().items():
                weights[f"heads.{head_of(label)}.{part}"] = weight.astype(np.float32)
        self._fitted = weights, held_out
        return self._fitted

    def evaluate(self, predictor: task.Predictor, split: str) -> task.Evaluation:
        if split != CROSS_VALIDATION:
            return super().evaluate(predictor, split)
        held_out, train = self._cross_validated(predictor)[1], self.data.comments("train")
        counts = self.examples("train").window_counts
        by_window = {label: chances.repeat(counts, axis=0) for label, chances in held_out.items()}
        found = super().evaluate(lambda _: iter([(np.arange(counts.sum()), by_window)]), "train")
        note = f" Each row is scored by a head that was fitted without it, in {head.FOLDS} folds."
        for label, true in self.labels_of(train).items():
            if (known := true >= 0).any():
                chosen = np.array([row[scoring.key_of(label)] for row in found.predictions])
                right = chosen == np.array(self.classes[label])[true]
                low, high = _interval(right[known], _groups(train, known))
                found.metrics.update({f"{label}_micro_f1_low": low, f"{label}_micro_f1_high": high})
                note += f" The 95% interval of {label}'s accuracy is {low:.0%} to {high:.0%}."

        def sections() -> list[Section]:
            first, *rest = found.report()
            assert isinstance(first, Table)
            return [dataclasses.replace(first, note=first.note + note), *rest]

        return dataclasses.replace(found, report=sections)


def _groups(comments: csmv.Comments, known: Bool[np.ndarray, " rows"]) -> list[str]:
    """What shares a fold: a video's rows, or with few videos or none, the copies of a text."""
    rows = np.flatnonzero(known)
    videos, texts = comments.whole_videos, [gist(comments.texts[row]) for row in rows]
    if videos == comments.ids or len({videos[row] for row in rows}) < _FEWEST_GROUPS:
        return texts
    return [videos[row] for row in rows]


def _interval(right: Bool[np.ndarray, " rows"], groups: list[str]) -> tuple[float, float]:
    """From resampling groups, and never narrower than Wilson's, which doubts a perfect score."""
    tallies = Tallies.by_video(groups, np.c_[right, np.ones(len(right))])
    draws = Bootstrap([tallies], lambda sums: {"share": sums[0] / sums[1]}).draws([tallies])
    _, low, high = Interval.of(draws["share"])
    wilson = scipy.stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return min(low, float(wilson.low)), max(high, float(wilson.high))
