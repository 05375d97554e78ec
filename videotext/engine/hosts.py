"""Several processes as one run: joining, agreeing, and stopping together on a signal."""

import contextlib
import glob
import os
import re
import secrets
import signal
import threading
import time
import types
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from etils import epath
from jax.experimental import multihost_utils

from videotext.errors import InputError
from videotext.io import terminal

HEARTBEAT_SECONDS = 30
"""A process that has been silent for this long is taken for dead, and the others exit."""
_STEPS_BETWEEN_AGREEMENTS = 10


def join(
    coordinator: str | None = None, num_processes: int | None = None, process_id: int | None = None
) -> None:
    """Joins the cluster. Without arguments, JAX finds it: a TPU slice, Slurm or Open MPI."""
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM from us
    env, coordinator = os.environ, coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
    if "OMPI_COMM_WORLD_RANK" in env:  # JAX detects only Open MPI 4 without more packages
        if not coordinator and "OMPI_MCA_orte_hnp_uri" not in env:
            raise InputError(
                "Open MPI 5 does not tell its processes where the first one is. Give them all "
                "--coordinator=HOST:PORT, with the first host's name and a free port."
            )
        num_processes = num_processes or int(env["OMPI_COMM_WORLD_SIZE"])
        process_id = int(env["OMPI_COMM_WORLD_RANK"]) if process_id is None else process_id
    on_loopback = coordinator is not None and coordinator.startswith(("localhost:", "127."))
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            local_device_ids=_own_gpus(on_loopback, num_processes or 1, process_id or 0),
            cluster_detection_method="deactivate" if on_loopback else None,
            coordinator_bind_address=coordinator if on_loopback else None,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )
    except ValueError as error:
        raise InputError(
            f"The cluster could not be joined: {error} "
            "Give --coordinator=HOST:PORT, --num_processes and --process_id."
        ) from None


def _own_gpus(on_loopback: bool, processes: int, process: int) -> list[int] | None:
    """This process's GPUs, of those that it sees; None leaves the choice to JAX."""
    env = os.environ
    if "JAX_LOCAL_DEVICE_IDS" in env:
        return None
    visible = env.get("CUDA_VISIBLE_DEVICES") or env.get("ROCR_VISIBLE_DEVICES")
    seen = len(visible.split(",") if visible else glob.glob("/dev/nvidia[0-9]*"))
    # Before Slurm, since Open MPI's processes inherit the variables of the task that started them.
    if "OMPI_COMM_WORLD_RANK" in env:
        sees_only_its_own = 0 < seen < int(env["OMPI_COMM_WORLD_LOCAL_SIZE"])
        return list(range(seen)) if sees_only_its_own else [int(env["OMPI_COMM_WORLD_LOCAL_RANK"])]
    if on_loopback:  # All are on this host. One that was given its GPUs by hand keeps them.
        return None if visible else _share(seen, processes, process) or None
    return _gpus_of_slurm_task(seen) if visible and "SLURM_STEP_TASKS_PER_NODE" in env else None


def _share(gpus: int, processes: int, place: int) -> list[int]:
    each = gpus // processes
    return list(range(place * each, (place + 1) * each))


def _gpus_of_slurm_task(seen: int) -> list[int]:
    """This task's share of the GPUs that it sees.

    JAX would take the one numbered SLURM_LOCALID. A task that sees only its own GPU has no such
    one, and a task with several would leave the others idle.
    """
    env = os.environ
    layout = env["SLURM_STEP_TASKS_PER_NODE"]  # such as 4(x2),3
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", layout)
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    tasks = by_node[int(env["SLURM_NODEID"])]
    request = f"gpu:{env.get('SLURM_GPUS_PER_TASK', '')},{env.get('SLURM_TRES_PER_TASK', '')}"
    asked = re.search(r"gpu(?::[^:=,]+)?[:=](\d+)(?:,|$)", request)  # a type may come first
    sees_only_its_own = seen < max(tasks, int(env.get("SLURM_GPUS_ON_NODE", 0))) or (
        asked and int(asked[1]) == seen
    )
    return (
        list(range(seen)) if sees_only_its_own else _share(seen, tasks, int(env["SLURM_LOCALID"]))
    )


def check_joined() -> None:
    """Refuses to run on one host of several that have not joined."""
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise InputError("This machine is one host of several. Add --distributed on all of them.")


def is_writer() -> bool:
    """Whether this is the one process that writes logs and results."""
    return jax.process_index() == 0


def on_any_host(condition: bool) -> bool:
    """Every process must call this at the same point; it returns once all of them have."""
    if jax.process_count() == 1:
        return condition
    return bool(multihost_utils.process_allgather(np.array(condition)).any())


def may_agree_at(step: int) -> bool:
    """Whether to ask all hosts after this step. Asking stalls their devices briefly."""
    return jax.process_count() == 1 or step % _STEPS_BETWEEN_AGREEMENTS == 0


def wait_for_all() -> None:
    on_any_host(False)


def check_shared(folder: epath.Path) -> None:
    """Hosts each write their shards of a checkpoint, so all must see the same folder."""
    if jax.process_count() == 1:
        return
    number = multihost_utils.broadcast_one_to_all(np.int32(secrets.randbits(31)))
    mark = folder / f".shared-{number}"
    if is_writer():
        mark.write_text("")
    wait_for_all()
    deadline = time.monotonic() + 10  # a network file system may show it late
    while not mark.exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    unseen = on_any_host(not mark.exists())
    if is_writer():
        mark.unlink()
    if unseen:
        raise InputError(
            f"The hosts do not all see {folder}. Give a --workdir in a bucket, or on a file system "
            "that they share."
        )


class StopRequest:
    """Notes SIGTERM, SIGHUP or Ctrl-C so that the run can save. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.signal = 0

    def agreed(self) -> bool:
        """Whether any host was asked to stop. All hosts must call it together."""
        return on_any_host(bool(self.signal))

    def _note(self, number: int, _: types.FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        if not (self.signal and number == signal.SIGHUP):  # a shutdown sends it after SIGTERM
            self.signal = number

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Catches the signals while the block runs."""
        before: dict[int, Any] = {}
        numbers = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup, the run goes on
            numbers.append(signal.SIGHUP)
        if threading.current_thread() is threading.main_thread():
            before = {number: signal.signal(number, self._note) for number in numbers}
        try:
            with terminal.expendable_stderr():
                yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)
