"""What a task says about a table: its rows, its columns, and how predictions are scored."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from videotext.engine.workdir import Workdir
from videotext.studies.statistics import Counts, Tallies

Predictions = Sequence[Mapping[str, Any]]
"""Rows as in a workdir's `predictions/SPLIT.json`."""


@dataclasses.dataclass(frozen=True)
class Scorer:
    """`scores` takes any sum of the rows that `tally(task, split, predictions)` gives."""

    tally: Callable[[Any, str, Predictions], Tallies]
    scores: Callable[[Counts], Mapping[str, float]]


@dataclasses.dataclass(frozen=True)
class Rule:
    """Predictions other than the trained model's own, from `predict(config, workdir, split)`."""

    name: str
    predict: Callable[[ConfigDict, Workdir, str], Predictions]
    needs_weights: bool = False


@dataclasses.dataclass(frozen=True)
class Run:
    """One training run of a table: a config, the keys that it changes, and an optional rule."""

    config: str  # FILE.py[:OPTION,...]
    keys: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # these beat the user's
    rule: Rule | None = None


@dataclasses.dataclass(frozen=True)
class Column:
    heading: str
    metric: str
    split: str = "test"
    part: str = ""  # which of a row's runs fills it
    percent: bool = True


@dataclasses.dataclass(frozen=True)
class Row:
    name: str  # for --rows and --baseline
    label: str
    runs: Mapping[str, Run]  # by part; a column whose part is absent stays empty
    published: Sequence[float] = ()  # for each column, in the paper's units
    remarks: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Table:
    """A table that `reproduce` or `controls` fills, with a row for each model or ablation."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    baseline: str
    scorer: Scorer
    seeds: int = 1
    warning: str = ""  # why the figures do not compare with the paper's, beyond being the demo's
    notes: Sequence[str] = ()
