"""VC-CSA against the outputs and gradients of the authors' own code, and of our PyTorch version.

The first needs `../shared`. The second runs in any clone, and the first vouches for it.
"""

import json

import jax
import numpy as np
import pytest
import torch

from csmv_jax import importing
from csmv_jax.models.base import LABELS
from tests.csmv.pytorch_oracle import CLASSES, read_rows, write_results
from tests.support import read_lines
from tfds_builders import csmv
from videotext import api, cli, loading
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.layers.dropout import NO_DROPOUT
from videotext.pretrained.hub import read_safetensors


@pytest.fixture(scope="module")
def authors_oracle(shared):
    return shared / "oracles" / "vc_csa"


@pytest.fixture(scope="module", params=[pytest.param("pytorch", marks=pytest.mark.slow), "authors"])
def oracle(request):
    return request.getfixturevalue(f"{request.param}_oracle")


def expected_of(oracle):
    return json.loads((oracle / "expected.json").read_text())


def test_the_pytorch_version_gives_the_authors_results(authors_oracle, tmp_path):
    write_results(authors_oracle, tmp_path)
    ours, theirs = expected_of(tmp_path), expected_of(authors_oracle)
    for head in CLASSES:
        assert ours[f"{head}_loss"] == pytest.approx(theirs[f"{head}_loss"], abs=1e-5)
        for row, wanted in zip(ours["rows"], theirs["rows"], strict=True):
            assert row[head] == pytest.approx(wanted[head], abs=1e-5)
    for file in ("intermediates.safetensors", "gradients.safetensors"):
        ours, theirs = read_safetensors(tmp_path / file), read_safetensors(authors_oracle / file)
        assert ours.keys() == theirs.keys() - {"text_cls"}
        for name, values in ours.items():
            np.testing.assert_allclose(values, theirs[name], atol=1e-5, rtol=1e-4, err_msg=name)


def test_no_weight_of_the_pytorch_oracle_hides_below_the_tolerance(pytorch_oracle):
    for name, gradient in read_safetensors(pytorch_oracle / "gradients.safetensors").items():
        if not name.endswith(("key.bias", "ffn_visual.bias")):  # softmax ignores a shift
            assert np.abs(gradient).max() > 1e-3, name


@pytest.fixture(scope="module")
def imported(oracle, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("imported")
    weights, encoder = oracle / "state_dict.safetensors", oracle / "text_encoder"
    cli.main(
        ["import", f"--state_dict={weights}", f"--text_encoder={encoder}", f"--workdir={workdir}"]
    )
    return workdir


def assert_predicts_expected(workdir, oracle, output):
    api.predict(workdir, oracle / "comments.csv", output, oracle / "features")
    for row, wanted in zip(read_lines(output), expected_of(oracle)["rows"], strict=True):
        for head in LABELS:
            assert row[f"{head}_probs"] == pytest.approx(wanted[head], abs=1e-5)
            assert row[head] == max(wanted[head], key=wanted[head].get)


def test_import_then_predict_gives_the_oracles_probabilities(imported, oracle, tmp_path):
    assert_predicts_expected(imported, oracle, tmp_path / "out.jsonl")


class TrainingArguments:
    def __reduce__(self):
        return pytest.fail, ("code in a checkpoint was run",)


def test_the_authors_pickle_imports_without_running_its_code(oracle, tmp_path):
    weights = read_safetensors(oracle / "state_dict.safetensors")
    state = {f"module.{name}": torch.tensor(weight) for name, weight in weights.items()}
    torch.save({"state_dict": state, "args": TrainingArguments()}, tmp_path / "best.pkl")
    api.import_weights(tmp_path / "best.pkl", str(oracle / "text_encoder"), tmp_path / "run")
    assert_predicts_expected(tmp_path / "run", oracle, tmp_path / "out.jsonl")


def test_losses_gradients_and_intermediates_agree(imported, oracle):
    folder = Workdir(imported)
    task = loading.open_task(folder)
    spec = ModelSpec(task, Devices())
    weights, _ = folder.checkpoints.best_weights(spec.shapes)
    rows = read_rows(oracle)
    videos = [row["video_id"] for row in rows]
    labels = {h: np.array([LABELS[h].index(row[f"{h}_label"]) for row in rows]) for h in LABELS}
    features = csmv.FeatureFolder(oracle / "features", videos)
    examples = task.examples_of([row["comment"] for row in rows], videos, features, labels)
    batch = np.arange(len(rows))
    pack = examples.pack(batch, examples.shapes_that_fit(batch[None, None])[-1][0])

    def loss(weights, pack):
        model, packs = spec.bind(weights), jax.tree.map(lambda x: x[None], pack)
        sums, counts = task.loss_sums(model, packs, NO_DROPOUT), task.loss_counts(packs)
        terms = {head: sums[head] / counts[head] for head in LABELS}
        return sum(terms.values()), (terms, model(pack))

    gradients, (terms, outputs) = jax.jit(jax.grad(loss, has_aux=True))(weights, pack)

    between = read_safetensors(oracle / "intermediates.safetensors")
    for name in ("consensus", "grounding_weights", "pooled"):
        np.testing.assert_allclose(outputs[name], between[name], atol=1e-4, err_msg=name)
    expected = expected_of(oracle)
    for head in LABELS:
        assert float(terms[head]) == pytest.approx(expected[f"{head}_loss"], abs=1e-5)
    theirs = importing.rename_weights(read_safetensors(oracle / "gradients.safetensors"), "oracle")
    assert theirs.keys() == gradients.keys()
    for name, gradient in theirs.items():
        np.testing.assert_allclose(gradients[name], gradient, atol=1e-5, rtol=1e-4, err_msg=name)


def test_missing_and_misshapen_weights_are_listed_together(pytorch_oracle, tmp_path):
    weights = read_safetensors(pytorch_oracle / "state_dict.safetensors")
    state = {name: torch.tensor(weight) for name, weight in weights.items()}
    names = ("fusion_linear.bias", "stack_cnn.2.conv.bias")

    def fails(state, pattern):
        torch.save(state, tmp_path / "weights.pt")
        with pytest.raises(InputError, match=pattern):
            api.import_weights(
                tmp_path / "weights.pt", str(pytorch_oracle / "text_encoder"), tmp_path / "w"
            )
        assert not (tmp_path / "w").exists()

    fails({k: v for k, v in state.items() if k not in names}, r"(?s)lacks 2.*stack_cnn.*fusion_")
    fails(state | {name: torch.zeros(5) for name in names}, r"2 weights do not fit")


def test_import_does_not_overwrite_a_model(imported, oracle):
    with pytest.raises(InputError, match="already holds a model"):
        api.import_weights(
            oracle / "state_dict.safetensors", str(oracle / "text_encoder"), imported
        )
