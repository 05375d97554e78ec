"""Times training input, with no model, from a disk and from a slow bucket on loopback.

    python -m benchmarks.bucket_input [--latency_ms=30]

Each figure is from a fresh process on its first pass over made-up records of the real sizes, many
more than a cache holds. Equal `last_batch` digests show that both places give the same batch.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import types
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from csmv_jax.data.examples import CommentExamples, Limits
from tfds_builders import array_records, m4_vitevqa
from tfds_builders.csmv.storage import store as feature_store
from tfds_builders.m4_vitevqa.storage import encoding, store
from videotext.comment_data import features
from videotext.configs import load_config
from videotext.engine import loader
from videotext.engine.devices import Devices
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Examples
from videotext.io import files
from videotext.settings import TrainSettings
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.task import Task

_VIDEOS = [str(number) for number in range(1024)]
_SHARD_LENGTH = 256
_SIZES = ("frame_side", "appearance_width", "object_width")
_BATCHES = {"csmv": (16, 64), "vitevqa": (64, 32)}  # their size and number
# Training tunes the allocator before it imports what starts threads, and so must this.
_AS_IN_TRAINING = f"""
import runpy
from videotext.engine import cpu
from videotext import extras
extras.spare_arrows_thread()
cpu.keep_freed_memory()
runpy.run_path({__file__!r}, run_name="__main__")
"""


def write_data(folder: epath.Path, shrink: int) -> None:
    """About 2 GB. ViteVQA's frame side and feature widths are divided by `shrink`."""
    (folder / "csmv").mkdir(parents=True)
    feature_store.write(features.IdentityFeatures(), _VIDEOS, folder / "csmv")
    data = SyntheticData()
    vars(data).update({name: getattr(data, name) // shrink for name in _SIZES})
    widths = encoding.Widths(
        data.frame_side, data.appearance_width, data.object_width, data.clip_width
    )
    index: dict[str, Any] = {
        "fingerprint": "",
        "extractor": "",
        "shard_lengths": [_SHARD_LENGTH] * (len(_VIDEOS) // _SHARD_LENGTH),
        "texts": {video: data.track_texts(video) for video in _VIDEOS},
        "middle_texts": {video: data.middle_texts(video) for video in _VIDEOS},
    }
    for number, path in enumerate(store.Index(widths=widths, **index).shards(folder / "vitevqa")):
        videos = _VIDEOS[number * _SHARD_LENGTH :][:_SHARD_LENGTH]
        array_records.write_records(path, (encoding.encode(data.video(one)) for one in videos))
    index |= {"format": store.FORMAT, "widths": vars(widths)}
    files.write_json(folder / "vitevqa" / "index.json", index)


def _examples(task_name: str, folder: epath.Path) -> Examples:
    if task_name == "csmv":
        tokens = [np.arange(n) for n in np.random.default_rng(0).integers(4, 30, 8 * len(_VIDEOS))]
        stored = feature_store.StoredFeatures(folder)
        return CommentExamples(tokens, 8 * _VIDEOS, stored, Limits(128, 180))
    keys = {"model.text_encoder": "scratch", "model.video_encoder": "scratch"}
    task = Task.with_synthetic_data(load_config("configs/t5_vitevqa.py:task1split1", keys))
    builder: Any = types.SimpleNamespace(
        videos_path=folder, fasttext_path=None, subset="", info=types.SimpleNamespace(splits=())
    )
    videos = m4_vitevqa.Dataset("made up", builder)
    vars(task.data).update({name: getattr(videos, name) for name in _SIZES})
    return QuestionExamples(task.data.questions("train"), videos, task.settings, task.model_assets)


def measure(task_name: str, root: str) -> dict[str, Any]:
    examples = _examples(task_name, files.absolute(root) / task_name)
    (size, count), devices = _BATCHES[task_name], Devices()
    plan = TrainingPlan(examples, TrainSettings(batch_size=size, steps=count), 0, devices.count)
    planned = [(plan.batch(step), (0, step)) for step in range(count)]
    wall, cpu = time.perf_counter(), [time.process_time()]
    for batch in loader.prefetch(examples, planned, devices):
        jax.block_until_ready(batch)
        cpu.append(time.process_time())
    wall = time.perf_counter() - wall
    steady = cpu[8:-4]  # The first batches grow the heap, and the last ones were read earlier.
    digest = hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(batch)))
    return {
        "ms_a_batch": round(1000 * wall / count, 1),
        "cpu_ms_a_batch": round(1000 * (cpu[-1] - cpu[0]) / count, 1),
        "steady_cpu_ms_a_batch": round(1000 * float(np.diff(steady).mean()), 1),
        "last_batch": digest.hexdigest()[:12],
    }


def compare(options: argparse.Namespace, folder: Path) -> None:
    from tests import fake_gcs, offline

    with offline.only_loopback() as (inside, listener):
        server = fake_gcs.DistantServer(listener, options.latency_ms / 1000)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        roots = {"disk": str(folder), "bucket": f"gs://{fake_gcs.BUCKET}"}
        for task in options.tasks.split(","):
            for path in (folder / task).iterdir() if "bucket" in options.places else ():
                server.put(f"{task}/{path.name}", path.read_bytes())
            for place in options.places.split(","):
                server.requests = server.most_at_once = 0
                words = [*inside, sys.executable, "-c", _AS_IN_TRAINING, "--one", task]
                env = os.environ | server.environment()
                found = json.loads(subprocess.check_output([*words, roots[place]], env=env))
                counts = {"requests": server.requests, "most_at_once": server.most_at_once}
                print(json.dumps({"task": task, "from": place} | found | counts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", default=",".join(_BATCHES))
    parser.add_argument("--places", default="disk,bucket")
    parser.add_argument("--latency_ms", type=float, default=30)
    parser.add_argument("--shrink", type=int, default=1, help="for a machine that is short of CPU")
    parser.add_argument("--data", help="a folder to keep the records in, for the next time")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(measure(*options.one)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.data or scratch).absolute()
        if not (folder / "vitevqa" / "index.json").exists():
            write_data(epath.Path(folder), options.shrink)
        compare(options, folder)


if __name__ == "__main__":
    main()
