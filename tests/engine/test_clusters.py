"""Which GPUs a Slurm task takes, and where several processes keep their compiled steps."""

import os
import subprocess
import sys
from unittest import mock

import jax
import pytest
from etils import epath

from tests import support
from videotext.engine import hosts, runtime


def slurm(visible, tasks_by_node, place, node=0, **more):
    step = {"STEP_TASKS_PER_NODE": tasks_by_node, "LOCALID": place, "NODEID": node} | more
    return {"CUDA_VISIBLE_DEVICES": visible} | {f"SLURM_{k}": str(x) for k, x in step.items()}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        # Each task sees only its own GPUs, which CUDA numbers from 0.
        (slurm("0", "4(x2)", 3, GPUS_PER_TASK=1), [0]),
        (slurm("3", "4(x2)", 3), [0]),
        (slurm("2,3", "2", 1, GPUS_PER_TASK="a100:2"), [0, 1]),
        (slurm("0,1", "2", 1, TRES_PER_TASK="cpu=8,gres/gpu:2080=2"), [0, 1]),
        (slurm("0,1", "2", 1, GPUS_ON_NODE=4), [0, 1]),
        # The tasks of a node all see its GPUs.
        (slurm("0,1,2,3", "1(x2)", 0, node=1, GPUS_ON_NODE=4), [0, 1, 2, 3]),
        (slurm("0,1,2,3", "4", 2, GPUS_ON_NODE=4), [2]),
        (slurm("0,1,2,3", "4", 2, GPUS_PER_TASK=1), [2]),  # with --gpu-bind=none
        (slurm("GPU-a,GPU-b,GPU-c,GPU-d", "4(x2),2", 1, node=2), [2, 3]),
        (slurm("", "1", 0) | {"ROCR_VISIBLE_DEVICES": "0,1"}, [0, 1]),
        # The choice is left to JAX.
        (slurm("0,1", "1", 0) | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        (slurm("0,1", "1", 0) | {"OMPI_COMM_WORLD_RANK": "1"}, None),
        (slurm("", "4", 1), None),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, None),
    ],
)
def test_a_slurm_task_takes_its_own_gpus(environment, expected):
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch("jax.distributed.initialize", autospec=True) as initialize,
        mock.patch.object(jax.config, "update"),
    ):
        hosts.join()
    assert initialize.call_args.kwargs["local_device_ids"] == expected


@pytest.mark.parametrize(
    ("named", "processes", "expected"),
    [(None, 2, "gs://bucket/run/compiled"), ("/mine", 2, "/mine"), (None, 1, "{own}/jax")],
)
def test_only_several_processes_move_a_cache_that_nobody_named(named, processes, expected):
    values = {"jax_compilation_cache_dir": named}
    config = mock.Mock(values=values, update=values.__setitem__)
    with (
        mock.patch.object(
            runtime, "jax", mock.Mock(config=config, process_count=lambda: processes)
        ),
        mock.patch.multiple(runtime, compilation_cache=mock.Mock(), _own_cache=None),
    ):
        runtime.keep_compilations()
        runtime.share_compilations(epath.Path("gs://bucket/run"))
        runtime.keep_compilations()
    assert values["jax_compilation_cache_dir"] == expected.format(own=os.environ["VIDEOTEXT_CACHE"])


_COMPILE = """
import sys, jax, numpy as np
from etils import epath
from jax._src import cache_key
from jax.experimental import multihost_utils
from videotext.engine import hosts, runtime
# JAX describes a cluster of CPUs differently in each process, which would give each its own keys.
cache_key._hash_accelerator_config = lambda *_: None
hosts.join(sys.argv[1], 2, int(sys.argv[2]))
runtime.keep_compilations()
hosts.wait_for_all()
runtime.share_compilations(epath.Path(sys.argv[3]))
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
assert multihost_utils.process_allgather(np.ones(5)).sum() == 10
print(events.count("/jax/compilation_cache/cache_hits"))
"""


@pytest.mark.slow
def test_a_second_host_finds_what_the_first_compiled(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    for _ in range(2):
        words = [sys.executable, "-c", _COMPILE, f"127.0.0.1:{support.free_port()}"]
        pair = [
            subprocess.Popen(
                [*words, str(n), tmp_path / "run"],
                env=os.environ | {"VIDEOTEXT_CACHE": str(tmp_path / f"disk{n}")},
                stdout=subprocess.PIPE,
            )
            for n in range(2)
        ]
        hits = [process.communicate(timeout=300)[0].split()[-1] for process in pair]
    assert hits == [b"1", b"1"]
