"""What only a GPU or a TPU runs, checked as far as a CPU can: its results, and its lowering."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from videotext.engine import model_spec
from videotext.engine.devices import Devices
from videotext.layers.attention import Attention
from videotext.layers.dropout import Dropout
from videotext.layers.lstm import LSTM, SequenceLSTM


def inputs(shape, mask_shape):
    rng = np.random.default_rng(0)
    mask = None if mask_shape is None else rng.random(mask_shape) < 0.6
    if mask is not None:
        mask[..., 0] = True
    return rng.normal(size=shape).astype(np.float32), mask


@pytest.mark.parametrize(
    ("shape", "mask_shape"),
    [((2, 6, 16), (2, 6, 6)), ((2, 3, 7, 16), (2, 1, 1, 7)), ((5, 16), None)],
)
def test_fused_attention_has_the_outputs_and_gradients_of_the_plain_one(shape, mask_shape):
    attention, (x, mask), found = Attention(16, 2, rngs=nnx.Rngs(0)), inputs(shape, mask_shape), []
    for attention.fused in (None, "xla"):
        total = jax.value_and_grad(lambda x: jnp.sin(attention(x, mask)).sum())
        found.append(jax.jit(total)(x))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), *found)


@pytest.mark.parametrize("length", [16, 17])
@pytest.mark.parametrize(("rate", "fuses"), [(0.0, True), (0.1, False)])
def test_packs_lower_to_cudnn_unless_weights_are_dropped(monkeypatch, length, rate, fuses):
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
    attention = Attention(128, 2, dropout_rate=rate, rngs=nnx.Rngs(0))
    attention.fused = "cudnn"
    for layer in (attention.query, attention.key, attention.value):
        layer.dtype = jnp.bfloat16

    def total(packs, masks):
        one = jax.vmap(lambda x, mask: attention(x, mask, Dropout(jax.random.key(0))))
        return one(packs, masks).sum()

    traced = jax.jit(jax.grad(total)).trace(*inputs((4, 3, length, 128), (4, 3, 1, length)))
    assert ("dot_product_attention_bwd" in str(traced.jaxpr)) == fuses
    assert ("__cudnn$fmha" in traced.lower(lowering_platforms=("cuda",)).as_text()) == fuses


def test_without_cudnn_attention_stays_plain():
    assert not model_spec.has_cudnn_attention(Devices(), "float16")


def test_an_unrolled_lstm_gives_the_same_states():
    x, present = inputs((2, 9, 3), (2, 9))
    last, sequence = LSTM(3, 4, rngs=nnx.Rngs(0)), SequenceLSTM(3, 4, 9, rngs=nnx.Rngs(0))
    found = []
    for unroll in (1, 6):
        last.unroll = sequence.unroll = unroll
        found.append((last.last_cell(x, present), sequence(x, present, reverse=True)))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-6), *found)
