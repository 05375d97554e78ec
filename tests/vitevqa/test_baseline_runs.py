"""Whole runs of the baselines, on the demo set."""

import json
import shutil

import numpy as np
import pytest

from scripts.kill_and_resume import stored_weights
from tests.support import losses, lowered_for_cuda
from videotext import api
from videotext.configs import load_config

pytestmark = pytest.mark.slow

MODELS = ["just_ask", "all_in_one", "question_only"]
SCHEDULE = {
    "train.steps": 80,
    "train.log_every": 1,
    "train.eval_every": 80,
    "train.checkpoint_every": 70,
}


@pytest.mark.long
@pytest.mark.parametrize("name", MODELS)
def test_a_baseline_learns_resumes_exactly_and_is_evaluated(name, tmp_path):
    config = load_config(f"configs/{name}.py", SCHEDULE)
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    results = api.train(config, whole)
    curve = [loss for _, loss in losses(whole)]
    assert np.isfinite(curve).all() and np.mean(curve[-10:]) < 0.8 * np.mean(curve[:5])

    shutil.copytree(whole, resumed)
    shutil.rmtree(resumed / "checkpoints" / "80")
    assert api.train(config, resumed) == results and losses(resumed) == losses(whole)
    np.testing.assert_equal(stored_weights(resumed, 80), stored_weights(whole, 80))

    path = whole / "predictions" / "test.json"
    predictions = json.loads(path.read_text())
    path.unlink()
    assert api.evaluate(whole) == results["test"] and json.loads(path.read_text()) == predictions
    listed = json.loads((whole / "assets.json").read_text())["vocabulary"]
    assert len(predictions) == 720
    assert all(row["answer"] in listed and 0 < row["confidence"] <= 1 for row in predictions)
    report = (whole / "report.html").read_text()
    has_a_video = name != "question_only"
    assert ("data:image/jpeg" in report) == (f"The paper, {name}" in report) == has_a_video


@pytest.mark.parametrize("name", MODELS)
def test_a_baseline_lowers_for_cuda(name, monkeypatch):
    train, predict = lowered_for_cuda(load_config(f"configs/{name}.py"), monkeypatch)
    assert train > predict > 100
