"""The tables of `reproduce` on real pictures: MVSA-Single's and MultiClimate's."""

import numpy as np
from ml_collections import ConfigDict

from csmv_jax.evaluation import tallies
from csmv_jax.evaluation.controls import shuffled_predictions
from csmv_jax.evaluation.paper_scores import MODELS
from csmv_jax.task import Task
from tfds_builders.multiclimate import STANCES
from tfds_builders.mvsa import SENTIMENTS
from videotext.engine import prediction
from videotext.engine.workdir import Workdir
from videotext.pretrained.text import SCRATCH
from videotext.settings import parse_options
from videotext.studies.definitions import Column, Predictions, Row, Rule, Run, Scorer, Table
from videotext.studies.statistics import Counts, Tallies

_SEEDS = 3
_NO_TEXT = {"task": "csmv_jax.controls.no_text", "model.text_encoder": SCRATCH}
_NO_TEXT |= {"model.adapter_rank": "0", "model.text_encoder_rate": "1"}
_MVSA_CLASSES = {"sentiment": SENTIMENTS}


def _config(model: str, data: str, options: str) -> str:
    (small,) = parse_options(options, ["small"])
    return f"configs/{model}.py:{data},{small}"


def _rows(data: str, options: str, **others: tuple[str, Run]) -> list[Row]:
    both, shuffling = _config("vc_csa", data, options), Rule("shuffled", shuffled_predictions, True)
    runs = {
        "both": ("Text and picture: VC-CSA", Run(both)),
        "shuffled": ("The same weights, pictures shuffled", Run(both, rule=shuffling)),
        "text": ("Text only", Run(_config("text_only", data, options))),
        "pictures": ("Pictures only: VC-CSA with empty texts", Run(both, _NO_TEXT)),
    }
    return [Row(name, label, {"": run}) for name, (label, run) in (runs | others).items()]


def _without_neighbours(config: ConfigDict, workdir: Workdir, split: str) -> Predictions:
    task = Task(config, workdir.assets())
    predictor, task.calibration = prediction.TrainedModel(task, workdir).predictor, {}
    return task.evaluate(predictor, split).predictions


def multiclimate_table(options: str) -> Table:
    rule = Rule("alone", _without_neighbours, needs_weights=True)
    alone = Run(_config("vc_csa", "multiclimate", options), rule=rule)
    return Table(
        "multiclimate",
        "MultiClimate, test scores in percent",
        [Column("Accuracy", "stance_micro_f1"), Column("Weighted F1", "stance_weighted_f1")],
        _rows("multiclimate", options, alone=("VC-CSA's weights, no neighbours", alone)),
        baseline="text",
        scorer=tallies.scorer_for({"stance": STANCES}),
        seeds=_SEEDS,
        notes=[
            "Wang et al. (2024) give an accuracy of 70.5 for BERT, 46.0 for ViT and 74.7 for both."
        ],
    )


def _mvsa_tally(task: Task, split: str, predictions: Predictions) -> Tallies:
    """Each tweet's confusion matrix; and again if its label comes from the picture alone."""
    whole, comments = (
        tallies.tally(task, split, predictions, _MVSA_CLASSES),
        task.data.comments(split),
    )
    of_text, neutral = task.data.column(split, "text_sentiment"), SENTIMENTS.index("neutral")
    by_picture = {
        video: of_text[row] == neutral != label
        for row, video, label in zip(
            comments.ids, comments.video_ids, comments.labels["sentiment"], strict=True
        )
    }
    kept = np.array([by_picture[video] for video in whole.videos])
    return Tallies(whole.videos, np.hstack([whole.counts, whole.counts * kept[:, None]]))


def _mvsa_scores(counts: Counts) -> dict[str, float]:
    return tallies.scores(counts, _MVSA_CLASSES | {"by_picture": SENTIMENTS})


def mvsa_table(options: str) -> Table:
    baselines = {
        model: (label, Run(_config(model, "mvsa", options)))
        for model, label in MODELS.items()
        if model != "vc_csa"
    }
    return Table(
        "mvsa",
        "MVSA-Single, test scores in percent",
        [
            Column("Accuracy", "sentiment_micro_f1"),
            Column("Weighted F1", "sentiment_weighted_f1"),
            Column("Accuracy where the picture decides", "by_picture_micro_f1"),
        ],
        _rows("mvsa", options, **baselines),
        baseline="text",
        scorer=Scorer(_mvsa_tally, _mvsa_scores),
        seeds=_SEEDS,
        notes=["The picture decides where the text is labelled neutral, and the picture is not."],
    )


TABLES = {"mvsa": mvsa_table, "multiclimate": multiclimate_table}
