"""More devices and larger batches: little padding, a cost in proportion, and the same results."""

import jax
import numpy as np
import pytest

from csmv_jax.data import shapes, synthetic
from csmv_jax.data.examples import CommentExamples, Limits
from csmv_jax.task import Task
from tests.support import random_weights
from videotext.configs import load_config
from videotext.engine import loader, optimizer, sampling, steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference
from videotext.settings import TrainSettings

TINY = {"model.video_width": 8, "model.consensus_width": 16, "model.fusion_width": 8}
TINY |= {"model.conv_layers": 1, "model.max_steps": 6, "train.dropout": False}


@pytest.fixture(scope="module")
def like_csmv():
    return synthetic.examples(Limits(512, 180), synthetic.Features(4))


def first_epoch(examples, batch_size, devices):
    plan = sampling.TrainingPlan(examples, TrainSettings(batch_size, epochs=120), 0, devices)
    assert len(plan.one_of_each_shape()) <= 4
    return [plan.batch(step) for step in range(plan.steps_per_epoch)]


def fill(examples, epoch):
    slots = sum(len(batch.examples) * batch.shape.rows * batch.shape.row_length for batch in epoch)
    return sum(examples.sizes(batch.examples)[:, 0].sum() for batch in epoch) / slots


def test_no_doubling_of_the_devices_gives_each_more_tokens_or_steps(like_csmv):
    epochs = {devices: first_epoch(like_csmv, 16, devices) for devices in (1, 2, 4, 8, 16)}
    rooms = [
        np.mean([(b.shape.rows * b.shape.row_length, b.shape.steps) for b in epoch], axis=0)
        for epoch in epochs.values()
    ]
    assert (np.diff(rooms, axis=0) < 0).all() and (rooms[3] < 0.3 * rooms[0]).all()
    assert fill(like_csmv, epochs[8]) > 0.45
    for batch in epochs[8]:
        assert batch.shape.rows * batch.shape.row_length % 16 == batch.shape.steps % 16 == 0


@pytest.mark.parametrize(("batch_size", "devices"), [(128, 8), (1024, 64), (512, 1)])
def test_large_batches_fill_small_packs(like_csmv, batch_size, devices):
    epoch = first_epoch(like_csmv, batch_size, devices)
    assert fill(like_csmv, epoch) > 0.85
    packs, rows = epoch[0].examples.shape
    assert rows <= 32 and packs % devices == 0


@pytest.mark.parametrize("seed", range(20))
def test_the_last_fitted_shape_has_room_for_every_batch(seed):
    rng = np.random.default_rng(seed)
    longest = rng.integers(1, 300, rng.integers(1, 200))
    needs = np.c_[longest + rng.integers(500, size=len(longest)), longest, rng.permutation(longest)]
    *_, last = found = shapes.fitted_shapes(needs, 300)
    assert len(found) <= 4 and last.row_length >= 300
    assert (needs <= [last.rows * last.row_length, last.row_length, last.steps]).all()


def test_epochs_past_the_sample_are_the_same_in_any_order(like_csmv):
    settings = TrainSettings(batch_size=2000, epochs=12)
    one, other = (sampling.TrainingPlan(like_csmv, settings, 3, 8) for _ in range(2))
    forwards = {step: one.batch(step) for step in range(75, 110)}
    for step in (109, 79, 80, 95):
        assert other.batch(step).shape == forwards[step].shape
        np.testing.assert_array_equal(other.batch(step).examples, forwards[step].examples)


@pytest.mark.slow
def test_a_share_in_several_packs_gives_the_loss_and_predictions_of_one(small_csmv, monkeypatch):
    task = Task(load_config("configs/vc_csa.py", small_csmv | TINY))
    devices, examples, found = Devices(), task.examples("validation"), []
    spec = ModelSpec(task, devices)
    for rows_per_pack, packs in ((32, 1), (5, 3)):
        monkeypatch.setattr(CommentExamples, "rows_per_pack", rows_per_pack)
        weights = jax.device_put(random_weights(spec), devices.replicated)
        rows = Inference(task, spec, devices).predictor(weights)(examples)
        chances = {
            n: x for indices, out in rows for n, x in zip(indices, out["emotion"], strict=True)
        }
        batch = sampling.TrainingPlan(examples, TrainSettings(12, steps=1), 0, 1).batch(0)
        assert len(batch.examples) == packs
        state = optimizer.first_state(weights, optimizer.abstract_state(spec, devices))
        step = steps.make_train_step(task, spec, devices, 1)
        state, measured = step(state, loader.load(examples, batch, devices, (0, 0)))
        found.append((measured["loss"], state.first_moment, [chances[n] for n in sorted(chances)]))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), *found)


def test_the_option_large_batch_keeps_the_examples_seen_and_yields_to_overrides():
    usual = load_config("configs/t5_vitevqa.py:task1split1")
    large = load_config("configs/t5_vitevqa.py:large_batch,task1split1")
    assert (large.train.batch_size, large.train.steps) == (256, 6000)
    assert large.optimizer.learning_rate == 2 * usual.optimizer.learning_rate
    assert large.model == usual.model and large.data == usual.data
    config = load_config("configs/vc_csa.py:identity,large_batch", {"train.batch_size": 512})
    assert (config.train.batch_size, config.train.epochs) == (512, 120)
