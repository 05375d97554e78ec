"""From a model's logits to probabilities, and from those to a split's scores."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from csmv_jax import metrics, report
from csmv_jax.context import calibration
from csmv_jax.examples import CommentExamples
from csmv_jax.heads import LABELS
from videotext.engine.task import Evaluation, Predictor
from videotext.errors import RunError


def predictions_of(outputs: Mapping[str, Array]) -> dict[str, Array]:
    """Each head's probabilities; and if the model has temperatures, what it takes to fit them."""
    if calibration.TEMPERATURES not in outputs:
        return {head: jax.nn.softmax(outputs[head]) for head in LABELS}
    found = {calibration.AIDED: outputs[calibration.AIDED]}
    for head, temperature in zip(LABELS, outputs[calibration.TEMPERATURES].T, strict=True):
        found[head] = jax.nn.softmax(outputs[head] / temperature[:, None])
        found[calibration.raw(head)] = outputs[head]
        found[calibration.unaided(head)] = outputs[calibration.unaided(head)]
    return found


def _gather(
    predictor: Predictor, examples: CommentExamples, only_heads: bool = False
) -> dict[str, np.ndarray]:
    found = {head: np.zeros((len(examples), len(LABELS[head])), np.float32) for head in LABELS}
    for indices, outputs in predictor(examples):
        for name in LABELS if only_heads else outputs:
            rows = outputs[name]
            if name not in found:
                found[name] = np.zeros((len(examples), *rows.shape[1:]), rows.dtype)
            found[name][indices] = rows
    broken = np.flatnonzero(~np.isfinite(np.hstack([found[head] for head in LABELS])).all(1))
    if len(broken):
        raise RunError(
            f"The model's outputs are not finite for {len(broken):,} comments, of which the first "
            f"is number {broken[0] + 1}. Check the scale of the features; in training, lower "
            "optimizer.learning_rate or set train.precision=float32."
        )
    return found


def probabilities(
    predictor: Predictor, examples: CommentExamples
) -> dict[str, Float[np.ndarray, "comments classes"]]:
    """Each head's probabilities, in the order of the examples."""
    return _gather(predictor, examples, only_heads=True)


def evaluation(
    config: ConfigDict, predictor: Predictor, examples: CommentExamples, ids: Sequence[str]
) -> Evaluation:
    found, labels = _gather(predictor, examples), examples.labels
    chosen = {head: found[head].argmax(1) for head in LABELS}
    confusions = {
        head: metrics.confusion_matrix(labels[head], chosen[head], len(names))
        for head, names in LABELS.items()
        if (labels[head] >= 0).any()
    }
    scores: dict[str, float] = {"examples": len(examples)} | {
        f"{head}_{name}": score
        for head, confusion in confusions.items()
        for name, score in metrics.averaged_scores(confusion).items()
    }
    fitted = {}
    if calibration.AIDED in found:
        fitted[calibration.TEMPERATURES] = calibration.fit(found, labels)
        for head in confusions:
            scores |= _context_scores(head, found, labels[head])
    predictions = [
        {"id": comment_id} | {head: LABELS[head][chosen[head][row]] for head in LABELS}
        for row, comment_id in enumerate(ids)
    ]
    score = sum(scores[f"{head}_micro_f1"] for head in confusions)
    return Evaluation(
        scores, score, predictions, lambda: report.sections(config, scores, confusions), fitted
    )


def _context_scores(
    head: str, found: Mapping[str, np.ndarray], labels: np.ndarray
) -> dict[str, float]:
    known, name = labels >= 0, calibration.unaided(head)
    confusion = metrics.confusion_matrix(labels, found[name].argmax(1), len(LABELS[head]))
    unaided = metrics.averaged_scores(confusion)
    return {
        f"{head}_ece": calibration.calibration_error(found[head][known], labels[known]),
        **{f"{name}_{score}": unaided[score] for score in ("micro_f1", "macro_f1")},
    }
