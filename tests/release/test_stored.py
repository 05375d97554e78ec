"""What users stored with each release opens whole, and gives what it gave then.

Each test works in a fresh copy of the archive that holds `name`. Choose a run with `-k NAME`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.release import uses
from tests.release.comparing import assert_holds
from tests.support import flags, launch
from videotext import api
from vitevqa_jax.ocr import Reading

slow, long = pytest.mark.slow, pytest.mark.long

# The first release's results name the data of its runs by dataset.
DATASETS = {"vc_csa": "csmv_demo", "custom": "csmv_custom/videos"}
DATASETS |= {"t5_vitevqa": "m4_vitevqa_demo", "signs": "m4_vitevqa/custom"}


@pytest.fixture
def gone():
    return None


@pytest.fixture
def expected(name, gone, tmp_path):
    """The release's results. What is `gone` is the source, the prepared data, or every path."""
    uses.unpack(uses.archive_of(name), tmp_path, moved=gone == "paths")
    with uses.inside(tmp_path):
        if gone == "source":
            Path(uses.RUNS[name].overrides["data.source"]).rename("elsewhere")
        elif gone == "prepared":
            shutil.rmtree("prepared")
        yield uses.read_json("expected.json")


def named(*names):
    return pytest.mark.parametrize("name", names)


def stamps(folder, *patterns):
    """They change if such a file is added, or written again."""
    paths = [path for pattern in patterns for path in Path(folder).rglob(pattern)]
    assert paths
    return {path: path.stat().st_mtime_ns for path in paths}


def prepared():
    return stamps("prepared", "*.parquet*", "*.array_record*", "*.npy")


@slow
@pytest.mark.parametrize(
    ("name", "gone"),
    [(name, None) for name in uses.STOPPED]
    + [("legacy", "source")]
    + [pytest.param(name, "source", marks=long) for name in uses.STOPPED if name != "legacy"],
)
def test_a_stopped_run_resumes(expected, name):
    before, config = prepared(), uses.read_json(f"runs/{name}/config.json")
    assert_holds(expected["resume"][name], uses.resume(name))
    assert_holds(config, uses.read_json(f"runs/{name}/config.json"), tolerance=0)
    assert prepared() == before


@slow
@long
@named("custom", "sheet")
def test_the_same_command_line_resumes(expected, name):
    run, config = uses.RUNS[name], uses.read_json(f"runs/{name}/config.json")
    launch(f"--config={run.spec}", *flags(run.overrides), f"--workdir=runs/{name}")
    assert_holds(expected["resume"][name]["written"], uses.written(name))
    assert_holds(config, uses.read_json(f"runs/{name}/config.json"), tolerance=0)


@slow
@named(*(name for name in uses.RUNS if name not in uses.STOPPED))
def test_the_command_of_a_finished_run_gives_its_scores(expected, name):
    scores = uses.read_json(f"runs/{name}/results.json")
    assert_holds(scores, uses.resume(name)["returned"])


@slow
@pytest.mark.parametrize(
    ("name", "gone"), [*((name, "paths") for name in uses.RUNS), ("tracks", "prepared")]
)
def test_a_run_is_evaluated(expected, name):
    assert_holds(expected["evaluate"][name], uses.evaluate(name))


@slow
@named(*uses.PREDICTING)
def test_a_run_predicts_without_its_data_or_encoder(expected, name):
    shutil.rmtree("prepared")
    shutil.rmtree("encoder")
    assert_holds(expected["predict"][name], uses.predict(name))


@slow
@named(*uses.EXPORTED)
def test_an_export_predicts_and_finds_its_data(expected, name):
    shutil.rmtree("runs")
    shutil.rmtree("encoder")
    assert_holds(expected["predict_export"][name], uses.predict(name, "exports"))
    assert_holds(expected["evaluate_export"][name], uses.evaluate_export(name))


@slow
@named("signs")
def test_a_run_answers_about_a_video(expected):
    shutil.rmtree("prepared")
    # The video is read again, and a better reader may move a box.
    assert_holds(expected["ask"], uses.ask(), tolerance=0.05)


