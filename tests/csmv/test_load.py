"""`videotext.load`: a model of comments in memory."""

import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from flax import nnx

import videotext
from csmv_jax.predict import labelling
from csmv_jax.task import Task
from tests.csmv.made_up import chances
from tests.support import ROOT, read_lines
from videotext import api
from videotext.engine.workdir import Workdir
from videotext.errors import InputError

ROWS = [
    {"video_id": video, "comment": comment, "likes": number}
    for number, (video, comment) in enumerate(
        [("v2", "look"), ("v0", "so good"), ("v0", "oh"), ("v1", "look at this"), ("v1", "no")]
    )
]


def test_rows_in_memory_get_what_the_command_writes(mine, model, arrays, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(ROWS))
    api.predict(mine / "run", tmp_path / "in.json", tmp_path / "out.jsonl", mine / "extracted")
    written = read_lines(tmp_path / "out.jsonl")
    paths = {path.stem: path for path in (mine / "videos").iterdir()}
    for rows, given in [
        (ROWS, {"features": arrays}),
        (pd.DataFrame(ROWS), {"features": mine / "extracted"}),
        (iter(ROWS), {"videos": mine / "videos"}),
        (ROWS, {"videos": paths}),
    ]:
        found = model.predict(rows, **given)
        assert [list(row) for row in found] == [list(row) for row in written]
        np.testing.assert_allclose(chances(found), chances(written), atol=1e-5)
    about_one = model.predict(pd.Series(["look at this", "no"]), videos=paths["v1"])
    np.testing.assert_allclose(chances(about_one), chances(written[3:]), atol=1e-5)
    numbered = pd.DataFrame({"Video ID": [7.0], "comment": ["no"]})
    by_number = model.predict(numbered, features={7: arrays["v1"]})
    np.testing.assert_allclose(chances(by_number), chances(written[4:]), atol=1e-5)
    assert model.predict([], features=arrays) == []


@pytest.mark.slow
def test_batches_give_the_module_what_predicting_gives_it(model, arrays, monkeypatch):
    expected, seen = model.embed(ROWS, arrays), []
    monkeypatch.setattr(labelling, "_BATCH", 3)
    for inputs, positions in model.batches(ROWS, arrays, batch_size=2):
        pooled = nnx.jit(lambda module, inputs: module(inputs))(model.module, inputs)["pooled"]
        np.testing.assert_allclose(pooled[: len(positions)], expected[positions], atol=1e-5)
        seen += positions.tolist()
    assert sorted(seen) == list(range(len(ROWS))) and not list(model.batches([], arrays))


@pytest.mark.slow
@pytest.mark.long
def test_the_manuals_example_gives_gradients(mine, model, monkeypatch):
    page = (ROOT / "docs/how-to/python.md").read_text()
    [code] = [part for part in page.split("```") if "by_feature" in part]
    monkeypatch.chdir(mine)
    exec(code.removeprefix("python"), names := {"model": model, "rows": ROWS})
    video = names["inputs"].video
    own = np.asarray(video.steps_of()[0])
    assert names["by_feature"][own].any() and not names["by_feature"][~own].any()
    assert any(x.any() for x in jax.tree.leaves(names["by_weight"]))


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_reduced_precision_is_close_and_leaves_the_runs_scores(mine, model, arrays, precision):
    exact, reduced = chances(model.predict(ROWS, arrays)), videotext.load(mine / "run", precision)
    assert 1e-6 < np.abs(chances(reduced.predict(ROWS, arrays)) - exact).max() < 0.05
    assert {x.dtype.name for x in jax.tree.leaves(nnx.state(reduced.module))} == {"float32"}
    api.evaluate(mine / "run", "train", precision=precision)
    scores = json.loads((mine / "run/results.json").read_text())
    assert f"train@{precision}" in scores and "train" not in scores


@pytest.mark.slow
def test_int8_takes_several_packs_at_a_time_and_several_threads(mine, model, arrays):
    folder = Workdir(mine / "run")
    task = Task(folder.config(), folder.assets())
    task.config.train.eval_batch_size = 128
    reduced, rows = task.open_model(folder, "int8"), ROWS * 40
    first = chances(reduced.predict(rows, arrays))
    np.testing.assert_allclose(first, chances(model.predict(ROWS, arrays) * 40), atol=0.05)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: reduced.predict(rows, arrays), range(8)):
            np.testing.assert_array_equal(chances(found), first)


