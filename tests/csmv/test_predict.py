"""`predict` on tables and folders of features, as a user calls it."""

import csv
import json

import numpy as np
import pytest

from csmv_jax.evaluation import calibration
from csmv_jax.predict import table_files as command
from tests.csmv import made_up
from tests.support import read_lines
from tfds_builders import csmv
from videotext import cli
from videotext.errors import InputError
from videotext.io import files


@pytest.fixture
def predict(mine, model, tmp_path):
    def predict(rows, output="out.jsonl", features=mine / "extracted"):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command.predict(model, tmp_path / "in.jsonl", tmp_path / output, features)
        return tmp_path / output

    return predict


def test_predict_keeps_order_and_columns_and_agrees_with_the_evaluation(model, predict):
    train = model.task.data.comments("train")
    rows = [
        {"n": n, "video_id": f"{video}.mp4", "comment": text}
        for n, (video, text) in enumerate(zip(train.video_ids, train.texts, strict=True))
    ]
    evaluation, written = model.task.evaluate(model.predictor, "train"), read_lines(predict(rows))
    for row, given, wanted in zip(written, rows, evaluation.predictions, strict=True):
        assert {name: row[name] for name in given} == given
        assert row["opinion"] == wanted["opinion"]
        assert tuple(row["opinion_probs"]) == csmv.OPINIONS
    chances, labels = made_up.chances(written), train.labels["opinion"]
    error = calibration.calibration_error(chances[labels >= 0], labels[labels >= 0])
    assert evaluation.metrics["opinion_ece"] == pytest.approx(error, abs=1e-5)


def test_odd_comments_are_scored_and_nothing_of_the_table_is_lost(predict):
    texts = ["?", "=1+1", "word " * 2000]
    rows = [{"video_id": "v0", "comment": text, "opinion": "mine"} for text in texts]
    with predict(rows, "out.csv").open(encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert [row["input_opinion"] for row in written] == ["mine"] * 3
    assert all(row["opinion"] in csmv.OPINIONS for row in written)
    assert not written[1]["comment"].startswith("=")


def test_bad_features_are_listed_together_and_nothing_is_written(predict, tmp_path):
    np.save(tmp_path / "wide.npy", np.ones((4, 5), np.float32))
    rows = [{"video_id": name, "comment": "hi"} for name in ("gone", "lost", "wide")]
    with pytest.raises(InputError, match=r"(?s)3 of 3 videos.*2 missing.*gone.*lost.*wide"):
        predict(rows, features=tmp_path)
    with pytest.raises(InputError, match="Give --features"):
        predict(rows, features=None)
    assert not (tmp_path / "out.jsonl").exists()


def test_an_export_with_named_headers_is_labelled_and_read_back_alike(mine, model, tmp_path):
    features = mine / "extracted"
    texts = ["@you so good", "-_- bad", "'=as written"]
    export = {"Clip": "v0", "Said": texts[0], "replies": texts[1:]}
    (tmp_path / "in.json").write_text(json.dumps([export]))
    column = ["comment=Said", "video_id=Clip"]
    for name in ("first.jsonl", "first.csv"):
        command.predict(model, tmp_path / "in.json", tmp_path / name, features, column=column)
    command.predict(model, tmp_path / "first.csv", tmp_path / "again.jsonl", features)
    first, again = read_lines(tmp_path / "first.jsonl"), read_lines(tmp_path / "again.jsonl")
    assert [row["comment"] for row in first] == [row["comment"] for row in again] == texts
    assert [row["parent_comment"] for row in first] == [None, texts[0], texts[0]]
    assert [row["opinion_probs"] for row in first] == [row["opinion_probs"] for row in again]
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
        with pytest.raises(InputError, match="another flag's file"):
            command.check_targets(tmp_path / "in.csv", output, None)


def test_the_command_takes_an_encoding_and_headers(mine, model, tmp_path):
    texts = ["Очень хорошо", "look, ёж"]
    lines = ["Ролик;Отзыв", *(f"v{n};{text}" for n, text in enumerate(texts))]
    (tmp_path / "in.csv").write_text("\r\n".join(lines), "cp1251")
    words = ["predict", f"--workdir={mine}/run", f"--features={mine}/extracted"]
    words += [f"--comments={tmp_path}/in.csv", f"--output={tmp_path}/out.jsonl"]
    cli.main([*words, "--encoding=cp1251", "--column=comment=Отзыв", "--column=video_id=Ролик"])
    written = read_lines(tmp_path / "out.jsonl")
    rows = [{"video_id": f"v{n}", "comment": text} for n, text in enumerate(texts)]
    assert [{name: row[name] for name in rows[0]} for row in written] == rows
    wanted = model.predict(rows, mine / "extracted")
    np.testing.assert_allclose(made_up.chances(written), made_up.chances(wanted), atol=1e-6)


def test_a_persons_sheet_or_page_is_replaced_only_on_request(mine, model, tmp_path):
    paths = comments, output, page = [tmp_path / name for name in ("in.csv", "out.csv", "r.html")]
    comments.write_text("video_id,comment\nv0,look\n")
    command.predict(model, comments, output, mine / "extracted", report=page)
    command.check_targets(*paths)  # The same command may run again.
    ours = {path: path.read_bytes() for path in (output, page)}
    for path, theirs in ((output, ours[output] + b"v1,my own row\n"), (page, b"<p>My notes</p>")):
        path.write_bytes(theirs)
        with pytest.raises(InputError, match=rf"(?s)--overwrite.*{path.name}"):
            command.check_targets(*paths)
        command.check_targets(*paths, overwrite=True)
        path.write_bytes(ours[path])
    (tmp_path / "sheet.csv").write_text("comment,opinion\nlook,positive\n")
    with pytest.raises(InputError, match="--overwrite"):
        command.check_targets(comments, tmp_path / "sheet.csv", None)
