"""Counts by video from which the bootstrap computes scores: each label's confusion matrix."""

import functools

import numpy as np

from csmv_jax import metrics
from csmv_jax.evaluation.scoring import key_of
from csmv_jax.models.base import LABELS
from csmv_jax.task import Task
from videotext.comment_data.classes import Classes
from videotext.studies.definitions import Column, Predictions, Scorer
from videotext.studies.statistics import Counts, Tallies


def tally(task: Task, split: str, predictions: Predictions, classes: Classes = LABELS) -> Tallies:
    """Each video's confusion matrices, flattened and joined label after label."""
    comments = task.data.comments(split)
    by_id = {row["id"]: row for row in predictions}
    cells = []
    usual = {"opinion": comments.opinions, "emotion": comments.emotions}
    for head, true in (usual if classes is LABELS else comments.labels).items():
        labels = classes[head]
        chosen = np.array([labels.index(by_id[comment][key_of(head)]) for comment in comments.ids])
        # A comment with no label is -1, which puts it in no cell.
        cells.append((true * len(labels) + chosen)[:, None] == np.arange(len(labels) ** 2))
    # Clips of one video are alike, so they are drawn together.
    videos = comments.video_ids if classes is LABELS else comments.whole_videos
    return Tallies.by_video(videos, np.hstack(cells))


def scores(counts: Counts, classes: Classes = LABELS) -> dict[str, float]:
    """F1, precision and recall of each label, from a sum of the rows that `tally` gives."""
    found: dict[str, float] = {}
    for head, labels in classes.items():
        cells, counts = np.split(counts, [len(labels) ** 2])
        averaged = metrics.averaged_scores(cells.reshape(len(labels), -1))
        if not cells.any():  # a user's table may label one head alone
            averaged = dict.fromkeys(averaged, np.nan)
        found |= {f"{head}_{name}": score for name, score in averaged.items()}
    return found


def columns(*names: str, classes: Classes = LABELS) -> list[Column]:
    """A column on the test split for each head and each of `names`, such as "micro F1"."""
    return [
        Column(f"{head.capitalize()} {name}", f"{head} {name}".lower().replace(" ", "_"))
        for head in classes
        for name in names
    ]


def scorer_for(classes: Classes) -> Scorer:
    return Scorer(
        functools.partial(tally, classes=classes), functools.partial(scores, classes=classes)
    )


SCORER = scorer_for(LABELS)
