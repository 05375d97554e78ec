"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import logging
import os
from typing import Any

from csmv_jax.predict.model import CommentModel
from csmv_jax.predict.report import Summary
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
        if all(map(os.path.exists, (written, comments))) and os.path.samefile(written, comments):
            raise InputError(f"{written} is the table of comments. Write to another file.")


def predict(
    model: CommentModel,
    comments: PathLike,
    output: PathLike,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
    encoding: str | None = None,
) -> int:
    """Returns the number of rows. If a video is bad, it writes them all and raises InputError."""
    columns = model.columns(features, videos)
    given: dict[str, Any] = {} if encoding is None else {"encoding": encoding}
    with tables.spool_table(comments, columns.required, columns.optional, **given) as table:
        tables.check_rows(output, table.rows)
        labelling = model.labelling(table, features, videos, backbone)
        counts, seen = labelling.counts, labelling.seen
        summary = None if report is None else Summary(model.task, counts, seen)
        tables.write_table(output, labelling.rows(summary))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render())
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed, column = sum(counts[video] for video in seen.faults), labelling.added.error
        outcome = f"Their {failed:,} row(s) are in {output} with an `{column}` and no labels"
        raise InputError(labelling.describe_faults(outcome))
    return counts.total()
