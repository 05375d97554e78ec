"""Tables 4, 5 and 6 of Zhao et al. (NeurIPS 2022), for `reproduce`."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from videotext.errors import InputError
from videotext.settings import parse_options
from videotext.studies.definitions import Column, Predictions, Row, Rule, Run, Scorer, Table
from videotext.studies.statistics import Counts, Tallies
from vitevqa_jax import configs
from vitevqa_jax.evaluation import bounds, scoring
from vitevqa_jax.evaluation.paper_scores import SETTINGS, TABLE_4
from vitevqa_jax.task import Task

_SUBSETS = ("all", *scoring.SUBSETS)
LABELS = {name: bound.title for name, bound in bounds.BOUNDS.items()} | {
    "human": "Human",
    "question_only": "Question only",
    "just_ask": "JustAsk",
    "all_in_one": "All-in-one-B",
    "m4c": "M4C",
    "t5_vitevqa": "T5-ViteVQA",
}

# Easy, hard, text, vision and total.
_TABLE_5 = {
    "m4c": (19.30, 9.02, 17.26, 18.36, 17.91),
    "t5_vitevqa": (25.09, 14.26, 23.08, 24.21, 23.17),
}

_SWITCHES = ("text", "appearance", "boxes", "time", "video")
# The label, the switches that are off, and the accuracy.
_TABLE_6 = {
    "t5_vitevqa": ("T5-ViteVQA", (), 23.17),
    "no_ocr": ("No OCR features", ("text", "appearance", "boxes", "time"), 11.51),
    "no_visual": ("No visual OCR features", ("appearance",), 20.79),
    "no_temporal": ("No temporal OCR features", ("time",), 19.78),
    "no_video": ("No video features", ("video",), 22.36),
}

_TITLES = {
    4: "the comparison, accuracy in percent and ANLS",
    5: "validation accuracy by kind of question, in percent",
    6: "ablations of T5-ViteVQA, validation accuracy in percent",
}
_REMARKS = {
    (4, "human"): "The paper's figures alone.",
    (4, "question_only"): "A control that sees no video; the paper has no such row.",
    (5, "m4c"): "The paper's total is Table 4's test figure; validation there is 18.66.",
    (6, "no_visual"): "The boxes stay; the paper does not say whether they are visual.",
}


def tally(task: Task, split: str, predictions: Predictions) -> Tallies:
    """For each subset: the labelled questions, and the sums of their accuracy and ANLS."""
    questions = [one for one in bounds.bound_questions(task.config, split) if one.answers]
    answers = {str(row["question_id"]): row["answer"] for row in predictions}
    counts = np.zeros((len(questions), len(_SUBSETS), 3))
    for row, question in zip(counts, questions, strict=True):
        within = np.isin(_SUBSETS, ("all", question.difficulty, question.kind))
        row[within] = (1, *scoring.marks_of(answers[question.question_id], question))
    videos = [question.video_id for question in questions]
    return Tallies.by_video(videos, counts.reshape(len(questions), 3 * len(_SUBSETS)))


def scores(counts: Counts) -> dict[str, float]:
    """Accuracy and ANLS of each subset, from a sum of the rows that `tally` gives."""
    return {
        f"{subset}_{name}": total / questions if questions else math.nan
        for subset, (questions, *sums) in zip(_SUBSETS, counts.reshape(-1, 3).tolist(), strict=True)
        for name, total in zip(("accuracy", "anls"), sums, strict=True)
    }


def _parse(options: str) -> tuple[list[str], str]:
    """The settings, of which a table takes several and the demo has only ""; and "small" or ""."""
    *named, small = parse_options(options, *([word] for word in (*configs.REAL_DATA, "small")))
    return list(filter(None, named)) or [""], small


def run_of(name: str, setting: str, small: str, keys: Mapping[str, Any] | None = None) -> Run:
    options = ",".join(filter(None, (setting, small)))
    if name not in bounds.BOUNDS:
        return Run(f"configs/{name}.py:{options}", keys or {})
    # The config only names the data, and a fixed answer needs no videos.
    model = "t5_vitevqa" if bounds.BOUNDS[name].pick else "question_only"
    rule = Rule(name, lambda c, _, split: bounds.bound_predictions(name, c, split, c.seed))
    return Run(f"configs/{model}.py:{options}", rule=rule)


def _table(number: int, columns: list[Column], rows: list[Row], data: str, small: str) -> Table:
    """`data` is what stands for Task1Split1."""
    warnings = ["The models are smaller than the paper's."] if small else []
    if data not in ("", "task1split1"):
        warnings.append(f"The data is {data}, where the paper's is Task1Split1.")
    for at, row in enumerate(rows):
        if remark := _REMARKS.get((number, row.name)):
            rows[at] = dataclasses.replace(row, remarks=[remark])
    name, title = f"vitevqa{number}", f"ViteVQA's Table {number}: {_TITLES[number]}"
    baseline, warning = "t5_vitevqa" if number == 6 else "m4c", " ".join(warnings)
    return Table(name, title, columns, rows, baseline, Scorer(tally, scores), warning=warning)


def table_4(options: str) -> Table:
    settings, small = _parse(options)
    data = {part: part for part in SETTINGS if part in settings}
    if "custom" in settings:
        if "task1split1" in data:
            raise InputError("The options task1split1 and custom fill the same columns. Keep one.")
        data["task1split1"] = "custom"
    notes = [f"Not run: add {part} to --options." for part in SETTINGS if part not in data]
    if settings == [""]:
        data = dict.fromkeys(SETTINGS, "")
        notes = ["The demo has one split, so the three settings' columns repeat the same runs."]
    columns = [
        Column(f"{heading} {split_name} {name}", f"all_{metric}", split, part, metric == "accuracy")
        for part, heading in SETTINGS.items()
        for split, split_name in (("validation", "val"), ("test", "test"))
        for metric, name in (("accuracy", "acc"), ("anls", "ANLS"))
    ]
    rows = []
    for name, published in TABLE_4.items():
        runs = {} if name == "human" else {part: run_of(name, data[part], small) for part in data}
        rows.append(Row(name, LABELS[name], runs, published))
    table = _table(4, columns, rows, data.get("task1split1", ""), small)
    return dataclasses.replace(table, notes=notes)


def table_5(options: str) -> Table:
    (data, *_), small = _parse(options)
    columns = [
        *(Column(name.capitalize(), f"{name}_accuracy", "validation") for name in _SUBSETS[1:5]),
        Column("Total", "all_accuracy", "validation"),
    ]
    rows = [
        Row(name, LABELS[name], {"": run_of(name, data, small)}, published)
        for name, published in _TABLE_5.items()
    ]
    return _table(5, columns, rows, data, small)


def ablations(data: str, small: str) -> list[Row]:
    rows = []
    for name, (label, off, accuracy) in _TABLE_6.items():
        keys = {f"model.use_{switch}": switch not in off for switch in _SWITCHES}
        rows.append(Row(name, label, {"": run_of("t5_vitevqa", data, small, keys)}, [accuracy]))
    return rows


def table_6(options: str) -> Table:
    (data, *_), small = _parse(options)
    columns = [Column("Accuracy", "all_accuracy", "validation")]
    return _table(6, columns, ablations(data, small), data, small)


TABLES = {"vitevqa4": table_4, "vitevqa5": table_5, "vitevqa6": table_6}
