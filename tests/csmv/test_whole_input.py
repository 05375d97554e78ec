"""Our own configs read all of a comment and a video; the papers' cut them, and say so."""

import json
import shutil

import numpy as np
import pytest
import scipy.special

import videotext
from csmv_jax.data.examples import CommentExamples, Limits
from csmv_jax.predict import table_files
from csmv_jax.task import Task
from tests.csmv.made_up import chances
from tests.features.made_up import write_video
from tests.support import read_lines
from videotext import api
from videotext.configs import load_config
from videotext.io import tables


@pytest.fixture(scope="module")
def stored(mine, tmp_path_factory):
    """The same model, from a workdir that has neither `model.cuts` nor a record of blanks."""
    folder = shutil.copytree(mine / "run", tmp_path_factory.mktemp("stored") / "run")
    config, assets = (json.loads((folder / f"{x}.json").read_text()) for x in ("config", "assets"))
    del config["model"]["cuts"], assets["blanks"]
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "assets.json").write_text(json.dumps(assets))
    return videotext.load(folder)


@pytest.mark.parametrize("seed", range(10))
def test_the_packs_hold_every_token_once_under_its_comments_label(seed):
    rng = np.random.default_rng(seed)
    limits = Limits(int(rng.integers(3, 80)), 0, cuts=False)
    tokens = [np.r_[1, rng.integers(4, 50, n), 2] for n in rng.integers(0, 300, 12)]
    examples = CommentExamples(tokens, "v" * 12, None, limits, {"opinion": np.arange(12)})
    windows = {}
    for batch in examples.plan_evaluation(1, 16):
        text, _, labels = examples.pack(batch.examples[0], batch.shape)
        for row in np.flatnonzero(batch.examples[0] >= 0):
            ids = text.ids[text.owner == row]
            assert len(ids) <= limits.max_tokens and (ids[0], ids[-1]) == (1, 2)
            assert text.example[row] == labels["opinion"][row]
            windows[batch.examples[0, row]] = labels["opinion"][row], ids[1:-1].tolist()
    read = [[] for _ in tokens]
    for _, (comment, ids) in sorted(windows.items()):
        read[comment] += ids
    assert read == [ids[1:-1].tolist() for ids in tokens] and not examples.cut


@pytest.mark.parametrize("length", [1, 7, 8, 13, 14, 100])
def test_pooling_gives_each_step_to_one_span_in_order(length):
    shares = Limits(3, 7, cuts=False).steps(np.eye(length))
    assert len(shares) == min(length, 7) and ((shares > 0).sum(0) == 1).all()
    np.testing.assert_allclose(shares.sum(1), 1)
    assert (np.diff(shares.argmax(0)) >= 0).all() and np.ptp((shares > 0).sum(1)) <= 1


def test_a_long_comment_gets_the_mean_of_its_windows_logits(model, arrays):
    halves = ["look " * 40, "a b " * 20]
    rows = [{"video_id": "v0", "comment": text} for text in ("".join(halves), *halves)]
    whole, *parts = chances(model.predict(rows, arrays))
    assert np.abs(parts[0] - parts[1]).max() > 1e-3
    np.testing.assert_allclose(whole, scipy.special.softmax(np.log(parts).mean(0)), atol=1e-5)
    vectors = model.embed(rows, arrays)
    np.testing.assert_allclose(vectors[0], vectors[1:].mean(0), atol=1e-5)


def test_the_end_of_a_video_counts_unless_the_run_was_trained_on_cuts(
    model, stored, tmp_path, caplog
):
    write_video(tmp_path / "videos/same.mkv", [(200, 0, 0)] * 192)
    write_video(tmp_path / "videos/turns.mkv", [(200, 0, 0)] * 128 + [(0, 0, 200)] * 64)
    rows = [{"video_id": video, "comment": "look"} for video in ("same", "turns")]
    rows += [{"video_id": "same", "comment": "look " * 62 + end} for end in ("", "a b c")]
    tables.write_table(tmp_path / "in.csv", rows)

    def gaps_and_page(model):
        paths = tmp_path / "in.csv", tmp_path / "out.jsonl"
        table_files.predict(model, *paths, videos=tmp_path / "videos", report=tmp_path / "r.html")
        found = chances(read_lines(paths[1]))
        return np.abs(found[::2] - found[1::2]).max(1), (tmp_path / "r.html").read_text()

    gaps, page = gaps_and_page(stored)  # first, so that only the start of each video is cached
    said = "first 64 tokens of the comment in 1 row(s), and the first 4 steps of the video in 4 row"
    assert gaps.max() < 1e-6 and said in caplog.text and said in page and "2.7 s" in page
    caplog.clear()
    gaps, page = gaps_and_page(model)
    assert gaps.min() > 1e-4 and "only the first" not in caplog.text + page and "8.0 s" in page


