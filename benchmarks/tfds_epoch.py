"""An epoch of `csmv/i3d` by one of TFDS's doors, on made-up features of the real lengths.

python -m benchmarks.tfds_epoch write --steps=i3d_steps.csv --source=DIR
python -m benchmarks.tfds_epoch load --steps=i3d_steps.csv --source=DIR
"""

import argparse
import csv
import json
import resource
import time
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Float32

import tfds_builders


def made_up(video_id: str, steps: int) -> Float32[np.ndarray, "steps 1024"]:
    return np.random.default_rng(int(video_id)).random((steps, 1024), np.float32)


def epoch(door: str, steps: dict[str, int]) -> dict[str, float]:
    """Checks that each example has its own video's length and first step."""
    first_steps = {video_id: made_up(video_id, 1).tobytes() for video_id in steps}
    if door == "load":
        examples = tfds.as_numpy(tfds.load("csmv/i3d", split="train"))
    else:
        examples = tfds.data_source("csmv/i3d", split="train")
    count, wall, cpu = 0, time.perf_counter(), time.process_time()
    for example in examples:
        video_id, features = example["video_id"].decode(), example["features"]
        if (len(features), features[0].tobytes()) != (steps[video_id], first_steps[video_id]):
            raise AssertionError(f"{example['id']} has other features than its video's.")
        count += 1
    return {
        "examples": count,
        "per_second": round(count / (time.perf_counter() - wall)),
        "per_cpu_second": round(count / (time.process_time() - cpu)),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "load", "data_source"])
    parser.add_argument("--steps", type=Path, required=True, help="a CSV of video_id and steps")
    parser.add_argument("--source", type=Path, help="the folder of the made-up features")
    flags = parser.parse_args()
    with flags.steps.open() as file:
        steps = {row["video_id"]: int(row["steps"]) for row in csv.DictReader(file)}
    if flags.action == "write":
        (folder := flags.source / "I3D").mkdir(parents=True)
        for video_id, length in steps.items():
            np.save(folder / video_id, made_up(video_id, length))
        return
    if flags.source:
        tfds_builders.prepare("csmv/i3d", flags.source)
    print(json.dumps(epoch(flags.action, steps)))


if __name__ == "__main__":
    main()
