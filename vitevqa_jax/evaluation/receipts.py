"""The table `sroie`: T5-ViteVQA on real pictures, with its baselines and Table 6's ablations."""

import math

import numpy as np

from tfds_builders.sroie import WORDINGS
from videotext.settings import parse_options
from videotext.studies.definitions import Column, Predictions, Row, Scorer, Table
from videotext.studies.statistics import Counts, Tallies
from vitevqa_jax.evaluation import bounds, scoring
from vitevqa_jax.evaluation.paper_tables import LABELS, ablations, run_of
from vitevqa_jax.task import Task

_FIELDS = {field: [field] for field in WORDINGS} | {"three": ["company", "date", "total"]}


def tally(task: Task, split: str, predictions: Predictions) -> Tallies:
    """For each of `_FIELDS`: its questions, and those that were answered rightly."""
    questions = bounds.bound_questions(task.config, split)
    answers = {str(row["question_id"]): row["answer"] for row in predictions}
    counts = []
    for one in questions:
        marks = 1, scoring.marks_of(answers[one.question_id], one)[0]
        within = [one.question_id.rpartition("-")[2] in some for some in _FIELDS.values()]
        counts.append(np.outer(within, marks).ravel())
    return Tallies.by_video([one.video_id for one in questions], np.array(counts, float))


def scores(counts: Counts) -> dict[str, float]:
    pairs = zip(_FIELDS, counts.reshape(-1, 2).tolist(), strict=True)
    return {name: right / asked if asked else math.nan for name, (asked, right) in pairs}


def table(options: str) -> Table:
    _, small = parse_options(options, ["sroie"], ["small"])
    names = ("upper_bound", "question_only", "m4c")
    rows = [Row(name, LABELS[name], {"": run_of(name, "sroie", small)}) for name in names]
    rows += [
        Row(x.name, x.label, x.runs) for x in ablations("sroie", small) if x.name != "no_temporal"
    ]
    columns = [
        Column("Company, date and total", "three"),
        *(Column(field.capitalize(), field) for field in WORDINGS),
        Column("The three on validation", "three", "validation"),
    ]
    notes = ["The questions are templates. A picture has no time, so no row leaves that out."]
    title = "Questions on receipts, test accuracy in percent"
    return Table("sroie", title, columns, rows, "t5_vitevqa", Scorer(tally, scores), notes=notes)
