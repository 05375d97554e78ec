"""The bootstrap against SciPy and theory, and both tasks' tallies against plain scoring."""

import math
import types

import numpy as np
import pytest
import scipy.stats
from sklearn import metrics as sklearn_metrics

from csmv_jax.evaluation import tallies
from csmv_jax.models.base import LABELS
from tfds_builders.m4_vitevqa import Question
from videotext.studies.statistics import Bootstrap, Interval, Tallies, mean_and_deviation
from vitevqa_jax.evaluation import paper_tables


def accuracy(counts):
    return {"accuracy": counts[0] / counts[1]}


def marked(videos, right):
    return Tallies.by_video(list(map(str, videos)), np.column_stack([right, np.ones(len(right))]))


def difference(first, second, resamples=4000):
    bootstrap = Bootstrap([*first, *second], accuracy, resamples)
    return Interval.of(bootstrap.draws(first)["accuracy"] - bootstrap.draws(second)["accuracy"])


def test_the_deviation_is_the_samples():
    assert mean_and_deviation([1, 2, 6]) == pytest.approx((3, math.sqrt(14 / 2)))
    assert mean_and_deviation([5]) == (5, None)


def test_tallies_add_up_by_video():
    found = marked(["b", "a", "b"], [1, 0, 1])
    assert (found.videos, found.counts.tolist()) == (["a", "b"], [[0, 1], [2, 2]])


def test_the_interval_is_scipys_paired_percentile_interval():
    rng = np.random.default_rng(0)
    videos = rng.integers(80, size=900)
    ease = rng.random(80)[videos]
    first, second = (marked(videos, rng.random(900) < ease + edge) for edge in (0.1, 0))
    expected = scipy.stats.bootstrap(
        (first.counts[:, 0], second.counts[:, 0], first.counts[:, 1]),
        lambda a, b, n, axis: (a.sum(axis) - b.sum(axis)) / n.sum(axis),
        paired=True,
        method="percentile",
        random_state=1,
    ).confidence_interval
    found = difference([first], [second])
    assert found.value == pytest.approx((first.counts[:, 0] - second.counts[:, 0]).sum() / 900)
    assert found[1:] == pytest.approx(tuple(expected), abs=0.05 * (expected.high - expected.low))


def test_more_comments_that_all_agree_do_not_narrow_it():
    def interval(each):
        videos = np.repeat(np.arange(100), each)
        return difference([marked(videos, videos < 50)], [marked(videos, videos < 0)])

    assert interval(1) == interval(20)
    assert interval(20) == pytest.approx((0.5, 0.4, 0.6), abs=0.011)  # 1.96 x 0.05, in hundredths


def test_rows_are_paired_and_seeds_are_averaged():
    one, none, both = (marked("ab", right) for right in ([1, 0], [0, 0], [1, 1]))
    assert difference([one], [one], 50) == (0, 0, 0)
    assert difference([none, both, both, both], [none], 50) == (0.75, 0.75, 0.75)


def test_rows_on_other_videos_share_the_draws_of_those_in_common():
    some, every = marked(range(20, 60), np.arange(40) % 2), marked(range(60), np.zeros(60))
    bootstrap = Bootstrap([some, every], lambda counts: {"seen": counts[1]}, 200)
    rest = bootstrap.draws([marked(range(20), np.zeros(20))])["seen"]
    assert (bootstrap.draws([some])["seen"] + rest == 60).all() and rest.std() > 1


@pytest.mark.parametrize("seed", range(3))
def test_a_resample_of_comments_scores_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    true = {head: rng.integers(-1, len(labels), 60) for head, labels in LABELS.items()}
    chosen = {head: rng.integers(len(labels), size=60) for head, labels in LABELS.items()}
    videos, times = rng.integers(9, size=60), rng.integers(3, size=9)
    comments = types.SimpleNamespace(
        ids=range(60), video_ids=videos, opinions=true["opinion"], emotions=true["emotion"]
    )
    task = types.SimpleNamespace(data=types.SimpleNamespace(comments=lambda split: comments))
    rows = [{"id": n} | {h: LABELS[h][chosen[h][n]] for h in LABELS} for n in rng.permutation(60)]
    tallied = tallies.tally(task, "test", rows)
    found = tallies.scores(times[tallied.videos] @ tallied.counts)
    for head in LABELS:
        kept = np.repeat(np.arange(60), times[videos] * (true[head] >= 0))
        for average in ("micro", "macro"):
            expected = sklearn_metrics.precision_recall_fscore_support(
                true[head][kept], chosen[head][kept], average=average, zero_division=0
            )
            ours = [found[f"{head}_{average}_{name}"] for name in ("precision", "recall", "f1")]
            assert ours == pytest.approx(expected[:3])


def test_questions_are_tallied_by_subset(monkeypatch):
    questions = [
        Question("1", "a", "?", ("stop",), "easy", "text"),
        Question("2", "a", "?", ("exit",), "hard", "text"),
        Question("x", "b", "?", ("go",), "easy", ""),
        Question("4", "b", "?", (), "easy", "vision"),
    ]
    monkeypatch.setattr(paper_tables.bounds, "bound_questions", lambda config, split: questions)
    answers = {1: "STOP", 2: "exat", "x": "", 4: "any"}
    rows = [{"question_id": key, "answer": answer} for key, answer in answers.items()]
    tallied = paper_tables.tally(types.SimpleNamespace(config=None), "test", rows)
    found = paper_tables.scores(tallied.counts.sum(0))
    assert (found["all_accuracy"], found["all_anls"]) == pytest.approx((1 / 3, 1.75 / 3))
    assert [found[f"{name}_accuracy"] for name in ("easy", "hard", "text")] == [0.5, 0, 0.5]
    assert math.isnan(found["vision_accuracy"])
