"""From video files to a trained model to labels and a report, as a user goes."""

import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import videotext
from csmv_jax.predict import report, table_files
from csmv_jax.task import Task
from tests.csmv.made_up import tiny_config as config
from tests.features import made_up
from tests.support import ROOT, losses, random_weights, read_lines
from videotext import api
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.errors import InputError
from videotext.features import windows

IDS = ["v2", "v0", "v0", "v1", "v1", "v1"]  # most tests score these, to compile one shape
SCRIPT = "<script>"


def about(*videos, comment="look"):
    return [{"video_id": video, "comment": comment} for video in videos]


def chances(rows):
    return [row["opinion_probs"]["positive"] for row in rows]


@pytest.fixture(scope="module")
def expected(mine):
    """The chance of a positive opinion for each of IDS."""
    (mine / ".in.json").write_text(json.dumps(about(*IDS)))
    options = {"videos": mine / "videos", "report": mine / "report.html"}
    api.predict(mine / "run", mine / ".in.json", mine / ".out.jsonl", **options)
    found = chances(read_lines(mine / ".out.jsonl"))
    assert np.diff(sorted(set(np.round(found, 5)))).size == 2  # each video has its own
    return found


@pytest.fixture
def predict(model, tmp_path):
    def predict(rows, output="out.jsonl", workdir=None, **options):
        (tmp_path / "in.json").write_text(json.dumps(rows))
        paths, report = (tmp_path / "in.json", tmp_path / output), tmp_path / "report.html"
        table_files.predict(
            videotext.load(workdir) if workdir else model, *paths, report=report, **options
        )
        return read_lines(tmp_path / output)

    return predict


def test_videos_and_their_features_give_the_same_labels(mine, predict, expected, tmp_path):
    rows = about("v2.mp4", "v0.mkv", "v0.mkv", *IDS[3:])
    found = predict(rows, videos=mine / "videos")
    assert chances(found) == pytest.approx(expected, abs=1e-6)
    untrained = {(row["emotion"], row["emotion_probs"], "error" in row) for row in found}
    assert untrained == {(None, None, False)}
    api.extract(mine / "videos", tmp_path / "features", mine / "means.onnx")
    assert predict(rows, features=tmp_path / "features") == found
    (tmp_path / "features/extractor.json").unlink()  # then the width is enough
    assert predict(rows, features=tmp_path / "features") == found


def test_one_file_and_yt_dlps_names(mine, predict, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "clips", None)  # the cache knows the content under any name
    path = shutil.copy(mine / "videos/v1.mkv", tmp_path / "A title [x-1].mkv")
    info = {"id": "x-1", "comments": [{"text": "look", "like_count": 1}] * 3}
    for rows, videos in ((info, tmp_path), (info, path), ([{"comment": "look"}] * 3, path)):
        assert chances(predict(rows, videos=videos)) == pytest.approx(expected[3:], abs=1e-6)
    with pytest.raises(InputError, match="no video 'other'"):
        predict(about("x-1", "x-1", "x-1", "other"), videos=path)


@pytest.mark.parametrize("other", ["v2", "v", "1", "https://youtu.be/dQw4w9WgXcQ"])
def test_a_table_is_not_scored_against_another_video(mine, predict, expected, tmp_path, other):
    rows, video = about(other, other, other), mine / "videos/v1.mkv"
    with pytest.raises(InputError, match=r"about the video \w+, and --videos is v1.mkv"):
        predict(rows, videos=video)
    assert not (tmp_path / "out.jsonl").exists()
    found = predict(rows, videos=video, column=["video_id="])
    assert chances(found) == pytest.approx(expected[3:], abs=1e-6)


