"""A table of few rows gets a linear head on frozen embeddings, scored by cross-validation."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import videotext
from csmv_jax.few_labels import head
from csmv_jax.task import Task
from tests.csmv.made_up import chances
from videotext import api, cli
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.io import tables
from videotext.pretrained.text import MULTILINGUAL, TextModel

WORDS = {"positive": "good", "negative": "bad"}


def clusters(rows, classes, noise, seed=0):
    rng = np.random.default_rng(seed)
    centres, y = np.eye(40)[:classes], np.arange(rows) % classes
    x = centres[y] + rng.normal(0, noise, (rows, 40))
    names = head.directions_of(centres.repeat(len(head.PROMPTS), axis=0))
    return x / np.linalg.norm(x, axis=1, keepdims=True), y, names


@pytest.mark.parametrize("classes", [2, 3])
def test_without_names_the_head_is_scikit_learns(classes):
    x, y, names = clusters(40, classes, 0.5)
    ours = head.fit(x, y, names, head.Recipe(2.0, 0.0, 1e-9, 0.0)).chances(x)
    np.testing.assert_allclose(ours, LogisticRegression(C=2).fit(x, y).predict_proba(x), atol=2e-3)


def test_true_names_help_and_false_ones_do_no_harm():
    (x, y, names), (new, true, _) = clusters(45, 3, 0.5), clusters(3000, 3, 0.5, seed=1)

    def accuracy(names):
        chosen, _ = head.choose(x, y, names, list(map(str, range(len(y)))), 0)
        return np.mean(chosen.chances(new).argmax(1) == true)

    plain = LogisticRegression().fit(x, y).score(new, true)
    assert accuracy(names) > plain + 0.03
    assert accuracy(np.roll(names, 10, axis=1)) > plain - 0.02


def test_copies_in_one_group_do_not_score_each_other():
    rng, (_, _, names) = np.random.default_rng(0), clusters(2, 2, 1)
    x, y = rng.normal(0, 0.16, (40, 40)).repeat(4, axis=0), rng.integers(2, size=40).repeat(4)
    _, held_out = head.choose(x, y, names, [str(n // 4) for n in range(160)], 0)
    assert np.mean(held_out.argmax(1) == y) < 0.7


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    import transformers

    folder, words = tmp_path_factory.mktemp("bert"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words += ["good", "bad"]
    transformers.set_seed(0)
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def rows_of(count, start=0, **columns):
    opinions = [*WORDS] * (start + count)
    return [
        {"comment": f"{WORDS[opinions[n]]} {n}", "opinion": opinions[n]} | columns
        for n in range(start, start + count)
    ]


def config_of(folder, rows, spec="text_only.py:custom,small", **changes):
    tables.write_table(folder / "labels.csv", rows)
    return load_config(f"configs/{spec}", {"data.source": folder} | changes)


def test_every_row_is_fitted_and_the_workdir_is_an_ordinary_one(encoder, tmp_path):
    config = config_of(tmp_path, rows_of(30), **{"model.text_encoder": encoder})
    results = api.train(config, run := tmp_path / "run")
    assert results.keys() == {"data", "cross_validation"}
    scores = results["cross_validation"]
    assert (scores["examples"], scores["opinion_micro_f1"]) == (30, 1)
    assert scores["opinion_micro_f1_low"] == pytest.approx(30 / (30 + 1.96**2), abs=1e-4)  # Wilson
    assert "89% to 100%" in (run / "report.html").read_text()
    assert api.train(config, run) == results
    found = videotext.load(run).predict(["good 99", "bad 99"])
    assert [row["opinion"] for row in found] == [*WORDS] and found[0]["emotion"] is None

    api.export(run, export := tmp_path / "export")
    assert videotext.load(export).predict(["good 99", "bad 99"]) == found
    assert api.evaluate(run) == scores == api.evaluate(export, source=tmp_path)
    config.data.few_rows = 0
    with pytest.raises(InputError, match="another model"):
        api.train(config, run)

    tables.write_table(grown := tmp_path / "grown/labels.csv", rows_of(90))
    api.evaluate(run, source=grown)
    [scored] = (run / "predictions").glob("test@*.json")
    fitted = json.loads((run / "predictions/cross_validation.json").read_text())
    ids = {row["id"] for row in json.loads(scored.read_text())}
    assert ids and not ids & {row["id"] for row in fitted}


def test_a_split_column_holds_and_three_rows_get_no_score(encoder, tmp_path, capsys):
    wrong = [row | {"opinion": "positive"} for row in rows_of(40, 30, split="test")]
    config_of(tmp_path, rows_of(20, split="train") + rows_of(3, 20, split="validation") + wrong)
    words = [f"--config.data.source={tmp_path}", f"--config.model.text_encoder={encoder}"]
    cli.main(["--config=configs/context.py:custom", *words, f"--workdir={tmp_path}/run"])
    printed = capsys.readouterr()
    results = json.loads(printed.out)
    assert results["cross_validation"]["examples"] == 20 and "validation" not in results
    assert results["test"]["opinion_micro_f1"] == 0.5
    assert "opinion_micro_f1_low" in printed.err


def test_the_video_counts_where_the_text_says_nothing(encoder, tmp_path):
    rng, rows, arrays = np.random.default_rng(0), [], {}
    (tmp_path / "features").mkdir()
    for n, row in enumerate(rows_of(24)):
        arrays[f"v{n}"] = (500 + rng.normal(n % 2 * 50, 10, (1 + n % 3, 4))).astype(np.float32)
        np.save(tmp_path / f"features/v{n}.npy", arrays[f"v{n}"])
        rows.append(row | {"video_id": f"v{n}", "comment": "look"})
    changes = {"model.text_encoder": encoder}
    config = config_of(tmp_path, rows, "context.py:custom,videos,small", **changes)
    assert api.train(config, tmp_path / "run")["cross_validation"]["opinion_micro_f1"] == 1
    found = videotext.load(tmp_path / "run").predict(rows, features=arrays)
    assert chances(found).argmax(1).tolist() == [0, 2] * 12


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rows_of(9), "Only 9 different.*Label 10 or more"),
        (rows_of(30, opinion="negative"), "Every opinion to train on is 'negative'"),
    ],
)
def test_too_few_rows_or_classes_are_refused_before_a_folder_is_made(
    rows, message, encoder, tmp_path
):
    with pytest.raises(InputError, match=message):
        api.train(config_of(tmp_path, rows, **{"model.text_encoder": encoder}), tmp_path / "r")
    assert not (tmp_path / "r").exists()


CHINESE = [row | {"comment": f"这个视频太难看了 {n}"} for n, row in enumerate(rows_of(30))]


@pytest.mark.parametrize(
    ("spec", "rows", "changes", "chosen"),
    [
        ("text_only.py:custom", rows_of(30), {}, ("linear", MULTILINGUAL)),
        ("text_only.py:custom", rows_of(30), {"data.few_rows": 9}, ("text_only", "roberta-base")),
        ("text_only.py:custom", CHINESE, {"data.few_rows": 9}, ("text_only", MULTILINGUAL)),
        ("text_only.py:custom", CHINESE, {"data.few_rows": 0}, ("text_only", "roberta-base")),
        ("context.py:custom,small", CHINESE, {"train.epochs": 3}, ("context", MULTILINGUAL)),
        ("vc_csa.py:custom", CHINESE, {}, ("vc_csa", "roberta-base")),
    ],
)
def test_the_table_chooses_the_model_and_the_same_command_resumes(
    spec, rows, changes, chosen, tmp_path, monkeypatch
):
    monkeypatch.setattr(TextModel, "load", None)  # nothing is downloaded to choose
    config = config_of(tmp_path, rows, spec, **changes)
    stored = Task(config).suited_to_data().config
    assert (stored.model.name, stored.model.text_encoder) == chosen
    assert Task.config_to_resume(config, stored).to_dict() == stored.to_dict()
