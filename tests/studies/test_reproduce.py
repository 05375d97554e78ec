"""Sharing, resuming, failing and writing, with a stand-in for training; then one real table."""

import csv
import json
import shutil
import types

import pytest

from tests.support import flags, launch
from tfds_builders import csmv
from videotext import api, loading
from videotext.configs import load_config
from videotext.errors import InputError, Interrupted, RunError
from videotext.studies import forecast, runs
from videotext.studies.writing import DEMO_WARNING


@pytest.fixture
def run(train, tmp_path, small_csmv, monkeypatch):
    monkeypatch.setattr(api, "train", train)

    def run(table="csmv4", rows=("single", "vc_csa"), overrides=None, **more):
        overrides = small_csmv | (overrides or {})
        return api.reproduce(table, tmp_path, rows=rows, overrides=overrides, **more)

    return run


def cells(path, column="Opinion micro F1"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["row"]: row for row in csv.DictReader(file) if row["column"] == column}


def test_all_three_formats_hold_the_figures_and_say_demo(run, tmp_path):
    page = run(seeds=3)
    # 0, 8 and 16 of 64 are wrong; and 16 more with a single layer.
    assert "87.50 ± 12.50 (73.52)" in page and "62.50 ± 12.50 (72.35)" in page
    assert "| -25.00 (-" in page and "| +0.00 (+0.00 to +0.00)" in page
    stem = tmp_path / "csmv4-demo-partial"
    assert stem.with_suffix(".md").read_text() == page and DEMO_WARNING in page
    latex = stem.with_suffix(".tex").read_text()
    assert r"87.50 $\pm$ 12.50 (73.52)" in latex and latex.count(DEMO_WARNING) == 2
    single = cells(stem.with_suffix(".csv"))["single"]
    numbers = [
        float(single[name]) for name in ("seeds", "mean", "deviation", "paper", "difference")
    ]
    assert numbers == [3, 62.5, 12.5, 72.35, -25]
    assert float(single["low"]) < -25 < float(single["high"]) < 0
    assert (single["warning"], single["baseline"]) == (DEMO_WARNING, "vc_csa")
    assert all((tmp_path / "runs" / name).is_dir() for name in single["runs"].split())


def test_a_table_on_part_of_csmv_says_so_in_every_format_and_in_its_name(run, tmp_path):
    page = run(options="identity")  # the source has 40 videos
    stem, warning = tmp_path / "csmv4-identity-subset-partial", "40 of CSMV's 8,210 videos"
    assert "on a subset of csmv/identity" in page.splitlines()[0] and warning in page
    assert warning in stem.with_suffix(".tex").read_text()
    assert warning in cells(stem.with_suffix(".csv"))["single"]["warning"]


def test_the_work_is_counted_first_and_the_rest_is_timed(run, train, monkeypatch):
    run(rows=["vc_csa"])
    costs = {"all": 57 * 60, "single": 57 * 180}  # 3 epochs of 224 / 12 steps, rounded up

    def clock():
        return sum(costs[config.model.scales] for config in train.trained)

    monkeypatch.setattr(forecast, "time", types.SimpleNamespace(monotonic=clock))
    said = []
    monkeypatch.setattr(forecast._log, "info", lambda text, *values: said.append(text % values))
    run(seeds=2)
    run(seeds=2)
    assert said == [
        "To train: 3 run(s), of up to 171 steps in all.",
        "Left: 2 run(s), of up to 114 steps in all, in about 6 hours.",
        "Left: 1 run(s), of up to 57 steps in all, in about 3 hours.",
        "To train: nothing.",
    ]


def test_no_configuration_is_trained_twice(run, train):
    first = run()
    assert run() == first and len(train.trained) == 2
    page = run("csmv3", ["bert", "roberta", "vc_csa_i3d", "vc_csa_videomae"])
    assert [config.model.name for config in train.trained[2:]] == ["text_only"]
    assert "BERT and RoBERTa are one run" in page and "one kind of features" in page
    run(seeds=2, overrides={"train.accumulation": 2, "train.log_every": 7})
    assert [config.seed for config in train.trained[3:]] == [1, 1]
    run(overrides={"optimizer.learning_rate": 0.1})
    assert len(train.trained) == 7


def test_runs_follow_the_datas_content_and_not_its_path(run, train, tmp_path, small_csmv):
    run(rows=["vc_csa"])
    source = shutil.copytree(small_csmv["data.source"], tmp_path / "moved")
    run(rows=["vc_csa"], overrides={"data.source": source})
    assert len(train.trained) == 1
    csmv.write_demo(tmp_path / "other", videos=10, seed=1)
    run(rows=["vc_csa"], overrides={"data.source": tmp_path / "other"})
    assert len(train.trained) == 2


def test_a_key_that_a_release_adds_does_not_rename_runs():
    config = load_config("configs/vc_csa.py")
    now = runs.determining_keys(loading.make_task(config))
    with config.unlocked():
        del config.model["grounding"], config.train["patience"]
    assert runs.determining_keys(loading.make_task(config)) == now