def test_bad_videos_are_marked_and_the_rest_finished(
    mine, predict, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr("csmv_jax.predict.labelling._BATCH", 7)
    videos = shutil.copytree(mine / "videos", tmp_path / "videos")
    shutil.copy(videos / "v0.mkv", tmp_path / "outside.mkv")
    faults = made_up.write_bad_videos(videos)
    faults |= dict.fromkeys(("gone", "../outside", str(tmp_path / "outside")), "has no video")
    first, second, *others = faults
    ids = [first, *IDS, *IDS[:3], second, *IDS[3:], *others]
    with pytest.raises(InputError, match=r"6 of 9 videos could not be read. Their 6 row"):
        predict([row | {"error": "=1+1"} for row in about(*ids)], "out.csv", videos=videos)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert [(row["video_id"], row["input_error"]) for row in written] == [(i, "'=1+1") for i in ids]
    for row in written:
        if row["video_id"] in faults:
            assert faults[row["video_id"]] in row["error"] and not row["opinion"]
    finished = [float(row["opinion_probs_positive"]) for row in written if not row["error"]]
    assert finished == pytest.approx(expected * 2, abs=1e-6)
    assert "6 comment(s) on 6 unreadable" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="Nothing was written"):
        predict(about("empty"), videos=videos)
    assert not (tmp_path / "out.jsonl").exists()


def test_another_extractor_is_refused_though_it_is_as_wide(mine, predict, tmp_path):
    other = made_up.write_model(tmp_path / "other.onnx", scale=2)
    api.extract(mine / "videos/v0.mkv", tmp_path / "features", other)
    for options in (
        {"features": tmp_path / "features"},
        {"videos": mine / "videos", "backbone": other},
    ):
        with pytest.raises(InputError, match=r"from other.onnx .* trained on those of means.onnx"):
            predict(about("v0"), **options)
    assert str(mine) not in (mine / "run/assets.json").read_text()


def test_a_backbone_that_has_moved(mine, predict, expected, tmp_path):
    workdir = shutil.copytree(mine / "run", tmp_path / "run")
    stored = (workdir / "config.json").read_text()
    (workdir / "config.json").write_text(stored.replace("means.onnx", "gone.onnx"))
    rows, options = about(*IDS), {"workdir": workdir, "videos": mine / "videos"}
    with pytest.raises(InputError, match=r"means.onnx .* where that is now with --backbone"):
        predict(rows, **options)
    moved = made_up.write_model(tmp_path / "renamed.onnx", mean=0.5, std=0.25)
    assert chances(predict(rows, backbone=moved, **options)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ("csmv/i3d_by_video", "CSMV's I3D features.*ONNX file with --backbone"),
        ("csmv/identity", "identity control.*Leave --videos out"),
        ("csmv_demo", "demo set.*vc_csa.py:custom"),
    ],
)
def test_a_run_with_no_extractor_says_what_to_do(mine, predict, tmp_path, dataset, message):
    workdir = shutil.copytree(mine / "run", tmp_path / "run")
    stored = (workdir / "config.json").read_text()
    (workdir / "config.json").write_text(stored.replace("csmv_custom/videos", dataset))
    assets = json.loads((workdir / "assets.json").read_text())
    del assets["extractor"]
    (workdir / "assets.json").write_text(json.dumps(assets))
    with pytest.raises(InputError, match=message):
        predict(about("v0"), workdir=workdir, videos=mine / "videos")


def test_the_report_is_escaped_bounded_and_needs_nothing_else(mine, predict, tmp_path, monkeypatch):
    for name, most in (("MAX_VIDEOS", 2), ("MAX_DETAILED_VIDEOS", 1), ("MAX_COMMENTS", 2)):
        monkeypatch.setattr(report, name, most)
    videos = shutil.copytree(mine / "videos", tmp_path / "videos")
    (videos / "v1.mkv").rename(videos / "<b>.mkv")
    rows = about("v2", "v0", "v0", *["<b>"] * 3, comment=SCRIPT)
    written = predict(rows, videos=videos)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "<b>" not in page and "http:" not in page
    # Six doubtful comments, and then the first two of the top video.
    assert page.count("&lt;script&gt;") == 6 + 2 and "the first 2 are listed" in page
    assert "1 of 3 videos" in page and ">v2<" not in page
    assert page.count("data:image/jpeg") == 1 and "2.0 s" in page
    assert len(re.findall(r"--w:[\d.]+", page)) == 2 * 3  # comments and steps
    share = np.mean([row["opinion"] == written[0]["opinion"] for row in written])
    assert f"{written[0]['opinion']} {share:.0%}" in page

    api.extract(videos, tmp_path / "features", mine / "means.onnx")
    predict(rows, features=tmp_path / "features")
    bare = (tmp_path / "report.html").read_text()
    assert re.findall(r"--w:[\d.]+", bare) == re.findall(r"--w:[\d.]+", page)
    assert "data:image" not in bare


