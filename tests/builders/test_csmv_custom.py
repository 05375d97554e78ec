"""A user's own labelled table, with videos or features."""

import json
import shutil

import numpy as np
import pytest

from tests.features.made_up import write_bad_videos, write_model, write_project
from tfds_builders import csmv
from tfds_builders.csmv.source import labelled
from videotext import api
from videotext.errors import InputError
from videotext.features import backbone_kinds

SPLITS = ("train", "validation", "test")

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "labels.csv").write_text(text)
        return labelled.read(tmp_path / "labels.csv", labelled.Options())[0]

    return read


def load(source, model, name="csmv_custom/videos", **options):
    return csmv.load(
        name, source, open_backbone=lambda: backbone_kinds.open_backbone(model), **options
    )


def test_labels_in_any_case_with_gaps_and_a_split_column(read, caplog):
    splits = read(
        "video_file_id,comment,Opinion_Label,EMOTION,Split\n"
        "a.mp4,one, Positive ,ＪＯＹ.,Train\n"
        "a,two,,anger,dev\nb,three,negative,NaN,TEST\nb,four,,,\n"
    )
    found = {
        name: [(r.video_id, r.text, r.opinion, r.emotion) for r in splits[name]] for name in SPLITS
    }
    assert found == {
        "train": [("a", "one", 0, 0)],
        "validation": [("a", "two", -1, 6)],
        "test": [("b", "three", 2, -1)],
    }
    assert "1 row(s) with no label are left out" in caplog.text


@pytest.mark.parametrize("videos", [1, 3, 40])
def test_the_split_ignores_the_order_of_the_rows(read, videos):
    rows = [f"{video},text {n % 40},neutral" for video in range(videos) for n in range(41)]
    splits = read("\n".join(["video_id,comment,opinion", *rows]))
    assert read("\n".join(["video_id,comment,opinion", *rows[::-1]])) == splits
    assert all(splits.values())
    assert len({record.id for split in splits.values() for record in split}) == len(rows)
    assert sum(len({r[1:3] for r in split}) for split in splits.values()) == 40 * videos


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video_id,comment,mood\na,b,joy", "no column opinion or emotion .*mood"),
        ("video_id,comment,opinion\na,b,good\n,c,neutral", "line 2: opinion is 'good'.*\n.*line 3"),
        ('{"comment": "b", "opinion": ' + "1" * 5000 + "}", "limit of 4,300 digits"),
        ("video_id,comment,opinion\na,b,1", "Use positive, neutral, negative"),
        ("video_id,comment,opinion\na,b,", "no labelled row"),
        ("video_id,comment,opinion,split\na,b,neutral,test", "no labelled row to train on"),
        ("video_id,comment,emotion,split\na,b,joy,train\na,c,joy,", "line 3: split is ''"),
        ("video_id,comment,emotion\n6.8E+18,b,joy", "rounded by a spreadsheet"),
    ],
    ids=lambda text: text[:60],
)
def test_bad_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_videos_and_their_extracted_features_give_the_same_data(tmp_path):
    write_project(source := tmp_path / "mine", videos=4)
    model = write_model(source / "means.onnx")
    from_videos = load(source, model)
    assert from_videos.features.extractor == backbone_kinds.open_backbone(model).extractor
    assert from_videos.features.read("v1").shape == (3, 3)
    by_video = load(source / "labels.csv", model, "csmv_custom/videos_by_video")
    assert [len(set(by_video.comments(split).video_ids)) for split in SPLITS] == [2, 0, 2]
    assert by_video.features.extractor == from_videos.features.extractor
    with pytest.raises(InputError, match="holds videos and no features"):
        api.prepare("csmv_custom", source)

    api.extract(source / "videos", source / "features", model)
    assert csmv.load("csmv_custom", source).fingerprint == from_videos.fingerprint
    doubled = load(source, write_model(tmp_path / "m.onnx", scale=2), prefers_videos=True)
    np.testing.assert_allclose(doubled.features.read("v1"), 2 * from_videos.features.read("v1"))
    (source / "features/extractor.json").unlink()
    assert csmv.load("csmv_custom", source).features.extractor is None


def test_a_changed_video_is_other_data_and_a_bad_one_is_named(tmp_path):
    write_project(source := tmp_path / "mine", videos=3)
    model = write_model(tmp_path / "m.onnx")
    before = load(source, model).fingerprint
    shutil.copy(source / "videos/v1.mkv", source / "videos/v0.mkv")
    assert load(source, model).fingerprint != before
    with (source / "labels.csv").open("a") as file:
        file.writelines(f"\n{name};hi;neutral" for name in write_bad_videos(source / "videos"))
    with pytest.raises(InputError, match=r"(?s)3 of 6 videos could not.*cut short.*empty.*sound"):
        load(source, model)


def test_an_id_names_no_file_outside_the_folder(tmp_path):
    write_project(tmp_path / "other", videos=1)
    np.save(tmp_path / "other/v0.npy", np.ones((2, 3)))
    write_project(source := tmp_path / "mine", videos=1)
    for outside in ("../../other/videos/v0", "../other/v0", str(tmp_path / "other/v0")):
        (source / "labels.csv").write_text(f"video_id,comment,opinion\n{outside},hi,neutral")
        with pytest.raises(InputError, match=r"1 of 1 videos .* have no file"):
            load(source, None)


def test_the_source_must_name_one_table(tmp_path):
    with pytest.raises(InputError, match=r"--config\.data\.source"):
        csmv.load("csmv_custom/comments")
    (source := tmp_path / "mine").mkdir()
    with pytest.raises(InputError, match="holds no table"):
        csmv.load("csmv_custom/comments", source)
    row = {"video_id": 1, "comment": "hi", "emotion": "joy"}
    for name in ("a.jsonl", "b.json"):
        (source / name).write_text(json.dumps(row))
    with pytest.raises(InputError, match=r"(?s)several tables.*a\.jsonl.*b\.json"):
        csmv.load("csmv_custom/comments", source)
    data = csmv.load("csmv_custom/comments", source / "b.json")
    assert [len(data.comments(split)) for split in SPLITS] == [1, 0, 0]
