"""The task's part of `report.html`: scores beside the paper's, and sample questions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfds_builders.m4_vitevqa import Question, Video
from videotext.report.sections import Card, Gallery, Picture, Table
from vitevqa_jax.evaluation import scoring
from vitevqa_jax.evaluation.paper_scores import SETTINGS, TABLE_4

_DEMO = "This run used generated demo data, so its scores do not compare with the paper's."
_SAMPLES = 6  # of right answers, and as many of wrong ones


def scores_table(
    summary: dict[str, Any], model: str, data: str, split: str, notes: list[str]
) -> Table:
    rows = [
        [f"This run, {name}", part["examples"], part["accuracy"], part["anls"]]
        for name, part in {"all questions": summary, **summary["subsets"]}.items()
    ]
    setting = data.partition("/")[2] or "task1split1"
    if TABLE_4.get(model) and setting in SETTINGS and split in ("validation", "test"):
        column = 4 * list(SETTINGS).index(setting) + 2 * (split == "test")
        published = round(TABLE_4[model][column] / 100, 4), TABLE_4[model][column + 1]
        rows.insert(1, [f"The paper, {model} on M4-ViteVQA {setting}", "", *published])
        if data.endswith("_demo"):
            notes = [_DEMO, *notes]
    columns = ["", "Questions", "Accuracy", "ANLS"]
    return Table(f"Scores on {data}, {split}", columns, rows, " ".join(filter(None, notes)))


def gallery(
    questions: Sequence[Question], rows: Sequence[Any], video_of: Callable[[str], Video], split: str
) -> Gallery:
    """Right and wrong answers, drawn at random but the same for the same predicted `rows`."""
    cards: dict[float, list[Card]] = {1.0: [], 0.0: []}
    for at in np.random.default_rng(0).permutation(len(questions)):
        question, prediction = questions[at], rows[at]
        right, _ = scoring.marks_of(prediction["answer"], question)
        if len(cards[right]) < _SAMPLES:
            cards[right].append(_card(question, prediction, video_of(question.video_id), right))
    return Gallery(f"Sample right and wrong answers, {split}", cards[1.0] + cards[0.0])


def _card(question: Question, prediction: dict[str, Any], video: Video, right: float) -> Card:
    sources = prediction["sources"]
    chosen = {source["track"] for source in sources}
    pictures = []
    for preview in video.previews:
        boxes = preview.boxes[[track in chosen for track in preview.ids]].tolist()
        pictures.append(Picture(preview.jpeg, [tuple(box) for box in boxes]))
    shown = {track for preview in video.previews for track in preview.ids}
    copied = (
        "{text} (track {track}, frames {frames[0]} to {frames[1]}{remark})".format(
            **source, remark="" if source["track"] in shown else "; in none of these pictures"
        )
        for source in sources
    )
    facts = {
        "Answer": prediction["answer"],
        "Accepted": " | ".join(question.answers),
        "Verdict": ("right" if right else "wrong") if question.answers else "not labelled",
        "Confidence": f"{prediction['confidence']:.2f}",
        "Copied": ", ".join(copied) or "nothing",
        "Video": question.video_id,
    }
    return Card(question.question, pictures, facts)
