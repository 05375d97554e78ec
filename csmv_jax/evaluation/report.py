"""The task's part of `report.html`: scores beside the paper's, by class, and confusions."""

import dataclasses
from collections.abc import Iterable

from ml_collections import ConfigDict

from csmv_jax import metrics
from csmv_jax.data import sources
from csmv_jax.evaluation import paper_scores
from csmv_jax.models.base import LABELS
from videotext.comment_data.classes import Classes
from videotext.comment_data.names import BY_VIDEO
from videotext.report.sections import Section, Table

_HEADLINE = ("opinion_micro_f1", "opinion_macro_f1", "emotion_micro_f1", "emotion_macro_f1")
_VARIANTS = {
    "": "",
    "_alone": ", without neighbours",
    "_unaided": ", with the other comments' labels hidden",
    "_shuffled": ", with shuffled videos",
}


def sections(
    config: ConfigDict,
    scores: dict[str, float],
    confusions: dict[str, metrics.Confusion],
    classes: Classes,
    note: str,
) -> list[Section]:
    """The report's tables for one split. `note` follows that of the first."""
    is_csmv = not config.data.get("labels") and classes.keys() == LABELS.keys()
    first = _beside_the_paper(config, scores) if is_csmv else _by_label(config, scores, confusions)
    parts: list[Section] = [dataclasses.replace(first, note=first.note + note)]
    for head, confusion in confusions.items():
        labels, by_class = classes[head], metrics.class_scores(confusion)
        parts += [
            Table(
                f"{head.capitalize()} by class, %",
                ["", "F1", "precision", "recall", "comments"],
                [
                    [label, *(float(x[row]) for x in by_class.values()), int(confusion[row].sum())]
                    for row, label in enumerate(labels)
                ],
            ),
            Table(
                f"{head.capitalize()} confusion matrix",
                ["true \\ predicted", *labels],
                [[label, *row] for label, row in zip(labels, confusion.tolist(), strict=True)],
                shaded=True,
            ),
        ]
    return parts


def _by_label(config: ConfigDict, scores: dict[str, float], labels: Iterable[str]) -> Table:
    kinds = ("micro_f1", "macro_f1", "weighted_f1")
    rows: list[list[str | float]] = [
        [label + words, *(scores.get(f"{label}{variant}_{kind}", "") for kind in kinds)]
        for label in labels
        for variant, words in _VARIANTS.items()
        if f"{label}{variant}_micro_f1" in scores
    ]
    note = f"{scores['examples']:,} rows of {config.data.name}. Micro F1 is the accuracy."
    if config.data.name.startswith("multiclimate"):
        rows.append(["Paper: BERT with ViT, on the test split", 0.747, "", 0.749])
    return Table("Scores, %", ["", "micro F1", "macro F1", "weighted F1"], rows, note)


def _beside_the_paper(config: ConfigDict, scores: dict[str, float]) -> Table:
    paper, figures = paper_scores.nearest_row(config)
    note = f"{scores['examples']:,} comments. The paper's row is on CSMV's real test split."
    if sources.dataset_of(config) == "csmv/identity":
        note += " The identity control holds nothing of the videos' content."
    if config.data.name.endswith(BY_VIDEO):
        note += " This split is by video, and the paper's is by comment."
    rows: list[list[str | float]] = [
        [f"This run, on {config.data.name}", *(scores.get(name, "") for name in _HEADLINE)]
    ]
    for variant in ("_unaided", "_shuffled"):
        others = [scores.get(name.replace("_", f"{variant}_", 1), "") for name in _HEADLINE]
        if any(score != "" for score in others):
            rows.append([f"This run{_VARIANTS[variant]}", *others])
    if any("_unaided_" in name for name in scores):
        note += " The paper's models read no other comment and no label."
    header = ["", *(name.replace("_", " ").replace("f1", "F1") for name in _HEADLINE)]
    return Table("Scores, %", header, [*rows, [f"Paper: {paper}", *figures]], note)
