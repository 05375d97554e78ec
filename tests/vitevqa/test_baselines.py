"""JustAsk, All-in-one and the question-only control."""

import dataclasses
import functools
import json
import math

import jax
import numpy as np
import pytest
from scipy.special import erf

from tests.vitevqa.reference import Reference
from tests.vitevqa.tiny import TinyData, random_weights, tiny_task, training_pack
from tfds_builders.m4_vitevqa import Question
from videotext.configs import load_config
from videotext.errors import InputError
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.data.vocabulary import AnswerList
from vitevqa_jax.models import just_ask
from vitevqa_jax.models.base import cross_entropy
from vitevqa_jax.task import Task

SIZES = {
    "just_ask": {"width": 16, "heads": 2, "clips": 4, "answer_tokens": 5},
    "all_in_one": {"head_width": 4},
    "question_only": {},
}
SECONDS = (0, 1, 3, 10, 4, 5, 2, 7)
ANSWERS = [("Yes",), ("big  Sale", "yes", "YES"), ("a b c d e",), ("big sale",), ("yes",), ("no",)]
ROOMY = Shape(question_slots=48, ocr_slots=8, question_length=17, ocr_length=1, answer_steps=1)


class Data(TinyData):
    """Its three commonest answers are "yes", "big sale" and "a b c d e"."""

    def questions(self, split):
        asked = super().questions(split)[: len(ANSWERS)]
        return [dataclasses.replace(q, answers=a) for q, a in zip(asked, ANSWERS, strict=True)]

    def video(self, video_id):
        size = (SECONDS[int(video_id)], self.clip_width)
        clips = np.random.default_rng(int(video_id)).normal(size=size).astype(np.float32)
        return dataclasses.replace(super().video(video_id), clips=clips)


def baseline(name, data=None, **model):
    keys = {f"model.{key}": x for key, x in ({"most_answers": 3} | SIZES[name] | model).items()}
    task = Task(load_config(f"configs/{name}.py", keys))
    task.data = data or Data()
    return task


@functools.cache
def compiled(name):
    """The task, random weights, and a function of weights and a pack: scores, loss and answers."""
    task = baseline(name)
    spec, weights = random_weights(task)

    @functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
    def run(weights, pack):
        model = spec.bind(weights)
        return model.scores(pack), model.loss(pack), model.answer(pack)

    return task, weights, lambda *given: jax.device_get(run(*given))


def test_the_list_holds_the_commonest_whole_answers():
    answers = AnswerList.commonest(Data().questions("train"), 3)
    assert answers.words == ["yes", "big sale", "a b c d e"]
    assert answers.spellings(["Big sale", "big", "yes", " yes"], ["big"]) == [(3,), (2,)]
    assert answers.read([3], ()) == ("big sale", [])
    with pytest.raises(InputError, match="no answers"):
        AnswerList.commonest([Question("1", "1", "What?", (" ",))], 3)


def test_cross_entropy_by_hand():
    scores = np.log(np.float32([[1, 2, 5]] * 3)) + 40  # probabilities 1/8, 1/4 and 5/8
    accepted = np.array([[0, 1, 0], [1, 1, 0], [0, 0, 0]], bool)
    expected = [math.log(4), (math.log(8) + math.log(4)) / 2, 0]
    np.testing.assert_allclose(cross_entropy(scores, accepted), expected, atol=1e-5)


def test_question_only_by_hand():
    task, weights, run = compiled("question_only")
    weights = weights | {"head.kernel": 0 * weights["head.kernel"]}
    weights["head.bias"] = np.log(np.float32([1, 2, 5]))
    pack = training_pack(task, [0, 1, -1, 2], ROOMY)
    _, loss, answers = run(weights, pack)
    assert loss == pytest.approx(math.log(8) + math.log(8 * 4) / 2 + math.log(8 / 5), rel=1e-5)
    assert task.loss_counts(pack) == {"answer": 3}
    assert answers.classes.tolist() == [[4]] * 4 and answers.confidence == pytest.approx(5 / 8)
    assert pack.frames is pack.clips is pack.objects is None and (pack.ocr.slots < 0).all()


def test_all_in_one_classifies_from_the_pooled_vector_by_hand():
    task, weights, run = compiled("all_in_one")
    width = len(weights["video.pooler.bias"])
    given = {
        "video.pooler.kernel": np.zeros((width, width)),
        "video.pooler.bias": np.arctanh(np.eye(width)[0] / 2),  # pooled: (0.5, 0, 0, ...)
        "head.hidden.kernel": np.eye(width, 4) * 8,
        "head.hidden.bias": [0, 2, 4, 2],  # (4, 2, 4, 2), which the norm makes (1, -1, 1, -1)
        "head.norm.scale": [1, 1, 0, 0],
        "head.norm.bias": [0, 0, 0, 0],  # GELU: (0.8413, -0.1587, 0, 0)
        "head.output.kernel": [[1, 0, 2], [0, 1, 2], [7, 7, 7], [7, 7, 7]],
        "head.output.bias": [0, 0, -1],
    }
    weights = weights | {name: np.float32(x) for name, x in given.items()}
    scores, _, answers = run(weights, training_pack(task, [0, 1, -1, 2], ROOMY))
    np.testing.assert_allclose(scores[0], [0.8413, -0.1587, 0.3654], atol=1e-4)
    assert answers.classes[0] == 2


