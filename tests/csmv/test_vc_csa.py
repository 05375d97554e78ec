"""What must hold for any weights: masks, the single-query form, and Table 4's switches."""

import types

import jax
import numpy as np
import pytest

from csmv_jax.data.shapes import Shape
from csmv_jax.models import base, text_only, vc_csa
from tests.csmv import made_up
from tests.support import random_weights
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.pretrained.text_encoder import TextEncoderSettings

TEXT = TextEncoderSettings(width=8, layers=1, heads=2, mlp_width=16, vocabulary=50, positions=40)
SIZES = {"video_width": 8, "consensus_width": 16, "max_steps": 12, "conv_layers": 2}
EXAMPLES, _, _ = made_up.examples([5, 9, 3, 14, 7], [0, 1, 0, 2, 3], [7, 1, 20, 4])
TOGETHER = EXAMPLES.pack(np.arange(5), Shape(2, 20, 24))


def build(module=vc_csa, **changes):
    settings = module.Settings(**(SIZES if module is vc_csa else {}) | changes)
    task = types.SimpleNamespace(
        build_model=lambda rngs: module.Model(settings, TEXT, 6, rngs=rngs),
        learning_rate_factor=lambda path: 1,
    )
    spec = ModelSpec(task, Devices())
    return spec.bind(jax.device_put(random_weights(spec)))


def run(model, pack):
    return jax.device_get(jax.jit(lambda model, pack: model(pack))(model, pack))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"consensus_layer": "block", "consensus_depth": 2, "consensus_tokens": 3},
        {"consensus_query": "last", "grounding": "attention", "scales": "last"},
        {"module": text_only, "pooling": "first"},
        {"module": text_only, "pooling": "mean"},
    ],
    ids=str,
)
def test_a_result_does_not_depend_on_padding_shape_or_batch_mates(changes):
    model = build(**changes)
    together = run(model, TOGETHER)["emotion"]
    assert np.ptp(together, axis=0).max() > 0.01
    rng, other = np.random.default_rng(0), jax.jit(lambda model, pack: model(pack)["emotion"])
    for count in (1, 1, 2, 3, 4, 5):
        rows = rng.permutation([*rng.permutation(5)[:count], *[-1] * (7 - count)])
        pack = EXAMPLES.pack(rows, Shape(3, 32, 40))
        pack.text.ids[~pack.text.real] = rng.integers(50)
        pack.video.features[~pack.video.real] = 100
        np.testing.assert_allclose(
            other(model, pack)[rows >= 0], together[rows[rows >= 0]], atol=2e-5
        )


@pytest.mark.parametrize("layer", ["attention", "block"])
@pytest.mark.parametrize("tokens", [0, 1, 3])
def test_the_single_query_form_equals_the_full_one(layer, tokens):
    transformer = build(consensus_layer=layer).consensus[0]
    rng = np.random.default_rng(1)
    f_v, f_con, f_t = (rng.normal(size=(*s, 16)) for s in [(24,), (tokens,), (2, 20)])

    @jax.jit
    def both(transformer, *inputs):
        return transformer.single_query(*inputs), transformer.full(*inputs)

    quick, full = both(
        transformer, f_v, f_con if tokens else None, f_t, TOGETHER.video, TOGETHER.text
    )
    np.testing.assert_allclose(quick, full, atol=1e-5)


def crossings(layer, cut_the_tokens):
    """How much two layers' video outputs move with the text, and text outputs with the video."""
    transformer = build(consensus_layer=layer, consensus_depth=2).consensus[0]
    rng = np.random.default_rng(2)
    (f_v, other_v), (f_con, _), (f_t, other_t) = (rng.normal(size=(2, 1, n, 16)) for n in (4, 2, 3))
    present = np.array([[True] * 4 + [not cut_the_tokens] * 2 + [True] * 3])
    encode = jax.jit(lambda f_v, f_t: transformer.encode(f_v, f_con, f_t, present))
    base = encode(f_v, f_t)
    to_video = np.abs(encode(f_v, other_t) - base)[:, :4].max()
    to_text = np.abs(encode(other_v, f_t) - base)[:, 6:].max()
    return to_video, to_text


@pytest.mark.parametrize("layer", ["attention", "block"])
def test_video_and_text_meet_only_through_the_consensus_tokens(layer, monkeypatch):
    assert min(crossings(layer, cut_the_tokens=False)) > 1e-4
    assert max(crossings(layer, cut_the_tokens=True)) == 0
    monkeypatch.setattr(vc_csa, "consensus_mask", lambda *sizes: np.ones([sum(sizes)] * 2, bool))
    assert min(crossings(layer, cut_the_tokens=True)) > 1e-4


@pytest.mark.parametrize(
    ("scales", "count", "reach"), [("all", 2, 2), ("single", 1, 1), ("last", 1, 2)]
)
def test_each_convolution_sees_one_step_further(scales, count, reach):
    multi_scale = build(scales=scales).multi_scale
    video = EXAMPLES.pack(np.array([3]), Shape(1, 16, 12)).video
    moved = video._replace(features=video.features + 5 * (np.arange(12) == 6)[:, None])
    before, after = multi_scale(video), multi_scale(moved)
    assert len(before) == count
    changed = np.flatnonzero(np.abs(after[-1] - before[-1]).max(1))
    assert changed.tolist() == list(range(6 - reach, 7 + reach))


def test_attns_weighs_steps_by_the_attention_itself():
    weights = run(build(grounding="attention"), TOGETHER)["grounding_weights"]
    np.testing.assert_allclose(weights.sum(-1), 1, atol=1e-5)
    assert (weights[:, 0] > 0).sum(-1).tolist() == [7, 1, 7, 12, 4]


def test_losses_by_hand_skip_unknown_labels():
    logits, labels = np.log([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]), np.array([1, -1])
    assert base.loss_sum(logits, labels, "cross_entropy") == pytest.approx(np.log(4))
    assert base.loss_sum(logits, labels, "focal") == pytest.approx(0.75**2 * np.log(4) / 3)
