"""Lays measurements out for people (Markdown, LaTeX) and for programs (CSV), and saves them."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from etils import epath

from videotext.errors import RunError, listing
from videotext.io import files, tables
from videotext.studies import formats, statistics
from videotext.studies.definitions import Column, Row
from videotext.studies.formats import Document, Grid
from videotext.studies.measuring import Measurements
from videotext.studies.statistics import Interval

DEMO_WARNING = "Generated demo data: these scores do not compare with the paper's."
SUBSET_WARNING = "The data is {}: these scores do not compare with the paper's."
INTERVALS = f"with a {statistics.CONFIDENCE:.0%} paired bootstrap interval by video"

Differences = Mapping[tuple[str, Column], Interval]
"""By a row's name and a column."""

_log = logging.getLogger(__name__)


def data_names(measured: Measurements) -> list[str]:
    return list(dict.fromkeys(one.config.data.name for one in measured.outcomes.values()))


def is_demo(measured: Measurements) -> bool:
    return any("_demo" in name for name in data_names(measured))


def warning(measured: Measurements) -> str:
    """Why the scores do not compare with the paper's; "" if they do."""
    subset = measured.subset and SUBSET_WARNING.format(measured.subset)
    reasons = (DEMO_WARNING if is_demo(measured) else subset, measured.table.warning)
    return " ".join(filter(None, reasons))


def _in_units(fraction: float, column: Column) -> float:
    return 100 * fraction if column.percent else fraction


def _printed(number: float, column: Column, sign: str = "") -> str:
    return f"{number:{sign}z.{2 if column.percent else 3}f}"


def interval_text(interval: Interval | None, column: Column) -> str:
    if interval is None:
        return "-"
    value, low, high = (_printed(_in_units(x, column), column, "+") for x in interval)
    return f"{value} ({low} to {high})"


def interval_fields(interval: Interval | None, column: Column) -> dict[str, float | None]:
    numbers = [round(_in_units(x, column), 6) for x in interval] if interval else [None] * 3
    return dict(zip(("difference", "low", "high"), numbers, strict=True))


def _remarks(measured: Measurements, row: Row) -> list[str]:
    failures = [
        f"Seed {seed} failed, and is left out: {message.partition(chr(10))[0]}"
        for part in row.runs
        for seed, message in measured.outcomes[row.name, part].failures.items()
    ]
    return list(dict.fromkeys([*row.remarks, *failures]))


def _ours(measured: Measurements, row: Row, column: Column) -> tuple[float | None, float | None]:
    """The mean and the deviation, where there are any."""
    values = [_in_units(value, column) for value in measured.over_seeds(row, column)]
    if not values or any(map(math.isnan, values)):
        return None, None
    return statistics.mean_and_deviation(values)


def _cell(measured: Measurements, row: Row, index: int, column: Column) -> str:
    ours = " ± ".join(_printed(x, column) for x in _ours(measured, row, column) if x is not None)
    if not ours:
        ours = "failed" if column.part in row.runs and not measured.tallies(row, column) else "-"
    return f"{ours} ({_printed(row.published[index], column)})" if row.published else ours


def document(
    measured: Measurements, grids: Sequence[Grid] = (), summary: Sequence[str] = ()
) -> Document:
    """The scores, then `grids`, then the rows' remarks and the table's notes."""
    table = measured.table
    numbers: dict[str, int] = {}
    lines = []
    for row in table.rows:
        marks = [numbers.setdefault(text, len(numbers) + 1) for text in _remarks(measured, row)]
        label = " ".join([row.label, *(f"({mark})" for mark in marks)])
        lines.append([label, *(_cell(measured, row, *at) for at in enumerate(table.columns))])
    caption = f"Mean ± standard deviation over {measured.seeds} seeds."
    if measured.seeds == 1:
        caption = "One seed, so no deviation."
    if any(row.published for row in table.rows):
        caption += " The paper's figure is in brackets."
    scores = Grid(caption, ["", *(column.heading for column in table.columns)], lines)
    notes = [*(f"({mark}) {text}" for text, mark in numbers.items()), *_notes(measured)]
    part = "a subset of " if measured.subset else ""
    title = f"{table.title}, on {part}{', '.join(data_names(measured))}"
    return Document(title, warning(measured), summary, [scores, *grids], notes)


def _notes(measured: Measurements) -> list[str]:
    notes = list(measured.table.notes)
    if measured.overrides:
        changes = ", ".join(f"{key}={value}" for key, value in measured.overrides.items())
        notes.append(f"Changed in every row that has the key and does not set it: {changes}.")
    return notes


def records(measured: Measurements, differences: Differences) -> Iterator[dict[str, Any]]:
    """One for each cell, with all that is needed to read it alone."""
    table = measured.table
    for row in table.rows:
        for index, column in enumerate(table.columns):
            outcome = measured.outcomes.get((row.name, column.part))
            mean, deviation = (x and round(x, 6) for x in _ours(measured, row, column))
            difference = differences.get((row.name, column))
            yield {
                "table": table.name,
                "data": outcome and outcome.config.data.name,
                "warning": warning(measured),
                "row": row.name,
                "label": row.label,
                "column": column.heading,
                "seeds": len(measured.tallies(row, column)),
                "mean": mean,
                "deviation": deviation,
                "paper": row.published[index] if row.published else None,
                "baseline": difference and table.baseline,
                **interval_fields(difference, column),
                "notes": " ".join([*_remarks(measured, row), *_notes(measured)]),
                "runs": outcome and " ".join(outcome.folders),
            }


def require_a_result(measured: Measurements) -> None:
    """Raises if every run failed."""
    if not any(outcome.folders for outcome in measured.outcomes.values()):
        failures = listing(measured.failures())
        raise RunError(f"Every run failed, so no table was written.\n{failures}")


def save(
    measured: Measurements, stem: epath.Path, page: Document, rows: Iterable[Mapping[str, Any]]
) -> str:
    """Writes STEM.md, .tex and .csv and returns the Markdown; then fails if any run did."""
    text = formats.markdown(page)
    files.write_text(f"{stem}.md", text)
    files.write_text(f"{stem}.tex", formats.latex(page))
    tables.write_table(f"{stem}.csv", rows)
    if measured.failures():
        raise RunError(
            f"Some runs failed. The others are in {stem}.md, .csv and .tex, and the same command "
            f"tries these again:\n{listing(measured.failures())}"
        )
    _log.info("Wrote %s.md, .csv and .tex.", stem)
    return text
