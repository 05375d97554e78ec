"""Helpers that tests of several parts share."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def command(*words):
    return [sys.executable, str(ROOT / "launch.py"), *map(str, words)]


def flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def launch(*words, env=None, check=True, **options):
    """Runs `launch.py` as a user would."""
    environment = os.environ | (env or {})
    done = subprocess.run(
        command(*words), env=environment, capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def losses(workdir):
    lines = read_lines(Path(workdir) / "metrics.jsonl")
    return [(line["step"], line["loss"]) for line in lines if "loss" in line]


def stop_at(monkeypatch, step):
    """Sends this process SIGTERM once a run has logged `step`."""
    from videotext.engine.workdir.logs import Logs

    write = Logs.write

    def write_then_stop(self, logged_step, values):
        write(self, logged_step, values)
        if logged_step == step:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Logs, "write", write_then_stop)


def random_weights(spec, seed=0):
    """Weights with no zero biases, drawn without compiling anything."""
    rng = np.random.default_rng(seed)

    def draw(name, like):
        scale = like.shape[0] ** -0.5 if name.endswith("kernel") else 0.3
        return (name.endswith("scale") + scale * rng.normal(size=like.shape)).astype(like.dtype)

    return {name: draw(name, like) for name, like in spec.shapes.items()}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_pair(*words, devices=2):
    """Two processes that form one cluster over loopback."""
    cluster = [f"--coordinator=127.0.0.1:{free_port()}", "--num_processes=2"]
    return [
        start(*words, *cluster, f"--process_id={n}", env={"JAX_NUM_CPU_DEVICES": str(devices)})
        for n in range(2)
    ]


def start(*words, env=None):
    """Starts `launch.py`; `finish` gives its exit status and what it printed."""
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115
    process = subprocess.Popen(
        command(*words), env=os.environ | (env or {}), stdout=log, stderr=log
    )
    process.log = log
    return process


def finish(process, timeout=600):
    try:
        process.wait(timeout)
    finally:
        process.kill()
    with process.log as log:
        log.seek(0)
        return process.returncode, log.read()


def wait_for_step(process, workdir, step):
    path = Path(workdir) / "metrics.jsonl"
    while not (path.exists() and f'"step": {step},' in path.read_text()):
        assert process.poll() is None, finish(process)[1]
        time.sleep(0.005)


def lowered_for_cuda(config, monkeypatch):
    """The lines of each step in bfloat16, lowered for a GPU, which needs no compiler for one."""
    import jax

    from videotext import api
    from videotext.engine import compiling

    def lower(name, traced, *_):
        lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
        return {"lines": len(lines), "flops_per_chip": 0}

    monkeypatch.setattr(compiling, "devices_of", lambda topology: jax.devices()[:1])
    monkeypatch.setattr(compiling, "_measure", lower)
    config.train.precision = "bfloat16"
    report = api.compile_steps(config, "cpu:1")
    return report["train"]["lines"], report["predict"]["lines"]
