"""Runs on labels of one's own: every model, the loop of correcting, `init_from` and `export`."""

import dataclasses
import json
import re

import jax
import numpy as np
import pytest
import transformers
from flax import nnx
from PIL import Image
from sklearn.metrics import f1_score

from csmv_jax.evaluation import shuffling
from csmv_jax.task import Task
from tests.features.made_up import COLOURS, write_model
from tests.features.test_backbones import SIZES, saved
from tests.support import random_weights, read_lines
from tfds_builders import csmv
from videotext import api, loading
from videotext.configs import load_config
from videotext.engine import sampling
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.task import PlannedBatch
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.features.onnx_model import OnnxBackbone
from videotext.io import tables
from videotext.layers.dropout import NO_DROPOUT

TINY = {"model.text_encoder": "scratch", "model.text_encoder_rate": 1.0, "train.dropout": False}
TINY |= {"train.steps": 64, "train.eval_every": 64, "optimizer.learning_rate": 2e-3}
NARROW = {f"model.{key}": 16 for key in ("video_width", "consensus_width")} | {
    "model.conv_layers": 1
}
PETS = ("cat", "dog", "<b>")


def table_rows():
    """The picture tells the colour, and the text the pet. `error` is also an output of MISA."""
    for n in range(108):
        yield {
            "video_id": n,
            "comment": f"my secret is that I keep a {PETS[n // 3 % 3]}",
            "Colour": list(COLOURS)[n % 3],
            "pet": PETS[n // 3 % 3],
            "error": n % 2,
            "source_video": n // 9,
            "split": ("train", "train", "validation", "test")[n // 9 % 4],
        }


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "videos").mkdir()
    for row in table_rows():
        shade = tuple(value + row["video_id"] // 6 for value in COLOURS[row["Colour"]])
        suffix = ("jpg", "png", "webp")[row["video_id"] // 2 % 3]
        Image.new("RGB", (16, 12), shade).save(folder / f"videos/{row['video_id']}.{suffix}")
    tables.write_table(folder / "labels.csv", table_rows())
    write_model(folder / "means.onnx", mean=0.5, std=0.25)
    return folder


def config(mine, spec="vc_csa.py:custom,small", **changes):
    data = {"data.source": mine, "data.backbone": mine / "means.onnx", "data.labels": "colour,pet"}
    narrow = NARROW if spec.startswith("vc_csa") else {}
    return load_config(f"configs/{spec}", TINY | narrow | data | changes)


@pytest.fixture(scope="module")
def run(mine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, api.train(config(mine), folder)


def predict(workdir, folder, rows, **options):
    tables.write_table(folder / "in.jsonl", rows)
    api.predict(workdir, folder / "in.jsonl", folder / "out.jsonl", **options)
    return read_lines(folder / "out.jsonl")


def held_out():
    return [row for row in table_rows() if row["split"] == "test"]


def test_vc_csa_learns_from_pictures_and_texts_and_predict_follows(mine, run, tmp_path):
    workdir, results = run
    assert results["test"]["colour_weighted_f1"] == results["test"]["pet_macro_f1"] == 1
    assert not [name for name in results["test"] if name.startswith("opinion")]
    assert "Pet confusion matrix" in (workdir / "report.html").read_text()
    rows = [row | {"Colour": "Red" if n < 2 else ""} for n, row in enumerate(held_out())]
    found = predict(workdir, tmp_path, rows, videos=mine / "videos", report=tmp_path / "r.html")
    for row, wanted in zip(found, held_out(), strict=True):
        assert (row["colour"], row["pet"], row["input_pet"]) == (
            wanted["Colour"],
            *[wanted["pet"]] * 2,
        )
        assert row["pet_confidence"] == max(row["pet_probs"].values())
    # With 27 validation rows and no mistake, Platt's target is 28 in 29.
    assert np.mean([row["pet_confidence"] for row in found]) == pytest.approx(28 / 29, abs=0.02)
    page = (tmp_path / "r.html").read_text()
    assert "<b>" not in page and "the colour of 2 comment(s)" in page and "agrees on 1 of" in page
    assert f"red {10 / 27:.0%}" in page  # the model says 9, and the person's label counts
    disputed, doubtful = re.split("disagrees with you|most doubtful comments", page)[1:]
    assert re.findall(r">on (\d+)<", disputed) == ["28"]
    assert len(re.findall(r">on (\d+)<", doubtful.partition("</table>")[0])) == 25
    assert page.partition("</table>")[0].count("<tr>") == 2 + 27


def test_no_seed_starts_with_the_picture_shut_out(mine):
    task = Task(config(mine))

    def weight_of_a_picture(seed):
        memory = task.build_model(nnx.Rngs(jax.random.key(seed))).grounding.memory
        return memory.last_cell(np.ones((1, 16), np.float32), np.ones(1, bool))[0]

    assert jax.jit(jax.vmap(weight_of_a_picture))(np.arange(200)).min() > 0.1


def test_a_run_says_whether_its_videos_helped(run):
    workdir, results = run
    seen = {row["video_id"]: row["Colour"] for row in held_out()}
    donor_of = shuffling.donors(map(str, seen), seed=0)
    alike = np.mean([seen[int(video)] == seen[int(donor)] for video, donor in donor_of.items()])
    assert results["test"]["colour_shuffled_micro_f1"] == pytest.approx(alike) and alike < 0.5
    assert results["test"]["pet_shuffled_micro_f1"] == 1
    page = (workdir / "report.html").read_text()
    assert "colour, with shuffled videos" in page and "3 video(s) are too few" in page


@pytest.mark.parametrize(
    ("own", "swapped", "said"),
    [
        ([1] * 8, [0] * 6 + [1] * 2, "help with x: +75.0 points"),
        ([0] * 8, [1] * 8, "mislead with x: -100.0 points"),
        ([1, 0] * 4, [0, 1] * 4, "give no clear help with x: +0.0 points"),
    ],
)
def test_the_verdict_on_videos_follows_its_interval(own, swapped, said):
    true, choices = np.array([1] * 8 + [-1]), (np.eye(2)[[*x, 0]] for x in (own, swapped))
    assert said in shuffling.verdict("x", true, *choices, list("abcdefghi"))


def test_stored_work_keeps_its_backbone_when_the_default_changes(mine, tmp_path, monkeypatch):
    def from_hub(name):
        opened = OnnxBackbone(write_model(tmp_path / f"{name}.onnx", scale=len(name)))
        opened.extractor = dataclasses.replace(opened.extractor, name=name, on_hub=True)
        return opened

    monkeypatch.setattr(backbone_kinds, "_open", from_hub)
    monkeypatch.setattr(backbone_kinds, "DEFAULT", "former")
    default, folder = config(mine, **{"data.backbone": ""}), Workdir(tmp_path / "run")
    first = Task(default)
    folder.create(first, first.data_fingerprint())
    api.extract(mine / "videos/0.jpg", tmp_path / "features")

    monkeypatch.setattr(backbone_kinds, "DEFAULT", "new")
    assert Task(default).data.features.extractor.name == "new"
    assert loading.open_task(folder).data_fingerprint() == first.data_fingerprint()
    following = config(mine, **{"data.backbone": "", "init_from": folder.path})
    assert Task(following).data.features.extractor.name == "former"
    assert api.extract(mine / "videos/1.jpg", tmp_path / "features") == 1


def test_a_run_extracts_in_the_precision_that_it_names(mine, tmp_path):
    sizes = transformers.Dinov2Config(image_size=8, **SIZES | {"hidden_size": 32})
    saved(tmp_path, transformers.Dinov2Model, sizes)
    exact, rounded = (
        Task(config(mine, **{"data.backbone": str(tmp_path), "data.precision": precision})).data
        for precision in ("", "int8")
    )
    assert exact.features.extractor == rounded.features.extractor
    assert 1e-5 < np.abs(exact.features.read("0") - rounded.features.read("0")).max() < 0.1


@pytest.mark.parametrize(
    "model", ["text_only", "context", "misa", "mmim", "self_mm", "tbje", "cubemlp"]
)
def test_every_model_has_a_loss_and_a_prediction_for_each_label(mine, model):
    options = "custom,small,videos" if model == "context" else "custom,small"
    task = Task(config(mine, f"{model}.py:{options}", **{"data.labels": "pet,error,colour"}))
    spec, examples = ModelSpec(task, Devices()), task.examples("train")
    batch: PlannedBatch = examples.plan_evaluation(1, 16)[0]
    pack = examples.pack(batch.examples[0], batch.shape, (0, 0))

    def outputs(weights, pack):
        model, packs = spec.bind(weights), jax.tree.map(lambda x: x[None], pack)
        sums = task.loss_sums(model, packs, NO_DROPOUT)
        return task.predict(model, pack), sums, task.loss_counts(packs)

    found, sums, counts = jax.eval_shape(outputs, spec.shapes, pack)
    assert [found[label].shape[1] for label in ("pet", "error", "colour")] == [3, 2, 3]
    assert sums.keys() == counts.keys() >= {"label_pet", "label_error", "label_colour"}
    assert not [name for name in spec.shapes if "opinion" in name]


def with_a_new_class(mine, folder):
    rows = [row | {"pet": "ant"} if row["pet"] == "<b>" else row for row in table_rows()]
    tables.write_table(folder / "labels.csv", rows)
    (folder / "videos").symlink_to(mine / "videos")
    return folder


def test_init_from_matches_classes_by_name(mine, run, tmp_path):
    changes = {"data.source": with_a_new_class(mine, tmp_path), "data.labels": "error,pet"}
    task = Task(config(mine, init_from=run[0], **changes))
    earlier = loading.open_task(Workdir(run[0]))
    before = Workdir(run[0]).checkpoints.best_weights(ModelSpec(earlier, Devices()).shapes)[0]
    assert (earlier.classes["pet"], task.classes["pet"]) == (
        ["<b>", "cat", "dog"],
        ["ant", "cat", "dog"],
    )
    given, head = task.pretrained_weights(), "heads.label_pet.kernel"
    np.testing.assert_equal(given[head], np.asarray(before[head]) * [0, 1, 1])
    assert "heads.label_error.kernel" not in given


def test_changed_data_points_to_init_from_and_other_data_keeps_the_runs_classes(
    mine, run, tmp_path
):
    source = with_a_new_class(mine, tmp_path)
    with pytest.raises(InputError, match=f"other data .*--config.init_from={run[0]}"):
        api.train(config(mine, **{"data.source": source}), run[0])
    with pytest.raises(InputError, match="has the pet 'ant', and the model knows only"):
        api.evaluate(run[0], source=source)
    tables.write_table(source / "labels.csv", (r for r in table_rows() if r["pet"] != "<b>"))
    assert api.evaluate(run[0], source=source)["pet_micro_f1"] > 0.9


def test_an_export_predicts_and_scores_as_its_workdir(mine, run, tmp_path):
    api.export(run[0], export := tmp_path / "export")
    rows, seen = held_out(), {"videos": mine / "videos", "backbone": mine / "means.onnx"}
    assert predict(export, tmp_path, rows, **seen) == predict(run[0], tmp_path, rows, **seen)
    card = (export / "README.md").read_text()
    assert "| `pet_weighted_f1` | 100.0 | 100.0 |" in card and "`<b>`, `cat`, `dog`" in card
    assert api.evaluate(export, source=mine, backbone=seen["backbone"]) == run[1]["test"]
    assert Task(config(mine, init_from=export)).pretrained_weights()
    with pytest.raises(InputError, match=r"is an export, which cannot resume.*init_from"):
        api.train(config(mine), export)
    with pytest.raises(InputError, match="is already there"):
        api.export(run[0], export)
    (export / "model.safetensors").write_bytes((export / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        api.evaluate(export, source=mine, backbone=seen["backbone"])


@pytest.mark.slow
def test_an_export_of_the_context_model_holds_no_training_comment(mine, tmp_path):
    changes = {"data.labels": "pet,error,colour", "model.adapter_rank": 2, "train.steps": 4}
    results = api.train(config(mine, "context.py:custom", **changes), run := tmp_path / "run")
    chosen = json.loads((run / "predictions/test.json").read_text())
    true = {str(row["video_id"]): row["pet"] for row in held_out()}
    pairs = [(true[row["id"].split("_")[0]], row["pet"]) for row in chosen]
    wanted = f1_score(*zip(*pairs, strict=True), average="weighted")
    assert results["test"]["pet_weighted_f1"] == pytest.approx(wanted)

    api.export(run, export := tmp_path / "export")
    texts = [row["comment"].encode() for row in table_rows() if row["split"] == "train"]
    assert all(text in (run / "assets.json").read_bytes() for text in texts)
    content = b"".join(path.read_bytes() for path in export.rglob("*"))
    assert not any(text in content for text in texts)
    rows = [{"video_id": "new", "comment": pet, "pet_label": pet} for pet in PETS]
    assert predict(export, tmp_path, rows) == predict(run, tmp_path, rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "key", "suffix"),
    [
        ("Opinion", "", ".xlsx"),
        pytest.param("opinion", "", ".csv", marks=pytest.mark.long),
        pytest.param("OPINION", "opinion", ".jsonl", marks=pytest.mark.long),
    ],
)
def test_twice_round_the_loop_each_run_trains_on_exactly_the_persons_labels(
    tmp_path, header, key, suffix
):
    words, sheet = ("positive", "neutral", "negative"), tmp_path / f"sheet0{suffix}"
    persons = {f"comment {n}": words[n % 3] for n in range(30)}
    rows = [{"video_id": n % 20, "comment": f"comment {n}", header: ""} for n in range(80)]
    tables.write_table(sheet, (row | {header: persons.get(row["comment"], "")} for row in rows))
    for turn in range(3):
        changes = {"data.source": sheet, "data.labels": key, "train.steps": 2}
        changes |= {"init_from": tmp_path / f"run{turn - 1}"} if turn else {}
        run = tmp_path / f"run{turn}"
        api.train(load_config("configs/text_only.py:custom,small", TINY | changes), run)
        task = loading.open_task(Workdir(run))
        learnt = {
            text: task.classes["opinion"][number]
            for split in map(task.data.comments, ("train", "validation", "test"))
            for text, number in zip(split.texts, split.labels["opinion"], strict=True)
        }
        assert learnt == persons and len(persons) == 30 + 10 * turn

        api.predict(run, sheet, sheet := tmp_path / f"sheet{turn + 1}{suffix}")
        table = tables.read_table(sheet)
        own = "input_opinion" if header == "opinion" else header
        assert [name for name in table.columns if "opinion" in name.lower()][:2] == [own, "opinion"]
        for n, row in enumerate(table.rows[30 + 10 * turn :][:10]):
            other = words[words.index(row["opinion"]) - 1]
            # Confirmed or corrected in the person's column, or typed over the prediction.
            column, label = [(own, row["opinion"]), (own, other), ("opinion", other)][n % 3]
            row[column] = persons[row["comment"]] = label
        tables.write_table(sheet, table.rows)


def test_the_table_is_not_overwritten(run, tmp_path):
    tables.write_table(table := tmp_path / "in.csv", held_out())
    with pytest.raises(InputError, match="already another flag's file"):
        api.predict(run[0], table, table)


def test_adapters_learn_beside_a_frozen_encoder_and_merge_into_it(mine):
    from videotext.layers import adapters

    tasks = [Task(config(mine, "text_only.py:custom", **{"model.adapter_rank": r})) for r in (2, 0)]
    adapted, plain = (ModelSpec(task, Devices()) for task in tasks)
    learns = {
        name.rpartition(".")[2] for name in adapted.trained if name.startswith("text_encoder")
    }
    assert learns == {"lora_a", "lora_b", "bias", "scale"}
    weights, examples = random_weights(adapted), tasks[0].examples("test")
    batch = examples.plan_evaluation(1, 8)[0]
    pack = examples.pack(batch.examples[0], batch.shape, (0, 0))
    ours, merged = (
        jax.jit(lambda weights, spec=spec: spec.bind(weights)(pack)["label_pet"])(given)
        for spec, given in ((adapted, weights), (plain, adapters.merged(weights)))
    )
    np.testing.assert_allclose(ours, merged, atol=1e-4)


def test_a_small_table_gets_more_epochs_than_a_large_one():
    assert [sampling.epochs_for(steps) for steps in (1, 60, 211, 5000)] == [10, 10, 3, 2]


@pytest.mark.slow
@pytest.mark.long
def test_confidence_from_185_real_labels_is_near_the_accuracy(shared, tmp_path):
    data = csmv.load("csmv/comments_by_video", shared / "data/csmv/Comments_Anno")
    for split, count in (("train", 185), ("test", 2000)):
        comments = data.comments(split)
        rows = zip(comments.video_ids[:count], comments.texts, comments.opinions, strict=False)
        tables.write_table(
            tmp_path / f"{split}.xlsx",
            ({"video_id": v, "comment": text, "Opinion": csmv.OPINIONS[n]} for v, text, n in rows),
        )
    changes = {"data.source": tmp_path / "train.xlsx"}
    api.train(load_config("configs/text_only.py:custom,small", changes), tmp_path / "run")
    api.predict(tmp_path / "run", tmp_path / "test.xlsx", tmp_path / "out.jsonl")
    found = read_lines(tmp_path / "out.jsonl")
    accuracy = np.mean([row["opinion"] == row["Opinion"] for row in found])
    confidence = np.mean([row["opinion_confidence"] for row in found])
    print(f"accuracy {accuracy:.3f}, mean confidence {confidence:.3f}")
    assert abs(confidence - accuracy) < 0.1
