"""Pictures as videos of one frame: a user's folder, and SROIE's. The OCR is a stand-in."""

import dataclasses
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from tests.ask import made_up
from tfds_builders import m4_vitevqa, sroie
from videotext import api
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.io import files
from vitevqa_jax.ocr import appearance, tracking
from vitevqa_jax.task import Task


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    def read(path, region, language):
        reading = made_up.reading([(f"SHOP {Path(path).stem}", 0, 0.2, 4, 4, 8)], 0.04)
        return dataclasses.replace(reading, frame_count=1)

    def features(path, reading, extractor):
        return np.ones((len(reading.tracks), 4), np.float32)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(tracking, "scan", scan := mock.Mock(side_effect=read))
    monkeypatch.setattr(appearance, "fetch_model", lambda: None)
    monkeypatch.setattr(appearance, "features", mock.Mock(side_effect=features))
    return scan


def draw(path, grey):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (96, 48), (grey,) * 3).save(path)


def test_a_folder_of_pictures_becomes_a_set_to_train_on():
    greys = {"a.png": 10, "a.bmp": 60, "b c.PNG": 110}
    for name, grey in greys.items():
        draw(f"mine/{name}", grey)
    api.read(videos="mine", output="set")
    rows = [
        {"video_id": key, "question": "?", "answers": ["x"]} for key in ("a.png", "a.bmp", "b c")
    ]
    files.write_json("set/train.json", rows)
    data = m4_vitevqa.load("m4_vitevqa/custom", "set")
    for row, grey in zip(rows, greys.values(), strict=True):
        video = data.video(row["video_id"])
        assert (video.frame_count, video.width, video.frames.mean()) == (1, 96, grey)
    assert data.video("a.png").tracks.texts == ("SHOP", "a")


def test_a_folder_grows_with_the_extractor_that_it_began_with():
    draw("mine/a.png", 10)
    files.write_json("set/Feature/OCR_FRCN/extractor.json", {"extractor": "resnet-50-v1"})
    api.read(videos="mine", output="set")
    assert appearance.features.call_args.args[2] == "resnet-50-v1" != appearance.EXTRACTOR


@pytest.fixture
def clone():
    for number in range(12):
        draw(f"clone/data/img/{number:03}.jpg", 20 * number)
        labels = {
            "company": f"SHOP {number % 11:03}",
            "date": "1/2/18",
            "total": "9.00" * (number != 3),
        }
        files.write_json(f"clone/data/key/{number:03}.json", labels)
    return files.absolute("clone")


def test_receipts_are_read_once_and_none_is_in_two_splits(clone, scan):
    config = load_config("configs/t5_vitevqa.py:sroie,small", {"data.source": clone})
    data = Task(config).data
    asked = {
        one.question_id: (split, one) for split in data.splits for one in data.questions(split)
    }
    assert len(asked) == 11 * 3 - 1 and scan.call_count == 11  # 011 is 000 again; 003 has no total
    assert (
        len({(split, one.video_id) for split, one in asked.values()}) == 11 > len(data.splits) > 1
    )
    question = asked["007-company"][1]
    assert question.answers == ("SHOP 007",) and question.question in sroie.WORDINGS["company"]
    assert data.video("007").tracks.texts == ("SHOP", "007")
    assert (
        Task(config).data.fingerprint == data.fingerprint and appearance.features.call_count == 11
    )


def test_the_table_scores_each_field(clone):
    overrides = {"data.source": clone}
    table = api.reproduce("sroie", "tables", "small", rows=["upper_bound"], overrides=overrides)
    [line] = [line for line in table.splitlines() if "Upper bound" in line]
    assert [cell.strip() for cell in line.split("|")[2:7]] == [
        "33.33",
        "100.00",
        "0.00",
        "0.00",
        "-",
    ]


@pytest.mark.parametrize("content", ["[]", '{"total": 9}', "{"])
def test_bad_labels_are_refused_by_name(clone, content):
    (clone / "data/key/004.json").write_text(content)
    with pytest.raises(InputError, match=r"004\.json"):
        sroie.questions(clone)


def test_another_folder_and_unread_receipts_are_refused(clone):
    with pytest.raises(InputError, match="Name a clone"):
        api.prepare("sroie", clone / "data")
    with pytest.raises(InputError, match="have not been read"):
        api.prepare("sroie", clone)
