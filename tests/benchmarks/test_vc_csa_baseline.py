"""The PyTorch VC-CSA computes what ours does, and what the authors' does."""

import csv
import json

import jax
import numpy as np
import pytest
import safetensors.torch
import torch

from benchmarks import ours, tasks
from benchmarks.baselines import running, sentiment
from benchmarks.comments import CommentData
from benchmarks.options import Workload
from csmv_jax import importing
from csmv_jax.models.base import LABELS
from tfds_builders import csmv
from videotext.layers.dropout import NO_DROPOUT

GAIN = 2.5  # large enough that every weight, and any leak of padding, shows in the logits


@pytest.fixture(scope="module")
def data():
    return CommentData.of(Workload(tiny=True))


def collated(task, texts, videos, features, labels, careful):
    tokens = task.text_model.tokenizer.encode(texts, task.limits.max_tokens)
    batch = sentiment.collate(task, tokens, videos, features, careful)
    return batch | {head: running.place(labels[head]).long() for head in LABELS}


@pytest.mark.slow
@pytest.mark.parametrize(
    "careful", [pytest.param(False, marks=pytest.mark.long), True], ids=["as published", "careful"]
)
def test_logits_loss_and_gradients_are_ours(data, careful, optimised):
    sizes = {"mask_padding": careful, "conv_layers": 2, "max_steps": 60, "max_tokens": 96}
    keys = {f"model.{name}": size for name, size in sizes.items()}
    task, comments = tasks.sentiment_task(data, True, keys), data.comments("train")
    texts, videos = comments.texts[:6], comments.video_ids[:6]
    labels = {"opinion": np.array([0, 1, 2, -1, 0, 1]), "emotion": np.arange(6)}
    model = sentiment.build(task, careful, GAIN).eval()
    batch = collated(task, texts, videos, data.features, labels, careful)
    assert not batch["is_word"].all() and not batch["is_step"].all()
    assert batch["is_word"].any(0).all() == careful  # only the careful batch ends at its longest
    state = {name: weight.cpu().numpy() for name, weight in model.state_dict().items()}
    examples, rows = task.examples_of(texts, videos, data.features, labels), np.arange(6)
    pack = examples.pack(rows, examples.shapes_that_fit(rows[None, None])[-1][0])
    spec, _ = ours.on_one_device(task)

    def run(weights, pack):
        model, packs = spec.bind(weights), jax.tree.map(lambda x: x[None], pack)
        sums, counts = task.loss_sums(model, packs, NO_DROPOUT), task.loss_counts(packs)
        return sum(sums[head] / counts[head] for head in LABELS), model(pack)

    weights = importing.rename_weights(state, "the baseline")
    (loss, expected), gradients = jax.jit(jax.value_and_grad(run, has_aux=True))(weights, pack)
    model.double()  # so that only our rounding counts
    batch["features"] = batch["features"].double()
    with torch.inference_mode():
        for head, logits in sentiment.logits_of(model, batch).items():
            np.testing.assert_allclose(logits.cpu(), expected[head], atol=1e-4)
        assert sentiment.loss_of(model, batch).item() == pytest.approx(float(loss), abs=1e-4)
    sentiment.loss_of(model, batch).backward()
    used = {name: x.grad.numpy() for name, x in model.named_parameters() if x.grad is not None}
    theirs = importing.rename_weights(used, "the baseline")
    assert theirs.keys() == gradients.keys()
    for name, gradient in theirs.items():
        np.testing.assert_allclose(gradients[name], gradient, 1e-4, 1e-5, err_msg=name)


def test_as_published_gives_the_authors_probabilities_and_gradients(shared):
    oracle = shared / "oracles" / "vc_csa"
    rows = list(csv.DictReader((oracle / "comments.csv").read_text().splitlines()))
    texts, videos = [row["comment"] for row in rows], [row["video_id"] for row in rows]
    labels = {h: np.array([LABELS[h].index(row[f"{h}_label"]) for row in rows]) for h in LABELS}
    features = csmv.FeatureFolder(oracle / "features", videos)
    sizes = {"video_width": 24, "consensus_width": 48, "max_steps": 24}
    keys = {f"model.{name}": size for name, size in sizes.items()}
    keys["model.text_encoder"] = oracle / "text_encoder"
    task = tasks.sentiment_task(CommentData({}, features), False, keys)
    model = sentiment.build(task, careful=False).eval()
    weights = safetensors.torch.load_file(oracle / "state_dict.safetensors")
    assert not model.load_state_dict(weights, strict=False).missing_keys
    batch = collated(task, texts, videos, features, labels, careful=False)

    expected = json.loads((oracle / "expected.json").read_text())["rows"]
    for head, logits in sentiment.logits_of(model, batch).items():
        wanted = [[row[head][label] for label in LABELS[head]] for row in expected]
        np.testing.assert_allclose(logits.detach().softmax(1), wanted, atol=1e-5)
    sentiment.loss_of(model, batch).backward()
    gradients = safetensors.torch.load_file(oracle / "gradients.safetensors")
    for name, weight in model.named_parameters():
        assert (weight.grad is not None) == (name in gradients), name
        if name in gradients:
            np.testing.assert_allclose(weight.grad, gradients[name], 1e-4, 1e-5, err_msg=name)


def test_micro_batches_make_the_same_update_as_a_whole_batch():
    batch = {"ids": torch.arange(10.0).reshape(5, 2)}

    def updated(micro_batch):
        model = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.ones_(model.weight)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)

        def loss(part):
            return model(part["ids"]).square().mean()

        assert list(running.train(model, loss, [batch], optimizer, micro_batch)) == [5]
        return model.weight.detach()

    assert (updated(0) < 0).all()
    torch.testing.assert_close(updated(2), updated(0))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    ("precision", "within"), [("float32", 1e-5), ("bfloat16", 0.1), ("int8", 0.1)]
)
def test_sorting_and_sharing_videos_gives_each_comments_own_result(data, precision, within):
    task, (texts, videos) = tasks.sentiment_task(data, True), data.sections(30)
    model = sentiment.build(task, True, GAIN).eval()
    tokens = task.text_model.tokenizer.encode(texts, task.limits.max_tokens)
    with torch.inference_mode():
        logits = sentiment.logits_of(
            model, sentiment.collate(task, tokens, videos, data.features, True)
        )
    expected = torch.cat([logits[head].softmax(1) for head in LABELS], 1)
    found = sentiment.scorer(task, model, data.features, precision)(texts, videos)
    np.testing.assert_allclose(found, expected.cpu(), atol=within)
