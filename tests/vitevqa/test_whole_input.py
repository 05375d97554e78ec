"""Our own configs read all of a question and of a video's text. The paper's count their cuts."""

import dataclasses

import numpy as np
import pytest
from ml_collections import ConfigDict

from tests.vitevqa.tiny import TinyData, tiny_task, training_pack
from tfds_builders.m4_vitevqa import Question
from videotext.configs import load_config
from videotext.errors import InputError
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.data.spelling import phoc
from vitevqa_jax.data.vocabulary import END
from vitevqa_jax.task import Task


class Crowded(TinyData):
    """Video N has N different words."""

    def track_texts(self, video_id):
        return tuple(f"w{at}" for at in range(int(video_id)))

    def questions(self, split):
        return [Question("1", "40", "what " * 30, ("w39",)), Question("2", "3", "what", ("w1",))]


@pytest.mark.parametrize(
    ("spec", "reads_all"),
    [
        ("t5_vitevqa.py:task1split1", False),
        ("m4c.py:task2", False),
        ("t5_vitevqa.py:task1split1,small", True),
        ("t5_vitevqa.py:custom", True),
        ("just_ask.py:custom", True),
        ("m4c.py:newsvideoqa", True),
        ("text_reader.py:task1split1", True),
    ],
)
def test_only_the_papers_configs_cut(spec, reads_all):
    assert load_config(f"configs/{spec}").model.read_all == reads_all


def test_cuts_are_counted(caplog):
    caplog.set_level("INFO", "vitevqa_jax")
    assert len(tiny_task(data=Crowded()).examples("test")) == 2
    assert "1 have over 20 tokens and 1 are on a video with over 12 OCR tokens" in caplog.text


@pytest.mark.parametrize("config", ["t5_vitevqa", "m4c"])
def test_the_last_word_of_a_crowded_video_is_learnt_and_found(config, caplog):
    caplog.set_level("INFO", "vitevqa_jax")
    task = tiny_task(config, Crowded(), read_all=True, least_word_videos=9)
    rows = np.arange(len(task.examples("train")))
    pack = training_pack(task, rows)
    assert (pack.question.slots[0] >= 0).sum() == 32 and "cuts" not in caplog.text
    words = pack.targets.words
    without = words[:, 0] == END
    assert 0 < without.sum() < len(rows) - 1 and pack.targets.first[without, END].all()

    def predictor(_):  # right in every window, and surest where it has no answer
        yield rows, {"classes": np.where(words < 0, END, words), "confidence": 0.5 + without / 4}

    evaluation = task.evaluate(predictor, "test")
    assert (evaluation.metrics["examples"], evaluation.metrics["accuracy"]) == (2, 1)
    assert [row["sources"][0]["track"] for row in evaluation.predictions] == ["39", "1"]


@pytest.mark.parametrize("seed", range(20))
def test_windows_hold_every_track_with_its_features_and_neighbours_in_time(seed):
    count, size = np.random.default_rng(seed).integers(1, [90, 30])
    task = tiny_task(data=Crowded(), read_all=True, ocr_tokens=int(size))
    examples = task.asking([Question("1", str(count), "?")], task.data)
    held, whole = examples.reader.windows[str(count)], task.data.video(str(count)).tracks
    assert len(examples) == len(held)
    for example, at in enumerate(map(list, held)):
        assert at == sorted(at) and len(at) <= size
        features = examples.pack(np.array([example]), Shape(8, 32, 8, 32), (0, 0)).ocr.features
        np.testing.assert_array_equal(features.phoc[: len(at)], [phoc(f"w{n}") for n in at])
        np.testing.assert_array_equal(features.appearance[: len(at)], whole.appearance[at])
    order, run = np.argsort(whole.first_frames, kind="stable"), size // 4 + 1
    assert all(any({*order[n : n + run]} <= {*at} for at in held) for n in range(count))


def test_a_question_past_the_encoders_limit_is_refused():
    task = tiny_task(data=Crowded(), read_all=True)
    endless = dataclasses.replace(task.data.questions("test")[0], question="what " * 600)
    with pytest.raises(InputError, match=r"has over \d+ tokens.*Shorten it"):
        task.asking([endless], task.data)


def test_a_stored_run_without_the_key_resumes_with_its_cuts():
    config = load_config("configs/t5_vitevqa.py:custom")
    assert not Task(Task.config_to_resume(config, ConfigDict({"model": {}}))).settings.read_all
    assert Task(Task.config_to_resume(config, config)).settings.read_all
