"""What must hold for the baselines with any weights: masks, and statistics over a whole batch."""

import dataclasses

import jax
import numpy as np
import pytest
from flax import nnx

from csmv_jax.data.shapes import Shape
from csmv_jax.models import auxiliary
from csmv_jax.models.base import LABELS
from csmv_jax.task import Task, assets_for
from tests.csmv import made_up
from videotext.configs import load_config
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec, weights_of
from videotext.errors import InputError
from videotext.layers.dropout import NO_DROPOUT
from videotext.pretrained.text import SCRATCH, TextModel

SIZES = {
    "tbje": {"blocks": 2, "width": 8, "heads": 2, "mlp_width": 8},
    "self_mm": {"lstm_width": 4, "video_width": 4, "fusion_width": 16},
    "misa": {"lstm_width": 4, "width": 8, "mlp_width": 8},
    "mmim": {"lstm_width": 4, "video_width": 4, "fusion_width": 8},
    "cubemlp": {"length": 6, "width": 8},
}
WITH_OWN_LOSSES = ("self_mm", "misa", "mmim")
EXAMPLES, _, _ = made_up.examples([5, 9, 3, 14, 7, 4], [0, 1, 0, 2, 3, 1], [7, 1, 20, 4])
EXAMPLES.labels["opinion"] = np.array([0, 2, 0, 1, 2, -1])
EXAMPLES.labels["emotion"][5] = -1


def build(name):
    config = load_config(f"configs/{name}.py", {f"model.{k}": v for k, v in SIZES[name].items()})
    text = TextModel.load(SCRATCH)
    tiny = dataclasses.replace(text.settings, width=8, layers=0, vocabulary=50)
    assets = assets_for(dataclasses.replace(text, settings=tiny), 6)
    task = Task(config, assets | {"train_examples": len(EXAMPLES)})
    return task, made_up.with_random_weights(task.build_model)


def packs_of(*rows):
    packs = [EXAMPLES.pack(np.array(own), Shape(2, 28, 24)) for own in rows]
    return jax.tree.map(lambda *x: np.stack(x), *packs)


def test_self_mms_banks_are_not_counted_as_parameters():
    task, model = build("self_mm")
    parameters = sum(x.size for x in jax.tree.leaves(nnx.state(model, nnx.Param)))
    stored = sum(x.size for x in weights_of(model).values())
    assert ModelSpec(task, Devices()).parameter_count == parameters < stored


@pytest.mark.parametrize("name", SIZES)
def test_a_result_depends_on_its_video_but_not_on_padding_shape_or_batch_mates(name):
    _, model = build(name)
    run = jax.jit(lambda model, pack: model(pack)["emotion"])
    # Without the long video, the timeline is shorter too.
    few, _, _ = made_up.examples([5, 9, 3, 14, 7, 4], [0, 1, 0, 0, 0, 1], [7, 1])
    pack = few.pack(np.arange(3), Shape(1, 20, 8))
    alone = np.array(run(model, pack))
    pack.video.features[7] += 1  # the second comment's video
    assert (np.abs(run(model, pack) - alone).max(1) > 1e-4).tolist() == [False, True, False]

    rng = np.random.default_rng(0)
    for count in (0, 1, 2, 3, 3):
        rows = rng.permutation([0, 1, 2, *rng.permutation([3, 4, 5])[:count], *[-1] * (4 - count)])
        pack = EXAMPLES.pack(rows, Shape(3, 32, 40))
        pack.text.ids[~pack.text.real] = rng.integers(50)
        pack.video.features[~pack.video.real] = 100
        ours = np.isin(rows, [0, 1, 2])
        np.testing.assert_allclose(run(model, pack)[ours], alone[rows[ours]], atol=2e-5)


@pytest.mark.parametrize("name", WITH_OWN_LOSSES)
def test_auxiliary_losses_and_state_ignore_the_devices_masked_rows_and_unknown_labels(name):
    task, model = build(name)

    @nnx.jit
    def terms(model, packs):
        sums, counts = task.loss_sums(model, packs, NO_DROPOUT), task.loss_counts(packs)
        return {term: sums[term] / counts[term] for term in model.loss_terms}

    other, one, four = (
        nnx.clone(model),
        packs_of(range(5)),
        packs_of([3, 5], [4, 1], [2, 0], [-1, -1]),
    )
    for _ in range(3):  # Self-MM's terms start in the third epoch
        expected = jax.tree.map(float, terms(model, one))
        assert terms(other, four) == pytest.approx(expected, rel=1e-3)
    assert min(map(abs, expected.values())) > 1e-3
    for path, value in weights_of(model).items():
        np.testing.assert_allclose(weights_of(other)[path], value, atol=1e-3, err_msg=path)


@pytest.mark.parametrize("name", WITH_OWN_LOSSES)
def test_auxiliary_losses_and_their_gradients_are_finite_on_the_smallest_batches(name):
    _, model = build(name)
    shapes = jax.eval_shape(jax.vmap(model), packs_of([0, 1]))
    structure, state = nnx.split(model)

    def loss(outputs, state, packs):
        model = nnx.merge(structure, state, copy=True)
        return sum(auxiliary.sums(model, outputs, packs, LABELS).values()), nnx.state(model)

    step, rng = jax.jit(jax.value_and_grad(loss, has_aux=True)), np.random.default_rng(0)
    for rows in [[0, -1], [0, 0], [0, 1], [0, 2], [3, -1], [5, -1], [-1, -1]] * 2:
        for scale in (0, 1):
            outputs = {k: scale * rng.random(x.shape, np.float32) for k, x in shapes.items()}
            (value, state), gradients = step(outputs, state, packs_of(rows))
            assert all(np.isfinite(x).all() for x in jax.tree.leaves((value, state, gradients)))
            assert value == 0 or rows[0] not in (5, -1)


def test_a_comment_with_only_an_emotion_counts_but_has_no_polarity():
    seen = []

    class Spy(auxiliary.WithAuxiliaryLosses):
        loss_terms, auxiliary_losses = (), seen.append

    packs = packs_of([0, 1, 3, 2, 5, -1])
    packs.labels["opinion"][0, 3] = -1
    auxiliary.sums(Spy(), {}, packs, LABELS)
    assert seen[0].known.tolist() == [1, 1, 1, 1, 0, 0]
    assert seen[0].has_opinion.tolist() == [1, 1, 1, 0, 0, 0]
    assert seen[0].polarity.tolist() == [1, -1, 0, 0, 0, 0]
    assert seen[0].examples.tolist() == [0, 1, 3, 2, 5, -1]


@pytest.mark.parametrize("name", SIZES)
def test_options_choose_the_data_and_the_size(name):
    published = load_config(f"configs/{name}.py:i3d")
    assert Task(published).settings == type(Task(published).settings)()
    assert published.train == load_config("configs/vc_csa.py:i3d").train
    for options in ("", "videomae", "identity,small", "r21d,by_video", "custom"):
        ours, theirs = (load_config(f"configs/{model}.py:{options}") for model in (name, "vc_csa"))
        assert ours.data == theirs.data
        assert Task(ours).settings.max_steps == theirs.model.max_steps


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("tbje", "heads", 7),
        ("tbje", "mask_padding", False),
        ("self_mm", "text_head_width", 0),
        ("misa", "difference_weight", -1),
        ("mmim", "ridge", 0),
        ("cubemlp", "block_widths", (8,)),
        ("cubemlp", "block_lengths", (8, 0.5)),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, key, value):
    with pytest.raises(InputError, match=f"Config key model.{key} is"):
        Task(load_config(f"configs/{name}.py", {f"model.{key}": value}))
