"""From bare videos, through the real OCR and ResNet-50, to a trained model and its answers."""

import json
import random
import shutil

import numpy as np
import pytest

import videotext
from benchmarks.text_videos import Caption, render
from tests.support import launch
from tfds_builders import m4_vitevqa
from videotext import api
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.io import files
from vitevqa_jax.ocr import appearance, read_video

pytestmark = pytest.mark.slow

WORDS = """
bakery castle dentist factory garden harbour island kitchen library market
museum office parking school station tunnel village winter yellow zebra
"""
QUESTIONS = {"gold": "What is on the yellow sign?", "navy": "What is on the blue sign?"}
VIDEOS = 10
TINY = {
    "model.text_encoder": "scratch",
    "model.question_layers": 1,
    "model.width": 32,
    "model.heads": 2,
    "model.fusion_layers": 1,
    "model.use_text": False,  # It would learn so few words by heart.
    "model.use_video": False,
    "model.least_word_videos": 2,  # so no answer is in the vocabulary, and each must be copied
    "model.dropout": 0.0,
    "train.batch_size": 16,
    "train.steps": 200,
    "train.eval_every": 200,
    "optimizer.learning_rate": 3e-3,
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Two signs in either order, so that only their looks tell which is which."""
    folder, words, rows = tmp_path_factory.mktemp("videos"), iter(WORDS.split()), []
    for number in range(VIDEOS):
        captions = []
        for plate, top in zip(QUESTIONS, random.Random(number).sample((15, 60), 2), strict=True):
            ink = "white" if plate == "navy" else "black"
            captions.append(Caption(next(words), 0, 1, (20, top), 20, ink=ink, plate=plate))
            row = {"video_id": f"clip {number}", "question": QUESTIONS[plate]}
            rows.append(row | {"question_id": len(rows), "answers": [captions[-1].text]})
        render(folder / f"clip {number}.mp4", captions, 0.4, (160, 96))
    render(folder / "blank.mp4", [], 0.2, (160, 96))
    return folder, rows


@pytest.fixture(scope="module")
def source(videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    api.read(videos=videos[0], output=folder)
    files.write_json(folder / "questions.json", videos[1])
    return folder


@pytest.fixture(scope="module")
def workdir(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    api.train(
        load_config("configs/t5_vitevqa.py:custom,small", TINY | {"data.source": source}), folder
    )
    return folder


def test_the_prepared_set_holds_what_was_read(videos, source):
    data, path = m4_vitevqa.load("m4_vitevqa/custom", source), videos[0] / "clip 0.mp4"
    assert (data.appearance_extractor, data.appearance_width) == (appearance.EXTRACTOR, 256)
    reading, record = read_video(path), data.video("clip 0")
    assert record.tracks.texts == record.middle.texts == tuple(one.text for one in reading.tracks)
    assert record.tracks.frame_counts.tolist() == [10, 10]
    boxes = [one.box for one in reading.tracks]
    np.testing.assert_allclose(record.tracks.first_boxes * (160, 96, 160, 96), boxes, atol=1e-3)
    np.testing.assert_array_equal(record.tracks.appearance, appearance.features(path, reading))


def test_the_trained_model_answers_about_videos_that_it_has_not_seen(videos, workdir, tmp_path):
    assert json.loads((workdir / "results.json").read_text())["test"]["accuracy"] == 1
    captions = [
        Caption("police", 0, 1, (20, 15), 20, ink="white", plate="navy"),
        Caption("coffee", 0, 1, (20, 60), 20, plate="gold"),
    ]
    answerer, path = (
        videotext.load(workdir),
        render(tmp_path / "new.mp4", captions, 0.4, (160, 96)),
    )
    answers = answerer.answer_all(path, list(QUESTIONS.values()))
    assert [answer.text for answer in answers] == ["coffee", "police"]
    assert [one.box for one in answers] == [one.best.box for one in read_video(path).tracks[::-1]]
    asked = api.ask(path, QUESTIONS["gold"], workdir=workdir, report=tmp_path / "report.html")
    assert asked["answer"] == "coffee" and "coffee" in (tmp_path / "report.html").read_text()
    assert answerer.answer(path, QUESTIONS["gold"]) == asked
    assert asked["evidence"]["box"] == pytest.approx(answers[0].box, abs=1)
    [answer] = answerer.answer_all(videos[0] / "blank.mp4", [QUESTIONS["gold"]])
    assert (answer.text, answer.box) == ("", (0, 0, 160, 96))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"appearance_extractor": ""}, "not interchangeable"),
        ({"appearance_extractor": "faster-rcnn"}, "faster-rcnn.*resnet-50"),
        ({"fasttext_width": 300}, "fastText file"),
    ],
)
def test_a_workdir_whose_inputs_cannot_be_made_is_refused(workdir, tmp_path, change, message):
    copy = shutil.copytree(workdir, tmp_path / "copy")
    files.write_json(copy / "assets.json", files.read_json(copy / "assets.json") | change)
    with pytest.raises(InputError, match=message):
        videotext.load(copy).answer("unread.mp4", "What?")


@pytest.mark.long
def test_a_model_that_reads_no_appearance_takes_any_workdir_and_its_word_vectors(videos, tmp_path):
    m4_vitevqa.write_demo(tmp_path / "demo", videos=3, processes=1)
    (tmp_path / "words.vec").write_text("2 3\nbakery 1 0 0\ncastle 0 1 0\n")
    keys = {"data.source": tmp_path / "demo", "data.fasttext": tmp_path / "words.vec"}
    keys |= {"model.use_appearance": False, "model.use_text": True, "model.context_layers": 0}
    keys |= {"model.use_video": True, "train.steps": 1}
    api.train(load_config("configs/t5_vitevqa.py", TINY | keys), tmp_path / "run")
    answerer, path = videotext.load(tmp_path / "run"), videos[0] / "clip 0.mp4"
    [before] = answerer.answer_all(path, ["What is the price?"])
    (tmp_path / "words.vec").write_text("2 3\nbakery 0 0 1\ncastle 1 0 0\n")
    [after] = answerer.answer_all(path, ["What is the price?"])
    assert before.confidence != after.confidence


def test_in_a_batch_bad_videos_are_reported_and_the_rest_are_finished(videos, source, tmp_path):
    folder, output = tmp_path / "videos", tmp_path / "out"
    folder.mkdir()
    whole = shutil.copy(videos[0] / "clip 1.mp4", folder / "whole.mp4")
    (folder / "cut.mp4").write_bytes(whole.read_bytes()[:900])
    (folder / "empty.mp4").touch()
    done = launch("read", f"--videos={folder}", f"--output={output}", check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert all(part in done.stderr for part in ("2 of 3", "cut.mp4", "empty.mp4 is empty"))
    assert [path.name for path in (output / "OCR").iterdir()] == ["whole.json"]
    assert (output / "Video" / "whole.mp4").samefile(whole)


def test_an_export_answers_as_its_workdir(videos, workdir, tmp_path):
    api.export(workdir, export := tmp_path / "export")
    assert (export / "tokenizer.json").exists()
    asked = {"video": videos[0] / "clip 0.mp4", "question": QUESTIONS["navy"]}
    assert api.ask(**asked, workdir=export) == api.ask(**asked, workdir=workdir)
