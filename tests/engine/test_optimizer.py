"""The update and the schedule against PyTorch's, loss scaling, dropout and precision."""

import types

import jax
import numpy as np
import pytest
import torch
import transformers

from videotext.engine import optimizer
from videotext.engine.devices import choose_precision
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.settings import OptimizerSettings


def first_state(weight):
    zeros = {"w": np.zeros_like(weight)}
    return optimizer.TrainState({"w": weight}, zeros, zeros, dict(optimizer.FIRST_COUNTERS))


def test_twenty_steps_equal_pytorchs_adamw_with_linear_warmup():
    settings = OptimizerSettings(learning_rate=0.1, weight_decay=0.05, clip_norm=1.5, warmup=0.2)
    rng = np.random.default_rng(0)
    state = first_state(rng.normal(size=5).astype(np.float32))
    weight = torch.tensor(state.weights["w"], requires_grad=True)
    adamw = torch.optim.AdamW([weight], lr=0.05, weight_decay=0.05)
    schedule = transformers.get_linear_schedule_with_warmup(adamw, 4, 20)
    for step in range(20):
        gradient = rng.normal(size=5).astype(np.float32)
        rate = optimizer.learning_rate(settings, step, 20)
        state = optimizer.apply_gradients(state, {"w": gradient}, rate, {"w": 0.5}, settings)
        weight.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([weight], 1.5)
        adamw.step()
        schedule.step()
    np.testing.assert_allclose(state.weights["w"], weight.detach(), atol=1e-5)


def test_the_rate_drops_to_a_tenth_at_each_milestone():
    settings = OptimizerSettings(1, warmup=0.1, warmup_from=0.2, decay="steps", drops=(0.5, 0.8))
    rates = [float(optimizer.learning_rate(settings, s, 100)) for s in (0, 5, 10, 49, 50, 80)]
    assert rates == pytest.approx([0.2, 0.6, 1, 1, 0.1, 0.01])


def test_an_overflow_undoes_the_update_and_a_long_calm_doubles_the_scale():
    before, after = first_state(np.float32([1])), first_state(np.float32([2]))
    skipped = optimizer.skip_if_overflowed(before, after, {"w": np.float32([np.inf])})
    assert (skipped.weights["w"], skipped.counters["loss_scale"]) == (1, 2**14)
    before.counters["steps_at_scale"] = np.int32(1999)
    kept = optimizer.skip_if_overflowed(before, after, {"w": np.float32([3])})
    assert (kept.weights["w"], kept.counters["loss_scale"]) == (2, 2**16)


def test_dropout_keeps_the_mean_and_draws_anew():
    dropout, ones = Dropout(jax.random.key(0)), np.ones((333, 301), np.float32)
    first, second = dropout(ones, 0.2), dropout(ones, 0.2)
    assert set(np.unique(first)) == {0, 1.25}
    assert float((first == 0).mean()) == pytest.approx(0.2, abs=0.005)
    assert float(((first == 0) & (second == 0)).mean()) == pytest.approx(0.04, abs=0.005)
    assert NO_DROPOUT(ones, 0.2) is ones


def test_dropout_draws_the_masks_that_stored_runs_were_trained_with():
    key = jax.random.key(3)
    dropout, ones = Dropout(key), np.ones((3, 5), np.float32)
    for draw in range(1, 36):
        words = np.asarray(jax.random.bits(jax.random.fold_in(key, draw), (8,), np.uint32))
        kept = np.concatenate([words >> 16, words & 0xFFFF])[:15] >= 2**15
        np.testing.assert_array_equal(dropout(ones, 0.5).ravel(), 2 * kept)


def test_the_clipped_norm_is_over_all_weights_and_any_of_them_can_overflow():
    gradients = {"a": np.float32([1, 2]), "b": np.float32([2, 0]), "c": np.float32([[4]])}
    zeros = jax.tree.map(np.zeros_like, gradients)
    state = optimizer.TrainState(zeros, zeros, zeros, dict(optimizer.FIRST_COUNTERS))
    factors, settings = dict.fromkeys(zeros, 1.0), OptimizerSettings(clip_norm=1)
    after = optimizer.apply_gradients(state, gradients, 0.1, factors, settings)
    for name, x in gradients.items():
        np.testing.assert_allclose(after.first_moment[name], 0.1 * x / 5, rtol=1e-5)
        spoilt = gradients | {name: x * np.nan}
        assert optimizer.skip_if_overflowed(state, after, spoilt).counters["updates"] == 0


@pytest.mark.parametrize(
    ("platform", "kind", "capability", "precision"),
    [
        ("cpu", "cpu", None, "float32"),
        ("tpu", "TPU v5 lite", None, "bfloat16"),
        ("gpu", "Tesla V100-SXM2-32GB", "7.0", "float16"),
        ("gpu", "Tesla T4", "7.5", "float16"),
        ("gpu", "NVIDIA A100-SXM4-40GB", "8.0", "bfloat16"),
        ("gpu", "NVIDIA B200", "10.0", "bfloat16"),
        ("gpu", "AMD Instinct MI300X", "gfx942", "bfloat16"),
    ],
)
def test_precision_follows_the_device(platform, kind, capability, precision):
    device = types.SimpleNamespace(
        platform=platform, device_kind=kind, compute_capability=capability
    )
    assert choose_precision("auto", device) == precision
    assert choose_precision("float32", device) == "float32"
