"""The two tasks at the papers' sizes or tiny ones, and the examples that every contestant gets."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from benchmarks import weights
from benchmarks.comments import CommentData
from benchmarks.options import Workload
from csmv_jax import task as sentiment
from tfds_builders.m4_vitevqa import Question, Video
from videotext.configs import load_config
from videotext.engine.model_spec import ModelSpec
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Task
from videotext.pretrained.text import SCRATCH, TextModel
from videotext.settings import TrainSettings, settings_from
from vitevqa_jax import task as answering
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.data.vocabulary import END

_TINY_STEPS = 64  # so short a run compiles one shape
_TINY_SENTIMENT = {
    "train.steps": _TINY_STEPS,
    "model.text_encoder": SCRATCH,
    "model.max_tokens": 32,
    "model.max_steps": 24,
    "model.video_width": 24,
    "model.consensus_width": 32,
    "model.conv_layers": 1,
}
_TINY_ANSWERING = {
    "train.steps": _TINY_STEPS,
    "model.text_encoder": SCRATCH,
    "model.video_encoder": SCRATCH,
    "model.question_layers": 1,
    "model.context_layers": 1,
    "model.fusion_layers": 1,
    "model.width": 32,
    "model.heads": 2,
    "model.ocr_tokens": 24,
}


def sentiment_task(
    data: CommentData, tiny: bool, overrides: Mapping[str, Any] | None = None
) -> sentiment.Task:
    keys = {"train.precision": "float32", **(_TINY_SENTIMENT if tiny else {}), **(overrides or {})}
    config = load_config("configs/vc_csa.py:identity", keys)
    text = TextModel.load(config.model.text_encoder, lambda: data.comments("train").texts)
    if tiny:  # RoBERTa's way of counting positions, which the baseline has
        settings = dataclasses.replace(text.settings, layers=1, positions=513, first_position=1)
        text = dataclasses.replace(text, settings=settings)
    task = sentiment.Task(config, sentiment.assets_for(text, data.features.width))
    task.data = data  # type: ignore[assignment]
    return task


class QuestionData(SyntheticData):
    """With fastText vectors, as the paper has."""

    fasttext_width = 300

    def video(self, video_id: str) -> Video:
        video, rng = super().video(video_id), np.random.default_rng(int(video_id))
        vectors = rng.standard_normal((len(video.tracks), self.fasttext_width), np.float32)
        tracks = dataclasses.replace(video.tracks, fasttext=vectors)
        return dataclasses.replace(video, tracks=tracks)


class _TinyQuestionData(QuestionData):
    appearance_width = object_width = fasttext_width = 8
    frame_side = 12

    def questions(self, split: str) -> list[Question]:
        return super().questions(split)[:300]


def answering_task(
    workload: Workload, overrides: Mapping[str, Any] | None = None
) -> answering.Task:
    keys = {
        "train.precision": "float32",
        "train.batch_size": workload.question_batch,
        "train.eval_batch_size": workload.question_batch,
        **(_TINY_ANSWERING if workload.tiny else {}),
        **(overrides or {}),
    }
    task = answering.Task(load_config("configs/t5_vitevqa.py:task1split1", keys))
    task.data = _TinyQuestionData() if workload.tiny else QuestionData()
    return task


def typical_questions(task: answering.Task, count: int) -> list[Question]:
    """Questions at evenly spaced ranks of OCR count, so that even a few are spread like all."""
    ranked = sorted(
        task.data.questions("test"), key=lambda one: len(task.data.track_texts(one.video_id))
    )
    return [ranked[int((at + 0.5) / count * len(ranked))] for at in range(count)]


def endless_answer_weights(spec: ModelSpec, gain: float = 1.0) -> dict[str, np.ndarray]:
    """Random weights that never choose the end token, so that both sides decode every step."""
    drawn = weights.draw_all({name: like.shape for name, like in spec.shapes.items()}, gain)
    drawn["decoder.word_bias"][END] = -50
    return drawn


def training_plan(task: Task) -> TrainingPlan:
    """The whole run's, on one device."""
    settings = settings_from(TrainSettings, task.config.train)
    plan = TrainingPlan(task.examples("train"), settings, task.config.seed, settings.accumulation)
    plan.batch(0)  # plans the first epoch, which belongs to no step's time
    return plan


def evaluation_plan(task: Task, examples: Examples) -> list[PlannedBatch]:
    return examples.plan_evaluation(1, task.config.train.eval_batch_size)


def members(batch: PlannedBatch) -> np.ndarray:
    return batch.examples[batch.examples != NO_EXAMPLE]


def training_batches(task: Task, warm_up_size: int | None = None) -> Iterator[np.ndarray]:
    """The examples of each of our steps. A contestant that takes parts warms up on one."""
    plan = training_plan(task)
    later = (members(plan.batch(step)) for step in range(1, plan.steps))
    return itertools.chain([members(plan.batch(0))[:warm_up_size]], later)
