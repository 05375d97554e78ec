"""Temperature scaling (Guo et al., 2017), apart for comments with and without labelled context."""

from collections.abc import Mapping

import numpy as np
import scipy.optimize
import scipy.special
from jaxtyping import Float, Int

AIDED = "aided"
"""A model's output: whether each comment has a labelled one in its context."""
TEMPERATURES = "temperatures"
"""A model's variable that `fit` gives, and its output of each comment's, by head."""

# So that a validation split with no mistake in it does not make a model certain of everything.
_LOWEST, _HIGHEST = 0.25, 4.0
FEWEST = 50  # labelled comments that a temperature is fitted to


def unaided(head: str) -> str:
    """The name of a head's logits when all labels in the context are hidden."""
    return f"{head}_unaided"


def raw(head: str) -> str:
    """The name of a head's logits before the temperature."""
    return f"{head}_logits"


def best_temperature(
    logits: Float[np.ndarray, "comments classes"], labels: Int[np.ndarray, " comments"]
) -> float:
    """The one that gives the labels the highest likelihood."""

    def loss(temperature: float) -> float:
        scaled = scipy.special.log_softmax(logits.astype(np.float64) / temperature, axis=1)
        return -float(scaled[np.arange(len(labels)), labels].mean())

    return float(scipy.optimize.minimize_scalar(loss, bounds=(_LOWEST, _HIGHEST)).x)


def fit(
    outputs: Mapping[str, np.ndarray], labels: Mapping[str, Int[np.ndarray, " comments"]]
) -> Float[np.ndarray, "heads 2"]:
    """Each head's temperatures: unaided, then aided. With few aided comments, the same twice."""
    temperatures = np.ones((len(labels), 2), np.float32)
    for row, head in zip(temperatures, labels, strict=True):
        if (known := labels[head] >= 0).sum() >= FEWEST:
            row[:] = best_temperature(outputs[unaided(head)][known], labels[head][known])
        if (aided := known & outputs[AIDED]).sum() >= FEWEST:
            row[1] = best_temperature(outputs[raw(head)][aided], labels[head][aided])
    return temperatures


def calibration_error(
    probabilities: Float[np.ndarray, "comments classes"], labels: Int[np.ndarray, " comments"]
) -> float:
    """ECE: the mean gap between confidence and accuracy, over 15 equal ranges of confidence."""
    confidence = probabilities.max(1)
    ranges = np.minimum(confidence * 15, 14).astype(int)
    gaps = np.bincount(ranges, confidence - (probabilities.argmax(1) == labels))
    return float(np.abs(gaps).sum() / len(labels))
