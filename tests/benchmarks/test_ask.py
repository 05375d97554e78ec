import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.ask import __main__ as benchmark
from benchmarks.ask import contestants, fit, question_sets
from tfds_builders.m4_vitevqa.source.annotations import Question, read_questions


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
    for name in ("panda", "others"):
        sources = json.loads((folder / f"{name}_sources.json").read_text())
        asked = read_questions(folder / f"{name}.json")
        assert {one.video_id for one in asked} == {Path(one["file"]).stem for one in sources}
        assert all(
            splits.setdefault(one["sha256"], one["split"]) == one["split"] for one in sources
        )
        answerable += sum(bool(one.answers) for one in asked)
    assert set(splits.values()) == {"tuning", "test"} and answerable >= 300


def test_a_withheld_answer_is_wrong_and_a_second_run_asks_nothing(tmp_path, monkeypatch):
    replies = {
        "right": contestants.Reply("Exit", 0.9),
        "wrong": contestants.Reply("Entry", 0.85),
        "withheld": contestants.Reply("exit", 0.1, True),
        "unanswerable": contestants.Reply("exit", 0.1, True),
    }
    questions = [
        Question(text, "clip", text, () if text == "unanswerable" else ("exit",), "easy", "text")
        for text in replies
    ]
    asked, output = {Path("clip.mp4"): questions}, tmp_path / "row.json"
    monkeypatch.setitem(benchmark.CONTESTANTS, "row", lambda: lambda path: replies.get)
    scores = benchmark.summary(benchmark.answers("row", asked, output))
    assert scores["right"].startswith("33.3 ") and scores["right"].endswith(" of 3")
    assert scores["right, if it must guess"].startswith("66.7 ")
    assert scores["unanswerable, left empty"].startswith("100.0 ")
    assert scores["right at confidence 0.8 or more"].startswith("50.0 ")
    monkeypatch.setitem(benchmark.CONTESTANTS, "row", None)
    assert benchmark.summary(benchmark.answers("row", asked, output)) == scores