def test_a_blank_comment_has_no_label_unless_training_may_have_had_some(model, stored, arrays):
    texts = ["", "look", " \t\n", None, "\u200b\u00a0\u3164\u2800\ufe0f", "🫨"]
    rows = [{"video_id": "v0", "comment": text} for text in texts]
    found = model.predict(rows, arrays)
    assert [row["error"] is None for row in found] == [False, True, False, False, False, True]
    assert all((row["opinion"] is None) == ("blank" in (row["error"] or "")) for row in found)
    before = stored.predict(rows, arrays)
    assert all(row["opinion"] for row in before)
    np.testing.assert_allclose(chances(found[1::4]), chances(before[1::4]), atol=1e-5)


def test_a_table_of_blanks_alone_is_written_with_its_report(mine, model, tmp_path):
    (tmp_path / "in.csv").write_text("video_id,comment\nv0,\nv1,\n")
    paths = tmp_path / "in.csv", tmp_path / "out.jsonl", mine / "extracted"
    assert table_files.predict(model, *paths, report=tmp_path / "report.html") == 2
    assert "2 blank comment(s)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("spec", "cuts"),
    [
        *[(x, True) for x in ("vc_csa.py:i3d", "text_only.py:comments", "tbje.py:videomae")],
        *[(f"vc_csa.py:{x}", False) for x in ("", "i3d,small", "custom", "multiclimate")],
        *[(x, False) for x in ("context.py:i3d", "built_in.py", "misa.py:custom,small")],
    ],
)
def test_only_the_papers_configs_cut(spec, cuts):
    assert load_config(f"configs/{spec}").model.cuts == cuts


def test_a_stored_run_resumes_with_the_cuts_that_it_began_with():
    config, stored = (load_config("configs/context.py:custom,small") for _ in range(2))
    assert Task.config_to_resume(config, stored) == config
    stored.model.max_tokens = 64
    del stored.unlock().model["cuts"]
    resumed = Task.config_to_resume(config, stored)
    assert resumed.to_dict() == stored.to_dict()
    assert Task(resumed).settings.cuts and not config.model.cuts


@pytest.mark.slow
def test_a_run_learns_from_the_ends_of_comments_or_says_that_it_cut_them(tmp_path, caplog):
    caplog.set_level("INFO", "csmv_jax")
    ends = {"positive": "good", "negative": "bad"}
    rows = [
        {
            "video_id": f"v{n}",
            "comment": f"{n} so so so so so {ends[x]}",
            "opinion": x,
            "split": split,
        }
        for n, split in enumerate(["train"] * 12 + ["test"] * 4)
        for x in ends
    ]
    tables.write_table(tmp_path / "source/labels.csv", rows)
    changes = {"data.source": tmp_path / "source", "model.text_encoder": "scratch"}
    changes |= {"model.max_tokens": 6, "train.steps": 60, "train.eval_every": 60}
    changes |= {"optimizer.learning_rate": 3e-3}
    config = load_config("configs/text_only.py:custom,small", changes)
    scores = api.train(config, tmp_path / "whole")["test"]
    assert (scores["examples"], scores["opinion_micro_f1"]) == (8, 1)
    assert "only the first" not in caplog.text
    config.model.cuts = True
    assert api.train(config, tmp_path / "cut")["test"]["opinion_micro_f1"] == 0.5
    assert "only the first 6 tokens of the comment in 8 row(s)" in caplog.text
    assert "comment in 8 row(s)" in (tmp_path / "cut/report.html").read_text()


def test_the_report_counts_held_out_comments_on_videos_that_training_saw(tmp_path):
    places = [("a", "train"), ("b", "train"), ("a", "test"), ("c", "test")]
    rows = [
        {"video_id": video, "comment": f"word {n}", "opinion": "positive", "split": split}
        for n, (video, split) in enumerate(places)
    ]
    tables.write_table(tmp_path / "labels.csv", rows)
    changes = {"data.source": tmp_path, "model.text_encoder": "scratch"}
    task = Task(load_config("configs/text_only.py:custom,small", changes))
    test, train = (task.evaluate(lambda _: (), x).report()[0].note for x in ("test", "train"))
    assert "1 of these comments are on videos that training saw" in test and "saw" not in train
