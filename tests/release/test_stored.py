"""What users stored with the release opens whole, and gives what it gave then."""

import json
import shutil
from pathlib import Path

import jax
import pytest

from tests.release import uses
from tests.release.comparing import assert_holds
from tests.support import flags, launch
from videotext import api
from vitevqa_jax.ocr import Reading


@pytest.fixture(scope="module", autouse=True)
def quick_compiles():
    """These programs run too briefly to repay their optimisation."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def expected(request, tmp_path):
    """Works in a fresh copy of the archive, and gives the release's results."""
    uses.unpack(tmp_path, moved=getattr(request, "param", "") == "moved")
    with uses.inside(tmp_path):
        yield uses.read_json("expected.json")


moved = pytest.mark.parametrize("expected", ["moved"], indirect=True)


def stamps(folder, *patterns):
    """They change if such a file is added, or written again."""
    paths = [path for pattern in patterns for path in Path(folder).rglob(pattern)]
    assert paths
    return {path: path.stat().st_mtime_ns for path in paths}


def prepared():
    return stamps("prepared", "*.parquet*", "*.array_record*", "*.npy")


@pytest.mark.slow
@pytest.mark.parametrize("name", uses.STOPPED)
def test_a_stopped_run_resumes(expected, name):
    before, config = prepared(), uses.read_json(f"runs/{name}/config.json")
    assert_holds(expected["resume"][name], uses.resume(name))
    assert_holds(config, uses.read_json(f"runs/{name}/config.json"), tolerance=0)
    assert prepared() == before


@pytest.mark.slow
def test_the_same_command_resumes_a_run_that_took_the_releases_defaults(expected):
    run, config = uses.RUNS["custom"], uses.read_json("runs/custom/config.json")
    words = (f"--config={run.spec}", *flags(run.overrides), "--workdir=runs/custom")
    launch(*words, env={"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"})
    assert_holds(expected["resume"]["custom"]["written"], uses.written("custom"))
    assert_holds(config, uses.read_json("runs/custom/config.json"), tolerance=0)


@pytest.mark.slow
@moved
@pytest.mark.parametrize("name", uses.RUNS)
def test_a_run_is_evaluated_where_its_source_is_gone(expected, name):
    assert_holds(expected["evaluate"][name], uses.evaluate(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", uses.PREDICTING)
def test_a_run_predicts_without_its_data_or_encoder_and_hits_the_feature_cache(expected, name):
    shutil.rmtree("prepared")
    shutil.rmtree("encoder")
    before = stamps("cache", "*.npy")
    assert_holds(expected["predict"][name], uses.predict(name))
    assert stamps("cache", "*.npy") == before


@pytest.mark.slow
def test_a_run_answers_about_a_video(expected):
    shutil.rmtree("prepared")
    # The video is read again, and a better reader may move a box.
    assert_holds(expected["ask"], uses.ask(), tolerance=0.05)


@pytest.mark.parametrize("name", uses.SOURCES)
@pytest.mark.parametrize("source", ["there", "gone"])
def test_prepared_data_opens_without_being_rebuilt(expected, name, source):
    before = prepared()
    if source == "gone":
        shutil.rmtree(uses.SOURCES[name])
    assert_holds(expected["data"][name], uses.open_data(name, uses.SOURCES[name]), tolerance=0)
    assert prepared() == before


@pytest.mark.parametrize("name", [name for name in uses.SOURCES if name.startswith("csmv")])
def test_comments_prepared_again_keep_the_fingerprint_that_runs_know_them_by(expected, name):
    shutil.rmtree("prepared")
    before = stamps("cache", "*.npy")
    assert_holds(expected["data"][name], uses.open_data(name, uses.SOURCES[name]), tolerance=0)
    assert stamps("cache", "*.npy") == before


@pytest.mark.parametrize("kind", uses.BACKBONES)
def test_extracting_again_redoes_nothing(expected, kind):
    before = stamps("features", "*.npy")
    assert_holds(expected["extract"][kind], uses.extract(kind, f"features/{kind}"))
    assert stamps("features", "*.npy") == before


@pytest.mark.parametrize("kind", uses.BACKBONES)
def test_an_extractor_keeps_its_digest_and_its_features(expected, kind):
    shutil.rmtree("cache")
    assert_holds(expected["extract"][kind], uses.extract(kind, "afresh"), tolerance=3e-4)


def test_the_tracks_that_read_wrote_are_read_back(expected):
    stored = uses.read_json("tracks.json")
    assert stored.pop("format") == 1 and stored["tracks"]
    assert_holds(stored, Reading.from_json(uses.read_json("tracks.json")).to_json(), tolerance=0)


def test_the_folder_that_read_wrote_is_prepared(expected):
    assert_holds(expected["read"], uses.prepare_what_was_read())


def test_stored_answers_are_scored(expected):
    answers = uses.read_json("runs/signs/predictions/test.json")
    asked = {row["question_id"] for row in answers}
    rows = uses.read_json("signs/questions.json")["data"]
    Path("asked.json").write_text(json.dumps([row for row in rows if row["question_id"] in asked]))
    scores = api.score("asked.json", "runs/signs/predictions/test.json")
    stored = uses.read_json("runs/signs/results.json")["test"]
    assert_holds({key: stored[key] for key in ("examples", "accuracy", "anls")}, scores)