def test_later_calls_of_the_same_size_compile_nothing(model, arrays, caplog):
    rng, width = np.random.default_rng(0), arrays["v0"].shape[1]

    def ten(videos, words):
        features = {n: rng.normal(size=(rng.integers(2, 20), width)) for n in range(videos)}
        texts = ["look " * rng.integers(1, words) for _ in range(10)]
        return [{"video_id": n % videos, "comment": texts[n]} for n in range(10)], features

    model.predict(*ten(1, 2))
    with jax.log_compiles(), caplog.at_level(logging.WARNING, "jax"):
        for rows, features in (ten(10, 60), ten(3, 10), ten(1, 30)):
            together = model.predict(rows, features)
            model.embed(rows, features), model.grounding_weights(rows, features)
        assert not [record for record in caplog.records if record.name.startswith("jax")]
    alone = model.predict(rows[-1:], features)
    np.testing.assert_allclose(chances(together[-1:]), chances(alone), atol=1e-5)


def test_the_heads_of_the_module_turn_embeddings_into_the_probabilities(model, arrays):
    vectors = model.embed(ROWS, features=arrays)
    assert isinstance(model.module, nnx.Module) and vectors.dtype == np.float32
    by_hand = jax.nn.softmax(model.module.heads(vectors)["opinion"])
    np.testing.assert_allclose(by_hand, chances(model.predict(ROWS, arrays)), atol=1e-5)


def test_grounding_weights_have_a_row_for_each_scale_and_a_column_for_each_kept_step(model, arrays):
    width = arrays["v0"].shape[1]
    features = {"v0": np.ones((3, width)), "v1": np.ones((40, width)), "v2": np.ones((1, width))}
    weights = model.grounding_weights(ROWS, features)
    assert [each.shape for each in weights] == [(2, 1), (2, 3), (2, 3), (2, 4), (2, 4)]
    assert all((each >= 0).all() for each in weights) and weights[-1].any()


def test_an_unreadable_video_fails_only_its_own_rows(mine, model, tmp_path):
    paths = {"v0": next((mine / "videos").glob("v0.*")), "v1": tmp_path / "absent.mp4"}
    found = model.predict(ROWS, videos=paths)
    assert [row["opinion"] is None for row in found] == [True, False, False, True, True]
    assert "absent.mp4" in found[3]["error"] and "'v2'" in found[0]["error"]
    with pytest.raises(InputError, match="2 of 3 videos could not be read"):
        model.embed(ROWS, videos=paths)


@pytest.mark.parametrize(
    ("rows", "change", "message"),
    [
        ("so good", {}, "rows is a str"),
        (ROWS[0], {}, "rows is a dict"),
        ([{"comment": "a"}], {}, "rows, index 0 has no column video_id"),
        ([ROWS[0], {"video_id": None, "comment": "a"}], {}, "index 1: video_id is blank"),
        ([{"video_id": "v0", "comment": b"a"}], {}, "comment must be text"),
        ([{"video_id": "v99", "comment": "a"}], {}, "no array for these videos:\n  v99"),
        (ROWS, {"v0": np.ones((2, 999))}, r"features\['v0'\] has the shape \(2, 999\)"),
        (ROWS, {"v0": np.ones(3)}, r"the shape \(3,\)"),
        (ROWS, {"v0": "v0.npy"}, "no array of numbers"),
    ],
)
def test_bad_input_is_refused_by_name(model, arrays, rows, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(rows, features=arrays | change)


def test_a_list_of_videos_is_refused(model):
    with pytest.raises(InputError, match="videos is a list"):
        model.predict(ROWS, videos=["v0.mp4"])


def test_importing_loads_no_library_and_changes_no_setting():
    code = """
import os, sys
before = dict(os.environ)
import videotext
assert not {"jax", "numpy", "pyarrow", "fsspec"} & sys.modules.keys()
import videotext.api, fsspec
assert "jax" not in sys.modules and dict(os.environ) == before and not fsspec.config.conf
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env={}, check=True)
