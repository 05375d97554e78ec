"""`controls`: one model under every control, and the verdict."""

from collections.abc import Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict

from csmv_jax import tallies
from csmv_jax.controls import attribution
from csmv_jax.controls.shuffled.task import shuffled_predictions
from csmv_jax.task import Task
from tfds_builders import csmv
from videotext import configs, files
from videotext.errors import InputError
from videotext.studies import measuring, runs, writing
from videotext.studies.definitions import Column, Row, Rule, Run, Table
from videotext.studies.formats import Grid
from videotext.studies.statistics import Interval

Parts = Mapping[Column, Mapping[str, Interval]]

_SHUFFLED = Rule("shuffled", shuffled_predictions, needs_weights=True)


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
    identity, no_video = ({"task": f"{__package__}.{name}"} for name in ("identity", "no_video"))
    if isinstance(task.data.features, csmv.IdentityFeatures):
        identity = {}
        notes.append("The given features are the identity control, which has no content.")
    if not task.settings.reads_video:
        identity = no_video = {}
        notes.append(f"{config.model.name} reads no video, so only the split can change its score.")

    def row(name: str, label: str, keys: Mapping[str, str], rule: Rule | None = None) -> Row:
        return Row(name, label, {"": Run(spec, keys, rule)})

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
        for name, meaning in attribution.MEANINGS.items()
    ]
    return Grid(caption, ["", *(column.heading for column in parts)], lines)


def _records(measured: measuring.Measurements, parts: Parts) -> Iterator[dict[str, Any]]:
    yield from writing.records(measured, {})
    for name, meaning in attribution.MEANINGS.items():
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


def run_controls(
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
    store = runs.Runs(train, workdir or "workdirs/tables", table.scorer)
    measured = measuring.measure(table, store, seeds, overrides or {})
    writing.require_a_result(measured)
    parts: Parts = {}
    if measured.failures():
        page = writing.document(measured, summary=["There is no verdict until every run finishes."])
    else:
        parts = {
            column: attribution.attribute(rows)
            for column, rows in measured.draws().items()
            if len(rows) == len(measured.table.rows)  # else a head has no labels
        }
        verdicts = [attribution.verdict(found, column) for column, found in parts.items()]
        page = writing.document(measured, [_grid(parts)], verdicts)
    stem = store.path / f"controls-{configs.run_name(config)}"
    return writing.save(measured, stem, page, _records(measured, parts))
