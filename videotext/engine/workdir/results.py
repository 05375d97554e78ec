"""Writes an evaluation into the workdir: `results.json`, the predictions and the report."""

import json
from typing import Any

from videotext.engine import hosts
from videotext.engine.task import Evaluation
from videotext.engine.workdir import logs
from videotext.engine.workdir.folder import Workdir
from videotext.io import files
from videotext.report import page


def record(
    workdir: Workdir, evaluations: dict[str, Evaluation], step: int, data: str, subset: str = ""
) -> dict[str, Any]:
    """Adds the evaluations of the weights of `step`, by split, and returns all the results."""
    path = workdir.path / "results.json"
    results: dict[str, Any] = (files.read_json(path) if path.exists() else {"data": data}) | {
        split: evaluation.metrics | {"step": step} for split, evaluation in evaluations.items()
    }
    if subset and any("@" not in split for split in evaluations):  # else it may be of other data
        results["subset"] = subset
    hosts.wait_for_all()
    if not hosts.is_writer():
        return results
    for split, evaluation in evaluations.items():
        predictions = ",\n".join(json.dumps(row) for row in evaluation.predictions)
        files.write_text(workdir.path / f"predictions/{split}.json", f"[\n{predictions}\n]\n")
        # Kept so that evaluating one split can rebuild the report without the others.
        sections = page.render_sections(evaluation.report())
        files.write_text(workdir.path / f"predictions/{split}.html", sections)
    parts = {split: workdir.path / f"predictions/{split}.html" for split in results}
    config = workdir.config()
    config.data.name = results["data"]
    report = page.render_run(
        config.to_dict(),
        logs.read_lines(workdir.path),
        {split: path.read_bytes().decode() for split, path in parts.items() if path.exists()},
        results.get("subset", ""),
    )
    files.write_text(workdir.path / "report.html", report)
    files.write_json(path, results)
    return results
