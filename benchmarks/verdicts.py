"""The targets, and what the jobs' results say of each. A row that lacks a result is left out."""

import operator
from collections.abc import Iterator, Mapping

import numpy as np

from benchmarks.measuring import Result

Results = Mapping[str, Result]
"""By job, for the jobs that finished."""

USEFUL_FLOPS_A_COMMENT = 3.0e9
# Of probabilities. With random weights, a reduced precision shows only that it runs the same model.
_TOLERANCES = {"int8": 3e-2, "bfloat16": 1e-2, "compiled": 1e-2}
_FLOAT32_TOLERANCE = 1e-4
_RULES = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}
_OURS = ("ours", "ours_bfloat16", "ours_int8")
_CAREFUL = ("careful", "careful_bfloat16", "careful_int8", "compiled")
_EXTRACTORS = ("transformers", "transformers_bfloat16", "onnx", "onnx_int8")
_M4C = ("m4c", "m4c_bfloat16")
# The work, its group of jobs, the part of their results, the two sides, and the least ratio.
_CONTESTS = (
    ("VC-CSA scoring", "sentiment_scoring", "", _OURS, _CAREFUL, 1.5),
    ("VC-CSA scoring", "sentiment_scoring", "", _OURS[:1], ("published",), 25),
    ("VC-CSA training", "sentiment_training", "", _OURS, _CAREFUL, 2),
    ("VC-CSA training", "sentiment_training", "", _OURS[:1], ("published",), 30),
    ("Extraction", "extraction", "", _OURS, _EXTRACTORS, 2),
    ("T5-ViteVQA fusion and decoding", "qa_answering", "fusion", _OURS, _M4C, 8),
    ("T5-ViteVQA answering", "qa_answering", "", _OURS, _M4C, 2.5),
    ("T5-ViteVQA training", "qa_training", "", _OURS, _M4C, 1.5),
    ("T5-ViteVQA training, frozen encoder", "qa_frozen", "", _OURS, _M4C, 5),
    ("T5-ViteVQA training, frozen encoder", "qa_frozen", "", _OURS, ("m4c_cached",), 5),
)


def _row(name: str, value: float, rule: str, target: float, unit: str = "") -> Result:
    met = bool(_RULES[rule](value, target))
    return {"name": name, "value": value, "rule": rule, "target": target, "unit": unit, "met": met}


def speed(results: Results) -> Iterator[Result]:
    """Ratios of median rates, between the fastest of each side."""
    for work, group, part, ours, theirs, target in _CONTESTS:
        rates = {
            who: (found[part] if part else found)["median"]
            for who in (*ours, *theirs)
            if (found := results.get(f"{group}/{who}"))
        }
        sides = [rates.keys() & set(side) for side in (ours, theirs)]
        if all(sides):
            best, peer = (max(sorted(side), key=rates.__getitem__) for side in sides)
            yield _row(
                f"{work}: {best} against {peer}", rates[best] / rates[peer], "at least", target, "x"
            )
    matrix, scoring = results.get("matrix_rate/xla"), results.get("sentiment_scoring/ours")
    if matrix and scoring:
        share = scoring["median"] * USEFUL_FLOPS_A_COMMENT / matrix["median"]
        yield _row("VC-CSA scoring in float32, of XLA's matrix rate", share, "at least", 0.75, "%")


def economy(results: Results) -> Iterator[Result]:
    if plans := results.get("plans/ours"):
        for kind, noun, target in (("tokens", "tokens", 0.15), ("steps", "video steps", 0.25)):
            worst = max(plans[split][kind] for split in ("validation", "test"))
            for when, share in (("an epoch", plans["train"][kind]), ("evaluation", worst)):
                yield _row(f"Padding among {noun}, in {when}", share, "under", target, "%")
        yield _row("Step programs in a whole run's plan", plans["programs"], "at most", 12)
    if first := results.get("whole_runs/first_start"):
        yield _row("Step programs that a tiny run compiled", first["step_programs"], "at most", 12)
        yield _row("Of those, after the first epoch", first["late_step_programs"], "at most", 0)
    if second := results.get("whole_runs/second_start"):
        yield _row("Programs compiled on its second start", second["cache_misses"], "at most", 0)
    if training := results.get("sentiment_training/ours"):
        yield _row("VC-CSA training, waiting for input", training["input_wait"], "under", 0.03, "%")
        peak = training["peak_device_bytes"] or training["peak_host_bytes"]
        yield _row("VC-CSA training, peak memory with no saves", peak / 1e9, "under", 4, " GB")
    few, many = (results.get(f"whole_runs/predict_{name}") for name in ("few", "many"))
    if few and many:
        name = f"predict, {many['comments']:,} comments against {few['comments']:,}"
        for what, key, target in (("time", "seconds", 11), ("memory", "peak_host_bytes", 1.2)):
            yield _row(f"{name}: {what}", many[key] / few[key], "at most", target, "x")


def agreement(results: Results) -> Iterator[Result]:
    """The largest difference between the outputs of the very passes that were timed."""
    for job, theirs in results.items():
        group, _, who = job.partition("/")
        if who != "ours" and "outputs" in theirs and (ours := results.get(f"{group}/ours")):
            difference = float(np.abs(np.subtract(ours["outputs"], theirs["outputs"])).max())
            tolerance = _TOLERANCES.get(who.rpartition("_")[2], _FLOAT32_TOLERANCE)
            yield _row(f"Outputs of {job}, against ours", difference, "under", tolerance)


def judge(results: Results) -> dict[str, list[Result]]:
    return {kind.__name__: list(kind(results)) for kind in (speed, economy, agreement)}
