import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from videotext.errors import InputError
from vitevqa_jax.evaluation.scoring import score
from vitevqa_jax.metrics import accuracy, anls, normalize


def test_agrees_with_the_official_evaluator(shared):
    lines = (shared / "oracles" / "vitevqa_metrics.jsonl").read_text().splitlines()
    assert len(lines) == 727
    for case in map(json.loads, lines):
        prediction, answers = case["prediction"], case["answers"]
        assert normalize(prediction) == case["normalized"], case
        assert accuracy(prediction, answers) == case["accuracy"], case
        assert anls(prediction, answers) == pytest.approx(case["anls"], abs=1e-12), case


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("The  Two Towers.", "2 towers"),
        ("x-y", "x y"),
        ("x-y -z", "xy z"),  # one dash touches a space, so all of them are deleted
        ("x-y\t-z", "xy z"),
        (" -x-y ", "x y"),  # the outer spaces go first
        ("x-/y/z", "x y z"),  # a space left by one mark does not count for another
        ("$1,299.00?", "1299.00"),
        ("well were its shed hell", "well were its shed hell"),
        ("Joe's dont", "joe 's don't"),
        ("." * 33, "."),
    ],
)
def test_normal_form(text, normal):
    assert normalize(text) == normal


def test_edges():
    assert anls("ab", ["ax"]) == 0.5
    assert anls("abc", ["axx"]) == 0
    assert anls("ab", ["ba"]) == 0  # a swap is two edits
    assert anls(" ", [""]) == 1
    assert anls("exit", []) == accuracy("exit", []) == 0
    assert accuracy("e", "exit") == 0
    assert accuracy("", ["A"]) == 1


@pytest.fixture
def annotations(tmp_path):
    rows = [
        (1, ["Exit"], "Single frame", "Text"),
        (2, ["4.90", "five"], "Mutli frames", "TEXT"),
        (3, ["A"], "Multi frame", "Visual"),
        (4, ["main street"], "Single frame", "Visual"),
    ]
    keys = ("question_id", "answers", "source1", "source2")
    data = [dict(zip(keys, row, strict=True), question="What?", video_id="v") for row in rows]
    path = tmp_path / "questions.json"
    path.write_text(json.dumps({"data": data}))
    return path


def scored(annotations, text, encoding="utf-8"):
    path = annotations.with_name("answers.json")
    path.write_text(text, encoding)
    return score(annotations, path)


def test_score_names_faulty_ids_and_counts_a_missing_answer_as_wrong(annotations):
    pairs = [(1, "exit"), ("2", "4.90"), (4, "main stree"), (4, "main street"), ("x9", "no")]
    result = scored(annotations, json.dumps([{"question_id": i, "answer": a} for i, a in pairs]))
    assert (result["missing"], result["repeated"], result["unknown"]) == ([3], [4], ["x9"])
    assert (result["examples"], result["accuracy"]) == (4, 0.5)  # an empty answer would match "A"
    assert result["anls"] == pytest.approx((2 + 10 / 11) / 4)
    accuracies = {name: subset["accuracy"] for name, subset in result["subsets"].items()}
    assert accuracies == {"easy": 0.5, "hard": 0.5, "text": 1, "vision": 0}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '[{"question_id": 2.0, "answer": 4.90}, {"question_id": 3, "answer": null}]',
        '{"data": [{"questionId": " 2", "Answer": "4.90"}]}',
        '{"question_id": 2, "answer": "5"}\r\n\r\n{"question_id": 1, "answer": "no"}\r\n',
        '// typed\n[{"question_id": 2, "answer": "5"}, {"question_id": 1, "answer": "no"},]',
    ],
)
def test_score_reads_other_spellings(annotations, text, encoding):
    assert scored(annotations, text, encoding)["accuracy"] == 0.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('[{"question_id": 1, "answ', "not valid JSON"),
        pytest.param("[" * 100_000, "limit of 400 levels", id="deep"),
        ('[{"question_id": 1, "answer": "x"}, {"answer": "x"}]', "row 2: needs question_id"),
        ('[{"question_id": 1, "answer": ["x", "y"]}]', "row 1: answer must be one text"),
    ],
)
def test_score_refuses_bad_files(annotations, text, message):
    with pytest.raises(InputError, match=rf"(?s)answers\.json.*{message}"):
        scored(annotations, text)


@pytest.mark.parametrize("question_id", ["7", "7.0", '"7.0"', '"e\\u0301"'])
@pytest.mark.parametrize("answer", ['"cafe\\u0301"', "4.90", "1e3", "12", '"x\\ud83d"'])
def test_a_file_scores_full_marks_against_itself(tmp_path, monkeypatch, question_id, answer):
    row = f'"question_id": {question_id}, "video_id": 1, "question": "q", "answer": {answer}'
    (tmp_path / "both.json").write_text(f"[{{{row}}}]")
    monkeypatch.setenv("HOME", str(tmp_path))
    result = score("~/both.json", "~/both.json")
    assert (result["accuracy"], result["anls"], result["unknown"]) == (1, 1, [])


def test_scoring_does_not_load_jax():
    code = "import sys, vitevqa_jax.evaluation.scoring; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("split", "yes", "no"),
    [
        ("t1s1val", (1.67, 0.018), (0.96, 0.012)),
        ("t1s1test", (1.51, 0.016), (1.32, 0.016)),
        ("t1s2val", (1.85, 0.019), (1.60, 0.021)),
        ("t1s2test", (1.81, 0.019), (1.66, 0.022)),
        ("t2val", (3.41, 0.036), (2.89, 0.029)),
        ("t2test", (2.62, 0.026), (2.87, 0.030)),
    ],
)
def test_table_4_yes_and_no(tmp_path, split, yes, no):
    if "VITEVQA_ANNOTATIONS" not in os.environ:
        pytest.skip("VITEVQA_ANNOTATIONS does not name the folder of real annotation files")
    path = Path(os.environ["VITEVQA_ANNOTATIONS"], f"ViteVQA_0.0.2_{split}.json")
    ids = [row["question_id"] for row in json.loads(path.read_bytes())["data"]]
    for answer, published in {"yes": yes, "no": no}.items():
        predictions = tmp_path / "answers.json"
        predictions.write_text(json.dumps([{"question_id": i, "answer": answer} for i in ids]))
        result = score(path, predictions)
        assert (round(100 * result["accuracy"], 2), round(result["anls"], 3)) == published


def test_annotations_nested_without_end_are_refused(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with pytest.raises(InputError, match="limit of"):
        score(tmp_path / "deep.json", tmp_path / "deep.json")
