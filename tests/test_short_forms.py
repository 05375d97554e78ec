"""A short form of each check of `make test-long`, for those that no other test of CI stands for."""

import numpy as np
import pytest

import videotext
from scripts.kill_and_resume import stored_weights
from tests.support import losses, stop_at
from tfds_builders import csmv
from videotext import api, loading
from videotext.configs import load_config
from videotext.engine import steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.sampling import TrainingPlan
from videotext.errors import Interrupted
from videotext.settings import TrainSettings

pytestmark = pytest.mark.slow

BRIEF = {"train.steps": 6, "train.eval_every": 6, "train.log_every": 1, "train.dropout": False}


@pytest.mark.parametrize("name", ["tbje", "self_mm", "misa", "mmim", "cubemlp"])
def test_a_baselines_step_traces_at_its_published_size(name):
    keys = {"train.accumulation": 2, "train.remat": True, "model.text_encoder": "scratch"}
    config = load_config(f"configs/{name}.py:i3d", keys)
    task, devices = loading.task_class(config).with_synthetic_data(config), Devices()
    step = steps.make_train_step(task, ModelSpec(task, devices, "bfloat16", True), devices, 1)
    examples = task.examples("train")
    batch = TrainingPlan(examples, TrainSettings(steps=1), 0, 2).batch(0)
    _, measured = step.trace(step.describe(examples, batch)).out_info
    assert (measured["loss"].shape, measured["loss"].dtype) == ((), np.float32)


def test_a_baseline_with_state_resumes_exactly(small_csmv, tmp_path, monkeypatch):
    config = load_config("configs/self_mm.py", small_csmv | BRIEF)
    api.train(config, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        stop_at(patch, 3)
        api.train(config, tmp_path / "resumed")
    api.train(config, tmp_path / "resumed")
    whole, resumed = (stored_weights(tmp_path / name, 6) for name in ("whole", "resumed"))
    assert whole["label_generator.visits"].sum() == 6 * 12
    np.testing.assert_equal(resumed, whole)


def test_half_precision_follows_float32(small_csmv, tmp_path):
    found = {}
    for precision in ("float32", "bfloat16", "float16"):
        keys = small_csmv | BRIEF | {"train.precision": precision, "train.steps": 12}
        api.train(load_config("configs/text_only.py", keys), tmp_path / precision)
        found[precision] = np.array([loss for _, loss in losses(tmp_path / precision)])
    assert np.ptp(found["float32"]) > 0.2
    for precision in ("bfloat16", "float16"):
        assert 0 < np.abs(found[precision] - found["float32"]).max() < 0.05


def test_the_built_in_models_accuracy_and_confidence_on_some_unseen_videos(shared):
    test = csmv.load("csmv/comments_by_video", shared / "data/csmv/Comments_Anno").comments("test")
    videos = set(sorted(set(test.video_ids))[::20])
    chosen = [n for n, video in enumerate(test.video_ids) if video in videos]
    found = videotext.load().predict(
        {"video_id": test.video_ids[n], "comment": test.texts[n], "hashtag": test.hashtags[n]}
        for n in chosen
    )
    true = [csmv.OPINIONS[test.opinions[n]] for n in chosen]
    accuracy = np.mean([row["opinion"] == label for row, label in zip(found, true, strict=True)])
    assert len(chosen) > 800 and accuracy > 0.62
    assert np.mean([row["opinion_confidence"] for row in found]) == pytest.approx(
        accuracy, abs=0.06
    )
