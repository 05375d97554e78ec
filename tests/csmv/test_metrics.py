import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from csmv_jax import metrics


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([3, 10, 500])  # few enough that some classes never occur
    labels, predicted = np.append(rng.integers(-1, 8, count), 0), rng.integers(0, 8, count + 1)
    ours = metrics.averaged_scores(metrics.confusion_matrix(labels, predicted, 8))
    for average in ("micro", "macro", "weighted"):
        theirs = precision_recall_fscore_support(
            labels[labels >= 0], predicted[labels >= 0], average=average, zero_division=0
        )
        found = [ours[f"{average}_{name}"] for name in ("precision", "recall", "f1")]
        assert found == pytest.approx(theirs[:3])
