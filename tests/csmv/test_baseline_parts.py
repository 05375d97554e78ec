"""Each baseline's defining loss or layer, against values worked out by hand."""

import math
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from csmv_jax.models import cubemlp, misa, mmim, self_mm, tbje
from csmv_jax.models.auxiliary import Batch
from tests.csmv.made_up import with_random_weights
from videotext.layers import lstm


def floats(values):
    return np.array(values, np.float32)


def batch_of(known, polarity=None, examples=None, **outputs):
    return Batch(
        {name: floats(x) for name, x in outputs.items()},
        np.array(known, bool),
        np.array(known, bool),
        floats(polarity or [0] * len(known)),
        np.array(examples or range(len(known))),
    )


def set_linear(layer, kernel):
    layer.kernel.set_value(floats(kernel))
    if layer.bias is not None:
        layer.bias.set_value(np.zeros(layer.out_features, np.float32))


@nnx.jit
def call(module, *arguments):
    return module(*arguments)


def test_the_bidirectional_lstm_equals_pytorchs_on_packed_sequences():
    import torch

    ours = with_random_weights(lambda rngs: lstm.BiLSTM(3, 4, 5, rngs=rngs))
    theirs = torch.nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        {
            f"{kind}_{source}_l0{suffix}": torch.tensor(np.array(weight[...]).T)
            for suffix, lstm in (("", ours.forward), ("_reverse", ours.backward))
            for source, layer in (("ih", lstm.from_input), ("hh", lstm.from_hidden))
            for kind, weight in (("weight", layer.kernel), ("bias", layer.bias))
        }
    )
    x, lengths = floats(np.random.default_rng(0).normal(size=(3, 5, 3))), np.array([5, 3, 1])
    present = np.arange(5) < lengths[:, None]
    rnn = torch.nn.utils.rnn
    with torch.no_grad():
        packed, (final, _) = theirs(rnn.pack_padded_sequence(torch.tensor(x), lengths, True))
    states, finals = jax.device_get(call(ours, x, present))
    assert_allclose(states[present], rnn.pad_packed_sequence(packed, True)[0][present], atol=1e-6)
    assert_allclose(finals, np.hstack(final.numpy()), atol=1e-6)


def test_tbje_each_position_gets_its_own_glimpse_of_its_own_comment():
    settings = tbje.Settings(width=2, heads=1, mlp_width=2)
    glimpses = with_random_weights(lambda rngs: tbje.Glimpses(settings, 2, rngs=rngs))
    set_linear(glimpses.hidden, np.eye(2))
    set_linear(glimpses.scores, np.log([[3, 1], [1, 4]]))
    # One row holds a comment of two tokens and a comment of one.
    x, owner = floats([[[1, 0], [0, 1], [5, 7]]]), np.array([0, 0, 1])
    found = call(glimpses, x, np.array([[0, 1, 0]]), (owner[:, None] == owner)[None])
    assert_allclose(found[0], [[3 / 4, 1 / 4], [1 / 5, 4 / 5], [5, 7]], atol=1e-6)


def test_cubemlp_resamples_by_averaging_over_equal_spans():
    x = floats([[3, 6, 12, 99], [99, 99, 1, 5], [99, 7, 99, 99]])[..., None]
    resample = jax.jit(cubemlp.resample, static_argnums=2)
    present = x[..., 0] != 99
    assert_allclose(resample(x, present, 2)[..., 0], [[4, 10], [1, 5], [7, 7]], atol=1e-6)
    assert_allclose(resample(x, present, 3)[..., 0], [[3, 6, 12], [1, 3, 5], [7, 7, 7]], atol=1e-6)


