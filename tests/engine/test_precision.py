"""Products in bfloat16 and int8, against plain float32."""

import logging
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from videotext.engine import precision
from videotext.errors import InputError
from videotext.layers import int8
from videotext.layers.attention import key_scores
from videotext.layers.precision import sum_in_float32


def rounded(x):
    return np.asarray(x).astype(jnp.bfloat16).astype(np.float64)


def test_a_bfloat16_map_and_its_gradients_round_their_inputs_and_nothing_else():
    rng, linear = np.random.default_rng(0), nnx.Linear(24, 7, rngs=nnx.Rngs(0))
    x, seen = (rng.standard_normal((2, 5, width), np.float32) for width in (24, 7))
    sum_in_float32(linear)
    y, pull_back = jax.vjp(lambda linear, x: linear(x), linear, x)
    of_linear, of_x = pull_back(seen)
    kernel = rounded(linear.kernel[...])
    np.testing.assert_allclose(y, rounded(x) @ kernel, atol=1e-5)
    np.testing.assert_allclose(of_x, rounded(seen) @ kernel.T, atol=1e-5)
    expected = np.einsum("bni,bno->io", rounded(x), rounded(seen))
    np.testing.assert_allclose(of_linear.kernel[...], expected, atol=1e-5)


@pytest.mark.skipif(
    not precision.pays("bfloat16", jax.devices("cpu")[0]), reason="this CPU has no bfloat16"
)
def test_xla_leaves_all_three_products_of_a_map_in_bfloat16():
    linear = nnx.Linear(768, 512, rngs=nnx.Rngs(0))
    sum_in_float32(linear)
    step = jax.jit(jax.value_and_grad(lambda linear, x: (linear(x) ** 2).sum(), (0, 1)))
    with jax.default_device(jax.devices("cpu")[0]):
        program = step.lower(linear, np.ones((256, 768), "f")).compile().as_text()
    operands = re.findall(r" dot\(%([\w.]+), %([\w.]+)\)", program)
    assert len(operands) == 3
    assert all(f"%{name} = bf16" in program for pair in operands for name in pair)


@pytest.mark.parametrize("queries", [2, 9])  # fewer and more than a head is wide
def test_scores_are_the_same_on_either_side_of_the_keys_map(queries):
    rng, key = np.random.default_rng(0), nnx.Linear(6, 8, rngs=nnx.Rngs(0))
    key.bias[...] = jnp.arange(8.0)
    x, q = rng.standard_normal((5, 6), "f"), rng.standard_normal((queries, 8), "f")
    plain = np.einsum("khd,qhd->kqh", key(x).reshape(5, 2, 4), q.reshape(-1, 2, 4)) / 2
    found = jax.nn.softmax(key_scores(x, key, q, 2), 0)
    np.testing.assert_allclose(found, jax.nn.softmax(plain, 0), atol=1e-5)


@pytest.mark.parametrize("has_vnni", [True, False])
@pytest.mark.parametrize("cores", [1, 3])
def test_int8_bears_a_huge_channel_and_a_row_ignores_the_others(has_vnni, cores, monkeypatch):
    if has_vnni and not int8.sums_safely():
        pytest.skip("this CPU has no VNNI")
    monkeypatch.setattr(int8, "sums_safely", lambda: has_vnni)
    monkeypatch.setattr(int8, "_CORES", cores)
    rng, linear = np.random.default_rng(0), nnx.Linear(96, 40, rngs=nnx.Rngs(0))
    linear.bias[...] = jnp.arange(40.0)
    x = rng.standard_normal((3, 50, 96), "f")
    x[..., 3], x[0, 0] = 50, 0  # as in RoBERTa, and as in padding
    exact = x @ np.asarray(linear.kernel[...]) + np.arange(40)
    int8.use_int8(linear)
    found = jax.jit(lambda x: linear(x))(x)
    assert 1e-3 < np.abs(found - exact).mean() < 0.07  # Steps of 50 / 127 alone would give 0.09.
    x[:, 5:] *= 1000
    np.testing.assert_allclose(jax.jit(jax.vmap(linear))(x)[:, :5], found[:, :5], atol=1e-5)


@pytest.mark.parametrize(
    ("features", "chosen", "warns"),
    [
        ({"avx2"}, "bfloat16", True),
        ({"avx512_bf16"}, "bfloat16", False),
        ({"avx512_bf16"}, "float16", True),
        ({"avx2"}, "auto", False),
    ],
)
def test_a_precision_that_will_not_pay_is_named(features, chosen, warns, monkeypatch, caplog):
    monkeypatch.setattr(precision, "cpu_features", lambda: features)
    monkeypatch.setattr(logging.getLogger("videotext"), "propagate", True)
    caplog.set_level(logging.INFO, "videotext")
    precision.resolve(chosen)
    assert ("float32 may well be quicker" in caplog.text) == warns


def test_an_unknown_precision_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'fp16'.*float32, bfloat16, float16, int8"):
        precision.resolve("fp16")
