"""What lets a model learn from few questions: cues, the transcript's order, and runs of words."""

import jax
import numpy as np
import pytest
from ml_collections import ConfigDict
from scipy.special import softmax

from tests.vitevqa.tiny import TinyData, random_weights, tiny_task, training_pack
from tfds_builders.m4_vitevqa import Question
from tfds_builders.m4_vitevqa.storage.transcripts import Word
from videotext.configs import load_config
from vitevqa_jax.data import cues
from vitevqa_jax.data.passages import runs_of
from vitevqa_jax.data.spelling import phoc
from vitevqa_jax.data.vocabulary import BEGIN, END
from vitevqa_jax.task import Task

RECIPE = {"copies_runs": True, "word_cues": True, "use_video": False, "context_layers": 0}


@pytest.mark.parametrize(
    ("answer", "text", "runs"),
    [
        ("taman daya", "daya TAMAN DAYA, taman", [[1, 2]]),
        ("9.00", "RM 9.00 19.00 Total:9.00 9.00", [[1], [4]]),
        ("9.00", "19.00 Total:9.00", [[1]]),
        ("yew chuan sdn", "kedai yew chuam sdn bhd", [[1, 2, 3]]),
        ("2018", "2019", []),
        ("", "a", []),
        ("a", "", []),
    ],
)
def test_targets_are_the_runs_that_give_the_answer_best(answer, text, runs):
    assert runs_of((answer,), tuple(text.split())) == runs


def test_cues_by_hand():
    words, lines = ["The", "floods", "hit", "9.50", "12.00", "the", "9.50"], [4, 4, 4, 7, 7, 9, 9]
    facts = (cues.of_words(words, lines, "What was the flooded town?")[:, :12] % 16).T.tolist()
    assert facts[0] == [4, 5, 0, 0, 0, 4, 0]  # in the question's second third; only one is telling
    assert (facts[1], facts[3]) == (
        [0, 0, 1, 1, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0],
    )  # just before, after
    assert facts[5] == [1, 1, 1, 0, 0, 0, 0]  # in its line
    assert (facts[6], facts[7]) == ([1, 0, 0, 1, 0, 1, 0], [0, 0, 1, 0, 1, 0, 1])  # a line's ends
    assert (facts[10], facts[11]) == ([2, 1, 1, 2, 1, 2, 2], [0, 0, 0, 2, 1, 0, 2])  # repeats, rank


@pytest.mark.parametrize("seed", range(20))
def test_any_text_has_cues_within_the_table(seed):
    rng, letters = np.random.default_rng(seed), list("aZ09.,:² ٣é价\u200b😀\ud83d")
    question, *words = ("".join(rng.choice(letters, rng.integers(9))) for _ in range(2 + seed))
    rows = cues.of_words(words, np.sort(rng.integers(9, size=len(words))).tolist(), question)
    assert rows.shape == (len(words), cues.COUNT) and 0 <= rows.min() <= rows.max() < cues.BUCKETS


class Subtitles(TinyData):
    """Two subtitles in one place, which the order by place shuffles together."""

    def track_texts(self, video_id):
        return ("good", "see", "morning", "you")

    def transcript(self, video_id):
        return [[Word("good", "0"), Word("morning", "2")], [Word("see", "1"), Word("you", "3")]]

    def questions(self, split):
        return [Question("1", "0", "What is said?", ("See you",))]


def test_a_subtitle_is_one_run_and_keeps_its_sources():
    task = tiny_task(data=Subtitles(), **RECIPE)
    pack, first = training_pack(task, [0]), len(task.model_assets.vocabulary)
    assert pack.targets.words.tolist() == [[first + 2, first + 3, END]]
    assert (pack.ocr.features.phoc[1] == phoc("morning")).all()
    outputs = {"classes": pack.targets.words, "confidence": [1]}
    [row] = task.evaluate(lambda _: [([0], outputs)], "test").predictions
    assert (row["answer"], [one["track"] for one in row["sources"]]) == ("see you", ["1", "3"])


def test_rows_do_not_mix_and_the_loss_is_the_chance_of_any_right_choice():
    task = tiny_task(**RECIPE, fusion_layers=1)
    spec, weights = random_weights(task)

    @jax.jit
    def run(pack):
        model = spec.bind(weights)
        encoded = model.encode(pack)
        answers = model.decoder.greedy(encoded)
        forced = (
            model.decoder.teacher_forced(encoded, x) for x in (pack.targets.words, answers[0])
        )
        return model.loss(pack), answers, *forced

    pack, other = (training_pack(task, rows) for rows in ([3, 4, 5, 0, 7], [5, 1, 7, 3, 2]))
    loss, answers, scores, own = jax.device_get(run(pack))
    np.testing.assert_allclose(run(other)[2][np.array([3, 0])], scores[[0, 2]], atol=1e-4)
    chances, expected = softmax(scores.astype(float), -1), 0.0
    for row, step in zip(*np.nonzero(pack.targets.words >= 0), strict=True):
        right = pack.targets.words[row, step] if step else pack.targets.first[row]
        expected -= np.log(chances[row, step, right].sum())
    assert expected > 0 and loss == pytest.approx(expected, rel=1e-4)
    own = np.where(np.arange(own.shape[-1]) == BEGIN, -np.inf, own)
    for row, classes in enumerate(answers.classes.tolist()):
        steps = [*classes, END].index(END) + 1
        assert own[row].argmax(-1)[:steps].tolist() == classes[:steps]
        surest = softmax(own[row, :steps], -1).max(-1)
        assert answers.confidence[row] == pytest.approx(surest.min(), abs=1e-4)


@pytest.mark.parametrize("model", ["t5_vitevqa", "m4c"])
@pytest.mark.parametrize("size", ["", ",small"])
def test_a_run_from_before_the_recipe_resumes_as_it_began(model, size):
    paper = load_config(f"configs/{model}.py:task1split1{size}")
    assert not paper.model.copies_runs and not paper.model.get("word_cues")
    stored = paper.to_dict()  # `custom` had the paper's settings, and read all
    stored["data"]["name"], stored["model"]["read_all"] = "m4_vitevqa/custom", True
    stored["model"] = {
        k: v for k, v in stored["model"].items() if k not in ("copies_runs", "word_cues")
    }
    config = load_config(f"configs/{model}.py:custom{size}")
    assert Task.config_to_resume(config, ConfigDict(stored)).to_dict() == stored
    assert Task.config_to_resume(config, config) == config
    config.train.steps = 30_000
    assert Task.config_to_resume(config, ConfigDict(stored)).train.steps == 30_000
