"""T5-ViteVQA run in M4C's way computes what ours does."""

import jax
import numpy as np
import pytest
import torch

from benchmarks import ours, tasks
from benchmarks.baselines import answering
from benchmarks.options import Workload
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.packs import NO_WORD
from vitevqa_jax.data.vocabulary import END

GAIN = 2.0


@pytest.fixture(scope="module")
def task():
    return tasks.answering_task(Workload(tiny=True), {"model.fusion_layers": 2})


def test_scores_loss_and_decoded_tokens_are_ours(task):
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

    @jax.jit
    def run(weights, pack):
        model = spec.bind(weights)
        encoded, decoder = model.encode(pack), model.decoder
        scores = decoder.teacher_forced(encoded, pack.targets.words)
        return scores, decoder.loss(encoded, pack.targets), decoder.greedy(encoded)

    scores, loss, answers = run(tasks.endless_answer_weights(spec, GAIN), pack)
    model = answering.build(task, GAIN).eval()
    with torch.inference_mode():
        encoded = model.encode(batch)
        theirs = model.decoder.teacher_forced(encoded, batch["words"])[:, : scores.shape[1]]
        their_loss, (classes, probabilities) = model.loss(batch), model.decoder.greedy(encoded)

    real = np.pad(batch["is_ocr"], ((0, 0), (words, 0)), constant_values=True)[:, None]
    np.testing.assert_allclose(np.where(real, theirs, 0), np.where(real, scores, 0), atol=1e-4)
    steps = (pack.targets.words != NO_WORD).sum()
    assert their_loss.item() == pytest.approx(float(loss) / steps, rel=1e-5)
    np.testing.assert_array_equal(classes, answers.classes)
    np.testing.assert_allclose(probabilities.amin(1), answers.confidence, atol=1e-4)
    assert classes.shape == (4, 12) and END not in classes and len(classes.unique()) > 3


def test_a_few_questions_have_ocr_counts_like_the_papers():
    task = tasks.answering_task(Workload())
    questions = tasks.typical_questions(task, Workload.questions)
    counts = [len(task.data.track_texts(one.video_id)) for one in questions]
    assert np.mean(counts) == pytest.approx(57, abs=5)
    assert min(counts) < 10 and 140 < max(counts) <= 200