@pytest.mark.parametrize("gone", [None, "source"])
@named(*(name for name in uses.RUNS if name != "context"))  # which has the data of vc_csa
def test_a_run_keeps_its_rows_and_split(expected, name):
    before = prepared()
    assert_holds(expected["data"][DATASETS.get(name, name)], uses.data_of(name), tolerance=0)
    assert prepared() == before


@pytest.mark.parametrize("gone", ["prepared"])
@named("vc_csa", "custom", "sheet", "sections", "legacy")
def test_a_run_gets_its_rows_and_split_from_the_source_again(expected, name):
    was, now = expected["data"][DATASETS.get(name, name)], uses.data_of(name)
    was["content"].pop("features", None)  # another CPU may round them otherwise
    assert_holds(was, now, tolerance=0)


@pytest.mark.parametrize("gone", ["prepared"])
@named("workbook")
def test_a_run_reads_its_source_as_its_release_did(expected, name):
    """Its release ignored the cells' formats."""
    assert_holds(expected["evaluate"][name], uses.evaluate(name))


@named(*uses.SOURCES)
def test_prepared_data_opens_without_being_rebuilt(expected, name):
    before = prepared()
    assert_holds(expected["data"][name], uses.open_data(name), tolerance=0)
    assert prepared() == before


@named("vc_csa", "sheet")  # one of each release
def test_prepared_rows_are_joined_without_being_rebuilt(expected):
    before = prepared()
    for folder in (path.parent for path in Path("prepared").rglob("source.json")):
        stored = tfds.builder_from_directory(folder)
        root = folder.parents[stored.info.full_name.count("/")]
        config = {"config": stored.builder_config.name} if stored.builder_config else {}
        builder = tfds.builder(stored.name, data_dir=root, **config)
        whole, rows = builder.as_data_source("all"), stored.as_data_source("all")
        for example, row in zip(whole, rows, strict=True):
            np.testing.assert_equal({name: example[name] for name in row}, row)
            assert ("ocr_tokens" in example) == ("question" in row)
            assert ("features" in example) == (folder / "video_index.json").exists()
    assert prepared() == before


@pytest.mark.parametrize("gone", ["prepared"])
@named("csmv")
def test_csmv_prepared_again_keeps_its_fingerprint(expected, name):
    assert_holds(expected["data"][name], uses.open_data(name), tolerance=0)


@named(*uses.BACKBONES)
def test_a_stopped_extraction_does_only_what_is_missing(expected, name):
    Path(f"features/{name}/v0.npy").unlink()
    before = stamps("features", "*.npy")
    assert_holds(expected["extract"][name], uses.extract(name, f"features/{name}"), tolerance=3e-4)
    assert before.items() <= stamps("features", "*.npy").items()


@named(*uses.BACKBONES)
def test_an_extractor_keeps_its_digest_and_its_features(expected, name):
    shutil.rmtree("cache", ignore_errors=True)
    imagenet = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    Path("bare.json").write_text(json.dumps(imagenet))  # what the release took in its absence
    assert_holds(expected["extract"][name], uses.extract(name, "afresh"), tolerance=3e-4)


@named("signs", "tracks")
def test_the_tracks_that_read_wrote_are_read_back(expected):
    stored = uses.read_json("tracks.json")
    assert stored.pop("format") == 1 and stored["tracks"]
    assert_holds(stored, Reading.from_json(uses.read_json("tracks.json")).to_json(), tolerance=0)


@named("signs")
def test_the_folder_that_read_wrote_is_prepared(expected):
    assert_holds(expected["read"], uses.prepare_what_was_read())


@named("signs")
def test_stored_answers_are_scored(expected):
    answers = uses.read_json("runs/signs/predictions/test.json")
    asked = {row["question_id"] for row in answers}
    rows = uses.read_json("signs/questions.json")["data"]
    Path("asked.json").write_text(json.dumps([row for row in rows if row["question_id"] in asked]))
    scores = api.score("asked.json", "runs/signs/predictions/test.json")
    stored = uses.read_json("runs/signs/results.json")["test"]
    assert_holds({key: stored[key] for key in ("examples", "accuracy", "anls")}, scores)
