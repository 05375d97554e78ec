"""From a model's logits to probabilities, and from those to a split's scores."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
import scipy
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from csmv_jax import metrics
from csmv_jax.data.examples import CommentExamples
from csmv_jax.evaluation import calibration, report
from csmv_jax.models.base import LABELS, head_of
from tfds_builders.csmv import Classes, Place
from videotext.engine.task import Evaluation, Predictor
from videotext.errors import RunError


def predictions_of(outputs: Mapping[str, Array], classes: Classes = LABELS) -> dict[str, Array]:
    """Each label's probabilities; and if the model has temperatures, what it takes to fit them."""
    if calibration.TEMPERATURES not in outputs:
        return {label: jax.nn.softmax(outputs[head_of(label)]) for label in classes}
    found = {calibration.AIDED: outputs[calibration.AIDED]}
    for label, temperature in zip(classes, outputs[calibration.TEMPERATURES].T, strict=True):
        found[label] = jax.nn.softmax(outputs[head_of(label)] / temperature[:, None])
        found[calibration.raw(label)] = outputs[head_of(label)]
        found[calibration.unaided(label)] = outputs[calibration.unaided(label)]
    return found


def _gather(
    predictor: Predictor, examples: CommentExamples, classes: Classes, only_labels: bool = False
) -> dict[str, np.ndarray]:
    found = {label: np.zeros((len(examples), len(classes[label])), np.float32) for label in classes}
    for indices, outputs in predictor(examples):
        for name in classes if only_labels else outputs:
            rows = outputs[name]
            if name not in found:
                found[name] = np.zeros((len(examples), *rows.shape[1:]), rows.dtype)
            found[name][indices] = rows
    broken = np.flatnonzero(~np.isfinite(np.hstack([found[label] for label in classes])).all(1))
    if len(broken):
        raise RunError(
            f"The model's outputs are not finite for {len(broken):,} comments, of which the first "
            f"is number {broken[0] + 1}. Check the scale of the features; in training, lower "
            "optimizer.learning_rate or set train.precision=float32."
        )
    return found


def probabilities(
    predictor: Predictor, examples: CommentExamples, classes: Classes = LABELS
) -> dict[str, Float[np.ndarray, "comments classes"]]:
    """The model's probabilities for each label, in the order of the examples."""
    return _gather(predictor, examples, classes, only_labels=True)


def evaluation(
    config: ConfigDict,
    predictor: Predictor,
    examples: CommentExamples,
    ids: Sequence[str],
    classes: Classes = LABELS,
    places: Sequence[Place] | None = None,
    fits: Mapping[str, calibration.Fit] | None = None,
    refits: bool = False,
) -> Evaluation:
    """Scores the examples after `fits`, or with `refits`, after fitting those to the examples."""
    found, labels = _gather(predictor, examples, classes), examples.labels
    fitted = {}
    if calibration.AIDED in found:
        temperatures = calibration.fit_temperatures(
            found, {label: labels[label] for label in classes}
        )
        fitted[calibration.TEMPERATURES] = temperatures
        # `fits` will come after these temperatures, and not after those that the model has now.
        for label, pair in zip(classes, temperatures, strict=True) if refits else ():
            own_temperature = pair[found[calibration.AIDED].astype(int), None]
            found[label] = scipy.special.softmax(found[calibration.raw(label)] / own_temperature, 1)
    fits = _fits(found, labels, places) if refits else fits or {}
    scores: dict[str, float] = {"examples": len(examples)}
    chosen, confusions = {}, {}
    for label, names in classes.items():
        chances = calibration.apply(fits.get(label, {}), found[label], places)
        chosen[label], true = chances.argmax(1), labels[label]
        if not (known := true >= 0).any():
            continue
        confusions[label] = metrics.confusion_matrix(true, chosen[label], len(names))
        own = metrics.averaged_scores(confusions[label])
        own["ece"] = calibration.calibration_error(chances[known], true[known])
        if "together" in fits.get(label, {}) and places:
            own |= _scores_of("alone", found[label], true)
        if calibration.AIDED in found:
            own |= _scores_of("unaided", found[calibration.unaided(label)], true)
        scores |= {f"{label}_{name}": score for name, score in own.items()}
    predictions = [
        {"id": comment_id}
        | {key_of(label): classes[label][chosen[label][row]] for label in classes}
        for row, comment_id in enumerate(ids)
    ]
    return Evaluation(
        scores,
        sum(scores[f"{label}_micro_f1"] for label in confusions),
        predictions,
        lambda: report.sections(config, scores, confusions, classes),
        fitted,
        dict(fits),
    )


def key_of(label: str) -> str:
    """A label's key in a row of predictions, where `id` is the comment's."""
    return "id_label" if label == "id" else label


def _fits(
    found: Mapping[str, np.ndarray],
    labels: Mapping[str, np.ndarray],
    places: Sequence[Place] | None,
) -> dict[str, calibration.Fit]:
    fits: dict[str, calibration.Fit] = {}
    for label, true in labels.items():
        fits[label] = fitted = dict(calibration.fit(found[label], true, places))
        if calibration.AIDED in found and (true >= 0).sum() >= calibration.FEWEST_FOR_TEMPERATURE:
            fitted["alone"] = [1.0]  # the model's own temperatures do that
    return fits


def _scores_of(kind: str, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    confusion = metrics.confusion_matrix(labels, logits.argmax(1), logits.shape[1])
    scores = metrics.averaged_scores(confusion)
    return {f"{kind}_{name}": scores[name] for name in ("micro_f1", "macro_f1")}
