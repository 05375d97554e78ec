"""`launch.py check`: it passes on a sound machine, and fails on results that are wrong."""

import functools
import json
import os
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

from csmv_jax.checked_model import VC_CSA
from tests import offline, support
from videotext import api, cli
from videotext.checking import agreement, check, timing
from videotext.checking.workloads import Run
from videotext.engine.devices import Devices
from videotext.errors import InputError
from videotext.layers import attention
from vitevqa_jax.checked_model import T5_VITEVQA


@pytest.fixture(scope="module")
def run():
    return Run(agreement.workload_of(VC_CSA), Devices(), "float32")


@pytest.fixture(scope="module")
def expected(run):
    return agreement.results(run)


def test_attention_that_ignores_its_mask_breaks_even_the_widest_tolerances(expected, monkeypatch):
    mix = attention.Attention.mix
    monkeypatch.setattr(attention.Attention, "mix", lambda *given: mix(*given[:4]))
    wrong = Run(agreement.workload_of(VC_CSA), Devices(), "float32")
    found = agreement.compare(wrong, expected)
    assert not found["passed"]
    for kind in ("outputs", "gradients"):
        assert found["errors"][kind] > agreement.TOLERANCES["bfloat16"][kind]


@pytest.mark.parametrize("factor", [0, 2, np.nan])
def test_one_layers_wrong_gradient_is_named(run, expected, factor):
    assert agreement.compare(run, expected)["passed"]
    layer = "grounding.memory"
    name = next(name for name in expected.gradients if name.startswith(layer))
    planted = expected.gradients | {name: expected.gradients[name] * factor}
    found = agreement.compare(run, expected._replace(gradients=planted))
    assert not found["passed"] and found["worst_layer"] == name
    json.dumps(found, allow_nan=False)


def test_a_checkpoint_that_comes_back_changed_fails(run, monkeypatch):
    assert agreement.round_trip(run)["passed"]
    resume = agreement.Checkpoints.resume

    def changed(self, shapes):
        state, progress = resume(self, shapes)
        return state._replace(first_moment=state.second_moment), progress

    monkeypatch.setattr(agreement.Checkpoints, "resume", changed)
    assert not agreement.round_trip(run)["passed"]


def test_a_mismatch_or_a_crash_is_printed_and_written_and_the_exit_is_not_zero(
    run, expected, monkeypatch, tmp_path, capsys
):
    def runs_out(*_):
        raise MemoryError("RESOURCE_EXHAUSTED")

    planted = expected._replace(loss=expected.loss * 1.001)
    compare = agreement.compare
    monkeypatch.setattr(api, "check", functools.partial(check.check, [VC_CSA]))
    monkeypatch.setattr(check, "Run", lambda *_: run)
    monkeypatch.setattr(agreement, "compare", lambda run, _: compare(run, planted))
    monkeypatch.setattr(timing, "time_steps", runs_out)
    monkeypatch.setattr(cli, "_show_logs", lambda _: None)
    with pytest.raises(SystemExit) as stop:
        cli.main(["check", f"--output={tmp_path}/check.json"])
    report, shown = json.loads((tmp_path / "check.json").read_text()), capsys.readouterr().out
    parts = report["models"]["VC-CSA"]
    assert stop.value.code == 1 and not report["passed"]
    assert [name for name, part in parts.items() if part["passed"]] == ["checkpoint"]
    assert "FAILED  loss 1.0e-03 (0.0001)" in shown and "MemoryError: RESOURCE_EXHAUSTED" in shown


def test_an_output_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "_cpu", None)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a folder"):
        api.check(tmp_path)
    with pytest.raises(OSError, match="file"):
        api.check(tmp_path / "file" / "check.json")


