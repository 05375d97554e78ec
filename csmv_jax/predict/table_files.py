"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import logging
import os
from collections.abc import Mapping, Sequence

from csmv_jax.predict.model import CommentModel
from csmv_jax.predict.report import Summary, is_report
from videotext.errors import InputError
from videotext.io import files, tables
from videotext.io.files import PathLike

_log = logging.getLogger(__name__)


def check_targets(comments: PathLike, output: PathLike, report: PathLike | None) -> None:
    """Refuses, before any work, a file that cannot be written or that is the input."""
    tables.check_output(output)
    if report is not None:
        tables.check_output(report, (".html",))
    for written in filter(None, (output, report)):
        paths = files.absolute(written), files.absolute(comments)
        if paths[0] == paths[1] or (all(map(os.path.exists, paths)) and os.path.samefile(*paths)):
            raise InputError(f"{written} is the table of comments. Write to another file.")


def report_beside(output: PathLike) -> PathLike | None:
    """Where the report goes if none is named; nowhere, if a file of the user's has that name."""
    path = files.absolute(output).with_suffix(".html")
    if path.exists() and not is_report(path):
        _log.info("%s is not a report of ours, and stays. For a report, name a --report.", path)
        return None
    return path


def predict(
    model: CommentModel,
    comments: PathLike,
    output: PathLike,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
    encoding: str | None = None,
    column: Sequence[str] | Mapping[str, str] | None = None,
) -> int:
    """Returns the number of rows. If a video is bad, it writes them all and raises InputError.

    `column` says which header is which column: `["comment=Kommentar"]`, or the same as a mapping.
    """
    source = model.source(features, videos, backbone)
    columns = source.columns()
    labels = [f"{label}_label" for label in model.classes]
    names = ["comment", "video_id", "hashtag", *labels, "source_video", "position"]
    headers = tables.parse_headers(column, names)
    with tables.spool_table(
        comments, columns.required, columns.optional, encoding=encoding, headers=headers
    ) as table:
        tables.check_rows(output, table.rows)
        labelling = model.labelling(table, source)
        counts, seen = labelling.counts, labelling.seen
        summary = None if report is None else Summary(model.task, counts, seen)
        tables.write_table(output, labelling.rows(summary))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render(labelling.blanks, labelling.cut))
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed, error = sum(counts[video] for video in seen.faults), labelling.added.error
        outcome = f"Their {failed:,} row(s) are in {output} with an `{error}` and no labels"
        raise labelling.unreadable(outcome)
    return counts.total()
