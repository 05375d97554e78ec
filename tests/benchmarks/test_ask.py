import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.ask import __main__ as benchmark
from benchmarks.ask import contestants, fit, question_sets


def test_a_choice_of_two_is_fitted_as_scikit_learn_fits_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    y = x @ [2, -1] + rng.logistic(size=300) > 0
    choices = [
        fit.Choice(0, [{"a": a, "b": b}, {}], [bool(right), not right])
        for (a, b), right in zip(x, y, strict=True)
    ]
    [expected] = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8).fit(x, y).coef_
    np.testing.assert_allclose(list(fit.fit(choices, penalty=0).values()), expected, atol=2e-3)
    assert list(fit.fit(choices, without=["b"])) == ["a"]


def test_held_out_weights_have_not_seen_their_fold():
    choices = [fit.Choice(number % fit.FOLDS, [], []) for number in range(20)]
    seen = fit.held_out(choices, lambda some: {one.fold for one in some})
    for one, folds in zip(choices, seen, strict=True):
        assert folds == set(range(fit.FOLDS)) - {one.fold}


def test_each_question_is_about_a_clip_of_one_split():
    folder, splits, answerable = Path(question_sets.__file__).with_name("questions"), {}, 0
    for name in ("panda", "others", "natural"):
        sources = json.loads((folder / f"{name}_sources.json").read_text())
        asked = json.loads((folder / f"{name}.json").read_text())["data"]
        assert {one["video_id"] for one in asked} == {Path(one["file"]).stem for one in sources}
        assert all(
            splits.setdefault(one["sha256"], one["split"]) == one["split"] for one in sources
        )
        answerable += sum(bool(one["answers"]) for one in asked)
    assert set(splits.values()) == {"tuning", "test"} and answerable >= 300


@pytest.mark.parametrize(
    ("labels", "right", "wrong"),
    [
        ({}, "Red", "red paint"),
        ({"kind": "spoken"}, "the red paint", "it may be red, or any one of the others"),
        ({"kind": "list", "parts": [["red"], ["blue", "navy"]]}, "Navy, reds", "red, bluebell"),
        ({"kind": "time", "between_s": [58, 64]}, "1:04", "1:05"),
    ],
)
def test_what_is_right(labels, right, wrong):
    row = {"answers": ["red"]} | labels
    assert question_sets.is_right(row, right) and not question_sets.is_right(row, wrong)


def test_a_withheld_answer_is_wrong_and_a_second_run_asks_nothing(tmp_path):
    replies = {
        "right": contestants.Reply("Exit", "Exit", 0.9),
        "wrong": contestants.Reply("Entry", "Entry", 0.85),
        "withheld": contestants.Reply("", "exit", 0.1),
        "unanswerable": contestants.Reply("", "exit", 0.1),
    }
    questions = [
        {"video_id": "clip", "question": text, "answers": ["exit"] * (text != "unanswerable")}
        for text in replies
    ]
    asked, output = {Path("clip.mp4"): questions}, tmp_path / "row.json"
    scores = benchmark.summary(benchmark.answers(lambda: lambda path: replies.get, asked, output))
    assert scores["right"].startswith("33.3 ") and scores["right"].endswith(" of 3")
    assert scores["right, if it must guess"].startswith("66.7 ")
    assert scores["unanswerable, left empty"].startswith("100.0 ")
    assert scores["right at confidence 0.8 or more"].startswith("50.0 ")
    assert benchmark.summary(benchmark.answers(lambda: 1 / 0, asked, output)) == scores
