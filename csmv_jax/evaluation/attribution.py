"""Divides what a model gains from video features between the videos' content and their names.

No one control can. Shuffling on the official split destroys the name with the content; and a model
that was trained apart may differ by luck. So a gain must beat both blind references, the model
trained with no video and its own weights on shuffled features, and only a gain on videos that
training never saw is content. Features that are only names are exchangeable among unseen videos,
so there shuffling changes nothing but by chance, however the training went.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from csmv_jax.evaluation import tallies
from csmv_jax.evaluation.controls import shuffled_predictions
from csmv_jax.task import Task
from tfds_builders import csmv
from videotext import configs
from videotext.errors import InputError
from videotext.io import files
from videotext.studies import measuring, runs, writing
from videotext.studies.definitions import Column, Row, Rule, Run, Table
from videotext.studies.formats import Grid
from videotext.studies.statistics import Draws, Interval
from videotext.studies.writing import interval_text

MEANINGS = {
    "gain": "Gain from the features",
    "content": "Content: the gain on unseen videos",
    "name": "Name: the rest of the gain",
    "name_alone": "What identity features gain",
    "beyond_name": "The features less identity",
}

Parts = Mapping[Column, Mapping[str, Interval]]

_SHUFFLED = Rule("shuffled", shuffled_predictions, needs_weights=True)


def attribute(scores: Mapping[str, Draws]) -> dict[str, Interval]:
    """Each of MEANINGS, from one metric's paired draws by the names of the study's rows."""

    def gain_of(row: str) -> Draws:
        return scores[row] - np.maximum(scores[f"{row}_no_video"], scores[f"{row}_shuffled"])

    gain, content = gain_of("given"), gain_of("by_video")
    parts = {
        "gain": gain,
        "content": content,
        "name": np.maximum(gain, 0) - np.maximum(content, 0),  # a loss is credited to neither
        "name_alone": scores["identity"] - scores["given_no_video"],
        "beyond_name": scores["given"] - scores["identity"],
    }
    return {name: Interval.of(draws) for name, draws in parts.items()}


def verdict(parts: Mapping[str, Interval], column: Column) -> str:
    """A part is credited only if its whole interval is above zero."""

    def credit(name: str) -> str:
        return interval_text(parts[name], column) if parts[name].low > 0 else "none"

    gain = interval_text(parts["gain"], column)
    return (
        f"{column.heading}: the features gain {gain}. "
        f"Credited to content: {credit('content')}. Credited to the name: {credit('name')}."
    )


def _split_by_video(task: Task) -> tuple[dict[str, str], str]:
    """The keys that keep the test videos out of train, and a note on the given split."""
    name, test = task.config.data.name, set(task.data.comments("test").video_ids)
    shared = len(test & set(task.data.comments("train").video_ids))
    note = f"As given, {shared:,} of the {len(test):,} test videos are also in train."
    if not shared:
        return {}, f"{note} So that is the split by video too, and a name can gain nothing."
    if csmv.by_video_name(name) == name:
        raise InputError(f"{note} {name} has no split by video: use an option such as :custom.")
    return {"data.name": csmv.by_video_name(name)}, note


def _table(spec: str, config: ConfigDict) -> Table:
    task = Task(config)
    by_video, note = _split_by_video(task)
    notes = [note]
    if config.get("init_from"):
        notes.append("If init_from was trained on these videos, their names may pass for content.")

    # A control that would change nothing is the given run itself.
    identity, no_video = (
        {"task": f"csmv_jax.controls.{name}"} for name in ("identity", "no_video")
    )
    if isinstance(task.data.features, csmv.IdentityFeatures):
        identity = {}
        notes.append("The given features are the identity control, which has no content.")
    if not task.settings.reads_video:
        identity = no_video = {}
        notes.append(f"{config.model.name} reads no video, so only the split can change its score.")

    def row(name: str, label: str, keys: Mapping[str, str], rule: Rule | None = None) -> Row:
        as_named = {"data.few_rows": "0"} if "few_rows" in config.data else {}
        return Row(name, label, {"": Run(spec, {**keys, **as_named}, rule)})

    rows = [
        row("given", "As given", {}),
        row("given_shuffled", "As given, shuffled at test", {}, _SHUFFLED),
        row("given_no_video", "As given, no video", no_video),
        row("identity", "As given, identity features", identity),
        row("by_video", "Split by video", by_video),
        row("by_video_shuffled", "Split by video, shuffled at test", by_video, _SHUFFLED),
        row("by_video_no_video", "Split by video, no video", by_video | no_video),
    ]
    title = f"Controls for {config.model.name}, test scores in percent"
    columns = tallies.columns("micro F1", "macro F1", classes=task.data_classes)
    scorer = tallies.scorer_for(task.data_classes)
    return Table("controls", title, columns, rows, "given", scorer, notes=notes)


def _grid(parts: Parts) -> Grid:
    caption = (
        f"Differences in points, {writing.INTERVALS}. "
        "A gain is over the better of no video and shuffled features."
    )
    lines = [
        [meaning, *(writing.interval_text(found[name], column) for column, found in parts.items())]
        for name, meaning in MEANINGS.items()
    ]
    return Grid(caption, ["", *(column.heading for column in parts)], lines)


def _records(measured: measuring.Measurements, parts: Parts) -> Iterator[dict[str, Any]]:
    yield from writing.records(measured, {})
    for name, meaning in MEANINGS.items():
        for column, found in parts.items():
            yield {
                "table": measured.table.name,
                "data": writing.data_names(measured)[0],
                "warning": writing.warning(measured),
                "row": name,
                "label": meaning,
                "column": column.heading,
                "seeds": measured.seeds,
                **writing.interval_fields(found[name], column),
            }


def run_study(
    train: runs.Train,
    config: str,
    workdir: files.PathLike | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Runs the controls that `FILE.py[:OPTION,...]` still lacks, and returns the Markdown."""
    given = configs.load_config(config, overrides)
    if given.task != "csmv_jax":
        raise InputError(
            f"The controls are for CSMV's models, and the task of {config} is {given.task}. "
            "Give a config such as configs/vc_csa.py, and do not set its task."
        )
    table = _table(config, given)
    store = runs.RunStore(train, workdir or "workdirs/tables", table.scorer)
    measured = measuring.measure(table, store, seeds, overrides or {})
    writing.require_a_result(measured)
    parts: Parts = {}
    if measured.failures():
        page = writing.document(measured, summary=["There is no verdict until every run finishes."])
    else:
        parts = {
            column: attribute(rows)
            for column, rows in measured.draws().items()
            if len(rows) == len(measured.table.rows)  # else a head has no labels
        }
        verdicts = [verdict(found, column) for column, found in parts.items()]
        page = writing.document(measured, [_grid(parts)], verdicts)
    stem = store.path / f"controls-{configs.run_name(config)}"
    return writing.save(measured, stem, page, _records(measured, parts))
