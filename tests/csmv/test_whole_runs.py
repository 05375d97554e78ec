"""The demo as a user runs it, and real steps at the paper's size."""

import json
import math

import numpy as np
import pytest

from tests.support import flags, launch, losses
from tfds_builders import csmv
from videotext import cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("optimised")]


def opinion_f1(workdir, model, *words):
    cli.main([f"--config=configs/{model}.py", f"--workdir={workdir}", *words])
    score = json.loads((workdir / "results.json").read_text())["test"]["opinion_micro_f1"]
    print(f"{model} {' '.join(words)}: test opinion micro F1 {score:.4f}")
    return score


@pytest.fixture(scope="module")
def with_video(tmp_path_factory):
    return opinion_f1(tmp_path_factory.mktemp("video"), "vc_csa")


def test_vc_csa_learns_the_demo(with_video):
    assert with_video >= 0.90


@pytest.mark.long
def test_the_demo_needs_the_video(with_video, tmp_path):
    assert with_video - opinion_f1(tmp_path / "text", "text_only") >= 0.20


@pytest.mark.long
def test_the_demo_needs_the_video_in_its_order_in_time(with_video, tmp_path):
    csmv.write_demo(tmp_path / "source")
    for path in (tmp_path / "source").rglob("*.npy"):
        steps = np.load(path)
        np.save(path, np.broadcast_to(steps.mean(0), steps.shape))
    averaged = opinion_f1(
        tmp_path / "averaged", "vc_csa", f"--config.data.source={tmp_path}/source"
    )
    assert with_video - averaged >= 0.20


@pytest.mark.long
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_learns_the_demo(tmp_path, precision):
    assert opinion_f1(tmp_path, "vc_csa", f"--config.train.precision={precision}") >= 0.90


@pytest.mark.long
def test_i3d_takes_real_steps_at_the_papers_size(tmp_path):
    csmv.write_demo(tmp_path / "source", videos=10, width=1024)
    steps = {"data.source": tmp_path / "source", "train.steps": 9, "train.eval_every": 9}
    words = flags(steps | {"train.log_every": 1})
    done = launch("--config=configs/vc_csa.py:i3d", *words, f"--workdir={tmp_path / 'run'}")
    print(done.stderr)
    found = [loss for _, loss in losses(tmp_path / "run")]
    assert len(found) == 9 and all(map(math.isfinite, found))
    assert np.mean(found[-3:]) < np.mean(found[:3])
