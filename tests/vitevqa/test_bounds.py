"""Table 4's bounds, on cases worked out by hand."""

import collections
import itertools
import json
import os
import random
import shutil

import numpy as np
import pytest

import tfds_builders
from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import Question, Tracks
from tfds_builders.m4_vitevqa.source import release
from videotext.configs import load_config
from videotext.errors import InputError
from vitevqa_jax.data.sources import QuestionsOnly
from vitevqa_jax.evaluation import bounds, scoring


def tracks_of(texts, areas=None, frames=None):
    count = len(texts)
    boxes = np.float32([[0, 0, 0.5, (at + 1) / 16] for at in range(count)])
    starts, frames = np.arange(count), np.int32(frames or [1] * count)
    ids, looks = tuple(f"t{at}" for at in range(count)), np.zeros((count, 1))
    areas = np.float32(areas or [0.1] * count)
    return Tracks(texts, ids, looks, boxes, boxes, starts, starts + frames - 1, areas, frames)


def row(name, tracks, answers=("x",), seed=0, question_id="7"):
    question = Question(question_id, "v", "What?", tuple(answers))
    return bounds.picked_row(bounds.BOUNDS[name], question, tracks, seed)


def test_the_biggest_box_is_the_largest_in_any_frame_and_a_tie_goes_to_the_first():
    tracks = tracks_of(("open", "SALE", "exit", "stop"), [0.1, 0.4, 0.4, 0.2], [9, 3, 1, 1])
    source = {"text": "SALE", "track": "t1", "frames": [1, 3], "box": [0, 0, 0.5, 0.125]}
    expected = {"question_id": 7, "answer": "SALE", "confidence": 1, "sources": [source]}
    assert row("biggest_box", tracks) == expected


@pytest.mark.parametrize(
    ("frames", "expected"),
    [([5, 3, 3, 1], "Sale"), ([7, 3, 3, 1], "open"), ([6, 3, 3, 1], "open"), ([1, 1, 1, 3], "up")],
)
def test_the_most_frequent_text_adds_up_the_frames_of_its_tracks(frames, expected):
    tracks = tracks_of(("open", "Sale", "SALE", "up"), frames=frames)
    assert row("most_frequent_ocr", tracks)["answer"] == expected


def test_random_is_even_over_the_tracks_and_follows_the_seed():
    tracks = tracks_of(("a", "b", "c"))

    def draws(seed):
        return [row("random", tracks, seed=seed, question_id=str(n))["answer"] for n in range(600)]

    assert draws(0) == draws(0) != draws(1)
    counts = collections.Counter(draws(0))
    assert all(160 < counts[text] < 240 for text in "abc")  # 200, give or take 12


@pytest.mark.parametrize(
    ("texts", "answers", "expected", "marks"),
    [
        (("York", "exit", "NEW"), ["new york"], "NEW York", (1, 1)),
        (("new", "york city", "york"), ["New York City"], "new york city", (1, 1)),
        (("go",), ["go go"], "go go", (1, 1)),
        (("sale", "exit"), ["big offer", "sale"], "sale", (1, 1)),
        (("sale", "exits"), ["the sale"], "sale", (1, 1 - 4 / 8)),
        (("cola", "coca"), ["coca-cola"], "coca cola", (1, 1 - 1 / 9)),
        (("2", "tow"), ["two"], "2", (1, 0)),
        (("st0p", "exit"), ["stop"], "st0p", (0, 1 - 1 / 4)),
        (("supermarket",), ["my supermarket"], "supermarket", (0, 1 - 3 / 14)),
        (("supermarket",), ["yes"], "", (0, 0)),
        (("sale",), [], "", (0, 0)),
    ],
)
def test_the_upper_bound_picks_the_best_texts(texts, answers, expected, marks):
    found = row("upper_bound", tracks_of(texts), answers)
    assert found["answer"] == expected == " ".join(one["text"] for one in found["sources"])
    question = Question("7", "v", "What?", tuple(answers))
    assert scoring.marks_of(found["answer"], question) == pytest.approx(marks)


