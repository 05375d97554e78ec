import json

import pytest

import tfds_builders
from tests.vitevqa.made_up_news import row, write_news
from tfds_builders import m4_vitevqa
from videotext.errors import InputError


def load(source):
    return m4_vitevqa.load("newsvideoqa", source, source.parent / "data")


def test_val_is_the_test_and_validation_is_whole_clips_of_train(tmp_path):
    folder = write_news(tmp_path / "clone")
    tested = json.loads((folder / "val.json").read_text())
    (folder / "train_v1.json").write_text(json.dumps([tested[0], row(1, "more", "What?", "more")]))
    data = load(tmp_path / "clone")
    clips = {split: {one.video_id for one in data.questions(split)} for split in data.splits}
    assert {split: len(ids) for split, ids in clips.items()} == {
        "train": 19,
        "validation": 2,
        "test": 4,
    }
    assert len(set.union(*clips.values())) == 25
    assert [one.question_id for one in data.questions("test")] == [
        str(one["qas"][0]["id"]) for one in tested
    ]
    trained = data.questions("train") + data.questions("validation")
    assert len({one.question_id for one in trained}) == 41
    assert load(folder).fingerprint == data.fingerprint


def test_a_clip_keeps_all_of_its_text(tmp_path):
    folder, speech = write_news(tmp_path / "clone"), " ".join(f"w{n}" for n in range(250))
    rows = [row(7, f'"floods," hit;;bbc {speech}', "What hit?", "floods")]
    (folder / "val.json").write_text(json.dumps(rows), encoding="utf-8-sig")
    data = load(folder)
    [question] = data.questions("test")
    assert (question.question, question.answers) == ("What hit?", ("floods",))
    lines = [" ".join(word.text for word in line) for line in data.transcript(question.video_id)]
    assert lines == ['"floods," hit', f"bbc {speech}"]
    video = data.video(question.video_id)
    assert video.tracks.texts[:3] == video.middle.texts[:3] == ("floods", "hit", "bbc")
    assert (video.tracks.appearance.shape, video.frames.size) == ((253, 0), 0)
    assert (data.appearance_width, data.frame_side) == (0, 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "holds no questions"),
        ('[{"context": "a", "qas"', r"val\.json"),
        ('[{"context": null, "qas": []}]', "Row 1 of"),
        (json.dumps([row(1, "a", "b", "c"), {"context": "a"}]), "Row 2 of"),
        (json.dumps([row(1, "a", "b", "c")] * 2), "the id 1 repeats"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, content, message):
    (write_news(tmp_path / "clone") / "val.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "clone")


def test_no_source_or_another_folder(tmp_path):
    with pytest.raises(InputError, match=r"Clone github\.com.*--source"):
        tfds_builders.prepare("newsvideoqa", data_dir=tmp_path / "data")
    with pytest.raises(InputError, match=r"has no val\.json"):
        tfds_builders.prepare("newsvideoqa", tmp_path, tmp_path / "data")
