"""`predict` with a trained VC-CSA, as a user calls it."""

import csv
import json
import shutil

import numpy as np
import pytest

import videotext
from csmv_jax.predict import table_files as command
from tests.support import read_lines
from tfds_builders import csmv
from videotext import api
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.io import files


@pytest.fixture(scope="module")
def run(small_csmv, tmp_path_factory):
    """A workdir that has been moved, and whose source and prepared data are gone."""
    folder = tmp_path_factory.mktemp("predict")
    source = shutil.copytree(small_csmv["data.source"], folder / "source")
    changes = {"data.source": source, "train.steps": 8, "model.conv_layers": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(folder / "prepared"))
        api.train(load_config("configs/vc_csa.py", small_csmv | changes), folder / "trained")
        test = csmv.load("csmv_demo", source).comments("test")
    (folder / "trained").rename(folder / "moved")
    (source / "visual_feature/I3D").rename(folder / "features")
    shutil.rmtree(source)
    shutil.rmtree(folder / "prepared")
    return folder, test


def predict(run, tmp_path, rows, output="out.jsonl", features=None):
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    folder = run[0]
    api.predict(
        folder / "moved", tmp_path / "in.jsonl", tmp_path / output, features or folder / "features"
    )
    return tmp_path / output


def test_predict_keeps_order_and_columns_and_agrees_with_the_evaluation(run, tmp_path):
    folder, test = run
    rows = [
        {"n": n, "video_id": f"{video}.mp4", "comment": text}
        for n, (video, text) in enumerate(zip(test.video_ids, test.texts, strict=True))
    ]
    evaluated = json.loads((folder / "moved/predictions/test.json").read_text())
    for row, given, wanted in zip(
        read_lines(predict(run, tmp_path, rows)), rows, evaluated, strict=True
    ):
        assert {name: row[name] for name in given} == given
        assert (row["opinion"], row["emotion"]) == (wanted["opinion"], wanted["emotion"])
        assert tuple(row["emotion_probs"]) == csmv.EMOTIONS
        assert sum(row["opinion_probs"].values()) == pytest.approx(1)


def test_odd_comments_are_scored_and_nothing_of_the_table_is_lost(run, tmp_path):
    texts = ["?", "=1+1", "word " * 2000]
    rows = [{"video_id": run[1].video_ids[0], "comment": text, "opinion": "mine"} for text in texts]
    with predict(run, tmp_path, rows, "out.csv").open(encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert [row["input_opinion"] for row in written] == ["mine"] * 3
    assert all(row["opinion"] in csmv.OPINIONS for row in written)
    assert not written[1]["comment"].startswith("=")


def test_bad_features_are_listed_together_and_nothing_is_written(run, tmp_path):
    np.save(tmp_path / "narrow.npy", np.ones((4, 5), np.float32))
    rows = [{"video_id": name, "comment": "hi"} for name in ("gone", "lost", "narrow")]
    with pytest.raises(InputError, match=r"(?s)3 of 3 videos.*2 missing.*gone.*lost.*narrow"):
        predict(run, tmp_path, rows, features=tmp_path)
    with pytest.raises(InputError, match="Give --features"):
        api.predict(run[0] / "moved", tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()


def test_an_export_with_named_headers_is_labelled_and_read_back_alike(run, tmp_path):
    model, features = videotext.load(run[0] / "moved"), run[0] / "features"
    texts = ["@you so good", "-_- bad", "'=as written"]
    export = {"Clip": run[1].video_ids[0], "Said": texts[0], "replies": texts[1:]}
    (tmp_path / "in.json").write_text(json.dumps([export]))
    column = ["comment=Said", "video_id=Clip"]
    for name in ("first.jsonl", "first.csv"):
        command.predict(model, tmp_path / "in.json", tmp_path / name, features, column=column)
    command.predict(model, tmp_path / "first.csv", tmp_path / "again.jsonl", features)
    first, again = read_lines(tmp_path / "first.jsonl"), read_lines(tmp_path / "again.jsonl")
    assert [row["comment"] for row in first] == [row["comment"] for row in again] == texts
    assert [row["parent_comment"] for row in first] == [None, texts[0], texts[0]]
    assert [row["emotion_probs"] for row in first] == [row["emotion_probs"] for row in again]
    for wrong in (["Said"], ["text=Said"], {"comment": ""}, ["comment=a", "comment=b"]):
        with pytest.raises(InputError, match=r"HEADER|Keep one"):
            command.predict(model, tmp_path / "in.json", tmp_path / "no.csv", column=wrong)


def test_only_a_report_of_ours_is_replaced_unasked(mine, model, tmp_path):
    output, page = tmp_path / "labels.csv", tmp_path / "labels.html"
    (tmp_path / "in.csv").write_text("video_id,comment\nv0,look\n")
    assert command.report_beside(output) == files.absolute(page)
    command.predict(model, tmp_path / "in.csv", output, mine / "extracted", report=page)
    assert command.report_beside(output) == files.absolute(page)
    for theirs in (b"", b"<!doctype html><title>Comments by Ann</title>", b"\xff\xfe<\0"):
        page.write_bytes(theirs)
        assert command.report_beside(output) is None


def test_the_comments_are_not_overwritten_under_any_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "in.csv").write_text("comment\nhi\n")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    for output in ("~/in.csv", tmp_path / "link.csv", tmp_path / "new/../in.csv"):
        with pytest.raises(InputError, match="is the table of comments"):
            command.check_targets(tmp_path / "in.csv", output, None)
