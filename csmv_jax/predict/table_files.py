"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import logging
import os
from collections.abc import Mapping, Sequence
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
        paths = files.absolute(written), files.absolute(comments)
        if paths[0] == paths[1] or (all(map(os.path.exists, paths)) and os.path.samefile(*paths)):
            raise InputError(f"{written} is the table of comments. Write to another file.")


def _headers(column: Sequence[str] | Mapping[str, str], model: CommentModel) -> dict[str, str]:
    labels = [f"{label}_label" for label in model.classes]
    names = ["comment", "video_id", "hashtag", *labels, "source_video", "position"]
    if isinstance(column, Mapping):
        column = [f"{name}={header}" for name, header in column.items()]
    headers: dict[str, str] = {}
    for word in [column] if isinstance(column, str) else column:
        name, sign, header = (part.strip() for part in word.partition("="))
        if not sign or name not in names or (name == "comment" and not header):
            raise InputError(
                f"--column={word} should be NAME=HEADER, where HEADER is the table's, and NAME is "
                f"one of {', '.join(names)}."
            )
        if headers.setdefault(name, header) != header:
            raise InputError(f"--column gives two headers for {name}. Keep one.")
        if header and list(headers.values()).count(header) > 1:
            raise InputError(f"--column gives the header {header} for two columns. Keep one.")
    return headers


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
    columns = model.columns(features, videos)
    given: dict[str, Any] = {} if encoding is None else {"encoding": encoding}
    if column:
        given["headers"] = _headers(column, model)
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
