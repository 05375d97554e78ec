"""Turns a table's rows into configs, and gathers their tallies over seeds."""

import collections
import contextlib
import copy
import dataclasses
import itertools
import logging
import math
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from videotext import configs, loading
from videotext.errors import InputError, Interrupted, RunError
from videotext.studies import runs, statistics
from videotext.studies.definitions import Column, Row, Table
from videotext.studies.forecast import Forecast, Turn
from videotext.studies.statistics import Bootstrap, Draws, Tallies

_log = logging.getLogger(__name__)

Place = tuple[str, str]
"""A row's name and a part."""


def configs_of(table: Table, overrides: Mapping[str, Any]) -> dict[Place, ConfigDict]:
    """Every run's config. An override goes to the rows that have its key."""
    resolved, unused = {}, dict(overrides)
    for row in table.rows:
        for part, run in row.runs.items():
            config = resolved[row.name, part] = configs.load_config(run.config)
            for key in overrides.keys() & runs.flat_keys(config).keys():
                configs.override(config, key, overrides[key])
                unused.pop(key, None)
            for key, value in run.keys.items():
                configs.override(config, key, value)
    if not resolved:
        raise InputError("None of these rows runs with these --options. Choose other --rows.")
    for key, value in unused.items():
        configs.override(config, key, value)  # refuses it, and names the nearest key
    return resolved


@dataclasses.dataclass
class Outcome:
    """The runs of one row and part: those that finished, in order, and the others' errors."""

    config: ConfigDict
    tallies: dict[str, list[Tallies]]  # by split
    folders: list[str] = dataclasses.field(default_factory=list)
    failures: dict[int, str] = dataclasses.field(default_factory=dict)  # by seed


@dataclasses.dataclass(frozen=True)
class Measurements:
    """What a table's runs gave, by row and part."""

    table: Table
    seeds: int
    overrides: Mapping[str, Any]
    outcomes: Mapping[Place, Outcome]
    subset: str = ""  # which part of the published data was used; "" for all of it

    def tallies(self, row: Row, column: Column) -> list[Tallies]:
        outcome = self.outcomes.get((row.name, column.part))
        return outcome.tallies[column.split] if outcome else []

    def over_seeds(self, row: Row, column: Column) -> list[float]:
        """A cell's score for each seed that finished."""
        scores = self.table.scorer.scores
        return [scores(one.counts.sum(0))[column.metric] for one in self.tallies(row, column)]

    def draws(self) -> dict[Column, dict[str, Draws]]:
        """For each column, the paired draws of the rows that have a score there."""
        alike = collections.defaultdict(list)
        for column in self.table.columns:
            alike[column.part, column.split].append(column)
        found: dict[Column, dict[str, Draws]] = {column: {} for column in self.table.columns}
        for columns in alike.values():
            rows = {row.name: self.tallies(row, columns[0]) for row in self.table.rows}
            if everyone := [one for seeds in rows.values() for one in seeds]:
                bootstrap = Bootstrap(everyone, self.table.scorer.scores, statistics.RESAMPLES)
                drawn = {name: bootstrap.draws(seeds) for name, seeds in rows.items() if seeds}
                for column in columns:
                    scores = {name: one[column.metric] for name, one in drawn.items()}
                    found[column] = {name: x for name, x in scores.items() if not math.isnan(x[0])}
        return found

    def failures(self) -> list[str]:
        """Each error once, after the rows that it stopped."""
        rows: dict[str, dict[str, None]] = collections.defaultdict(dict)
        for (name, _), outcome in self.outcomes.items():
            for message in outcome.failures.values():
                rows[message][name] = None
        return [f"{', '.join(names)}: {message}" for message, names in rows.items()]


def measure(
    table: Table, store: runs.RunStore, seeds: int | None, overrides: Mapping[str, Any]
) -> Measurements:
    """Runs what is missing: every row's first seed, then every row's second, and so on."""
    seeds = table.seeds if seeds is None else seeds
    if seeds < 1:
        raise InputError(f"--seeds is {seeds}, but it must be 1 or more.")
    outcomes = {
        (name, part): Outcome(config, {c.split: [] for c in table.columns if c.part == part})
        for (name, part), config in configs_of(table, overrides).items()
    }
    for outcome in outcomes.values():  # a bad key is found before anything is trained
        runs.determining_keys(loading.make_task(outcome.config))
    rules = {(row.name, part): run.rule for row in table.rows for part, run in row.runs.items()}
    turns = {}
    for offset, (place, outcome) in itertools.product(range(seeds), outcomes.items()):
        config = copy.deepcopy(outcome.config)
        config.seed += offset
        turns[place, config.seed] = config
    to_train: dict[str, tuple[Turn, int]] = {}  # by the run's id, since rows may share a run
    for place, outcome in outcomes.items():
        with contextlib.suppress(Exception):  # it fails again in its turn, and is reported then
            for turn in (turn for turn in turns if turn[0] == place):
                if found := store.to_train(turns[turn], rules[place], outcome.tallies):
                    to_train.setdefault(found[0], (turn, found[1]))
    forecast = Forecast(dict(to_train.values()))
    failed: dict[str, str] = {}  # rows that share a run do not each try it
    for (place, seed), config in turns.items():
        outcome, rule = outcomes[place], rules[place]
        attempt = f"{config.to_json()} {rule and rule.name}"
        _log.info("%s: %s, seed %d.", table.name, " ".join(place).strip(), seed)
        try:
            if attempt not in failed:
                scored = {split: store.tallies(config, rule, split) for split in outcome.tallies}
                for split, tallies in scored.items():
                    outcome.tallies[split].append(tallies)
                outcome.folders.append(store.folder(config, rule).name)
        except Interrupted:
            raise
        except Exception as error:  # a user's model, or the device, may raise anything
            failed[attempt] = _reported(error)
        if attempt in failed:
            outcome.failures[seed] = failed[attempt]
        forecast.ended((place, seed), attempt in failed)
    return Measurements(table, seeds, overrides, outcomes, "; ".join(sorted(store.subsets)))


def _reported(error: Exception) -> str:
    """Logs the error and keeps only its text, since a traceback keeps the model in memory."""
    foreseen = isinstance(error, InputError | RunError | OSError)
    message = str(error) if foreseen else f"{type(error).__name__}: {error}"
    _log.error("This run failed, and the others go on. %s", message, exc_info=not foreseen)
    return message