def test_the_upper_bound_is_right_whenever_any_picks_are():
    rng, words, reached = random.Random(0), ["up", "Go", "the", "2", "two", "a-b", "b", "4.90"], []
    for _ in range(150):
        texts = tuple(" ".join(rng.choices(words, k=rng.choice([1, 1, 2]))) for _ in range(3))
        question = Question("7", "v", "", (" ".join(rng.choices(words, k=rng.randint(1, 2))),))
        every = (picks for n in range(4) for picks in itertools.product(texts, repeat=n))
        reached.append(max(scoring.marks_of(" ".join(picks), question)[0] for picks in every))
        answer = row("upper_bound", tracks_of(texts), question.answers)["answer"]
        assert scoring.marks_of(answer, question)[0] == reached[-1], (texts, question.answers)
    assert 0.2 < np.mean(reached) < 0.8


def test_a_video_without_text_gets_an_empty_answer():
    answers = {name: row(name, tracks_of(()))["answer"] for name in bounds.BOUNDS}
    assert answers == dict.fromkeys(bounds.BOUNDS, "") | {"yes": "yes", "no": "no"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    m4_vitevqa.write_demo(folder, videos=3, processes=1)
    return folder


def scores(name, config, split):
    rows = bounds.bound_predictions(name, config, split, seed=0)
    questions = bounds.bound_questions(config, split)
    assert [str(one["question_id"]) for one in rows] == [one.question_id for one in questions]
    answers = {str(one["question_id"]): one["answer"] for one in json.loads(json.dumps(rows))}
    return scoring.summarize(questions, answers)


def test_every_bound_answers_a_prepared_set(source):
    config = load_config("configs/t5_vitevqa.py", {"data.source": source})
    accuracy = {name: scores(name, config, "test")["accuracy"] for name in bounds.BOUNDS}
    assert accuracy.pop("upper_bound") >= 0.5 >= max(accuracy.values())
    with pytest.raises(InputError, match="no bound 'upper'"):
        bounds.bound_predictions("upper", config, "test", 0)
    with pytest.raises(InputError, match="no split 'valid'"):
        bounds.bound_predictions("random", config, "valid", 0)


def test_yes_and_no_need_only_the_annotations(source, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    folder = shutil.copytree(source / "Annotations", tmp_path / "annotations")
    config = load_config("configs/t5_vitevqa.py:task1split1", {"data.source": folder})
    assert [one["answer"] for one in bounds.bound_predictions("no", config, "test")] == ["no"] * 6
    with pytest.raises(InputError):
        bounds.bound_predictions("biggest_box", config, "test")

    assert QuestionsOnly.load(config.data).subset == "a subset, with 18 of 23,023 questions"
    monkeypatch.setitem(release.QUESTIONS, "task1split1", 18)
    tfds_builders.prepare("m4_vitevqa/task1split1_annotations", folder)
    named = QuestionsOnly.load(config.data)
    default = QuestionsOnly.load(load_config("configs/t5_vitevqa.py:task1split1").data)
    assert named.fingerprint == default.fingerprint
    labels = [[(q.difficulty, q.kind) for q in one.questions("test")] for one in (named, default)]
    assert labels[0] == labels[1]


def test_yes_and_no_on_the_real_annotations():
    if "VITEVQA_ANNOTATIONS" not in os.environ:
        pytest.skip("VITEVQA_ANNOTATIONS does not name the folder of real annotation files")
    overrides = {"data.source": os.environ["VITEVQA_ANNOTATIONS"]}
    config = load_config("configs/t5_vitevqa.py:task2", overrides)
    found = [scores(name, config, "test") for name in ("yes", "no")]
    rounded = [(round(100 * one["accuracy"], 2), round(one["anls"], 3)) for one in found]
    assert rounded == [(2.62, 0.026), (2.87, 0.030)]
