"""Which GPUs a process takes, and where several processes keep their compiled steps."""

import os
import subprocess
import sys
from unittest import mock

import jax
import pytest
from etils import epath

from tests import support
from videotext.engine import hosts, runtime
from videotext.errors import InputError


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
        (slurm("", "4", 1), None),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, None),
    ],
)
def test_a_slurm_task_takes_its_own_gpus(environment, expected):
    assert joined(environment).kwargs["local_device_ids"] == expected


def joined(environment, *arguments):
    """What JAX is given on a host with four GPUs."""
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch("jax.distributed.initialize", autospec=True) as initialize,
        mock.patch.object(jax.config, "update"),
        mock.patch("glob.glob", return_value=[f"/dev/nvidia{n}" for n in range(4)]),
    ):
        hosts.join(*arguments)
    return initialize.call_args


_RANKS = {"SIZE": "8", "RANK": "6", "LOCAL_SIZE": "4", "LOCAL_RANK": "2"}
OPEN_MPI = {f"OMPI_COMM_WORLD_{name}": value for name, value in _RANKS.items()}


@pytest.mark.parametrize(
    ("environment", "arguments", "gpus"),
    [
        (OPEN_MPI, ["first:1"], [2]),
        (OPEN_MPI, ["localhost:1"], [2]),
        (OPEN_MPI | {"JAX_COORDINATOR_ADDRESS": "first:1"}, [], [2]),
        (OPEN_MPI | {"OMPI_MCA_orte_hnp_uri": "of Open MPI 4"}, [], [2]),
        (OPEN_MPI | slurm("0,1,2,3", "1", 0), ["first:1"], [2]),
        (OPEN_MPI | {"CUDA_VISIBLE_DEVICES": "2"}, ["first:1"], [0]),
        (OPEN_MPI | {"JAX_LOCAL_DEVICE_IDS": "3"}, ["first:1"], None),
    ],
)
def test_open_mpi_numbers_the_processes_and_each_takes_one_gpu(environment, arguments, gpus):
    call = joined(environment, *arguments)
    assert (call.args[1:], call.kwargs["local_device_ids"]) == ((8, 6), gpus)


def test_open_mpi_5_is_told_to_name_the_coordinator():
    with pytest.raises(InputError, match="--coordinator=HOST:PORT"):
        joined(OPEN_MPI)


@pytest.mark.parametrize(
    ("environment", "coordinator", "gpus"),
    [
        ({}, "localhost:1", [2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "2,3"}, "localhost:1", None),
        ({}, "first:1", None),
    ],
)
def test_processes_numbered_by_hand_share_the_gpus_of_one_host(environment, coordinator, gpus):
    assert joined(environment, coordinator, 2, 1).kwargs["local_device_ids"] == gpus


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
