"""The benchmark's jobs, and how they are run, each in a process of its own."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measuring import TURNS, Result
from benchmarks.options import Options


@dataclasses.dataclass(frozen=True)
class Job:
    group: str
    contestant: str
    function: str  # MODULE:FUNCTION, under this package; it takes the options and `arguments`
    arguments: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    heat: str = ""  # The jobs of a heat are in memory together, and take their samples in turn.

    @property
    def name(self) -> str:
        return f"{self.group}/{self.contestant}"

    @property
    def is_pytorch(self) -> bool:
        return self.function.startswith("baselines.") or self.contestant == "pytorch"

    def is_named_by(self, word: str) -> bool:
        side = "baselines" if self.is_pytorch else "ours"
        return word in (self.name, self.group, self.contestant, side)


def _sentiment_jobs(work: str, precisions: Sequence[str]) -> list[Job]:
    group, baseline, found = f"sentiment_{work}", f"baselines.sentiment:{work}", []
    for precision in precisions:
        suffix, chosen = "" if precision == "float32" else f"_{precision}", {"precision": precision}
        heat = work if work == "scoring" else f"{work}{suffix}"
        found.append(Job(group, f"ours{suffix}", f"ours:{group}", chosen, heat))
        found.append(Job(group, f"careful{suffix}", baseline, chosen | {"careful": True}, heat))
        if precision == "bfloat16":
            compiled = chosen | {"careful": True, "compiled": True}
            found.append(Job(group, "compiled", baseline, compiled, heat))
    return [*found, Job(group, "published", baseline, {"careful": False})]


def _qa_training_jobs() -> list[Job]:
    ours, theirs, half = (
        "ours:qa_training",
        "baselines.answering:training",
        {"precision": "bfloat16"},
    )
    return [
        Job("qa_training", "ours", ours, {"precision": "float32"}, "qa"),
        Job("qa_training", "m4c", theirs, {"precision": "float32"}, "qa"),
        Job("qa_training", "ours_bfloat16", ours, half, "qa_bfloat16"),
        Job("qa_training", "m4c_bfloat16", theirs, half, "qa_bfloat16"),
        # These take the precision that suits the machine.
        Job("qa_training", "shared", ours, {"shared": True}),
        Job("qa_frozen", "ours", ours, {"frozen": True}, "frozen"),
        Job("qa_frozen", "m4c", theirs, {"frozen": True}, "frozen"),
        Job("qa_frozen", "m4c_cached", theirs, {"frozen": True, "cached": True}, "frozen"),
    ]


def _extraction_jobs() -> list[Job]:
    ours, theirs = "ours:extraction", "baselines.extraction:extraction"
    contestants: dict[str, tuple[str, dict[str, Any]]] = {
        "ours": (ours, {}),
        "ours_bfloat16": (ours, {"precision": "bfloat16"}),
        "ours_int8": (ours, {"precision": "int8"}),
        "transformers": (theirs, {}),
        "transformers_bfloat16": (theirs, {"precision": "bfloat16"}),
        "onnx": (theirs, {"onnx": True}),
        "onnx_int8": (theirs, {"onnx": True, "precision": "int8"}),
    }
    return [Job("extraction", name, *work, "extraction") for name, work in contestants.items()]


_WHOLE_RUNS = ("first_start", "second_start", "prepare_predict", "predict_few", "predict_many")
JOBS = {
    job.name: job
    for job in (
        Job("matrix_rate", "xla", "matrix_rate:xla", heat="scoring"),
        Job("matrix_rate", "pytorch", "matrix_rate:pytorch", heat="scoring"),
        *_sentiment_jobs("scoring", ("float32", "bfloat16", "int8")),
        *_sentiment_jobs("training", ("float32", "bfloat16")),
        *_extraction_jobs(),
        Job("qa_answering", "ours", "ours:qa_answering", heat="answering"),
        Job("qa_answering", "m4c", "baselines.answering:answering", heat="answering"),
        *_qa_training_jobs(),
        Job("plans", "ours", "counts:plans"),
        *(Job("whole_runs", name, f"whole_runs:{name}") for name in _WHOLE_RUNS),
    )
}
GROUPS = tuple(dict.fromkeys(job.group for job in JOBS.values()))


def choose(
    groups: list[str], torch_compile: bool, options: Options, finished: set[str], again: list[str]
) -> list[list[Job]]:
    """In heats, the jobs of these groups that are not finished, or that a word of `again` names."""
    wanted = [
        job
        for job in JOBS.values()
        if job.group in (*groups, "matrix_rate")
        and (torch_compile or options.on_gpu or job.contestant != "compiled")
        and (options.videos or job.group != "extraction")
        and not (options.on_gpu and job.contestant.endswith(("int8", "onnx")))
        and (options.best_precision == "bfloat16" or not job.contestant.endswith("bfloat16"))
    ]
    due = [j for j in wanted if j.name not in finished or any(map(j.is_named_by, again))]
    # The matrix rate belongs to the scoring's moment, and whole runs build on each other's files.
    whole = {job.group for job in due} & {"whole_runs"}
    whole |= {"matrix_rate"} if any(job.heat == "scoring" for job in due) else set()
    heats: dict[str, list[Job]] = {}
    for job in wanted:
        if job in due or job.group in whole:
            heats.setdefault(job.heat or job.name, []).append(job)
    return list(heats.values())


class _Worker:
    """A job's process, which computes only during its turns."""

    def __init__(self, job: Job, options: Options) -> None:
        self._output = Path(options.scratch, f"{job.group}-{job.contestant}.json")
        self._log = self._output.with_suffix(".log")
        self._turns, theirs = socket.socketpair()
        words = [job.name, json.dumps(dataclasses.asdict(options)), str(self._output)]
        # A baseline uses our data code, which must not take the accelerator's memory from it.
        environment = os.environ | ({"JAX_PLATFORMS": "cpu"} if job.is_pytorch else {})
        environment |= {TURNS: str(theirs.fileno()), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", *words],
                cwd=Path(__file__).parents[1],
                env=environment,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self.waits = bool(self._turns.recv(1))

    def take_turn(self) -> None:
        try:
            self._turns.sendall(b".")
            self.waits = bool(self._turns.recv(1))
        except ConnectionError:  # it was killed while it waited
            self.waits = False

    def result(self) -> Result:
        self._turns.close()
        if status := self._process.wait():
            return {"error": f"exit status {status}\n{self._log.read_text()[-3000:].strip()}"}
        return json.loads(self._output.read_text())


def run(heat: Sequence[Job], options: Options) -> dict[str, Result]:
    """Each job's result, or {"error": ...}: a contestant that dies does not end the contest.

    A shared machine's speed drifts from minute to minute, so samples are taken in turn.
    """
    workers = {job.name: _Worker(job, options) for job in heat}
    while waiting := [worker for worker in workers.values() if worker.waits]:
        for worker in waiting:
            worker.take_turn()
    return {name: worker.result() for name, worker in workers.items()}
