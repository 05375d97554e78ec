"""T5-ViteVQA run in M4C's way computes what ours does."""

import jax
import numpy as np
import pytest
import torch

from benchmarks import ours, tasks
from benchmarks.baselines import answering
from benchmarks.options import Workload
from videotext.layers.ragged import PADDING
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.packs import NO_WORD
from vitevqa_jax.data.vocabulary import END

GAIN = 2.0


@pytest.fixture(scope="module")
def task():
    return tasks.answering_task(Workload(tiny=True), {"model.fusion_layers": 2})


@pytest.mark.slow
def test_encodings_scores_loss_gradients_and_decoded_tokens_are_ours(task):
    ranked = tasks.typical_questions(task, 300)
    questions = [ranked[at] for at in (0, 30, 70, 299)]
    examples = QuestionExamples(questions, task.data, task.settings, task.model_assets)
    rows, slots = np.arange(4), task.settings.ocr_tokens
    pack = examples.pack(rows, examples.shapes_that_fit(rows[None, None])[-1][0], (0, 0))
    batch, words = answering.collate(task, examples, True, rows), len(task.model_assets.vocabulary)
    assert batch["is_ocr"].sum(1)[[0, -1]].tolist() == [0, slots]
    # So that the decoder is also given a copied token.
    pack.targets.words[-1, 0] = batch["words"][-1, 0] = words + 3
    spec, _ = ours.on_one_device(task)

    def run(weights, pack):
        model = spec.bind(weights)
        encoded, decoder = model.encode(pack), model.decoder
        scores = decoder.teacher_forced(encoded, pack.targets.words)
        loss = decoder.loss(encoded, pack.targets) / (pack.targets.words != NO_WORD).sum()
        return loss, (encoded, scores)

    weights = tasks.endless_answer_weights(spec, GAIN)
    with_gradients = jax.jit(jax.value_and_grad(run, has_aux=True))
    (loss, (inputs, scores)), gradients = jax.device_get(with_gradients(weights, pack))
    answers = jax.jit(lambda weights, x: spec.bind(weights).decoder.greedy(x))(weights, inputs)
    model = answering.build(task, GAIN).eval()
    with torch.inference_mode():
        encoded = model.encode(batch)
        theirs = model.decoder.teacher_forced(encoded, batch["words"])[:, : scores.shape[1]]
        classes, probabilities = model.decoder.greedy(encoded)
    their_loss = model.loss(batch)
    their_loss.backward()

    for row in rows:
        tokens = np.vstack([x.values[x.slots[row][x.slots[row] != PADDING]] for x in inputs])
        np.testing.assert_allclose(encoded.prefix[row, encoded.present[row]], tokens, atol=1e-4)
    for name, gradient in answering.as_pytorch(gradients):
        np.testing.assert_allclose(
            model.get_parameter(name).grad, gradient, 1e-4, 1e-4, err_msg=name
        )
    real = np.pad(batch["is_ocr"], ((0, 0), (words, 0)), constant_values=True)[:, None]
    np.testing.assert_allclose(np.where(real, theirs, 0), np.where(real, scores, 0), atol=1e-4)
    assert their_loss.item() == pytest.approx(float(loss), rel=1e-5)
    np.testing.assert_array_equal(classes, answers.classes)
    np.testing.assert_allclose(probabilities.amin(1), answers.confidence, atol=1e-4)
    assert classes.shape == (4, 12) and END not in classes and len(classes.unique()) > 3


def test_a_few_questions_have_ocr_counts_like_the_papers():
    task = tasks.answering_task(Workload())
    questions = tasks.typical_questions(task, Workload.questions)
    counts = [len(task.data.track_texts(one.video_id)) for one in questions]
    assert np.mean(counts) == pytest.approx(57, abs=5)
    assert min(counts) < 10 and 140 < max(counts) <= 200
