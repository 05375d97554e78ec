"""`context.py` as a user runs it, on a table where only a video's other labels tell a label."""

import json
import shutil

import numpy as np
import pytest
import scipy.special

import videotext
from csmv_jax.data.context import Sections
from csmv_jax.evaluation import scoring
from scripts.kill_and_resume import stored_weights
from tests.csmv.made_up import chances
from tests.support import losses, read_lines, stop_at
from tfds_builders import csmv
from videotext import api
from videotext.configs import load_config
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, Interrupted
from videotext.io import tables

pytestmark = pytest.mark.slow

STEPS = 60  # a run this short compiles one shape
SPLITS = ("train",) * 6 + ("validation", "test")
WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight"]


def made_up_rows():
    rng = np.random.default_rng(0)
    for video in range(72):
        labels = {"opinion": csmv.OPINIONS[video % 3], "emotion": csmv.EMOTIONS[video % 8]}
        for word, split in zip(rng.permutation(WORDS).tolist(), SPLITS, strict=True):
            yield {"video_id": f"v{video}", "comment": word, "split": split, **labels}


def write_source(folder, rows):
    (folder / "features").mkdir(parents=True)
    tables.write_table(folder / "labels.csv", rows)
    for video in range(72):
        steps = np.random.default_rng(video).normal(size=(3, 4)).astype(np.float32)
        np.save(folder / f"features/v{video}.npy", steps)
    return folder


def config_for(source):
    sizes = {"text_encoder": "scratch", "width": 32, "gist_width": 16, "lstm_width": 4}
    overrides = {f"model.{key}": value for key, value in sizes.items()}
    overrides |= {"train.steps": STEPS, "train.eval_every": STEPS, "train.log_every": 1}
    overrides |= {"data.source": source, "optimizer.learning_rate": 1e-2}
    return load_config("configs/context.py:custom,videos", overrides)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    source = write_source(folder / "source", made_up_rows())
    return folder, api.train(config_for(source), folder / "run")


def predict(run, tmp_path, rows, features=None):
    tables.write_table(tmp_path / "in.jsonl", rows)
    api.predict(run[0] / "run", tmp_path / "in.jsonl", tmp_path / "out.jsonl", features)
    return read_lines(tmp_path / "out.jsonl")


def test_the_other_comments_labels_are_what_it_gains_from(run):
    scores = run[1]["test"]
    assert min(scores["opinion_micro_f1"], scores["emotion_micro_f1"]) > 0.95
    assert scores["emotion_unaided_micro_f1"] < 0.7
    assert "labels hidden" in (run[0] / "run/report.html").read_text()


def test_other_validation_and_test_labels_change_no_prediction(run, tmp_path):
    wrong = {"opinion": "negative", "emotion": "fear"}
    rows = [row if row["split"] == "train" else row | wrong for row in made_up_rows()]
    source, workdir = write_source(tmp_path / "source", rows), tmp_path / "run"
    shutil.copytree(run[0] / "run", workdir)

    def by_video(path):
        found = json.loads(path.read_text())
        return {row["id"].split("_")[0]: (row["opinion"], row["emotion"]) for row in found}

    for split in ("validation", "test"):
        assert api.evaluate(workdir, split, source)["opinion_micro_f1"] < 0.5
        (after,) = (workdir / "predictions").glob(f"{split}@*.json")
        assert by_video(after) == by_video(workdir / f"predictions/{split}.json")
    np.testing.assert_equal(stored_weights(workdir, STEPS), stored_weights(run[0] / "run", STEPS))

    # Trained on them, it differs in nothing but the calibration, which is fitted on validation.
    api.train(config_for(source), again := tmp_path / "again")
    np.testing.assert_equal(stored_weights(again, STEPS), stored_weights(workdir, STEPS))
    ours, theirs = (Workdir(path).checkpoints.calibration(STEPS) for path in (workdir, again))
    assert theirs["opinion"]["aided"][0] < ours["opinion"]["aided"][0] / 2


