"""Products in bfloat16 and int8, against plain float32."""

import logging
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from videotext.engine import precision
from videotext.engine.model_spec import weights_of
from videotext.errors import InputError
from videotext.layers.attention import key_scores
from videotext.layers.precision import sum_in_float32
from videotext.pretrained.int8 import Int8Transformer
from videotext.pretrained.text import TextModel
from videotext.pretrained.text_encoder import TextEncoder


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


def test_int8_bears_a_huge_channel_and_a_text_ignores_its_neighbours():
    text, rng = TextModel.load("scratch"), np.random.default_rng(0)
    encoder = TextEncoder(text.settings, rngs=nnx.Rngs(0))
    blocks, state = encoder.transformer, nnx.state(encoder)
    nnx.update(encoder, jax.tree.map(lambda x: x + 0.05 * rng.standard_normal(x.shape, "f"), state))
    for block in blocks.blocks:  # as in RoBERTa
        block.attention_norm.bias[...] = block.attention_norm.bias[...].at[3].set(60)
        block.expand.kernel[...] = block.expand.kernel[...].at[3].set(0)
        block.contract.bias[...] = block.contract.bias[...].at[3].set(-60)
    x, owner = rng.standard_normal((3, 12, 64), np.float32), np.arange(12) // 5
    mask = np.tile((owner[:, None] == owner) & (owner < 2), (3, 1, 1))  # the last two are padding
    int8 = Int8Transformer(encoder, weights_of(blocks), text.tokenizer)
    found = int8(x, mask)
    errors = np.abs(found - jax.jit(lambda: blocks(x, mask))())[:, :10]
    assert 1e-4 < errors.mean() < 0.03 and np.isfinite(found).all()
    x[:, 5:] *= 1000
    mask[0] = False
    np.testing.assert_allclose(int8(x, mask)[1:, :5], found[1:, :5], atol=1e-5)


def test_openvino_is_imported_without_its_telemetry():
    program = """
import sys
from videotext import extras
extras.openvino()
assert not [name for name, x in sys.modules.items() if x and name.startswith("openvino_telemetry")]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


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
    precision.resolve(chosen, jax.devices("cpu")[0])
    assert ("float32 may well be quicker" in caplog.text) == warns


def test_an_unknown_precision_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'fp16'.*float32, bfloat16, float16, int8"):
        precision.resolve("fp16", jax.devices()[0])
