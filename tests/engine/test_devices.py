"""One config on one device, on eight, fully sharded, and sharded over two processes."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests import support
from tests.support import ROOT, finish, flags, losses, start_pair, wait_for_step
from tfds_builders import csmv, m4_vitevqa
from videotext import api
from videotext.configs import load_config
from videotext.engine.hosts import HEARTBEAT_SECONDS
from videotext.engine.workdir import Workdir

pytestmark = pytest.mark.slow

# Ten examples do not divide among four or eight devices, so some rows are masked.
SHORT = {
    "train.steps": 20,
    "train.batch_size": 10,
    "train.log_every": 1,
    "train.checkpoint_every": 10,
    "train.eval_every": 20,
    "train.eval_batch_size": 8,
    "train.dropout": False,
}
EIGHT = {"JAX_NUM_CPU_DEVICES": "8"}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def train(layout, model, overrides, workdir):
    if layout == "one":
        api.train(load_config(f"configs/{model}.py", overrides), workdir)
        return
    mesh = {"mesh.fsdp": {"eight": 1, "sharded": 8, "pair": -1}[layout]}
    words = [f"--config=configs/{model}.py", *flags(overrides | mesh), f"--workdir={workdir}"]
    with pytest.MonkeyPatch.context() as patch:
        if layout == "pair":  # so that it chooses where to keep its compiled steps
            patch.delenv("JAX_COMPILATION_CACHE_DIR")
        started = start_pair(*words) if layout == "pair" else [support.start(*words, env=EIGHT)]
    statuses, outputs = zip(*map(finish, started), strict=True)
    assert not any(statuses), outputs
    assert [n for n, output in enumerate(outputs) if "Report: " in output] == [0]


@pytest.fixture(scope="module", params=["text_only", long("vc_csa"), long("t5_vitevqa")])
def runs(request, tmp_path_factory):
    model, folder = request.param, tmp_path_factory.mktemp(request.param)
    (m4_vitevqa if model == "t5_vitevqa" else csmv).write_demo(folder / "source", videos=43)
    overrides = SHORT | {"data.source": folder / "source"}

    @functools.cache
    def run(layout):
        train(layout, model, overrides, folder / layout)
        return folder / layout

    run.model, run.overrides = model, overrides
    return run


def results(workdir):
    return json.loads((workdir / "results.json").read_text())


def answers(workdir):
    rows = json.loads((workdir / "predictions/test.json").read_text())
    return [{name: x for name, x in row.items() if name != "confidence"} for row in rows]


@pytest.mark.parametrize("layout", [long("eight"), long("sharded"), "pair"])
def test_losses_and_counts_are_those_of_one_device(runs, layout):
    ours, alone = np.array(losses(runs(layout))), np.array(losses(runs("one")))
    print(f"{runs.model}, {layout}: losses differ by {np.abs(ours - alone).max():.1e}")
    assert len(ours) == 20
    np.testing.assert_allclose(ours, alone, atol=1e-4, rtol=0)
    for split in ("validation", "test"):
        assert results(runs(layout))[split]["examples"] == results(runs("one"))[split]["examples"]
    assert answers(runs(layout)) == answers(runs("one"))


def test_several_processes_keep_their_steps_in_the_workdir(runs):
    assert list(runs("pair").glob("compiled/jit_train-*"))


@pytest.mark.parametrize(
    ("saved_on", "resumed_on"),
    [long("sharded", "one"), ("pair", "one"), long("one", "sharded"), long("one", "pair")],
)
def test_a_checkpoint_resumes_and_predicts_on_other_devices(runs, saved_on, resumed_on, tmp_path):
    workdir = shutil.copytree(runs(saved_on), tmp_path / "run")
    if resumed_on == "one":
        assert api.evaluate(workdir) == pytest.approx(results(runs(saved_on))["test"])
    shutil.rmtree(workdir / "checkpoints/20")
    train(resumed_on, runs.model, runs.overrides, workdir)
    assert losses(workdir)[:10] == losses(runs(saved_on))[:10]
    np.testing.assert_allclose(losses(workdir), losses(runs("one")), atol=1e-4, rtol=0)
    assert answers(workdir) == answers(runs("one"))


SHARE_OF_THE_STATE = """
import sys, jax
from videotext import loading
from videotext.engine import devices, model_spec, optimizer, workdir
from videotext.settings import MeshSettings
folder, mesh = workdir.Workdir(sys.argv[1]), devices.Devices(MeshSettings(fsdp=8))
shapes = optimizer.abstract_state(model_spec.ModelSpec(loading.open_task(folder), mesh), mesh)
arrays = jax.tree.leaves(folder.checkpoints.resume(shapes)[0])
print(sum(x.addressable_shards[0].data.nbytes for x in arrays) / sum(x.nbytes for x in arrays))
"""


def test_fully_sharded_a_device_holds_an_eighth_of_the_state(runs):
    command = [sys.executable, "-c", SHARE_OF_THE_STATE, runs("one")]
    share = float(subprocess.check_output(command, env=os.environ | EIGHT, cwd=ROOT))
    print(f"{runs.model}: a device holds {share:.4f} of the state")
    assert 0.125 <= share < 0.13


@pytest.mark.parametrize("victim", [1, long(0)])
def test_a_pair_survives_a_death_and_a_preemption(small_csmv, tmp_path, victim):
    # So short a run compiles one shape, and its many saves leave the time to stop it.
    schedule = {"train.steps": 64, "train.eval_every": 64, "train.checkpoint_every": 4}
    words = [
        "--config=configs/text_only.py",
        *flags(small_csmv | schedule),
        f"--workdir={tmp_path}",
    ]
    processes = start_pair(*words, devices=1)
    wait_for_step(processes[0], tmp_path, 10)  # The save of step 8 has waited for that of 4.
    processes[victim].kill()
    statuses = [finish(process, timeout=2 * HEARTBEAT_SECONDS)[0] for process in processes]
    assert all(statuses)
    before = losses(tmp_path)

    processes = start_pair(*words, devices=1)
    wait_for_step(processes[0], tmp_path, len(before) + 1)
    processes[1].terminate()
    (status, output), (other_status, _) = map(finish, processes)
    assert status == other_status == 128 + signal.SIGTERM and "Stopped and saved" in output
    assert "Resuming from step" in output
    after = losses(tmp_path)
    assert after[: len(before)] == before  # with the steps since the checkpoint trained again
    assert Workdir(tmp_path).checkpoints.steps()[0] == after[-1][0] == len(after)


@pytest.mark.parametrize(("kills", "steps"), [(1, 60), long(4, 200)])
def test_sigkill_changes_nothing(small_csmv, kills, steps):
    script = [sys.executable, ROOT / "scripts/kill_and_resume.py", f"--kills={kills}", "--"]
    schedule = {"train.steps": steps, "train.eval_every": 35}
    words = ["--config=configs/text_only.py", *flags(small_csmv | schedule)]
    outcome = json.loads(subprocess.check_output([*script, *words]))
    assert outcome["kills_in_a_save"] >= 1
    assert outcome["same_weights"] and outcome["same_steps_and_losses"] and outcome["same_results"]


def test_hosts_that_do_not_share_the_workdir_are_refused(small_csmv, tmp_path):
    words = ["--config=configs/text_only.py", *flags(small_csmv), "--num_processes=2"]
    words.append(f"--coordinator=127.0.0.1:{support.free_port()}")
    pair = [support.start(*words, f"--process_id={n}", f"--workdir={tmp_path}/{n}") for n in (0, 1)]
    statuses, outputs = zip(*map(finish, pair), strict=True)
    assert all(statuses) and "do not all see" in "".join(outputs)
