"""MVSA-Single's builder and table, on a made-up copy."""

import functools
import hashlib
import http.server
import json
import shutil
import threading

import pytest
import tensorflow_datasets as tfds
from PIL import Image

import tfds_builders
from csmv_jax.evaluation.picture_tables import mvsa_table
from csmv_jax.task import Task
from tests.features.made_up import write_model
from tfds_builders import csmv, mvsa
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.io import tables

# The split, the `emotion_label`, what it means, and the labels of the text and the picture.
TWEETS = {
    "1": ("train", 0, "positive", "positive,neutral"),
    "2": ("train", 1, "neutral", "neutral,neutral"),
    "3": ("train", 2, "negative", "neutral,negative"),
    "4": ("dev", 0, "positive", "positive,positive"),
    "5": ("test", 0, "positive", "neutral,positive"),
    "6": ("test", 2, "negative", "neutral,negative"),
    "7": ("test", 1, "neutral", "neutral,neutral"),
    "8": ("test", 2, "negative", "negative,neutral"),
}


@pytest.fixture
def source(tmp_path):
    (root := tmp_path / f"multimodal-sentiment-analysis-{mvsa.PICTURES_COMMIT}").mkdir()
    (root / "data").mkdir()
    for split in ("train", "dev", "test"):
        own = {n: tweet[1] for n, tweet in TWEETS.items() if tweet[0] == split}
        rows = [{"id": n, "text": f"=RT #{n}", "emotion_label": own[n]} for n in own]
        (root / f"{split}.json").write_text(json.dumps(rows))
    for number in TWEETS:
        Image.new("RGB", (16, 12), (30 * int(number),) * 3).save(root / f"data/{number}.jpg")
    lines = ["ID\ttext,image", *(f"{number}\t{tweet[3]}" for number, tweet in TWEETS.items())]
    (root / "labelResultAll.txt").write_text("\r\n".join(lines))
    return root


def test_it_is_the_data_of_a_users_folder_with_these_rows(source, tmp_path):
    shutil.copytree(source / "data", tmp_path / "mine/videos")
    tables.write_table(
        tmp_path / "mine/labels.csv",
        [
            {"video_id": number, "comment": f"=RT #{number}", "sentiment": label, "split": split}
            for number, (split, _, label, _) in TWEETS.items()
        ],
    )
    backbone = functools.partial(backbone_kinds.open_backbone, write_model(tmp_path / "means.onnx"))
    load = functools.partial(csmv.load, data_dir=tmp_path / "tfds", open_backbone=backbone)
    ours = load("mvsa/videos", source)
    theirs = load("csmv_custom/videos", tmp_path / "mine", labels=["sentiment"])
    assert ours.subset == "8 of MVSA-Single's 4,511 tweets"
    assert ours.fingerprint == theirs.fingerprint
    assert ours.comments("test").ids == theirs.comments("test").ids


def test_tfds_gives_the_picture_and_its_own_label(source, tmp_path, monkeypatch):
    monkeypatch.setattr(mvsa.Mvsa, "ROWS", len(TWEETS))
    tfds_builders.prepare("mvsa/pictures", source, tmp_path / "tfds")
    rows = tfds.data_source("mvsa/pictures", split="train", data_dir=tmp_path / "tfds")
    (row,) = (row for row in rows if row["video_id"] == b"3")
    labels = [mvsa.SENTIMENTS[row[f"{part}sentiment"]] for part in ("", "text_", "picture_")]
    assert labels == ["negative", "neutral", "negative"] and row["image"].shape == (12, 16, 3)


def test_the_table_scores_apart_the_rows_that_the_picture_decides(source):
    task = Task(load_config("configs/text_only.py:mvsa,small", {"data.source": source}))
    predictions = [{"id": row, "sentiment": "negative"} for row in task.data.comments("test").ids]
    predictions[task.data.comments("test").video_ids.index("7")]["sentiment"] = "neutral"
    scorer = mvsa_table("small").scorer
    scores = scorer.scores(scorer.tally(task, "test", predictions).counts.sum(0))
    assert (scores["sentiment_micro_f1"], scores["by_picture_micro_f1"]) == (3 / 4, 1 / 2)


def test_it_downloads_and_checks_its_files(source, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "pictures", "zip", tmp_path, source.name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        checksums = {
            f"{address}/{source.name}/{path.name}": hashlib.sha256(path.read_bytes()).hexdigest()
            for path in source.glob("*.*")
        }
        monkeypatch.setattr(mvsa, "PICTURES", f"{address}/pictures.zip")
        monkeypatch.setattr(mvsa, "CHECKSUMS", dict.fromkeys(checksums, "0" * 64))
        with pytest.raises(InputError, match="expected checksum"):
            csmv.load("mvsa", data_dir=tmp_path / "tfds")
        monkeypatch.setattr(mvsa, "CHECKSUMS", checksums)
        fetched = csmv.load("mvsa/pictures", data_dir=tmp_path / "tfds")
        server.shutdown()
    assert fetched.fingerprint == csmv.load("mvsa", source, tmp_path / "other").fingerprint


def test_a_damaged_copy_is_refused(source, tmp_path):
    (source / "test.json").write_text('[{"id": "5", "text": "", "emotion_label": 3}]')
    with pytest.raises(InputError, match=r"test\.json is not a list of tweets"):
        csmv.load("mvsa", source, tmp_path / "tfds")
    with pytest.raises(InputError, match=r"no \S+train\.json"):
        csmv.load("mvsa", source / "data", tmp_path / "tfds")
