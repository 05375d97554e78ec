"""Whole runs of T5-ViteVQA."""

import functools
import json
import math

import numpy as np
import pytest

from tests.support import launch, losses
from tfds_builders import m4_vitevqa
from videotext import api
from videotext.configs import load_config

pytestmark = pytest.mark.slow

OPTIMISED = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}


@pytest.fixture(scope="module")
def demo_runs(tmp_path_factory):
    runs = {
        "whole": ["--config=configs/t5_vitevqa.py"],
        "m4c": ["--config=configs/m4c.py"],
        "no_time": ["--config=configs/t5_vitevqa.py", "--config.model.use_time=false"],
        "no_looks": ["--config=configs/t5_vitevqa.py", "--config.model.use_appearance=false"],
    }

    @functools.cache
    def scores(name):
        workdir = tmp_path_factory.mktemp(name)
        launch(*runs[name], f"--workdir={workdir}", env=OPTIMISED)
        found = json.loads((workdir / "results.json").read_text())["test"]
        print(name, found)
        return found

    return scores


@pytest.mark.long
def test_the_demo_is_learnt(demo_runs):
    assert demo_runs("whole")["accuracy"] >= 0.85


@pytest.mark.long
def test_one_frame_is_not_enough(demo_runs):
    assert demo_runs("whole")["accuracy"] - demo_runs("m4c")["accuracy"] >= 0.15


@pytest.mark.long
@pytest.mark.parametrize(("run", "subset"), [("no_time", "hard"), ("no_looks", "vision")])
def test_an_ablation_hurts_the_questions_that_need_it(demo_runs, run, subset):
    key = f"{subset}_accuracy"
    assert demo_runs("whole")[key] - demo_runs(run)[key] >= 0.15


def test_no_text_too_many_tracks_and_a_long_answer(tmp_path, caplog):
    caplog.set_level("INFO", "vitevqa_jax")
    source, workdir = tmp_path / "source", tmp_path / "run"
    m4_vitevqa.write_demo(source, videos=4, processes=1)
    crowd = [
        {"points": [n % 190, 0, 191, 0, 191, 9, n % 190, 9], "ID": n, "ocr": f"w{n}"}
        for n in range(230)
    ]
    for video, ocr in enumerate([{}, {"12": crowd}, {}, {"12": crowd}]):
        (source / "OCR" / f"0000{video}.json").write_text(json.dumps(ocr))
        folder = source / "Feature" / "OCR_FRCN" / f"0000{video}"
        for path in folder.iterdir():
            path.unlink()
        if ocr:
            np.save(folder / "12.npy", np.ones((len(crowd), 64), np.float32))
    for path in (source / "Annotations").iterdir():
        document = json.loads(path.read_text())
        document["data"][0]["answers"] = ["very " * 26]
        document["data"][-1]["answers"] = ["w0"]
        path.write_text(json.dumps(document))

    overrides = {
        "data.name": "m4_vitevqa/task1split1",
        "data.source": source,
        "model.least_word_videos": 1,
        "model.context_layers": 1,
        "model.fusion_layers": 1,
        "model.read_all": True,
        "train.steps": 12,
        "train.batch_size": 6,
        "train.log_every": 1,
    }
    api.train(load_config("configs/t5_vitevqa.py", overrides), workdir)
    assert "learned n-grams" in caplog.text and "have an answer of over 12 words" in caplog.text
    curve = [loss for _, loss in losses(workdir)]
    assert all(map(math.isfinite, curve)) and sum(curve[-5:]) < sum(curve[:5])

    path = workdir / "predictions" / "test.json"
    predictions = json.loads(path.read_text())
    path.unlink()
    api.evaluate(workdir)
    assert json.loads(path.read_text()) == predictions
    assert all(0 < row["confidence"] <= 1 for row in predictions)
    annotations = source / "Annotations" / "ViteVQA_0.0.2_t1s1test.json"
    scored = api.score(annotations, path)
    results = json.loads((workdir / "results.json").read_text())
    assert scored["missing"] == scored["unknown"] == []
    assert all(scored[key] == results["test"][key] for key in ("examples", "accuracy", "anls"))
    assert "data:image/jpeg" in (workdir / "report.html").read_text()


@pytest.mark.long
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_learns_the_demo(tmp_path, precision):
    words = [f"--config.train.precision={precision}", f"--workdir={tmp_path}"]
    launch("--config=configs/t5_vitevqa.py", *words, env=OPTIMISED)
    accuracy = json.loads((tmp_path / "results.json").read_text())["test"]["accuracy"]
    print(f"{precision}: test accuracy {accuracy:.4f}")
    assert accuracy >= 0.85