@pytest.mark.parametrize("split", ["validation", "test"])
def test_held_out_neighbours_labels_change_no_probability(run, tmp_path, monkeypatch, split):
    train = [row for row in made_up_rows() if row["split"] == "train"]
    held_out = [row for row in made_up_rows() if row["split"] != "train"]
    held_out += [row | {"comment": f"{row['comment']} too"} for row in held_out]
    shutil.copytree(run[0] / "run", tmp_path / "run")
    gather, found = scoring.probabilities, []

    def recording(*arguments):
        found.append(gather(*arguments))
        return found[-1]

    monkeypatch.setattr(scoring, "probabilities", recording)
    for name, labels in (("right", {}), ("wrong", {"opinion": "negative", "emotion": "fear"})):
        source = write_source(tmp_path / name, train + [row | labels for row in held_out])
        assert api.evaluate(tmp_path / "run", split, source)["examples"] == 2 * 72
    right, _, wrong, _ = found  # each is followed by its pass with shuffled videos
    # Logarithms, since the probabilities saturate; sorted, since each source orders its own rows.
    for name in ("opinion", "emotion"):
        np.testing.assert_allclose(
            *(np.sort(np.log(x[name]), 0) for x in (wrong, right)), atol=1e-4
        )


def test_a_stopped_run_resumes_exactly(run, tmp_path, monkeypatch):
    config = config_for(run[0] / "source")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        stop_at(patch, STEPS - 10)
        api.train(config, tmp_path)
    api.train(config, tmp_path)
    assert losses(tmp_path) == losses(run[0] / "run")
    np.testing.assert_equal(stored_weights(tmp_path, STEPS), stored_weights(run[0] / "run", STEPS))


def test_predict_takes_labels_from_the_table_and_from_training(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "csmv_jax.predict.labelling._BATCH", 8
    )  # a section need not lie in one batch
    asked = [{"video_id": video, "comment": "nine"} for video in ("v0", "v1", "v2", "new", "other")]
    told = [
        {"video_id": video, "comment": word, "opinion_label": opinion, "emotion_label": emotion}
        for video, opinion, emotion in (("new", "negative", "fear"), ("other", "neutral", "trust"))
        for word in WORDS[:5]
    ]
    found = predict(run, tmp_path, asked + told)
    assert [row["opinion"] for row in found[:5]] == [*csmv.OPINIONS, "negative", "neutral"]
    assert [row["emotion"] for row in found[3:5]] == ["fear", "trust"]
    assert [{name: row[name] for name in told[0]} for row in found[5:]] == told
    backwards = predict(run, tmp_path, (asked + told)[::-1])[::-1]
    np.testing.assert_allclose(chances(backwards), chances(found), atol=1e-5)


def test_predict_uses_the_features_that_there_are_and_the_stored_calibration(run, tmp_path):
    rows = [{"video_id": video, "comment": "two"} for video in ("new", "other")]
    without = chances(predict(run, tmp_path, rows))
    with pytest.raises(InputError, match="2 missing"):
        predict(run, tmp_path, rows, run[0] / "source/features")
    np.save(tmp_path / "new.npy", np.ones((3, 4), np.float32))
    partly = chances(predict(run, tmp_path, rows, tmp_path))
    assert np.abs(partly - without)[0].max() > 1e-4
    np.testing.assert_allclose(partly[1], without[1], atol=1e-5)

    model = videotext.load(run[0] / "run")
    context = model.task.surroundings(["two"], ["new"], Sections(model.task.settings.context_size))
    ((_, outputs),) = model.predictor(
        model.task.examples_of(["two"], ["new"], None).with_context(context)
    )
    (weight,) = model.task.calibration["opinion"]["alone"]
    assert abs(weight - 1) > 0.05
    wanted = scipy.special.softmax(weight * np.log(outputs["opinion"][0]))
    np.testing.assert_allclose(without[0], wanted, atol=1e-5)
