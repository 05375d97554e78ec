"""The last step of a prediction, fitted on validation: calibration, and the vote of neighbours.

A row's probabilities become `softmax(own * log p + near * log p of its neighbours)`. With no
neighbours this is temperature scaling (Guo et al., 2017). It needs nothing of a model but its
probabilities, so every model has it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy  # which imports each of its parts at the first use
from jaxtyping import Bool, Float, Int

from videotext.comment_data.extras import Place

Chances = Float[np.ndarray, "rows classes"]
Fit = Mapping[str, list[float]]
"""One label's weights for each kind of row: `together` if it has neighbours, or else `aided` if it
has labelled context, or else `alone`."""

FEWEST = 5  # labelled validation rows that weights are fitted to
FEWEST_FOR_CONTEXT = 50  # and that rows with labelled context and without are told apart by
_REACH = 4  # rows on each side
_FALLOFF = 1.5  # rows over which a neighbour's share falls by a factor of e
_OWN_BOUNDS, _NEAR_BOUNDS = (0.05, 4.0), (0.0, 4.0)

AIDED = "aided"
"""A model's output: whether each comment has a labelled one in its context."""
TEMPERATURES = "temperatures"
"""A model's output: what each head's logits are divided by, without labelled context and with."""


def neighbours_mean(
    x: Float[np.ndarray, "rows width"], places: Sequence[Place] | None
) -> tuple[Float[np.ndarray, "rows width"], Bool[np.ndarray, " rows"]]:
    """The weighted mean over the rows around each in its source video, and whether it has any."""
    total, shares = np.zeros_like(x), np.zeros(len(x))
    if places:
        # Rows at one position are ordered by their values, so the table's order does not matter.
        sources = np.array([place.source_video for place in places])
        positions = np.array([place.position for place in places])
        order = np.lexsort([*x.T.round(3), positions, sources])
        for gap in range(1, _REACH + 1):
            left, right = order[:-gap], order[gap:]
            share = np.exp(-gap / _FALLOFF) * (
                (sources[left] == sources[right]) & (sources[left] != "")
            )
            for here, there in ((left, right), (right, left)):
                total[here] += share[:, None] * x[there]
                shares[here] += share
    return total / np.maximum(shares, 1e-12)[:, None], shares > 0


def _evidence(
    chances: Chances, places: Sequence[Place] | None
) -> tuple[Float[np.ndarray, "rows classes 2"], Bool[np.ndarray, " rows"]]:
    own = np.log(np.maximum(chances.astype(np.float64), 1e-30))
    near, has_neighbours = neighbours_mean(own, places)
    return np.stack([own, near], axis=-1), has_neighbours


def _likeliest_weights(
    evidence: Float[np.ndarray, "rows classes kinds"], labels: Int[np.ndarray, " rows"]
) -> list[float]:
    rows, classes, kinds = evidence.shape
    # Platt's targets: a few rows that are all right must not make a model certain of everything.
    doubt = 1 / (rows + 2)
    targets = np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = scipy.special.log_softmax(evidence @ weights, axis=1)
        slope = np.einsum("rc,rck->k", np.exp(log_p) - targets, evidence)
        return -(targets * log_p).sum() / rows, slope / rows

    bounds = [_OWN_BOUNDS, _NEAR_BOUNDS][:kinds]
    return scipy.optimize.minimize(loss, [1.0, 0.0][:kinds], jac=True, bounds=bounds).x.tolist()


def fit(
    chances: Chances,
    labels: Int[np.ndarray, " rows"],
    places: Sequence[Place] | None,
    aided: Bool[np.ndarray, " rows"] | None = None,
    unaided_chances: Chances | None = None,
) -> Fit:
    """The weights that make the labels likeliest, for each kind of row that has enough labels."""
    (evidence, has_neighbours), known = _evidence(chances, places), labels >= 0
    alone, fitted = evidence, {}
    if aided is not None and unaided_chances is not None and known.sum() >= FEWEST_FOR_CONTEXT:
        alone = _evidence(unaided_chances, None)[0]  # every row, as if it had no labelled context
        if (rows := known & aided).sum() >= FEWEST_FOR_CONTEXT:
            fitted["aided"] = _likeliest_weights(evidence[rows, :, :1], labels[rows])
    if known.sum() >= FEWEST:
        fitted["alone"] = _likeliest_weights(alone[known, :, :1], labels[known])
    if (rows := known & has_neighbours).sum() >= 4 * FEWEST:
        fitted["together"] = _likeliest_weights(evidence[rows], labels[rows])
    return fitted


def apply(
    fitted: Fit,
    chances: Chances,
    places: Sequence[Place] | None,
    aided: Bool[np.ndarray, " rows"] | None = None,
) -> Chances:
    """The probabilities after the calibration that `fit` gave."""
    if not fitted:
        return chances
    evidence, has_neighbours = _evidence(chances, places)
    weights = np.tile([*fitted.get("alone", [1.0]), 0.0], (len(chances), 1))
    if "aided" in fitted:
        weights[aided, :1] = fitted["aided"]
    if "together" in fitted:
        weights[has_neighbours] = fitted["together"]
    logits = np.einsum("rck,rk->rc", evidence, weights)
    return scipy.special.softmax(logits, axis=1).astype(np.float32)


def unaided(head: str) -> str:
    """The name of a head's logits when all labels in the context are hidden."""
    return f"{head}_unaided"


def calibration_error(
    probabilities: Float[np.ndarray, "comments classes"], labels: Int[np.ndarray, " comments"]
) -> float:
    """ECE: the mean gap between confidence and accuracy, over 15 equal ranges of confidence."""
    confidence = probabilities.max(1)
    ranges = np.minimum(confidence * 15, 14).astype(int)
    gaps = np.bincount(ranges, confidence - (probabilities.argmax(1) == labels))
    return float(np.abs(gaps).sum() / len(labels))