def test_the_cpu_is_added_to_the_named_platform_and_does_not_stand_in_for_it(monkeypatch):
    """JAX is a mock, so that no accelerator is looked for."""
    mocked = mock.Mock(local_devices=jax.local_devices, default_backend=lambda: "gpu")
    mocked.config.values = {"jax_platforms": "cuda"}
    monkeypatch.setattr(check, "jax", mocked)
    assert check._cpu().first.platform == "cpu"
    mocked.config.update.assert_called_once_with("jax_platforms", "cuda,cpu")
    mocked.default_backend = lambda: "cpu"
    with pytest.raises(InputError, match="found no cuda device"):
        check._cpu()


@pytest.mark.parametrize(("gib", "examples"), [(11.8, [16, 8]), (30, [16, 32]), (59, [16, 64])])
def test_the_papers_batch_is_halved_to_fit_the_memory(gib, examples):
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": gib * 2**30})
    assert [timing.examples_a_device(model, gpu) for model in (VC_CSA, T5_VITEVQA)] == examples


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "batch_size", "parameters", "gflop"),
    [(VC_CSA, 16, 145e6, 225), (T5_VITEVQA, 8, 220e6, 3395)],
)
def test_the_papers_sizes_lower_for_a_gpu_and_a_tpu(model, batch_size, parameters, gflop):
    """The sizes and costs are those that `compile` gave with the pretrained encoders."""
    workload = timing.workload_of(model, "paper", batch_size)
    run = Run(workload, Devices(devices=jax.devices()[:1]), "bfloat16")
    batch = timing.usual_batches(run)[0]
    traced = run.step.trace(run.step.describe(run.examples, batch))
    for platform in ("cuda", "tpu"):
        assert "bf16" in traced.lower(lowering_platforms=(platform,)).as_text()
    assert run.spec.parameter_count == pytest.approx(parameters, rel=0.02)
    assert timing.flops_of(workload, batch) / 1e9 == pytest.approx(gflop, rel=0.15)


_ONE_MODEL = """
import functools, sys
from csmv_jax.checked_model import VC_CSA
from videotext import api, cli
from videotext.checking import agreement, check, timing
api.check = functools.partial(check.check, [VC_CSA])
agreement.TOLERANCES = {"float32": agreement.TOLERANCES["float32"]}
timing.workload_of = lambda model, _, batch, make=timing.workload_of: make(model, "tiny", batch)
cli.main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.long
def test_two_hosts_check_their_devices_together(tmp_path):
    words = [sys.executable, "-c", _ONE_MODEL, "check", "--num_processes=2"]
    words.append(f"--coordinator=127.0.0.1:{support.free_port()}")
    pair = [
        subprocess.Popen([*words, f"--process_id={n}", f"--output={tmp_path}/{n}.json"])
        for n in range(2)
    ]
    assert [process.wait(900) for process in pair] == [0, 0]
    assert [path.name for path in tmp_path.iterdir()] == ["0.json"]
    report = json.loads((tmp_path / "0.json").read_text())
    parts = report["models"]["VC-CSA"]
    assert report["passed"] and len(report["devices"]) == 2
    assert list(parts) == ["float32", "speed"] and parts["speed"]["batch_size"] == 32


@pytest.mark.slow
@pytest.mark.long
def test_a_whole_check_passes_with_no_network(tmp_path):
    words = [*offline.without_network(), *support.command("check", "--output=check.json")]
    env = os.environ | {"HF_HOME": str(tmp_path / "empty")}
    done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    report = json.loads((tmp_path / "check.json").read_text())
    assert report["passed"] and report["versions"]["jax"] == jax.__version__
    assert list(report["models"]) == ["VC-CSA", "T5-ViteVQA"] and done.stdout.count(" ok ") == 10
    for parts in report["models"].values():
        assert 0 < parts["float16"]["errors"]["outputs"] < parts["bfloat16"]["errors"]["outputs"]
        speed = parts["speed"]
        assert min(speed["share_of_matrix_rate"], speed["peak_memory_gib"]) > 0
        assert 0 <= speed["input_wait"] < 1