def test_bars_keep_the_time_of_each_weight():
    weights = np.zeros(180)
    weights[72:74], weights[144:] = (1, 3), 9  # the video ends at step 144
    assert report._bars(weights, 144) == [0] * 24 + [1] + [0] * 23
    assert report._bars(weights, 2) == [0, 0]


def test_only_weights_of_another_shape_start_fresh(mine, model, tmp_path, caplog):
    caplog.set_level("INFO", "csmv_jax")
    wider = made_up.write_model(tmp_path / "m.onnx", shape=(1, 16, 3, 5, 5), axes=(1, 2))
    changes = {"data.source": mine, "data.backbone": wider, "model.text_encoder": "roberta-base"}
    task = Task(config(init_from=mine / "run", **changes))
    given = task.pretrained_weights()
    assert task.assets["feature_width"] == 5 and task.text_model.name == "scratch"
    earlier = random_weights(ModelSpec(model.task, Devices()))
    del earlier["multi_scale.projection.kernel"]
    np.testing.assert_equal(given, earlier)
    assert re.search(r"1 of \d+ weights .* fresh:\s+multi_scale.projection.kernel", caplog.text)
    with pytest.raises(InputError, match=r"init_from: .* is not a workdir"):
        api.train(config(init_from=tmp_path / "none", **changes), tmp_path / "run")


@pytest.mark.slow
@pytest.mark.long
def test_bare_videos_to_predictions_with_the_real_siglip(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    made_up.write_project(source := tmp_path / "mine")
    changes = {"data.source": source, "train.log_every": 1}
    scores = api.train(config(**changes), first := tmp_path / "first")["test"]
    assert scores["opinion_micro_f1"] == 1 and "emotion_micro_f1" not in scores
    extractor = json.loads((first / "assets.json").read_text())["extractor"]
    assert (extractor["name"], extractor["width"]) == ("google/siglip-base-patch16-224", 768)

    # A second run starts from the first, and outlives it.
    changes |= {"init_from": first}
    api.train(config(**changes, **{"train.steps": 2}), tmp_path / "run")
    assert losses(tmp_path / "run")[0][1] < 0.1 < 0.9 < losses(first)[0][1]
    shutil.rmtree(first)
    api.train(config(**changes, **{"train.steps": 4}), tmp_path / "run")
    assert [step for step, _ in losses(tmp_path / "run")] == [1, 2, 3, 4]

    for name, colour in made_up.COLOURS.items():  # new videos, longer than the model takes
        made_up.write_video(tmp_path / f"new/{name}.mp4", [np.add(colour, 5)] * 96)
    (tmp_path / "in.json").write_text(json.dumps(about("red", "green", "blue", "gone")))
    names = {"workdir": "run", "comments": "in.json", "videos": "new", "output": "out.jsonl"}
    with pytest.raises(InputError, match="1 of 4 videos"):
        api.predict(**{flag: tmp_path / name for flag, name in names.items()})
    opinions = [row["opinion"] for row in read_lines(tmp_path / "out.jsonl")]
    assert opinions == ["negative", "positive", "neutral", None]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_is_nearly_flat_in_the_number_of_comments(mine, tmp_path):
    code = """
import re, sys
from csmv_jax.predict import labelling
from videotext import api
labelling._BATCH = 600
for table in sys.argv[5:]:
    api.predict(sys.argv[1], table, sys.argv[2], videos=sys.argv[3], report=sys.argv[4])
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    tables = {count: tmp_path / f"{count}.csv" for count in (600, 6_000)}
    for count, path in tables.items():  # in memory, the longer's rows would take 240 MB
        with path.open("w") as file:
            file.write("video_id,comment,note\n")
            file.writelines(f"v{n % 12},look,{n:040000}\n" for n in range(count))
    paths = (mine / "run", tmp_path / "out.jsonl", mine / "videos", tmp_path / "report.html")
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *paths, *tables.values()], cwd=ROOT
    )
    short_kb, long_kb = map(int, printed.split())
    print("peak memory, kB:", short_kb, long_kb)
    assert long_kb - short_kb < 100_000
    assert (tmp_path / "report.html").stat().st_size < 300_000
