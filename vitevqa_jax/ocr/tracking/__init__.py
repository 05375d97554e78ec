"""One pass over a video: chooses keyframes, finds their lines, and links the words into tracks."""

import tqdm

from videotext.io import files, video
from vitevqa_jax.ocr.tracking import keyframes, voting
from vitevqa_jax.ocr.tracking.line_finder import LineFinder
from vitevqa_jax.ocr.tracking.linking import Linker
from vitevqa_jax.ocr.tracks import Box, Reading


def scan(path: files.PathLike, region: Box | None = None, language: str | None = None) -> Reading:
    """Reads a video's text tracks, without the cache."""
    finder, linker = LineFinder(language), Linker()
    info = video.probe(path)
    total = info.frame_count or None
    frames = tqdm.tqdm(video.read_frames(path), "Reading", total, False, disable=None, delay=2)
    for view, glimpses, is_last in keyframes.choose(frames, info.duration_s, region):
        linker.add(view, glimpses, finder.look(view, is_last))
    frame, duration_s = view.frame, round(view.moment.until_s, 3)
    tracks = voting.tracks_of(linker.trails)
    unread_s = tuple(sorted(finder.unread_s)[:3])
    return Reading(frame.width, frame.height, duration_s, tracks, frame.index + 1, unread_s)
