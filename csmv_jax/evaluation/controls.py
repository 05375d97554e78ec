"""Tasks that remove or swap a model's input, to tell a video's content from its identity.

`--config.task=csmv_jax.controls.NAME` puts any model under one: identity, no_video, no_text or
shuffled.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float32
from ml_collections import ConfigDict

from csmv_jax import task
from csmv_jax.data import datasets, synthetic
from csmv_jax.data.examples import CommentExamples
from csmv_jax.evaluation import shuffling
from tfds_builders import csmv
from videotext.engine import prediction
from videotext.engine.task import Evaluation, Predictor
from videotext.engine.workdir import Workdir
from videotext.report.sections import Table
from videotext.studies.definitions import Predictions


class Control(task.Task):
    """Says in the report that the run is a control."""

    description: ClassVar[str]
    scores_shuffled = False

    def evaluate(self, predictor: Predictor, split: str) -> Evaluation:
        evaluation = super().evaluate(predictor, split)
        notice = Table("Control", ["This run"], [[self.description]])
        return dataclasses.replace(evaluation, report=lambda: [notice, *evaluation.report()])


class OtherFeatures(Control):
    """Trains, evaluates and predicts with other features, as wide as those that they replace."""

    features_of_width: ClassVar[type]

    @functools.cached_property
    def data(self) -> csmv.Dataset:
        data = datasets.load(self.config, self.trained_on, self._assets)
        width = (data.features or csmv.IdentityFeatures).width
        data.features = self.features_of_width(width)
        return data

    def examples_of(
        self, texts: Sequence[str], video_ids: Sequence[str], features: Any, labels: Any = None
    ) -> CommentExamples:
        features = self.features_of_width(self.assets["feature_width"])
        return super().examples_of(texts, video_ids, features, labels)


class Identity(OtherFeatures):
    """Trains and scores with features that only tell the videos apart."""

    description = "The features only tell the videos apart, and hold nothing of their content."
    features_of_width = synthetic.Features


class BlankFeatures(csmv.VideoFeatures):
    """The same for every video, length included. Zeros would leave some layers with no input."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._steps = np.random.RandomState(0).uniform(-1, 1, (4, width)).astype(np.float32)

    def steps(self, video_id: str) -> int:
        return len(self._steps)

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return self._steps


class NoVideo(OtherFeatures):
    description = "Every comment has the same blank video."
    features_of_width = BlankFeatures


class NoText(Control):
    description = "Every comment is empty."

    def examples_of(
        self, texts: Sequence[str], video_ids: Sequence[str], features: Any, labels: Any = None
    ) -> CommentExamples:
        return super().examples_of([""] * len(texts), video_ids, features, labels)


class Shuffled(Control):
    description = "In the test split, each video has the features of another."

    def examples(self, split: str) -> CommentExamples:
        if split != "test":
            return super().examples(split)
        comments = self.data.comments(split)
        return self.examples_in(comments, shuffling.shuffled(comments.video_ids, self.config.seed))


def shuffled_predictions(config: ConfigDict, workdir: Workdir, split: str) -> Predictions:
    """What an ordinary run's best weights predict under this control."""
    task = Shuffled(config, workdir.assets())
    return task.evaluate(prediction.TrainedModel(task, workdir).predictor, split).predictions
