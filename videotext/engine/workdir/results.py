"""Writes an evaluation into the workdir: `results.json`, the predictions and the report."""

import json
import logging
from typing import Any

from videotext.engine import hosts
from videotext.engine.task import Evaluation
from videotext.engine.workdir import logs
from videotext.engine.workdir.folder import Workdir
from videotext.io import files
from videotext.report import page

_log = logging.getLogger(__name__)


def record(
    workdir: Workdir, evaluations: dict[str, Evaluation], step: int, data: str, subset: str = ""
) -> dict[str, Any]:
    """Adds the evaluations of the weights of `step`, by split, and returns all the results."""
    path = workdir.path / "results.json"
    results: dict[str, Any] = (files.read_json(path) if path.exists() else {"data": data}) | {
        split: evaluation.metrics | {"step": step} for split, evaluation in evaluations.items()
    }
    for split in evaluations if subset else ():
        (results[split] if "@" in split else results)["subset"] = subset  # "@" may be other data
    hosts.wait_for_all()
    if not hosts.is_writer():
        return results
    if subset:
        _log.warning("These scores are of a subset: %s.", subset)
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
