import functools

import jax
import numpy as np
import pytest
from scipy.special import log_expit

from tests.vitevqa.reference import BEGIN, END, Reference
from tests.vitevqa.tiny import random_weights, tiny_task
from videotext.layers.ragged import Ragged
from vitevqa_jax.data.packs import Targets
from vitevqa_jax.models.decoder import Encoded, Fusion

ROWS, LONGEST, WIDTH, STEPS, WORDS = 6, 7, 16, 5, 10


@functools.cache
def spec():
    return random_weights(tiny_task())[0]


@functools.partial(jax.jit, static_argnums=0)
def run(method, weights, *arguments):
    return getattr(spec().bind(weights).decoder, method)(*arguments)


def ragged(rng, lengths):
    """Tokens scattered among slots of junk, and each row's own tokens."""
    values = rng.normal(size=(ROWS * LONGEST, WIDTH)).astype(np.float32)
    slots = rng.permutation(ROWS * LONGEST).reshape(ROWS, LONGEST)
    slots[np.arange(LONGEST) >= lengths[:, None]] = -1
    return Ragged(values, slots), [values[row[row >= 0]] for row in slots]


class Case:
    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.weights = random_weights(tiny_task(), seed)[1]
        self.weights["decoder.word_bias"][END] += 1
        self.reference = Reference(self.weights, heads=2)
        self.ocr_lengths = np.array([0, LONGEST, *rng.integers(LONGEST, size=ROWS - 2)])
        context, contexts = ragged(rng, rng.integers(1, LONGEST + 1, size=ROWS))
        ocr, ocrs = ragged(rng, self.ocr_lengths)
        self.encoded, self.rows = Encoded(context, ocr), list(zip(contexts, ocrs, strict=True))
        self.words = self.draw_words()

    def draw_words(self):
        return self.rng.integers(2, WORDS + self.ocr_lengths[:, None], size=(ROWS, STEPS))

    def scores(self, words):
        return np.asarray(run("teacher_forced", self.weights, self.encoded, words))


case = functools.cache(Case)
seeds = pytest.mark.parametrize("seed", range(5))


def test_cached_decoding_equals_full_recomputation():
    seen = []
    for it in map(case, range(5)):
        answers = run("greedy", it.weights, it.encoded)
        for row, inputs in enumerate(it.rows):
            classes, confidence = it.reference.greedy(*inputs, STEPS)
            assert answers.classes[row].tolist() == classes + [END] * (STEPS - len(classes))
            assert float(answers.confidence[row]) == pytest.approx(confidence, abs=1e-5)
            seen.append(classes)
    # The cases cover answers that end and that run out of steps, copied words and others.
    assert any(1 < len(one) < STEPS for one in seen) and any(END not in one for one in seen)
    assert {chosen >= WORDS for one in seen for chosen in one[:-1]} == {False, True}


@seeds
def test_the_prefix_sees_neither_the_decoder_nor_padding(seed):
    it = case(seed)
    for ours, words, inputs in zip(it.scores(it.words), it.words, it.rows, strict=True):
        expected = it.reference.scores(*inputs, [BEGIN, *words[:-1]])
        leaky = it.reference.scores(*inputs, [BEGIN, *words[:-1]], prefix_sees_decoder=True)
        real, padding = np.split(ours, [expected.shape[1]], axis=1)
        np.testing.assert_allclose(real, expected, atol=2e-5)
        assert np.abs(real - leaky).max() > 1e-3
        assert (padding < -1e9).all()


@pytest.mark.parametrize("step", range(STEPS - 1))
def test_a_step_cannot_see_later_ones(step):
    it = case(step)
    changed = np.where(np.arange(STEPS) < step, it.words, it.draw_words())
    before, after = it.scores(it.words), it.scores(changed)
    np.testing.assert_array_equal(before[:, : step + 1], after[:, : step + 1])
    assert np.abs(before[:, step + 1] - after[:, step + 1]).max() > 1e-3


def test_loss_is_binary_cross_entropy_over_real_classes_and_steps():
    it = case(0)
    lengths = [0, 1, 2, STEPS, 3, 2]
    words = np.where(np.arange(STEPS) < np.array(lengths)[:, None], it.words, -1)
    first, expected = np.zeros((ROWS, WORDS + LONGEST), bool), 0
    for row in range(1, ROWS):
        first[row, [words[row, 0], 3]] = True
        scores = it.reference.scores(*it.rows[row], [BEGIN, *words[row, : lengths[row] - 1]])
        truth = np.eye(scores.shape[1], dtype=bool)[words[row, : lengths[row]]]
        truth[0, 3] = True
        expected -= log_expit(np.where(truth, scores, -scores)).sum()
    loss = run("loss", it.weights, it.encoded, Targets(first, words))
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def test_decoding_stops_once_every_real_row_has_ended(monkeypatch):
    it, steps, one_step = case(0), [], Fusion.one_step

    def counted(self, x, step, *rest):
        jax.debug.callback(steps.append, step)
        return one_step(self, x, step, *rest)

    monkeypatch.setattr(Fusion, "one_step", counted)
    greedy = jax.jit(lambda weights, encoded: spec().bind(weights).decoder.greedy(encoded))
    masked = it.encoded._replace(context=ragged(it.rng, np.zeros(ROWS))[0])
    for end_bias, encoded, expected in [
        (99, it.encoded, 1),
        (-99, it.encoded, STEPS),
        (-99, masked, 0),
    ]:
        bias = np.float32(end_bias) * (np.arange(WORDS) == END)
        steps.clear()
        greedy(it.weights | {"decoder.word_bias": bias}, encoded)
        jax.effects_barrier()
        assert len(steps) == expected
