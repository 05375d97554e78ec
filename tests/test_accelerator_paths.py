"""What only a GPU or a TPU runs, checked as far as a CPU can: its results, and its lowering."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx
from jax._src import config as jax_config
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from videotext.engine import model_spec, runtime
from videotext.engine.devices import Devices
from videotext.layers.attention import Attention
from videotext.layers.dropout import Dropout
from videotext.layers.lstm import LSTM, SequenceLSTM
from videotext.layers.precision import rounded_weights, set_precision
from videotext.layers.transformer import EncoderBlock, TransformerSettings, layer_norm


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


@pytest.mark.parametrize("unroll", [1, 4])
def test_the_last_cell_and_its_gradients_are_pytorchs(unroll):
    (x, _), lengths = inputs((3, 9, 2), None), torch.tensor([9, 4, 1])
    ours, theirs = LSTM(2, 5, rngs=nnx.Rngs(0)), torch.nn.LSTM(2, 5, batch_first=True)
    ours.unroll, present = unroll, np.arange(9) < lengths.numpy()[:, None]
    maps = {"ih": "from_input", "hh": "from_hidden"}
    for short, name in maps.items():
        getattr(ours, name).kernel[...] = getattr(theirs, f"weight_{short}_l0").detach().numpy().T
        getattr(ours, name).bias[...] = getattr(theirs, f"bias_{short}_l0").detach().numpy()
    given = torch.tensor(x, requires_grad=True)
    _, (_, cell) = theirs(torch.nn.utils.rnn.pack_padded_sequence(given, lengths, True))
    cell.sin().sum().backward()
    total = jax.value_and_grad(lambda lstm, x: jnp.sin(lstm.last_cell(x, present)).sum(), (0, 1))
    value, (of_lstm, of_x) = jax.jit(total)(ours, x)
    assert value == pytest.approx(cell.sin().sum().item(), abs=1e-5)
    np.testing.assert_allclose(of_x, given.grad, atol=1e-5)
    for short, name in maps.items():
        found = getattr(of_lstm, name)
        for kind, gradient in (("weight", found.kernel[...].T), ("bias", found.bias[...])):
            expected = getattr(theirs, f"{kind}_{short}_l0").grad
            np.testing.assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_gpus_layer_norm_has_the_outputs_and_gradients_of_flaxs(dtype):
    norm, (x, _), found = layer_norm(6, rngs=nnx.Rngs(0)), inputs((2, 3, 6), None), []
    norm.scale[...], norm.bias[...] = x[0, :2]
    total = jax.value_and_grad(lambda norm, x: jnp.sin(norm(x)).sum(), (0, 1))
    for norm.own_gradient in (False, True):
        found.append(jax.tree.leaves(jax.jit(total)(norm, (x + 30).astype(dtype))))
    for flaxs, ours in zip(*found, strict=True):
        assert ours.dtype == flaxs.dtype
        np.testing.assert_allclose(ours, flaxs, atol=1e-4 if ours.dtype == np.float32 else 4e-3)


def test_a_variance_in_one_pass_loses_less_than_half_precision_does():
    norm, (x, _) = layer_norm(768, rngs=nnx.Rngs(0)), inputs((3, 768), None)
    x[0, 5], x[1], x[2] = 3000, x[1] + 30, 7  # a huge channel, a large mean, and no spread
    exact = norm(x)
    norm.own_gradient = norm.use_fast_variance = True
    np.testing.assert_allclose(norm(x)[:2], exact[:2], rtol=np.finfo(np.float16).eps, atol=1e-4)
    assert np.isfinite(norm(x)).all()


def test_weights_that_are_rounded_once_give_the_same_outputs():
    block = EncoderBlock(TransformerSettings(8, 1, 2, 16, init_std=None), rngs=nnx.Rngs(0))
    block.expand.bias[...], (x, _) = jnp.linspace(0, 1, 16), inputs((5, 8), None)
    set_precision(block, "float16", on_cpu=False)
    expected, rounded = block(x), rounded_weights(block)
    for path, weight in nnx.to_flat_state(nnx.state(block)):
        weight.set_value(weight[...].astype(rounded.get(".".join(path), jnp.float32)))
    assert len(rounded) == 12 and block.expand.bias.dtype == jnp.float16
    np.testing.assert_array_equal(block(x), expected)


def test_the_caches_key_leaves_out_the_address_that_cudnns_attention_writes():
    runtime.keep_compilations()
    assert jax_config.remove_custom_partitioning_ptr_from_cache_key.value
