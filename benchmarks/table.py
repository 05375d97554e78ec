"""A report as Markdown tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks import verdicts
from benchmarks.measuring import Result

_TITLES = {"speed": "Speed", "economy": "On one device", "agreement": "Agreement"}


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    value *= 100 if unit == "%" else 1
    return f"{value:,.0f}{unit}" if value >= 1000 else f"{value:.3g}{unit}"


def _contestants(results: verdicts.Results) -> Iterator[list[str]]:
    for job, found in results.items():
        if "median" not in found or job.startswith("matrix_rate/"):
            continue
        memory = _figure(found["peak_host_bytes"] / 1e9, " GB")
        if found["peak_device_bytes"]:
            memory += f", device {_figure(found['peak_device_bytes'] / 1e9, ' GB')}"
        yield [job, *_timing(found), memory, _figure(found["compile_seconds"], " s")]
        if "fusion" in found:
            yield ["  its fusion and decoding", *_timing(found["fusion"]), "", ""]


def _timing(found: Result) -> list[str]:
    samples = f"{len(found['seconds'])} x {found['examples'][0]}"
    return [_figure(found["median"]), _figure(found["spread"], "%"), samples]


def _notes(report: Result, results: verdicts.Results) -> Iterator[str]:
    machine = report["machine"]
    yield "{processor}, {cores} cores, with {features}; {libraries}.".format(**machine)
    yield "`shared` and `qa_frozen` are in bfloat16 if the machine has it, and `compiled` always."
    yield "Other names that give no precision are in float32."
    for name, job in (("XLA", "matrix_rate/xla"), ("PyTorch", "matrix_rate/pytorch")):
        if found := results.get(job):
            rate, spread = _figure(found["median"] / 1e9), _figure(found["spread"], "%")
            yield f"Matrix rate of {name} on {found['device']}: {rate} GFLOP/s, spread {spread}."
    if len({found["device"] == "cpu" for found in results.values()}) > 1:
        yield "Only one side can use the accelerator here, so the ratios compare unlike devices."
    yield "Peak memory is a whole process's, with its imports and its compiling."
    if report["workload"]["tiny"]:
        yield "The models are tiny: this run tries the benchmark out, and its times mean nothing."
    if "whole_runs/first_start" in results:
        yield "Whole runs use a tiny model, as does `predict` without --predict-workdir."
    if not report["workload"]["comments"]:
        yield "The comments are made up, with lengths like CSMV's."
    if len(runs := sorted({found["run"] for found in results.values()})) > 1:
        yield f"These results come from {len(runs)} runs, {runs[0]} to {runs[-1]}."
    if found := results.get("qa_answering/ours"):
        counts = found["ocr_tokens"]
        yield (
            f"T5-ViteVQA takes batches of up to {report['workload']['question_batch']}, and both "
            f"sides decode every step. Its questions have {sum(counts) / len(counts):.0f} OCR "
            f"tokens on average, and at most {max(counts)}."
        )
    for job, found in results.items():
        if "features" in found and job != "extraction/ours" in results:
            exact = np.array(results["extraction/ours"]["features"])
            share = np.linalg.norm(found["features"] - exact) / np.linalg.norm(
                exact - exact.mean(0)
            )
            yield f"{job} differs from extraction/ours by {share:.1%} of the features' spread."
        if "note" in found:
            yield f"{job} {found['note']}."
        if "median" in found and found.get("compile_cache_hits"):
            yield f"{job} found programs in JAX's cache, which shortens its compile time."
    for job in report["jobs"].keys() - results.keys():
        yield f"{job} FAILED: {report['jobs'][job]['error'].splitlines()[-1]}"


def render(report: Result) -> str:
    results = {job: found for job, found in report["jobs"].items() if "error" not in found}
    parts = []
    if contestants := list(_contestants(results)):
        header = ["Contestant", "Examples/s", "Spread", "Samples", "Peak memory", "Compiling"]
        parts.append(_table(header, contestants))
    for kind, title in _TITLES.items():
        rows = [
            [
                row["name"],
                _figure(row["value"], row["unit"]),
                f"{row['rule']} {_figure(row['target'], row['unit'])}",
                "met" if row["met"] else "missed",
            ]
            for row in report[kind]
        ]
        if rows:
            parts.append(_table([title, "Measured", "Target", "Verdict"], rows))
    return "\n\n".join([*parts, "\n".join(f"- {note}" for note in _notes(report, results))])
