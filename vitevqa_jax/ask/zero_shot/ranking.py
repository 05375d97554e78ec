"""Linear models over named facts, with weights that `python -m benchmarks.ask.fit` has learned."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from videotext.io import files

Facts = dict[str, Any]
"""Numbers or truth values by name. One that is absent is 0."""
Weights = Mapping[str, float]

FILE = Path(__file__).with_name("rankers.json")


@dataclasses.dataclass(frozen=True)
class Ranker:
    spans: Weights
    """Ranks all runs of words, from the text alone."""
    finalists: Weights
    """Ranks the best of those, the replies and "", once the models have scored them."""
    confidence: Weights
    """The log-odds that the winner is right."""

    @classmethod
    def named(cls, name: str) -> "Ranker":
        stored = files.read_json(FILE)
        return cls(**stored["default"] | stored[name])


def scores(weights: Weights, rows: Sequence[Facts]) -> Float[np.ndarray, " rows"]:
    return np.array([sum(weights.get(k, 0.0) * x for k, x in row.items()) for row in rows], float)


def log_chances(weights: Weights, rows: Sequence[Facts]) -> Float[np.ndarray, " rows"]:
    """The logarithm of a softmax over the rows."""
    found = scores(weights, rows)
    return found - np.logaddexp.reduce(found)
