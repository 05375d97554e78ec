"""`reproduce`: a table of the papers, with our figures beside theirs."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from videotext.errors import InputError
from videotext.io import files
from videotext.studies import measuring, runs, writing
from videotext.studies.definitions import Table
from videotext.studies.formats import Grid
from videotext.studies.statistics import Interval

_SET_BY_THE_TABLE = ("task", "model.name", "data.name")


def select(table: Table, rows: Sequence[str] | None, baseline: str | None) -> Table:
    """The named rows and the named baseline. If the usual one is left out, the first row is it."""
    runs_of = {row.name: row.runs for row in table.rows}
    wanted = [*(rows or runs_of), *filter(None, [baseline])]
    for name in wanted:
        if name not in runs_of:
            raise InputError(
                f"{table.name} has no row {name!r}. Choose from: {', '.join(runs_of)}."
            )
    runnable = [name for name in wanted if runs_of[name]]
    if baseline and baseline not in runnable:
        raise InputError(f"The row {baseline} is not run, so it cannot be the baseline.")
    if not baseline:
        baseline = table.baseline if table.baseline in runnable else next(iter(runnable), "")
    kept = [row for row in table.rows if row.name in wanted]
    return dataclasses.replace(table, rows=kept, baseline=baseline)


def _differences(measured: measuring.Measurements) -> writing.Differences:
    baseline = measured.table.baseline
    return {
        (name, column): Interval.of(draws - rows[baseline])
        for column, rows in measured.draws().items()
        if baseline in rows
        for name, draws in rows.items()
        if name != baseline
    }


def _difference_grids(table: Table, differences: writing.Differences) -> list[Grid]:
    lines = [
        [
            row.label,
            *(writing.interval_text(differences.get((row.name, c)), c) for c in table.columns),
        ]
        for row in table.rows
        if any((row.name, column) in differences for column in table.columns)
    ]
    baseline = next(row.label for row in table.rows if row.name == table.baseline)
    caption = (
        f"Each row less {baseline}, {writing.INTERVALS}. "
        "It covers the choice of videos, and not the luck of the seeds."
    )
    header = ["", *(column.heading for column in table.columns)]
    return [Grid(caption, header, lines)] if lines else []


def run_table(
    train: runs.Train,
    whole: Table,
    workdir: files.PathLike | None = None,
    options: str | None = "",
    seeds: int | None = None,
    rows: Sequence[str] | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Runs what the table still lacks, writes it in three formats, and returns the Markdown."""
    options, overrides = options or "", overrides or {}
    for key in overrides.keys() & _SET_BY_THE_TABLE:
        raise InputError(f"The table sets {key}. Choose rows with --rows and data with --options.")
    chosen = select(whole, rows, baseline)
    store = runs.RunStore(train, workdir or "workdirs/tables", chosen.scorer)
    measured = measuring.measure(chosen, store, seeds, overrides)
    writing.require_a_result(measured)
    differences = _differences(measured)
    page = writing.document(measured, _difference_grids(chosen, differences))
    words = [whole.name, *(re.findall(r"\w+", options) or ["demo"] * writing.is_demo(measured))]
    # So that neither replaces the whole table.
    words += ["subset"] * bool(measured.subset) + ["partial"] * (len(chosen.rows) < len(whole.rows))
    stem = store.path / "-".join(words)
    return writing.save(measured, stem, page, writing.records(measured, differences))
