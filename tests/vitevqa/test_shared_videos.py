"""A video encoder that runs once for a batch's questions on a video, or once for a whole run."""

import collections
import shutil

import jax
import numpy as np
import pytest
from ml_collections import ConfigDict

from tests.support import losses
from tests.vitevqa.tiny import random_weights, tiny_task, training_pack
from videotext.engine.loop import Trainer
from videotext.engine.sampling import TrainingPlan
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.settings import TrainSettings
from vitevqa_jax.data.packs import EncodedFrames


def test_each_question_gets_the_encoding_of_its_own_video():
    task = tiny_task(video_reads_question=False)
    examples, (spec, weights) = task.examples("train"), random_weights(task)
    first, second = (np.flatnonzero(examples.groups() == video) for video in (1, 2))
    rows = np.array([second[0], first[0], -1, second[1], first[1]])
    shape = examples.shapes_that_fit(rows[None, None])[-1][0]
    pack = training_pack(task, rows, shape._replace(videos=2))
    frames = np.stack([task.data.video(examples.questions[row].video_id).frames for row in rows])

    @jax.jit
    def both(weights):
        model = spec.bind(weights)
        return model.encode_video(pack), model.video(frames, None)

    shared, each = np.array(both(weights))[:, rows >= 0]
    assert len(pack.frames.frames) == 2 and np.abs(each[0] - each[1]).max() > 0.1
    np.testing.assert_allclose(shared, each, atol=1e-5)


@pytest.mark.parametrize("packs", [1, 2])
def test_grouped_batches_mostly_take_shapes_with_room_for_fewer_videos(packs):
    examples = tiny_task(video_reads_question=False).examples("train")
    plan = TrainingPlan(examples, TrainSettings(batch_size=12, group_size=3, steps=80), 0, packs)
    slots = collections.Counter()
    for batch in map(plan.batch, range(plan.steps)):
        for rows in batch.examples:
            shared = examples.pack(rows, batch.shape, (0, 0)).frames
            slots[len(shared.frames) < len(rows)] += 1
            assert len(set(shared.of_row)) == len(set(examples.groups()[rows]))
    assert slots[True] > slots[False]


@pytest.mark.slow
@pytest.mark.parametrize("reads", [pytest.param(True, marks=pytest.mark.long), False])
def test_a_frozen_encoder_run_once_trains_as_one_run_at_each_step(reads, tmp_path, monkeypatch):
    def train(name):
        layers = {"question_layers": 0, "context_layers": 0, "fusion_layers": 1}
        task = tiny_task(freeze_video_encoder=True, video_reads_question=reads, **layers)
        task.config.train.update(steps=6, batch_size=8, log_every=1)
        task._examples["validation", False] = task._examples["test", False] = task.examples(
            "train"
        ).only([])
        (workdir := Workdir(tmp_path / name)).create(task, "")
        (trainer := Trainer(task, workdir)).run()
        batch = trainer._plan.batch(0)
        frames = trainer._examples.pack(batch.examples[0], batch.shape, (0, 0)).frames
        return losses(workdir.path), isinstance(frames, EncodedFrames)

    once, encoded = train("once")
    assert encoded
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    each, encoded = train("each")
    assert not encoded and len(each) == 6
    np.testing.assert_allclose(once, each, rtol=1e-5)


def test_a_run_that_began_without_the_key_cannot_turn_it_off():
    task, stored = tiny_task(video_reads_question=False), ConfigDict({"model": {}})
    with pytest.raises(InputError, match="video_reads_question=True"):
        task.config_to_resume(task.config, stored)
