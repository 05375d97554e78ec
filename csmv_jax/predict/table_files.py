"""`predict`: a table of comments and their videos or features in, the table with labels out."""

import logging
from collections.abc import Mapping, Sequence

from csmv_jax.predict.model import CommentModel
from csmv_jax.predict.report import MARK, Summary
from videotext.io import files, own_files, tables
from videotext.io.files import PathLike

_log = logging.getLogger(__name__)


def check_targets(
    comments: PathLike, output: PathLike, report: PathLike | None, overwrite: bool = False
) -> None:
    """Refuses, before any work, a file that cannot be written, is the input, or is a person's."""
    table = own_files.Target(output, (".jsonl", ".csv", ".xlsx"))
    page = own_files.Target(report, (".html",), MARK)
    own_files.check_targets([table, page], [comments], overwrite)


def report_beside(output: PathLike) -> PathLike | None:
    """Where the report goes if none is named; nowhere, if a file of the user's has that name."""
    path = files.absolute(output).with_suffix(".html")
    if own_files.is_foreign(path, mark=MARK) or (path.exists() and not path.stat().length):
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
    names = ["comment", "video_id", "hashtag", "likes", *labels, "source_video", "position"]
    headers = tables.parse_headers(column, names)
    with tables.spool_table(
        comments, columns.required, columns.optional, encoding=encoding, headers=headers
    ) as table:
        tables.check_rows(output, table.rows)
        labelling = model.labelling(table, source)
        counts, seen = labelling.counts, labelling.seen
        summary = None if report is None else Summary(model.task, counts, seen)
        tables.write_table(output, labelling.rows(summary))
    own_files.record(files.absolute(output))
    _log.info("Wrote %s comments to %s.", f"{counts.total():,}", output)
    if summary and report:
        files.write_text(report, summary.render(labelling.blanks, labelling.unread, labelling.cut))
        _log.info("Wrote %s.", report)
    if seen.faults:
        failed, error = sum(counts[video] for video in seen.faults), labelling.added.error
        outcome = f"Their {failed:,} row(s) are in {output} with an `{error}` and no labels"
        raise labelling.unreadable(outcome)
    return counts.total()
