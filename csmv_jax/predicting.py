"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import collections
import itertools
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from csmv_jax import footage, labelling
from csmv_jax.added_columns import AddedColumns
from csmv_jax.context.columns import ContextColumns
from csmv_jax.summary import Summary
from csmv_jax.task import Task
from videotext import files, tables
from videotext.engine import runtime, trained
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.files import PathLike

_log = logging.getLogger(__name__)
# Comments in memory at a time. A video is encoded once for each batch that has comments on it.
_BATCH = 32_768

Row = dict[str, Any]


def predict_file(
    workdir: PathLike,
    comments: PathLike,
    output: PathLike,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
) -> int:
    """Returns the number of rows. If a video is bad, it writes them all and raises InputError."""
    folder = Workdir(workdir)
    task = trained.open_task(folder)
    if not isinstance(task, Task):
        raise InputError(f"{folder.path} holds {task.config.model.name}, which reads no comments.")
    if features is not None and videos is not None:
        raise InputError("Give --features or --videos, not both.")
    if backbone is not None and videos is None:
        raise InputError("--backbone is for --videos. Leave it out, or give the videos.")
    tables.check_output(output)
    if report is not None:
        tables.check_output(report, (".html",))
    for written in filter(None, (output, report)):
        if all(map(os.path.exists, (written, comments))) and os.path.samefile(written, comments):
            raise InputError(f"{written} is the table of comments. Write to another file.")
    runtime.configure()
    only = videos if videos is not None and footage.is_one_video(videos) else None
    required = ["comment"] if only else ["video_id", "comment"]
    with tables.spool_table(comments, required, ["video_id"] if only else []) as table:
        if only and not footage.is_one_video(only, _named_videos(table)):
            only = None  # the ids name the folder's pictures, so those are not one video's frames
        video_of = _video_of(table, only)
        tables.check_rows(output, table.rows)
        counts = collections.Counter(itertools.starmap(video_of, table))
        columns = None
        if task.settings.reads_context:
            aliases = _aliases(table, only)
            columns = ContextColumns(table, video_of, task.trained_sections, aliases, task.classes)
        if videos is None:
            seen = footage.from_features(task, features, counts)
        else:
            seen = footage.from_videos(task, videos, backbone, counts)
        faults = f"{len(seen.faults):,} of {len(counts):,} videos could not be read"
        if len(seen.faults) == len(counts):
            raise InputError(f"{faults}, so nothing was written:\n{listing(seen.faults.values())}")
        added = AddedColumns(table, task.classes, bool(seen.faults))
        summary = None if report is None else Summary(task, counts, seen)
        task = labelling.with_grounding(task) if summary else task
        predictor = trained.best_predictor(task, folder)[0]
        labelling.warn_of_limits(task)
        places = labelling.places_in(task, table)
        persons_labels = added.persons_labels if summary else lambda _: {}  # for the report alone
        about = (
            labelling.Comment(video_of(at, row), row["comment"], persons_labels(row), place)
            for (at, row), place in zip(table, places or itertools.repeat(None), strict=False)
        )
        # Neighbours may be anywhere in the table, so such a one is scored whole.
        found = labelling.chances_of(
            task, predictor, about, len(places) or _BATCH, seen, summary, columns
        )
        rows = zip(table, found, strict=True)
        tables.write_table(output, (added.joined(row, *result) for (_, row), result in rows))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render())
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed = sum(counts[video] for video in seen.faults)
        raise InputError(
            f"{faults}. Their {failed:,} row(s) are in {output} with an `{added.error}` and no "
            f"labels:\n{listing(seen.faults.values())}"
        )
    return counts.total()


def _video_of(table: tables.SpooledTable, only: PathLike | None) -> Callable[[str, Row], str]:
    """With `only` one video, it is every row's, unless the table is about several."""

    def by_column(place: str, row: Row) -> str:
        return tables.video_id_of(row.get("video_id"), table.line(place))

    if only is None:
        return by_column
    named, name = _named_videos(table), _file_name(only)
    if len(named) == 1 and min(named) not in name:
        _log.warning("The table is about the video %s, and is scored against %s.", min(named), name)
    return by_column if len(named) > 1 else lambda *_: name


def _named_videos(table: tables.SpooledTable) -> set[str]:
    return {str(row.get("video_id") or "").strip().removesuffix(".mp4") for _, row in table} - {""}


def _file_name(video: PathLike) -> str:
    return Path(video).expanduser().name or Path(video).resolve().name


def _aliases(table: tables.SpooledTable, only: PathLike | None) -> dict[str, str]:
    """`only` one video goes by its file's name here, and training knew it by its id."""
    if only is None:
        return {}
    return {_file_name(only): min(_named_videos(table), default=Path(_file_name(only)).stem)}
