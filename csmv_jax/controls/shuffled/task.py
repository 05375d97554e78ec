"""Test videos trade features among themselves, so the new ones are just as familiar."""

from collections.abc import Iterable

import numpy as np
from ml_collections import ConfigDict

from csmv_jax.controls.base import Control
from csmv_jax.examples import CommentExamples
from videotext.engine import trained
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.studies.definitions import Predictions


def donors(video_ids: Iterable[str], seed: int) -> dict[str, str]:
    """Whose features each video gets: one random cycle, so that none keeps its own."""
    order = np.random.RandomState(seed).permutation(sorted(set(video_ids))).tolist()
    if len(order) == 1:
        raise InputError("The test split has one video, and shuffling needs two or more.")
    return dict(zip(order, order[1:] + order[:1], strict=True))


class Task(Control):
    description = "In the test split, each video has the features of another."

    def examples(self, split: str) -> CommentExamples:
        if split != "test":
            return super().examples(split)
        comments = self.data.comments(split)
        donor_of = donors(comments.video_ids, self.config.seed)
        return self.examples_in(comments, [donor_of[video] for video in comments.video_ids])


def shuffled_predictions(config: ConfigDict, workdir: Workdir, split: str) -> Predictions:
    """What an ordinary run's best weights predict under this control."""
    task = Task(config, workdir.assets())
    return task.evaluate(trained.best_predictor(task, workdir)[0], split).predictions
