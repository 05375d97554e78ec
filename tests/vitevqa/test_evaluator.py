"""The metrics against a plain version of the official evaluator, which any clone can run."""

import json

import numpy as np
import pytest

from vitevqa_jax import metrics

MARKS = [*':£$₱€¢¥↱ø;/[]"{}()=+\\_-><@`!', "\U0001f618", "\u200b", "\x7f"]
DROPPED = ["a", "an", "the", "in", "at"]
NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
RESPELT = {word: str(number) for number, word in enumerate(NUMBERS)} | {"none": "0"}
# Of the evaluator's contractions, only these are checked here.
RESPELT |= {"dont": "don't", "oclock": "o'clock", "somebody'd": "somebodyd"}


def normal_form(text, respelt=RESPELT):
    text = text.lower().replace(",", "").replace("?", "").replace("'s", " 's")
    whole = text = text.replace("\n", " ").replace("\t", " ").strip()
    for mark in MARKS:
        text = text.replace(mark, "" if mark + " " in whole or " " + mark in whole else " ")
    stops = [at for at, x in enumerate(text) if x == "." and not text[at + 1 : at + 2].isdecimal()]
    words = "".join(x for at, x in enumerate(text) if at not in stops[:32]).split()
    return " ".join(respelt.get(word, word) for word in words if word not in DROPPED)


def similarity(a, b):
    a, b = a.lower().strip(), b.lower().strip()
    edits = np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        replaced = edits[i, j] + (a[i] != b[j])
        edits[i + 1, j + 1] = min(replaced, edits[i, j + 1] + 1, edits[i + 1, j] + 1)
    return 1 - edits[-1, -1] / max(len(a), len(b), 1)


def evaluate(prediction, answers, respelt=RESPELT):
    normal, best = normal_form(prediction, respelt), max(similarity(prediction, x) for x in answers)
    right = any(normal == normal_form(answer, respelt) for answer in answers)
    return normal, float(right), pytest.approx(best if best >= 0.5 else 0, abs=1e-12)


def test_the_plain_version_agrees_with_the_official_evaluator(shared):
    lines = (shared / "oracles" / "vitevqa_metrics.jsonl").read_text("utf-8").splitlines()
    for case in map(json.loads, lines):
        found = evaluate(case["prediction"], case["answers"], metrics._RESPELT | RESPELT)
        assert found == (case["normalized"], case["accuracy"], case["anls"]), case


def test_the_metrics_agree_with_the_plain_version():
    rng, seen = np.random.default_rng(0), set()
    words = [*DROPPED, *RESPELT, "EXIT", "Café", "joe's", "4.90", "." * 17, *".,?%&#", *MARKS]
    pieces = [word + gap for word in words for gap in ("", " ", " ", "\t", "\n")]
    for _ in range(1000):
        chosen = [pieces[at] for at in rng.integers(len(pieces), size=rng.integers(1, 6))]
        prediction = "".join(chosen)
        answers = ["".join(x for x in chosen if rng.random() < 0.6).title() for _ in range(2)]
        accuracy, anls = metrics.accuracy(prediction, answers), metrics.anls(prediction, answers)
        found = metrics.normalize(prediction), accuracy, anls
        assert found == evaluate(prediction, answers), (prediction, answers)
        seen |= {("accuracy", accuracy), ("anls", anls)}
    assert seen >= {("accuracy", 0), ("accuracy", 1), ("anls", 0), ("anls", 0.5), ("anls", 1)}
