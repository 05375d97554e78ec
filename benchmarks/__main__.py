"""Times this toolkit against PyTorch baselines, each contestant in a process of its own."""

import argparse
import dataclasses
import datetime
import importlib.metadata
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import jobs, table, verdicts
from benchmarks.measuring import Result
from benchmarks.options import Options
from videotext.errors import InputError
from videotext.io import files
from videotext.io.cpu import cpu_features

_FEATURES = {"avx2", "avx512f", "avx512_bf16", "avx512_vnni", "avx_vnni", "amx_bf16", "amx_int8"}
_FEATURES |= {"asimddp", "bf16", "i8mm", "sve"}  # Arm's
_LIBRARIES = ("jax", "torch", "onnxruntime")
_PATHS = {
    "comments": "CSMV's Comments_Anno, or a table of video_id and comment; else they are made up",
    "lengths": "a CSV of video_id and steps; else lengths are spread like I3D's",
    "videos": "a folder of videos or pictures; else there is no row for extraction",
    "predict_workdir": "a run on csmv/identity for `predict` to use; else a tiny model",
}
_COUNTS = {
    "repeats": "samples: each a pass, a step of T5-ViteVQA, or four steps of VC-CSA",
    "slow_repeats": "the same for VC-CSA as published, and for answering in M4C's way",
    "scored_comments": "comments in a pass of scoring",
    "questions": "questions in a pass of answering",
    "question_batch": "T5-ViteVQA's batch size, on both sides",
    "micro_batch": "comments at a time in training as published; else 4 on a CPU, all on CUDA",
    "predicted_comments": "`predict` gets this many, then ten times as many",
}


def _count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _existing(text: str) -> str:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return str(Path(text).resolve())


def _job_word(word: str) -> str:
    if not any(job.is_named_by(word) for job in jobs.JOBS.values()):
        raise argparse.ArgumentTypeError(f"{word!r} names none of {', '.join(jobs.JOBS)}")
    return word


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--output", default="workdirs/benchmark.json", help="default: %(default)s")
    add("--rows", nargs="+", choices=jobs.GROUPS, default=jobs.GROUPS, help="default: all")
    add("--resume", action="store_true", help="keep the output's results, and run what it lacks")
    add(
        "--rerun",
        nargs="+",
        type=_job_word,
        default=[],
        metavar="JOB",
        help="resume, and run these again: ours, baselines, a row, a contestant, or ROW/CONTESTANT",
    )
    add("--torch-compile", action="store_true", help="also compile careful PyTorch, as on a GPU")
    add("--tiny", action="store_true", help="tiny models, to try the benchmark out")
    for name, meaning in _PATHS.items():
        add(f"--{name.replace('_', '-')}", type=_existing, metavar="PATH", help=meaning)
    for name, meaning in _COUNTS.items():
        default = f" (default: {value})" if (value := getattr(Options, name)) else ""
        add(f"--{name.replace('_', '-')}", type=_count, metavar="N", help=meaning + default)
    return parser


def _machine() -> Result:
    facts = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    installed = {one.name: one.version for one in importlib.metadata.distributions()}
    if "torch" not in installed:
        raise InputError('The benchmark needs PyTorch: pip install ".[dev,video,int8]".')
    versions = [f"{name} {installed[name]}" for name in _LIBRARIES if name in installed]
    return {
        "processor": named[1] if named else platform.machine(),
        "cores": cores,
        "features": " ".join(sorted((cpu_features() or set()) & _FEATURES)),
        "libraries": ", ".join(versions),
    }


def _earlier_results(output: str, options: Options) -> dict[str, Result]:
    if not Path(output).exists():
        return {}
    report = files.read_json(output)
    before, now = report["workload"] | report["machine"], options.workload() | _machine()
    if changed := [f"{key} was {before.get(key)!r}" for key in now if now[key] != before.get(key)]:
        raise InputError(
            f"{output} holds results of another workload or machine: {'; '.join(changed)}. "
            "Give the same options, or another --output."
        )
    return {job: found for job, found in report["jobs"].items() if "error" not in found}


def _record(output: str, options: Options, results: dict[str, Result]) -> Result:
    ordered = {job: results[job] for job in jobs.JOBS if job in results}
    finished = {job: found for job, found in ordered.items() if "error" not in found}
    report = {"machine": _machine(), "workload": options.workload(), **verdicts.judge(finished)}
    report["jobs"] = ordered
    files.write_json(output, report)
    return report


def _run(words: argparse.Namespace) -> Result:
    given = {name: getattr(words, name) for name in ("tiny", *_PATHS, *_COUNTS)}
    options = Options(**{name: value for name, value in given.items() if value is not None})
    results = _earlier_results(words.output, options) if words.resume or words.rerun else {}
    on_gpu = bool(shutil.which("nvidia-smi")) and os.environ.get("JAX_PLATFORMS") != "cpu"
    best = "bfloat16" if on_gpu or "bf16" in _machine()["features"] else "float32"
    options = dataclasses.replace(options, on_gpu=on_gpu, best_precision=best)
    due = jobs.choose(words.rows, words.torch_compile, options, set(results), words.rerun)
    run = datetime.datetime.now().isoformat(timespec="seconds")
    with tempfile.TemporaryDirectory() as scratch:
        for number, heat in enumerate(due, 1):
            print(f"[{number}/{len(due)}]", *(job.name for job in heat), file=sys.stderr)
            found = jobs.run(heat, dataclasses.replace(options, scratch=scratch))
            for job, result in found.items():
                results[job] = result | {"run": run}
                if "error" in result:
                    print(f"{job}: {result['error']}", file=sys.stderr)
            _record(words.output, options, results)  # so that a run that is cut short can resume
    return _record(words.output, options, results)


def main(arguments: Sequence[str] | None = None) -> int:
    """A missed target is a finding. Only a failed job, or unlike outputs, is an error."""
    try:
        report = _run(_parser().parse_args(arguments))
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    print(table.render(report))
    failed = any("error" in found for found in report["jobs"].values())
    return int(failed or not all(row["met"] for row in report["agreement"]))


if __name__ == "__main__":
    sys.exit(main())
