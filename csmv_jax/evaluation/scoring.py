"""From a model's logits to probabilities, and from those to a split's scores."""

from collections.abc import Collection, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, Int

from csmv_jax import metrics
from csmv_jax.data.examples import CommentExamples
from csmv_jax.evaluation import calibration
from csmv_jax.models.base import LABELS, head_of
from videotext.comment_data.classes import Classes
from videotext.comment_data.extras import Place
from videotext.engine.task import Predictor
from videotext.errors import RunError

INNER = "model/"
"""Before the name of an output that is not a prediction, such as the pooled vector."""
POOLED, GROUNDING = "pooled", "grounding_weights"

Outputs = dict[str, Float[np.ndarray, "comments ..."]]
Labels = Mapping[str, Int[np.ndarray, " comments"]]
Fits = Mapping[str, calibration.Fit]


def predictions_of(outputs: Mapping[str, Array], classes: Classes) -> dict[str, Array]:
    """Each label's probabilities; from a context model, also those with no labelled context."""
    if calibration.AIDED not in outputs:
        return {label: jax.nn.softmax(outputs[head_of(label)]) for label in classes}
    aided = outputs[calibration.AIDED]
    found = {calibration.AIDED: aided}
    for number, label in enumerate(classes):
        pair, unaided = outputs[calibration.TEMPERATURES][:, number], calibration.unaided(label)
        own = jnp.where(aided[:, None], pair[:, 1:], pair[:, :1])
        found[label] = jax.nn.softmax(outputs[head_of(label)] / own)
        found[unaided] = jax.nn.softmax(outputs[unaided] / pair[:, :1])
    return found


def probabilities(
    predictor: Predictor, examples: CommentExamples, classes: Classes = LABELS, *inner: str
) -> Outputs:
    """What `predictions_of` gives for each comment, and any of the outputs `inner`."""
    found = {label: np.zeros((len(examples), len(classes[label])), np.float32) for label in classes}
    for indices, outputs in predictor(examples):
        for name, rows in outputs.items():
            if name in inner or not name.startswith(INNER):
                if name not in found:
                    kind = bool if name == calibration.AIDED else np.float32
                    found[name] = np.zeros((len(examples), *rows.shape[1:]), kind)
                found[name][indices] = rows
    found = {name: _over_windows(name, x, examples.window_counts) for name, x in found.items()}
    broken = np.flatnonzero(~np.isfinite(np.hstack([found[label] for label in classes])).all(1))
    if len(broken):
        raise RunError(
            f"The model's outputs are not finite for {len(broken):,} comments, of which the first "
            f"is number {broken[0] + 1}. Check the scale of the features; in training, lower "
            "optimizer.learning_rate or set train.precision=float32."
        )
    return found


def _over_windows(
    name: str, x: Float[np.ndarray, "windows *rest"], counts: Int[np.ndarray, " comments"]
) -> Float[np.ndarray, "comments *rest"]:
    """A long comment gets the mean of its windows' outputs; for probabilities, of their logits."""
    starts = counts.cumsum() - counts
    joined = x[starts]
    for comment in np.flatnonzero(counts > 1):
        windows = x[starts[comment] :][: counts[comment]]
        if name.startswith(INNER):
            joined[comment] = windows.mean(0)
        elif name != calibration.AIDED:
            joined[comment] = scipy.special.softmax(np.log(np.maximum(windows, 1e-30)).mean(0))
    return joined


def fit(found: Outputs, labels: Labels, places: Sequence[Place] | None) -> Fits:
    """Each label's calibration."""
    aided = found.get(calibration.AIDED)
    return {
        label: calibration.fit(
            found[label], true, places, aided, found.get(calibration.unaided(label))
        )
        for label, true in labels.items()
    }


def calibrated(
    found: Outputs, labels: Collection[str], fits: Fits, places: Sequence[Place] | None
) -> Outputs:
    """The probabilities of these labels, as users get them."""
    aided = found.get(calibration.AIDED)
    return {x: calibration.apply(fits.get(x, {}), found[x], places, aided) for x in labels}


def scores(
    chances: Outputs, found: Outputs, labels: Labels, variants: Mapping[str, Outputs]
) -> tuple[dict[str, float], dict[str, metrics.Confusion]]:
    """The scores and confusions of the `calibrated` chances, for the labels that any row has.

    `variants` are other chances of some labels, by a word for their scores' names.
    """
    scored: dict[str, float] = {}
    confusions = {}
    for label, true in labels.items():
        if not (known := true >= 0).any():
            continue
        count = chances[label].shape[1]
        confusions[label] = metrics.confusion_matrix(true, chances[label].argmax(1), count)
        own = metrics.averaged_scores(confusions[label])
        own["ece"] = calibration.calibration_error(chances[label][known], true[known])
        others = {kind: theirs[label] for kind, theirs in variants.items() if label in theirs}
        if calibration.AIDED in found:
            others["unaided"] = found[calibration.unaided(label)]
        for kind, other in others.items():
            theirs = metrics.averaged_scores(metrics.confusion_matrix(true, other.argmax(1), count))
            own |= {f"{kind}_{name}": theirs[name] for name in ("micro_f1", "macro_f1")}
        scored |= {f"{label}_{name}": score for name, score in own.items()}
    return scored, confusions


def key_of(label: str) -> str:
    """A label's key in a row of predictions, where `id` is the comment's."""
    return "id_label" if label == "id" else label