@pytest.mark.parametrize("axis", [cubemlp.LENGTH, cubemlp.MODALITY, cubemlp.CHANNEL])
def test_cubemlp_mixes_along_one_axis(axis):
    mixer = with_random_weights(lambda rngs: cubemlp.AxisMLP(axis, 2, 1, 0, rngs=rngs))
    set_linear(mixer.hidden, [[0], [1]])
    set_linear(mixer.output, [[10]])
    set_linear(mixer.residual, [[1], [1]])
    if mixer.norm is not None:
        mixer.norm.scale.set_value(floats([1, 1]))
        mixer.norm.bias.set_value(floats([0, 0]))
    pairs = floats([[[[0, 2], [2, 0]], [[-2, 0], [0, 0]]]])
    # Normalised, the pairs' second entries are 1, -1, 1 and 0. GELU is x times the normal CDF.
    expected = [[2 + 8.413, 2 - 1.587], [-2 + 8.413, 0]]
    if axis == cubemlp.MODALITY:
        expected = [[2 + 20 * 0.97725, 2], [-2, 0]]
    found = call(mixer, np.moveaxis(pairs, -1, axis))
    assert_allclose(np.squeeze(found, axis)[0], expected, atol=1e-3)


def test_misa_cmd_sums_the_gaps_in_five_moments():
    x, y = floats([[0, 0], [0, 0], [0, 0], [1, 0], [9, 9]]), np.full((5, 2), [0.55, 0.4], "f")
    # The means are (0.3, 0.4) apart. Only x's first column varies: -1/4 thrice, and 3/4.
    central = [(3 * (-1) ** k + 3**k) / 4 ** (k + 1) for k in (2, 3, 4, 5)]
    cmd = jax.jit(misa.central_moment_discrepancy, static_argnums=3)
    assert cmd(x, y, batch_of([1, 1, 1, 1, 0]), 5) == pytest.approx(0.5 + sum(central), abs=1e-5)


def test_misa_overlap_is_zero_only_for_uncorrelated_rows():
    x = floats([[4, 1], [4, 1], [0, 1], [0, 1], [9, 9]])
    uncorrelated = floats([[0, 3], [0, 1], [0, 3], [0, 1], [9, 9]])
    overlap, batch = jax.jit(misa.overlap), batch_of([1, 1, 1, 1, 0])
    assert overlap(x, uncorrelated, batch) == pytest.approx(0, abs=1e-6)
    # Rows become (1, 0) twice and (-1, 0) twice, so one of X^T X's four entries is 4.
    assert overlap(x, x, batch) == pytest.approx(4**2 / 4)


def test_misa_weighs_its_three_terms():
    both = [[[1, 0], [1, 0]], [[0, 0], [0, 0]]]  # text and video alike
    batch = batch_of([1, 1], invariant=both, specific=both, error=[[[2, 0], [0, 0]]] * 2)
    model = types.SimpleNamespace(settings=misa.Settings())
    terms = jax.jit(lambda batch: misa.Model.auxiliary_losses(model, batch))(batch)
    expected = {"similarity": 0, "difference": 0.3 * 3 * 2**2 / 4, "reconstruction": 2**2 / 4}
    assert terms == pytest.approx(expected, abs=1e-4)


def test_mmim_cpc_picks_among_the_known_rows_by_cosine():
    predicted, h = floats([[2, 0], [3, 4], [1, 0]]), floats([[5, 0], [0, 7], [1, 0]])
    found = jax.jit(mmim.contrastive_loss)(predicted, h, batch_of([1, 1, 0]))
    # Cosines with the own row and the other: 1 and 0; 0.8 and 0.6.
    assert found == pytest.approx((math.log1p(math.exp(-1)) + math.log1p(math.exp(-0.2))) / 2)


def test_mmim_likelihood_is_a_gaussians():
    found = jax.jit(mmim.log_likelihood)(floats([[3, 0]]), floats([[1, 0]]), np.log([[4, 1]]))
    assert found[0] == pytest.approx(-0.5 - math.log(2) - math.log(2 * math.pi))


def test_mmim_entropy_is_of_two_classes_over_this_batch_and_the_last():
    def expected(*determinants):
        return math.log(2 * math.pi * math.e) + math.log(math.prod(determinants)) / 4

    entropy = mmim.MixtureEntropy(width=2, history=1, ridge=0.5)
    first = floats([[1, 1], [3, 3], [5, 0], [9, 9]]), floats([1, 1, -1, 0])
    # Positive: variances and covariance of 1. Negative: one example, so the ridge alone.
    assert call(entropy, *first) == pytest.approx(expected(1.5**2 - 1, 0.5**2))
    second = floats([[1, 0], [9, 9], [9, 9], [9, 9]]), floats([-1, 0, 0, 0])
    assert call(entropy, *second) == pytest.approx(expected(1.5**2 - 1, 4.5 * 0.5))
    assert call(entropy, *second) == pytest.approx(expected(0.5**2, 0.5**2))


