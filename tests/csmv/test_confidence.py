"""Calibration and the vote of neighbours, without a model."""

import numpy as np
import pytest
import scipy.special

from csmv_jax.evaluation import calibration, scoring
from tfds_builders.csmv import Place


def drawn(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(1)


def test_the_neighbours_mean_by_hand():
    places = [
        Place("a", 30),
        Place("b", 1),
        Place("a", 10),
        Place("a", 20),
        Place("", 0),
        Place("", 1),
    ]
    means, has = calibration.neighbours_mean(np.array([[3.0], [9], [1], [2], [7], [7]]), places)
    far = np.exp(-1 / 1.5)
    wanted = [(2 + 1 * far) / (1 + far), 0, (2 + 3 * far) / (1 + far), 2, 0, 0]
    assert means[:, 0] == pytest.approx(wanted)
    assert has.tolist() == [True, False, True, True, False, False]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    x, order = rng.normal(size=(30, 3)), rng.permutation(30)
    places = [Place(str(rng.integers(3)), rng.integers(6)) for _ in x]
    shuffled = calibration.neighbours_mean(x[order], [places[n] for n in order])[0]
    np.testing.assert_allclose(shuffled, calibration.neighbours_mean(x, places)[0][order])


def test_the_weights_that_made_the_labels_are_found_again():
    rng = np.random.default_rng(0)
    log_p = scipy.special.log_softmax(3 * rng.normal(size=(20_000, 3)), axis=1)
    places = [Place(str(n // 40), n) for n in range(len(log_p))]
    alone = calibration.fit(np.exp(log_p), drawn(0.3 * log_p, rng), None)
    assert alone == {"alone": [pytest.approx(0.3, abs=0.02)]}
    logits = 0.5 * log_p + 0.8 * calibration.neighbours_mean(log_p, places)[0]
    fitted = calibration.fit(np.exp(log_p), drawn(logits, rng), places)
    assert fitted["together"] == pytest.approx([0.5, 0.8], abs=0.04)
    found = calibration.apply(fitted, np.exp(log_p), places)
    np.testing.assert_allclose(found, scipy.special.softmax(logits, axis=1), atol=0.04)


def test_a_few_labels_bring_confidence_near_accuracy_and_never_to_certainty():
    rng, gaps = np.random.default_rng(0), []
    logits = rng.normal(size=(2000, 3))
    labels, overconfident = drawn(logits, rng), scipy.special.softmax(3 * logits, axis=1)
    accuracy = (logits.argmax(1) == labels).mean()
    for rows in np.arange(2000).reshape(100, 20):
        fitted = calibration.fit(overconfident[rows], labels[rows], None)
        gaps.append(calibration.apply(fitted, overconfident, None).max(1).mean() - accuracy)
    assert overconfident.max(1).mean() - accuracy > 0.2 and abs(np.mean(gaps)) < 0.03
    sure = np.array([[0.99, 0.01]] * 8)
    fitted = calibration.fit(sure, np.zeros(8, int), None)
    assert calibration.apply(fitted, sure, None)[0, 0] == pytest.approx(9 / 10, abs=1e-3)
    assert calibration.fit(sure[:4], np.zeros(4, int), None) == {}


def test_rows_with_labelled_context_and_without_are_calibrated_apart():
    rng = np.random.default_rng(0)
    logits, aided = 2 * rng.normal(size=(20_000, 3)), rng.random(20_000) < 0.5
    labels = drawn(logits, rng)
    labels[:100] = -1
    unaided = scipy.special.softmax(3 * logits, axis=1)
    chances = np.where(aided[:, None], scipy.special.softmax(logits / 2, axis=1), unaided)
    fitted = calibration.fit(chances, labels, None, aided, unaided)
    assert fitted["alone"] + fitted["aided"] == pytest.approx([1 / 3, 2], rel=0.06)
    found = calibration.apply(fitted, chances, None, aided)
    np.testing.assert_allclose(found, scipy.special.softmax(logits, axis=1), atol=0.02)
    # Where every validation row has labelled context, as in CSMV, the others are still fitted.
    everywhere = calibration.fit(chances, labels, None, np.ones_like(aided), unaided)
    assert everywhere["alone"] == fitted["alone"]
    assert "aided" not in calibration.fit(chances, labels, None, np.arange(20_000) < 140, unaided)


def test_the_temperatures_in_a_stored_runs_weights_still_count():
    logits = np.log([[1.0, 16], [1, 16]])
    outputs = {"opinion": logits, "opinion_unaided": logits, "aided": np.array([False, True])}
    found = scoring.predictions_of(
        outputs | {"temperatures": np.tile([2.0, 4], (2, 1, 1))}, {"opinion": "ab"}
    )
    np.testing.assert_allclose(found["opinion"], [[1 / 5, 4 / 5], [1 / 3, 2 / 3]], atol=1e-6)
