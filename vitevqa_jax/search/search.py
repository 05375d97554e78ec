"""`search`: videos and some words in, every place where the words show or are said out."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from etils import epath

from videotext.features import ids
from videotext.io import files, own_files, video
from videotext.report import frames, page
from vitevqa_jax.ocr import folders
from vitevqa_jax.ocr.captions import formats
from vitevqa_jax.reading.channels import Channels
from vitevqa_jax.search.hits import Hit, hits_in, hits_said
from vitevqa_jax.search.matching import Phrase

MOST_FRAMES = 100

_log = logging.getLogger(__name__)


def search(
    videos: files.PathLike,
    text: str,
    language: str | None = None,
    region: Sequence[float] | None = None,
    report: files.PathLike | None = None,
    overwrite: bool = False,
    channel: str | Sequence[str] | None = None,
    whisper: str | None = None,
) -> list[dict[str, Any]]:
    """The hits, best first, and then by video and time."""
    phrase, channels = Phrase(text), Channels(channel, language, region, whisper)

    def find(name: str, path: Path) -> list[Hit]:
        written_in = (language or "en").strip().lower()
        hits = hits_in(name, channels.screen(path), phrase, written_in) if channels.screen else []
        for transcript in channels.transcripts(path):
            _, info = video.identify(path)
            hits += hits_said(name, transcript, phrase, (0, 0, info.width, info.height))
        return hits

    target = None if report is None else files.absolute(report)
    _protect(target, overwrite)
    found = ids.without_table(videos)
    by_video, faults = folders.each(found, find)
    hits = [hit for some in by_video.values() for hit in some]
    hits.sort(key=lambda hit: (-hit.score, hit.video_id, hit.start_s))
    holders = len({hit.video_id for hit in hits})
    summary = f"Found {len(hits):,} place(s), in {holders:,} of {len(by_video):,} video(s)."
    _log.info("%s", summary)
    if target is not None and by_video:
        cards = _cards(hits[:MOST_FRAMES], found)
        values = {"text": text, "summary": summary, "cards": cards, "faults": faults}
        html = page.render("search.html.jinja", left_out=len(hits) - len(cards), **values)
        _protect(target, overwrite)
        files.write_text(target, html)
        own_files.record(target)
        _log.info("Wrote %s.", report)
    rows = [hit.to_json() for hit in hits]
    folders.raise_faults(faults, len(found), "The others were searched.", rows)
    return rows


def _protect(report: epath.Path | None, overwrite: bool) -> None:
    page = own_files.Target(report, (".html",), "<h1>Where “<bdi>".encode())
    own_files.check_targets([page], overwrite=overwrite)


def _cards(hits: Sequence[Hit], paths: Mapping[str, Path]) -> list[tuple[Hit, frames.Still, str]]:
    """Each hit with its frame and its times."""
    stills = {
        name: frames.stills(paths[name], (hit.time_s for hit in hits if hit.video_id == name))
        for name in {hit.video_id for hit in hits}
    }
    clock = formats.clock
    return [
        (hit, stills[hit.video_id][hit.time_s], f"{clock(hit.start_s)} to {clock(hit.end_s)}")
        for hit in hits
    ]