def test_just_ask_by_hand():
    """With no token's signal let through, f and g are their maps' biases."""
    task, weights, run = compiled("just_ask")
    weights = weights | {n: 0 * weights[n] for n in ("output.kernel", "answers.output.kernel")}
    weights["output.bias"] = np.pad(np.float32([2, -1, 3]), (0, 13))
    weights["answers.output.bias"] = np.pad(np.float32([4, 5, 0.5, 9]), (0, 12))
    scores, loss, _ = run(weights, training_pack(task, [0, 1, -1, 2], ROOMY))
    assert (scores == 8 - 5 + 1.5).all() and loss == pytest.approx(3 * math.log(3))
    second = [math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01)]
    np.testing.assert_allclose(just_ask.sinusoids(2, 4), [[0, 1, 0, 1], second], atol=1e-7)


def test_just_ask_against_numpy():
    task, weights, run = compiled("just_ask")
    ref, tokenizer = Reference(weights, heads=2), task.model_assets.text.tokenizer

    def bert(name, text, most):
        [ids] = tokenizer.encode([text], most)
        table = {n: ref.w[f"{name}.{n}.embedding"] for n in ("words", "positions", "token_types")}
        x = table["words"][ids] + table["positions"][: len(ids)] + table["token_types"][0]
        return ref.bert(f"{name}.transformer", ref.norm(f"{name}.norm", x), heads=4)

    def project(name, x):
        x = ref.linear(f"{name}.linear", x)
        return ref.norm(f"{name}.norm", x * (1 + erf(x / np.sqrt(2))) / 2, 1e-5)

    tokens = [bert("answers.text.bert", text, 5)[0] for text in ("yes", "big sale", "a b c")]
    g, places = ref.linear("answers.output", np.stack(tokens)), just_ask.sinusoids(24, 16)
    scores, *_ = run(weights, training_pack(task, [3, 0, -1, 2], ROOMY))
    for row, example, seconds in [(0, 3, [0, 2, 5, 7]), (1, 0, []), (3, 2, [0, 1, 2])]:
        question = task.data.questions("train")[example]
        text = project("words", bert("question.bert", question.question, 20))
        video = project("clips", task.data.video(question.video_id).clips[seconds])
        text += places[: len(text)] + ref.w["modalities"][0]
        video += places[20 : 20 + len(video)] + ref.w["modalities"][1]
        x = ref.bert("fusion", ref.norm("norm", np.vstack([text, video])))
        np.testing.assert_allclose(scores[row], g @ ref.linear("output", x[0]), atol=1e-4)


def with_junk_in_padding(pack, rng):
    ids, masked = pack.question.ids.copy(), pack.question.slots[:, 0] < 0
    used = (pack.question.slots >= 0).sum()
    ids[used:] = rng.integers(50, size=len(ids) - used)
    if pack.frames is not None:
        pack.frames[masked] = 200
    if pack.clips is not None:
        pack.clips.features[~pack.clips.mask] = 9
    return pack._replace(question=pack.question._replace(ids=ids))


@pytest.mark.parametrize("name", SIZES)
def test_padding_and_batch_mates_change_nothing(name):
    task, weights, run = compiled(name)
    tight = ROOMY._replace(question_slots=16, question_length=14)
    alone = [run(weights, training_pack(task, [example], tight)) for example in range(5)]
    assert np.ptp([scores[0] for scores, *_ in alone], axis=0).max() > 1e-3
    for rng in map(np.random.default_rng, range(8)):
        rows = rng.permutation([*rng.choice(5, 3, replace=False), -1])
        scores, loss, _ = run(weights, with_junk_in_padding(training_pack(task, rows, ROOMY), rng))
        real = [alone[example] for example in rows[rows >= 0]]
        np.testing.assert_allclose(scores[rows >= 0], [one[0][0] for one in real], atol=1e-4)
        assert loss == pytest.approx(sum(one[1] for one in real), abs=1e-4)


def test_training_leaves_out_answers_that_are_not_listed_and_scoring_counts_them():
    task = baseline("question_only")
    assert (len(task.examples("train")), len(task.examples("test"))) == (5, 6)

    def always_yes(examples):
        count = len(examples)
        yield np.arange(count), {"classes": np.full((count, 1), 2), "confidence": np.ones(count)}

    metrics = task.evaluate(always_yes, "train").metrics
    assert (metrics["examples"], metrics["accuracy"]) == (6, 0.5)


def test_assets_rebuild_a_baseline_and_are_as_they_were_for_the_other_models():
    task = compiled("just_ask")[0]
    again = Task(task.config, json.loads(json.dumps(task.assets))).model_assets
    assert isinstance(again.vocabulary, AnswerList) and again.clip_width == 7
    assert set(task.assets) - set(tiny_task("m4c").assets) == {"whole_answers", "clip_width"}


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("just_ask", {"question.bert.x": 0.1, "answers.text.bert.x": 0.1, "answers.output.x": 1}),
        ("all_in_one", {"video.vit.x": 0.1, "head.output.x": 1}),
        ("question_only", {"question.bert.x": 0.1, "head.x": 1}),
    ],
)
def test_pretrained_parts_learn_more_slowly(name, rates):
    task = Task(load_config(f"configs/{name}.py:task1split1"))
    assert {path: task.learning_rate_factor(path) for path in rates} == rates


def test_bad_settings_and_data_are_named():
    with pytest.raises(InputError, match=r"model\.most_answers is 0"):
        baseline("all_in_one", most_answers=0)
    other = Data()
    other.clip_width, other.appearance_width = 0, 9
    with pytest.raises(InputError, match=r"no S3D features.*Feature/S3D"):
        baseline("just_ask", other).make_assets()
    trained = compiled("just_ask")[0]
    moved = Task(trained.config, trained.assets)
    moved.data = other
    with pytest.raises(InputError, match="clip_width is 0, and the model's is 7") as refusal:
        moved.examples("test")
    assert "appearance" not in str(refusal.value)
