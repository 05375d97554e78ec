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


def test_neighbours_are_fitted_after_the_context_models_own_temperatures():
    rng = np.random.default_rng(0)
    logits = 6 * rng.normal(size=(2000, 3))
    labels, places = {"a": drawn(logits / 3, rng)}, [Place("v", n) for n in range(2000)]
    examples = type("Examples", (list,), {"labels": labels})(range(2000))

    def evaluate(temperature, **options):
        outputs = {"a": scipy.special.softmax(logits / temperature, axis=1)}
        outputs |= {"a_logits": logits, "a_unaided": logits, "aided": np.zeros(2000, bool)}
        predictor, known = lambda _: [(np.arange(2000), outputs)], {"a": "xyz"}
        return scoring.evaluation(None, predictor, examples, examples, known, places, **options)

    first = evaluate(1, refits=True)
    later = evaluate(first.fitted["temperatures"][0, 0], fits=first.calibration)
    assert later.metrics["a_ece"] == pytest.approx(first.metrics["a_ece"], abs=1e-3)
    assert later.metrics["a_ece"] < 0.04
