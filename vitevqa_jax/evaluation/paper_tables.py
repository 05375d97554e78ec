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
_LABELS = {name: bound.title for name, bound in bounds.BOUNDS.items()} | {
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

_REMARKS = {
    ("vitevqa4", "human"): "The paper's figures alone.",
    ("vitevqa4", "question_only"): "A control that sees no video; the paper has no such row.",
    ("vitevqa5", "m4c"): "The paper's total is Table 4's test figure; validation there is 18.66.",
    ("vitevqa6", "no_visual"): "The boxes stay; the paper does not say whether they are visual.",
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


@dataclasses.dataclass(frozen=True)
class _Options:
    settings: list[str]  # none on the demo; unlike a config, a table takes several
    small: str

    @classmethod
    def parse(cls, options: str) -> "_Options":
        *named, small = parse_options(options, *([word] for word in (*configs.REAL_DATA, "small")))
        return cls(list(filter(None, named)), small)

    @property
    def first(self) -> str:
        return next(iter(self.settings), "")

    def run(self, name: str, setting: str, keys: Mapping[str, Any] | None = None) -> Run:
        options = ",".join(filter(None, (setting, self.small)))
        if name not in bounds.BOUNDS:
            return Run(f"configs/{name}.py:{options}", keys or {})
        # The config only names the data, and a fixed answer needs no videos.
        model = "t5_vitevqa" if bounds.BOUNDS[name].pick else "question_only"
        rule = Rule(name, lambda c, _, split: bounds.bound_predictions(name, c, split, c.seed))
        return Run(f"configs/{model}.py:{options}", rule=rule)

    def table(
        self,
        name: str,
        title: str,
        columns: list[Column],
        rows: list[Row],
        baseline: str,
        for_split1: str,
    ) -> Table:
        warnings = ["The models are smaller than the paper's."] if self.small else []
        if for_split1 not in ("", "task1split1"):
            warnings.append(f"The data is {for_split1}, where the paper's is Task1Split1.")
        rows = [
            dataclasses.replace(row, remarks=[_REMARKS[name, row.name]])
            if (name, row.name) in _REMARKS
            else row
            for row in rows
        ]
        scorer, warning = Scorer(tally, scores), " ".join(warnings)
        return Table(name, f"ViteVQA's {title}", columns, rows, baseline, scorer, warning=warning)


def table_4(options: str) -> Table:
    given = _Options.parse(options)
    data = {part: part for part in SETTINGS if part in given.settings}
    if "custom" in given.settings:
        if "task1split1" in data:
            raise InputError("The options task1split1 and custom fill the same columns. Keep one.")
        data["task1split1"] = "custom"
    notes = [f"Not run: add {part} to --options." for part in SETTINGS if part not in data]
    if not given.settings:
        data = dict.fromkeys(SETTINGS, "")
        notes = ["The demo has one split, so the three settings' columns repeat the same runs."]
    columns = [
        Column(f"{heading} {split_name} {name}", f"all_{metric}", split, part, metric == "accuracy")
        for part, heading in SETTINGS.items()
        for split, split_name in (("validation", "val"), ("test", "test"))
        for metric, name in (("accuracy", "acc"), ("anls", "ANLS"))
    ]
    rows = [
        Row(
            name,
            _LABELS[name],
            {part: given.run(name, setting) for part, setting in data.items() if name != "human"},
            published,
        )
        for name, published in TABLE_4.items()
    ]
    title = "Table 4: the comparison, accuracy in percent and ANLS"
    table = given.table("vitevqa4", title, columns, rows, "m4c", data.get("task1split1", ""))
    return dataclasses.replace(table, notes=notes)


def table_5(options: str) -> Table:
    given = _Options.parse(options)
    columns = [
        *(Column(name.capitalize(), f"{name}_accuracy", "validation") for name in _SUBSETS[1:5]),
        Column("Total", "all_accuracy", "validation"),
    ]
    rows = [
        Row(name, _LABELS[name], {"": given.run(name, given.first)}, published)
        for name, published in _TABLE_5.items()
    ]
    title = "Table 5: validation accuracy by kind of question, in percent"
    return given.table("vitevqa5", title, columns, rows, "m4c", given.first)


def table_6(options: str) -> Table:
    given, rows = _Options.parse(options), []
    for name, (label, off, accuracy) in _TABLE_6.items():
        keys = {f"model.use_{switch}": switch not in off for switch in _SWITCHES}
        rows.append(Row(name, label, {"": given.run("t5_vitevqa", given.first, keys)}, [accuracy]))
    columns = [Column("Accuracy", "all_accuracy", "validation")]
    title = "Table 6: ablations of T5-ViteVQA, validation accuracy in percent"
    return given.table("vitevqa6", title, columns, rows, "t5_vitevqa", given.first)


TABLES = {"vitevqa4": table_4, "vitevqa5": table_5, "vitevqa6": table_6}
