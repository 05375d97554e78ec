import platform
import subprocess
import sys

import jax
import numpy as np
import pytest

from tests.support import ROOT
from videotext.engine import heap, steps
from videotext.engine.devices import Devices
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir, checkpoints
from videotext.engine.workdir.checkpoints import Progress

_FREES_A_SAVE = """
import numpy as np, psutil
from videotext.engine import heap
heap.keep_freed_memory()
keeper, resident = heap.Keeper(), lambda: psutil.Process().memory_info().rss
keeper.before_step()
start = resident()
copy = np.ones(3 * heap.LARGE, np.uint8)
keeper.before_step()
del copy
kept = resident()
keeper.before_step()
print((kept - start) / heap.LARGE, (resident() - start) / heap.LARGE)
np.ones(3 * heap.LARGE, np.uint8)
for scratch in (None, "of another shape"):
    keeper.before_step(scratch)
    print((resident() - start) / heap.LARGE)
np.empty(20 * heap.LARGE, np.uint8)  # over 2 GB, and never touched
print(psutil.Process().memory_info().data / heap.LARGE)
"""

_LISTS_ARENAS = """
import ctypes
from videotext import api, configs
configs.load_config("configs/vc_csa.py:identity")
import pyarrow
from videotext.engine import loop, runtime
runtime.configure()
ctypes.CDLL(None).malloc_stats()
"""

needs_glibc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or platform.libc_ver()[1] < "2.33", reason="needs glibc 2.33"
)


@needs_glibc
def test_a_run_starts_with_one_arena():
    command, env = [sys.executable, "-c", _LISTS_ARENAS], {"JAX_PLATFORMS": "cpu"}
    found = subprocess.check_output(command, cwd=ROOT, env=env, stderr=subprocess.STDOUT, text=True)
    assert [line for line in found.splitlines() if line.startswith("Arena")] == ["Arena 0:"]


@needs_glibc
def test_what_a_save_or_another_shape_freed_goes_back_to_the_system_before_the_next_step():
    found = subprocess.check_output([sys.executable, "-c", _FREES_A_SAVE], cwd=ROOT, env={})
    kept, left, for_the_same, for_another, reserved = map(float, found.split())
    assert kept > 2.9 and left < 0.1
    assert for_the_same > 2.9 and for_another < 0.1
    assert reserved > 20


def test_a_rare_shape_of_a_large_step_computes_the_same(monkeypatch):
    monkeypatch.setattr(heap, "LARGE", 16)
    monkeypatch.setattr(heap, "_glibc", None)
    weights = np.eye(64, dtype=np.float32) * 2
    jitted = jax.jit(lambda weights, x: x @ weights @ weights @ weights)
    step = steps.Step(jitted, weights, (), Devices(), "float32")
    step.options_for_rare_shapes = steps.LEAST_SCRATCH
    for rows in (32, 48):
        x = np.arange(rows * 64, dtype=np.float32).reshape(rows, 64)
        np.testing.assert_array_equal(step(weights, jax.device_put(x)), 8 * x)
    assert step._heap and len(step.programs) == 2


def test_a_heavy_evaluation_makes_way_for_training_and_comes_back(monkeypatch):
    monkeypatch.setattr(steps, "HEAVY", 16)
    monkeypatch.setattr(jax, "clear_caches", lambda: None)  # later tests would trace all again
    weights, x = np.eye(4, dtype=np.float32) * 2, jax.device_put(np.ones((1, 4), np.float32))
    training, evaluation = (
        steps.Step(jax.jit(lambda weights, x: x @ weights), weights, (), Devices(), "float32")
        for _ in range(2)
    )
    training.trains = True
    evaluation.compile(None, [])
    for _ in range(2):
        np.testing.assert_array_equal(evaluation(weights, x), 2 * x)
        assert evaluation.programs
        training(weights, x)
        assert training.programs and not evaluation.programs


def test_a_state_that_borrowed_numpys_memory_is_updated_in_place():
    room = np.ones(1024 + 16, np.float32)
    start = -room.ctypes.data % 64 // 4  # so aligned, it is borrowed and not copied
    borrowed = jax.device_put(room[start : start + 1024])
    moved = steps._moved_to_xla(borrowed)
    place = moved.unsafe_buffer_pointer()
    doubled = jax.jit(lambda x: 2 * x, donate_argnums=0)(moved)
    assert borrowed.is_deleted() and doubled.unsafe_buffer_pointer() == place
    np.testing.assert_array_equal(doubled, 2)


def test_a_large_state_is_written_at_once_and_restored_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LARGE_STATE", 0)
    rng, folder = np.random.default_rng(0), Workdir(tmp_path).checkpoints
    for step in (1, 2, 3):
        weights = jax.device_put({f"w{n}": rng.random((n, 300), np.float32) for n in range(1, 9)})
        folder.save(TrainState(weights, weights, {}, {}), Progress(step))
        assert folder.steps()[0] == step
    shapes = {
        name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding)
        for name, x in weights.items()
    }
    jax.tree.map(np.testing.assert_array_equal, folder.best_weights(shapes)[0], weights)
    assert checkpoints._inspect(weights)[0] == checkpoints._inspect_on_devices(weights)[0]
