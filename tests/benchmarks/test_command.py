"""The benchmark's clocks, its verdicts, and the command that drives them."""

import json
import os
import subprocess
import sys

import jax
import pytest

from benchmarks import __main__ as command
from benchmarks import compiles, jobs, measuring, verdicts
from benchmarks.options import Options
from tests.support import ROOT


def test_the_warm_up_is_left_out_of_the_rates(monkeypatch):
    monkeypatch.setattr(
        measuring.time, "perf_counter", iter([0, 50, 60, 61, 70, 72, 80, 84]).__next__
    )
    found = measuring.time_each(iter([1, 8, 8, 8]), 3)
    assert (found["warm_up_seconds"], found["median"], found["spread"]) == (50, 4, 1.5)
    assert measuring.summary([2.0], [8])["spread"] is None


def test_each_new_program_is_seen_once():
    @jax.jit
    def double(x):
        return 2 * x

    with compiles.watching() as seen:
        for x in (1.0, 2.0, 3):
            double(x)
    double(True)
    assert seen.programs == ["jit(double)"] * 2 and seen.seconds > 0
    assert compiles.Compiles(spans=[(1, 5), (2, 3), (4, 6), (8, 9)]).seconds == 6


def test_our_fastest_is_held_against_the_fastest_peer_and_float32_against_the_matrix_rate():
    medians = {
        "matrix_rate/xla": 300e9,
        "matrix_rate/pytorch": 100e9,
        "sentiment_scoring/ours": 50,
        "sentiment_scoring/ours_int8": 90,
        "sentiment_scoring/published": 1,
        "sentiment_scoring/careful": 10,
        "sentiment_scoring/careful_int8": 60,
        "sentiment_scoring/compiled": 20,
        "qa_training/m4c": 1,
    }
    rows = verdicts.speed({job: {"median": median} for job, median in medians.items()})
    assert [(row["value"], row["met"]) for row in rows] == [(1.5, True), (50, True), (0.5, False)]


def test_a_gpu_has_a_compiled_peer_and_no_int8():
    (heat, _) = jobs.choose(["sentiment_scoring"], False, Options(on_gpu=True), set(), [])
    names = {job.contestant for job in heat}
    assert "compiled" in names and not any("int8" in name for name in names)


class FakeJobs:
    """In place of the processes: every job gives one rate, and outputs that can be set."""

    def __init__(self, monkeypatch, output):
        self.output, self.results = output, {}
        monkeypatch.setattr(jobs, "run", self._run_heat)
        monkeypatch.setattr(command, "cpu_features", lambda: {"avx512_bf16"})
        monkeypatch.setenv("JAX_PLATFORMS", "cpu")

    def _run_heat(self, heat, options):
        return {job.name: self._run(job, options) for job in heat}

    def _run(self, job, options):
        self.ran.append(job.name)
        memory = {"peak_host_bytes": 1, "peak_device_bytes": None}
        facts = {"device": "cpu", "compile_seconds": None, "job_seconds": 1, "outputs": [0.5]}
        return measuring.summary([1], [1]) | memory | facts | self.results.get(job.name, {})

    def main(self, *words):
        self.ran = []
        return command.main([f"--output={self.output}", "--rows=sentiment_scoring", *words])


@pytest.fixture
def fake(monkeypatch, tmp_path):
    return FakeJobs(monkeypatch, tmp_path / "results.json")


def test_a_failed_job_is_reported_and_alone_is_run_on_resuming(fake, capsys):
    fake.results = {"sentiment_scoring/careful": {"error": "exit status -9"}}
    assert fake.main() == 1
    assert "sentiment_scoring/careful FAILED: exit status -9" in capsys.readouterr().out
    fake.results = {}
    assert fake.main("--resume") == 0
    assert fake.ran == ["matrix_rate/xla", "matrix_rate/pytorch", "sentiment_scoring/careful"]
    assert fake.main("--resume") == 0 and fake.ran == []


def test_our_side_can_be_timed_again_against_the_kept_baselines(fake):
    fake.main()
    fake.results = {"sentiment_scoring/ours": {"median": 40}}
    assert fake.main("--rerun", "ours") == 0 and fake.ran[2:] == [
        f"sentiment_scoring/ours{suffix}" for suffix in ("", "_bfloat16", "_int8")
    ]
    assert [row["value"] for row in json.loads(fake.output.read_text())["speed"][:2]] == [40, 40]
    fake.main("--resume", "--torch-compile")
    assert fake.ran[2:] == ["sentiment_scoring/compiled"]


def test_results_of_another_workload_are_not_resumed(fake, capsys):
    fake.main()
    assert fake.main("--resume", "--scored-comments=5") == 2 and fake.ran == []
    assert "scored_comments was" in capsys.readouterr().err


def test_unlike_outputs_fail_the_run(fake):
    fake.results = {"sentiment_scoring/ours": {"outputs": [0.501]}}
    assert fake.main() == 1


@pytest.mark.slow
@pytest.mark.long
def test_a_tiny_run_fills_every_row(tmp_path):
    output = tmp_path / "results.json"
    sizes = ["--repeats=1", "--scored-comments=60", "--predicted-comments=100", "--questions=4"]
    words = [sys.executable, "-m", "benchmarks", "--tiny", *sizes, f"--output={output}"]
    quick_compiler = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(words, cwd=ROOT, env=quick_compiler, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    report = json.loads(output.read_text())
    assert [len(report[kind]) for kind in ("speed", "economy", "agreement")] == [
        10,
        12,
        6 if "bf16" in report["machine"]["features"] else 4,
    ]
    assert all(row["value"] > 0 and row["name"] in done.stdout for row in report["speed"])
    first, second = (report["jobs"][f"whole_runs/{n}_start"] for n in ("first", "second"))
    assert 2 <= first["step_programs"] <= 12 and first["late_step_programs"] == 0
    assert first["cache_misses"] >= first["step_programs"] and second["cache_misses"] == 0