def test_mmim_bound_is_the_mutual_information_where_q_is_right():
    # y = x + noise, each +1 or -1, has twice the noise's variance: half of log 2 for Gaussians.
    x, noise = floats([[1], [1], [-1], [-1]] * 2), floats([[1], [-1]] * 4)
    same = dict.fromkeys(["text", "text_from_fusion", "video_from_fusion"], 0 * x)
    outputs = {"video": x + noise, "video_mean": x, "video_log_variance": 0 * x} | same

    @jax.jit
    def terms(batch):
        entropy = mmim.MixtureEntropy(1, 1, 1e-9)
        model = types.SimpleNamespace(settings=mmim.Settings(), entropy=entropy)
        return mmim.Model.auxiliary_losses(model, batch)

    expected = {"bound": -0.1 * math.log(2) / 2, "cpc": 0.1 * 2 * math.log(8)}
    found = terms(batch_of([1] * 8, [1] * 4 + [-1] * 4, **outputs))
    assert found == pytest.approx(expected, abs=1e-6)


def test_self_mm_labels_move_from_the_second_epoch_and_weigh_the_loss():
    @nnx.jit
    def step(generator, batch):
        return self_mm.Model.auxiliary_losses(
            types.SimpleNamespace(label_generator=generator), batch
        )

    def rows(examples, polarity, fusion, text):
        known = [example >= 0 for example in examples]
        features = {"fusion": np.c_[fusion], "text": np.c_[text], "text_polarity": [0.25] * 4}
        return batch_of(known, polarity, examples, **features)

    generator = self_mm.LabelGenerator(4, 1, {"text": 1})
    labels = generator.unimodal["text"].labels
    # In both spaces, this puts the positive centre at 0 and the negative at 4.
    first = rows([0, 1, 2, -1], [1, -1, 0, 0], [0, 4, 9, 9], [0, 4, 9, 9])
    assert step(generator, first) == {"text": 0}
    assert labels[...].tolist() == [1, -1, 0, 0]

    # Example 0, which comes twice: alpha_m = (3 - 1) / 1 and alpha_s = (2 - 2) / 2, so the guesses
    # are 0 and -1. The neutral example 2: alpha_m = 0 and alpha_s = 2, so they are 0 and 2.
    second = rows([0, 0, 2, -1], [1, 1, 0, 0], [1, 1, 2, 9], [2, 2, 1, 9])
    assert step(generator, second) == {"text": 0}
    assert_allclose(labels[...], [1 / 3 + 2 / 3 * -0.5, -1, 2 / 3 * 1, 0], atol=1e-6)
    assert generator.visits[...].tolist() == [2, 1, 2, 0]
    assert_allclose(generator.fusion.features[...][:, 0], [1, 4, 2, 0])

    third = rows([0, 1, 2, -1], [1, -1, 0, 0], [0] * 4, [0] * 4)
    expected = (math.tanh(1) * 0.25 + 0 + math.tanh(2 / 3) * (2 / 3 - 0.25)) / 3
    assert step(generator, third)["text"] == pytest.approx(expected, abs=1e-6)


def test_self_mm_labels_stay_in_range_and_later_epochs_move_them_less():
    y_m, alpha_m, alpha_s = floats([[1, -1, 1, 0], [1, -0.5, 0, 0], [0.5, -0.25, -3, 0]])
    assert_allclose(jax.jit(self_mm.shifted_label)(y_m, alpha_m, alpha_s), [0.5, -0.625, -1, 0])
    assert_allclose(self_mm.with_momentum(1, 0, jnp.array([2, 3, 9])), [1 / 3, 1 / 2, 4 / 5])