def test_it_goes_on_after_an_interruption(run, train, tmp_path):
    def stop_at_the_third(config):
        if len(train.trained) == 3:
            raise Interrupted("Stopped.", 15)
        return 0

    train.wrong = stop_at_the_third
    with pytest.raises(Interrupted):
        run(seeds=2)
    assert not list(tmp_path.glob("*.md"))
    run(seeds=2)
    order = [(config.seed, config.model.scales) for config in train.trained]
    assert order == [(0, "single"), (0, "all"), (1, "single"), (1, "single"), (1, "all")]


def test_a_failed_run_loses_no_other_and_is_tried_again(run, train, tmp_path):
    def fail(config):
        if config.model.scales == "single" or (config.model.scales == "last" and config.seed):
            raise ZeroDivisionError("=1|<b>\\x")
        return 0

    train.wrong, rows = fail, ["single", "last", "vc_csa"]
    with pytest.raises(RunError, match=r"(?s)csmv4-demo-partial\.md.*single, last: ZeroDivision"):
        run(rows=rows, seeds=2)
    page = (tmp_path / "csmv4-demo-partial.md").read_text()
    assert "failed (72.35)" in page and "| 100.00 (69.13)" in page and "100.00 ± 0.00" in page
    assert r"Seed 1 failed, and is left out: ZeroDivisionError: =1\|\<b\>\\x" in page
    found = cells(tmp_path / "csmv4-demo-partial.csv")
    assert [found[name]["seeds"] for name in rows] == ["0", "1", "2"]
    train.wrong = lambda config: 0
    assert "failed" not in run(rows=rows, seeds=2).replace(str(tmp_path), "")
    assert len(train.trained) == 6 + 3


def test_rows_that_share_a_failed_run_try_it_once(run, train, tmp_path):
    train.wrong = lambda config: 1 / 0
    with pytest.raises(RunError, match=r"(?s)no table was written.*bert, roberta: ZeroDivision"):
        run("csmv3", ["bert", "roberta"])
    assert len(train.trained) == 1 and not list(tmp_path.glob("csmv3*"))


def test_overrides_reach_the_rows_that_have_the_key_and_do_not_set_it(run, train):
    run("csmv3", ["bert", "vc_csa_i3d"], {"model.video_width": "16", "seed": "3"})
    assert [(c.seed, c.model.get("video_width")) for c in train.trained] == [(3, None), (3, 16)]
    page = run(rows=["single"], baseline="lt", overrides={"model.scales": "last"})
    assert [config.model.scales for config in train.trained[2:]] == ["single", "all"]
    assert "Each row less LT" in page


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format_version": 2}', "Upgrade"), ("[]", "is damaged"), ('{"format', "is damaged")],
)
def test_stored_tallies_are_checked(run, tmp_path, content, message):
    run(rows=["vc_csa"])
    (stored,) = tmp_path.glob("runs/*/tallies/*.json")
    stored.write_text(content)
    with pytest.raises(RunError, match=message):
        run(rows=["vc_csa"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"table": "csmv9"},
            "csmv3, csmv4, mvsa, multiclimate, vitevqa4, vitevqa5, vitevqa6, sroie",
        ),
        ({"rows": ["signle"]}, "no row 'signle'.*single, last, lt"),
        ({"baseline": "bert"}, "no row 'bert'"),
        ({"table": "vitevqa4", "rows": None, "baseline": "human"}, "cannot be the baseline"),
        ({"table": "vitevqa4", "rows": ["human"]}, "None of these rows runs"),
        ({"table": "csmv3", "options": "i3d,identity"}, "exclude each other"),
        ({"options": "i3e"}, "Did you mean i3d"),
        ({"seeds": 0}, "1 or more"),
        ({"overrides": {"train.step": "3"}}, "Did you mean train.steps"),
        ({"overrides": {"train.steps": "-3"}}, "0 or more"),
        ({"overrides": {"data.name": "csmv"}}, "--options"),
    ],
)
def test_bad_input_is_refused_before_any_run(run, train, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(**arguments)
    assert not train.trained and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_makes_a_table_of_real_runs(tmp_path, small_csmv):
    words = ["reproduce", "--table=csmv3", "--rows=roberta", "--seeds=2", f"--workdir={tmp_path}"]
    words += flags(small_csmv | {"train.steps": 4})
    page = launch(*words).stdout
    found = cells(tmp_path / "csmv3-demo-partial.csv", "Emotion macro recall")["roberta"]
    folders = [tmp_path / "runs" / name for name in found["runs"].split()]
    own = [json.loads((folder / "results.json").read_text())["test"] for folder in folders]
    assert float(found["mean"]) == pytest.approx(50 * sum(x["emotion_macro_recall"] for x in own))
    for folder in folders:
        shutil.rmtree(folder / "checkpoints")
    again = launch(*words)
    assert again.stdout == page and "Training" not in again.stderr
