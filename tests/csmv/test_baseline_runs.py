"""The baselines as a user runs them."""

import math
import shutil

import numpy as np
import pytest

from scripts.kill_and_resume import stored_weights
from tests.support import losses, lowered_for_cuda, read_lines, stop_at
from tfds_builders import csmv
from videotext import api
from videotext.configs import load_config
from videotext.errors import Interrupted

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.usefixtures("optimised")]

STEPS = 60  # a run this short compiles one shape


@pytest.mark.parametrize("name", ["tbje", "self_mm", "misa", "mmim", "cubemlp"])
def test_the_loss_falls_and_a_stopped_run_resumes_exactly(name, small_csmv, tmp_path, monkeypatch):
    overrides = {"train.steps": STEPS, "train.eval_every": STEPS, "train.batch_size": 32}
    config = load_config(f"configs/{name}.py", small_csmv | overrides)
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    api.train(config, whole)
    found = [loss for _, loss in losses(whole)]
    assert len(found) == STEPS and all(map(math.isfinite, found))
    assert np.mean(found[-5:]) < 0.8 * np.mean(found[:5])

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        stop_at(patch, STEPS - 10)
        api.train(config, resumed)
    api.train(config, resumed)
    assert losses(resumed) == losses(whole)
    np.testing.assert_equal(stored_weights(resumed, STEPS), stored_weights(whole, STEPS))


def test_self_mm_stores_its_banks_and_predicts_without_the_data(tmp_path, monkeypatch):
    source, workdir = tmp_path / "source", tmp_path / "run"
    csmv.write_demo(source, videos=40)  # 224 comments: seven steps an epoch
    overrides = {"data.source": source, "train.steps": STEPS, "train.eval_every": STEPS}
    api.train(load_config("configs/self_mm.py", overrides), workdir)
    stored = stored_weights(workdir, STEPS)
    assert set(stored["label_generator.visits"]) == {8, 9}
    own = stored["label_generator.fusion.labels"]
    assert set(own) == {-1, 0, 1}
    assert np.abs(stored["label_generator.unimodal.video.labels"] - own).mean() > 0.1

    features = shutil.move(source / "visual_feature" / "I3D", tmp_path / "features")
    shutil.rmtree(source)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "empty"))
    table, output = tmp_path / "comments.csv", tmp_path / "labels.jsonl"
    table.write_text(f"video_id,comment\n{min(features.glob('*.npy')).stem},so funny\n")
    api.predict(workdir, table, output, features)
    (row,) = read_lines(output)
    assert sum(row["opinion_probs"].values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["tbje", "self_mm", "misa", "mmim", "cubemlp"])
def test_the_synthetic_lowers_for_cuda_in_half_precision_with_accumulation(name, monkeypatch):
    overrides = {"train.accumulation": 2, "train.remat": True, "model.dropout": 0.1}
    config = load_config(f"configs/{name}.py", overrides | {"train.steps": 2})
    train, predict = lowered_for_cuda(config, monkeypatch)
    assert train > predict > 100
