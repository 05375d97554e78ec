"""F1, precision and recall from a confusion matrix, as scikit-learn defines them."""

import numpy as np
from jaxtyping import Float, Int

Confusion = Int[np.ndarray, "true predicted"]


def confusion_matrix(
    labels: Int[np.ndarray, " comments"], predicted: Int[np.ndarray, " comments"], classes: int
) -> Confusion:
    """Comments whose label is unknown (-1) are left out."""
    cells = (labels * classes + predicted)[labels >= 0]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def class_scores(confusion: Confusion) -> dict[str, Float[np.ndarray, " classes"]]:
    right, true, predicted = np.diag(confusion), confusion.sum(1), confusion.sum(0)
    return {
        "f1": 2 * right / np.maximum(true + predicted, 1),
        "precision": right / np.maximum(predicted, 1),
        "recall": right / np.maximum(true, 1),
    }


def averaged_scores(confusion: Confusion) -> dict[str, float]:
    """Macro scores average over the classes that are in the labels or the predictions.

    Weighted ones weigh each class by its number of labels.
    """
    occurs = confusion.sum(0) + confusion.sum(1) > 0
    accuracy = float(np.trace(confusion) / max(confusion.sum(), 1))
    scores = {}
    for name, by_class in class_scores(confusion).items():
        scores[f"micro_{name}"] = accuracy  # with one label a comment, all three are this
        scores[f"macro_{name}"] = float(by_class[occurs].sum() / max(occurs.sum(), 1))
        scores[f"weighted_{name}"] = float(by_class @ confusion.sum(1) / max(confusion.sum(), 1))
    return scores
