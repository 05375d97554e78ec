"""Turns each video into a file of its own, in parallel, so that a stopped run loses nothing."""

import dataclasses
import hashlib
import logging
import os
import statistics
from collections.abc import Sequence

import numpy as np
import tqdm
from etils import epath

from tfds_builders import fingerprints, folders
from tfds_builders.m4_vitevqa import workers
from tfds_builders.m4_vitevqa.source import layout
from tfds_builders.m4_vitevqa.source.folder import Source
from tfds_builders.m4_vitevqa.storage import assembly, encoding, transcripts
from videotext import extras
from videotext.errors import InputError, listing
from videotext.io import files

logger = logging.getLogger(__name__)

_PAPER_APPEARANCE_WIDTH = 2048
_FAULTS_SHOWN = 50
_VERSION = 3  # of what is staged for a video


@dataclasses.dataclass(frozen=True)
class Summary:
    """What is known of a staged video without reading its record."""

    video_id: str
    record: str
    """The name of the record's file."""
    digest: str
    texts: list[str]
    middle_texts: list[str]
    widths: dict[str, int]
    """By role; 0 where the video has no such rows."""
    file_digest: str
    transcript: transcripts.Transcript
    signs: Sequence[str]


def stage(
    source: Source,
    side: int,
    folder: epath.Path,
    processes: int | None,
    beam_options: Sequence[str] | None,
) -> tuple[list[Summary], encoding.Widths]:
    """Stages the videos that are new or changed. Raises once, listing all the faulty files."""
    videos, stamps = source.videos, source.video_stamps
    optional = [role for role in ("objects", "clips") if any(role in v.paths for v in videos)]
    keys = {v.video_id: _key(v, stamps[v.video_id], side, optional) for v in videos}
    done = set(folders.names_in(folder) if folder.exists() else ())
    jobs = [
        (found, side, optional, os.fspath(folder), keys[found.video_id])
        for found in videos
        if f"{keys[found.video_id]}.json" not in done
    ]
    if any("video" in found.paths for found, *_ in jobs):
        extras.require("av", "video")  # Else it would be listed as a fault of every video.
    if beam_options is not None:
        workers.run_on_beam(_stage_one, jobs, beam_options)
    else:
        results = workers.run(_stage_one, jobs, processes)
        already = len(videos) - len(jobs)
        for _ in tqdm.tqdm(results, "Videos", len(videos), False, initial=already, disable=None):
            pass

    summaries, faults = [], []
    done = set(folders.names_in(folder))
    for key in keys.values():
        if f"{key}.json" in done:
            summaries.append(Summary(**files.read_json(folder / f"{key}.json")))
        else:
            faults += files.read_json(folder / f"{key}.faults")
    paths, widths = {found.video_id: found.paths for found in videos}, {}
    for role in ("appearance", "objects", "clips"):
        given = {one.video_id: one.widths[role] for one in summaries if one.widths[role]}
        widths[role] = usual = statistics.mode(given.values() or [0])
        faults += [
            f"{paths[video_id][role]} is {width} wide, and most are {usual}. Extract it again."
            for video_id, width in given.items()
            if width != usual
        ]
    if faults:
        files.write_text(folder / "faults.txt", "".join(f"{fault}\n" for fault in faults))
        rest = f"\nAll are in {folder / 'faults.txt'}." if len(faults) > _FAULTS_SHOWN else ""
        raise InputError(
            f"Missing or faulty files ({len(faults):,}). Mend them and run this again; the "
            f"finished videos are kept.\n{listing(faults, _FAULTS_SHOWN)}{rest}"
        )
    if silent := [one.video_id for one in summaries if not one.texts]:  # as some of the release's
        logger.info("These videos' OCR files hold no text:\n%s", listing(silent, 5))
    appearance = widths["appearance"] or _PAPER_APPEARANCE_WIDTH
    if any("appearance" in found.lacks for found in videos):
        logger.info("The source has no appearance features of its text.")
        appearance = 0
    if any("video" in found.lacks for found in videos):
        logger.info("The source has no videos or frames.")
        side = 0
    return summaries, encoding.Widths(side, appearance, widths["objects"], widths["clips"])


def _key(found: layout.VideoFiles, stamp: str, side: int, optional: Sequence[str]) -> str:
    """Names a staged video by all that its record depends on."""
    digest = fingerprints.of_values([_VERSION, stamp, found.sizes, found.lacks])
    return "-".join([digest[:32], str(side), *optional])


def _stage_one(
    found: layout.VideoFiles, side: int, optional: Sequence[str], folder: str, key: str
) -> None:
    try:
        keep(assembly.assemble(found, side, optional), files.absolute(folder), key)
    except InputError as error:
        files.write_json(f"{folder}/{key}.faults", str(error).splitlines())


def keep(made: assembly.Assembled, folder: epath.Path, key: str) -> Summary:
    """Writes one video's record and summary into the staging folder."""
    video = made.video
    with files.atomic_writer(folder / f"{key}.record") as file:
        file.write(encoding.encode(video))
    # Stored runs know their data by digests of a video's file and its first tracks.
    tracks, middle = video.tracks.as_in_paper(), video.middle.as_in_paper()
    known_by = dataclasses.replace(
        video, tracks=tracks, middle=middle, frames=np.zeros(0, np.uint8), previews=()
    )
    features = {
        "appearance": video.tracks.appearance,
        "objects": video.objects.features if video.objects else None,
        "clips": video.clips,
    }
    summary = Summary(
        video_id=video.video_id,
        record=f"{key}.record",
        digest=hashlib.sha256(made.digest.encode() + encoding.encode(known_by)).hexdigest(),
        texts=list(video.tracks.texts),
        middle_texts=list(video.middle.texts),
        widths={role: 0 if rows is None else rows.shape[1] for role, rows in features.items()},
        file_digest=made.digest,
        transcript=made.transcript,
        signs=made.signs,
    )
    # Written last: it is what marks the video as finished.
    files.write_json(folder / f"{key}.json", vars(summary))
    return summary
