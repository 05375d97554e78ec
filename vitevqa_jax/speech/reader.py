"""Reads a video's speech and its subtitle tracks once, and caches them by the video's content."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from videotext import extras
from videotext.io import files, video
from vitevqa_jax.ocr import Track
from vitevqa_jax.speech.transcripts import Transcript, line

WHISPER = "openai/whisper-small"
VERSION = 1
"""Raise it with any change that alters what is read, so that cached transcripts are made anew."""

_FOLLOWS_S = 0.05


def speech_of(path: Path, model: str = WHISPER, language: str | None = None) -> Transcript:
    """What Whisper hears, in `language` or else in the one that it detects."""

    def listen() -> Any:
        listening = extras.require("vitevqa_jax.speech.listening", "video")
        heard = listening.transcribe(path, model, language)
        return heard.to_json() | {"damaged_s": heard.damaged_s}

    if not _is_container(path):
        return Transcript("speech", "und", ())
    weights = sorted(
        (one.name, one.stat().st_mtime_ns) for one in Path(model).expanduser().glob("*")
    )
    key = hashlib.sha256(json.dumps([model, weights, language]).encode()).hexdigest()[:8]
    return Transcript.from_json(_cached(path, f"speech-{key}", listen))


def cached_speech(path: files.PathLike) -> Iterator[Transcript]:
    """This video's, by any model and version."""
    for stored in files.cache_dir("speech").glob(f"{video.identify(path)[0][:32]}-*-speech-*"):
        with contextlib.suppress(OSError, ValueError, KeyError):
            yield Transcript.from_json(json.loads(stored.read_bytes()))


def has_sound(path: Path) -> bool:
    """Whether anything can be heard. It needs no Whisper."""
    windowing = extras.require("vitevqa_jax.speech.windowing", "video")
    return _is_container(path) and windowing.is_audible(path)


def tracks_of(path: Path, beside: Iterable[Path]) -> list[Transcript]:
    """One for each language: the first of the files `beside` the video, or else of its own."""
    subtitles = extras.require("videotext.io.video.subtitles", "video")
    found = [subtitles.in_file(one, path) for one in beside]
    if _is_container(path):
        found += _cached(path, "tracks", lambda: subtitles.in_container(path))
    by_language: dict[str, Transcript] = {}
    for language, is_forced, cues in sorted(found, key=lambda one: one[1]):
        if lines := _once_each(cues):
            by_language.setdefault(language, Transcript("track", language, lines, is_forced))
    return list(by_language.values())


def _once_each(cues: Iterable[tuple[float, float, str]]) -> tuple[Track, ...]:
    """Roll-up captions, such as YouTube's, start each cue with the rows that ended the last."""
    lines, before = list[Track](), list[str]()
    for start_s, end_s, text in sorted(cues, key=lambda cue: cue[0]):
        rows = [" ".join(row.split()) for row in text.splitlines() if row.strip()]
        if not lines or start_s > lines[-1].end_s + _FOLLOWS_S:
            before = []
        kept = max(n for n in range(len(rows) + 1) if not n or rows[:n] == before[-n:])
        if rows[kept:]:
            lines.append(line("\n".join(rows[kept:]), 1.0, start_s, end_s))
        elif kept:
            lines[-1] = dataclasses.replace(lines[-1], end_s=max(end_s, lines[-1].end_s))
        before = rows
    return tuple(lines)


def _is_container(path: Path) -> bool:
    return not (path.is_dir() or video.is_picture(path))


def _cached(path: Path, name: str, make: Callable[[], Any]) -> Any:
    digest = video.identify(path)[0][:32]
    return files.cached_json(files.cache_dir("speech") / f"{digest}-v{VERSION}-{name}.json", make)
