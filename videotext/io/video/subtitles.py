"""A video's subtitles as text, from its container or from files beside it. FFmpeg parses both."""

import codecs
import collections
import html
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import langcodes
from av.container import InputContainer
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from videotext.errors import InputError
from videotext.io.video import containers, sound
from videotext.io.video_files import VIDEO_SUFFIXES

_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_OPTIONS = {"format_whitelist": "srt,webvtt,ass", "protocol_whitelist": "none"}
_UTF_16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_NUMBERED = re.compile(r"&#\w+;")  # FFmpeg knows only the named characters.
_LABELS = re.compile(r"(\.[a-z]+([-_]\w+)*)*", re.IGNORECASE)  # as in clip.pt-BR.forced.srt


class Subtitles(NamedTuple):
    language: str
    """Its ISO 639-1 code, or "und" if it states none."""
    is_forced: bool
    """Whether it has only the foreign dialogue."""
    cues: list[tuple[float, float, str]]
    """The start, the end and the text of each, without markup."""


class FilesIn:
    """A folder's subtitle files. It is listed once, however many videos it has."""

    def __init__(self, folder: Path) -> None:
        self._by_start = collections.defaultdict(list)
        for path in sorted(one for one in folder.glob("*.*") if one.suffix.lower() in _SUFFIXES):
            self._by_start[path.name.partition(".")[0]].append(path)

    def beside(self, video: Path) -> list[Path]:
        """`clip.srt`, `clip.en.vtt` and the like, unless there is a video `clip.en.mp4`."""
        return [
            path
            for path in self._by_start[video.name.partition(".")[0]]
            if path.stem.startswith(video.stem) and path.is_file() and path.stat().st_size
            if _LABELS.fullmatch(labels := path.stem.removeprefix(video.stem))
            if not (labels and any(path.with_suffix(one).exists() for one in VIDEO_SUFFIXES))
        ]


def in_file(path: Path, video: Path) -> Subtitles:
    labels = path.stem.removeprefix(video.stem).lower().split(".")[1:]
    try:
        content = path.read_bytes()
        text = content.decode("utf-16" if content.startswith(_UTF_16) else "utf-8-sig")
        text = re.sub(r"\r\n?", "\n", text.replace("\0", ""))  # FFmpeg stops at either.
        with av.open(io.BytesIO(text.encode()), "r", container_options=_OPTIONS) as container:
            cues = list(_cues(container, container.streams.subtitles[0], 0.0))
            # FFmpeg stops at a fault in WebVTT, and says nothing.
            is_whole = container.format.name != "webvtt" or len(cues) >= text.count("-->")
    except (av.FFmpegError, OSError, UnicodeError):
        is_whole = False
    if not is_whole:
        raise InputError(
            f"{path} is not whole SubRip, WebVTT or ASS in UTF-8 or UTF-16. Save it again as "
            "UTF-8 in a subtitle editor."
        )
    return Subtitles(_language(labels[0] if labels else ""), "forced" in labels, cues)


def in_container(video: Path) -> list[Subtitles]:
    """Those that are pictures, as a DVD's are, have no cues."""
    with containers.open_video(video) as (container, _):
        indices = [one.index for one in container.streams.subtitles if one.codec_context]
    found, origin_s = [], sound.origin_s(video) if indices else 0.0
    for index in indices:
        with containers.open_video(video) as (container, _):
            stream = container.streams[index]
            assert isinstance(stream, SubtitleStream)
            cues = list(_cues(container, stream, origin_s))
            is_forced = bool(stream.disposition & av.stream.Disposition.forced)
            found.append(Subtitles(_language(stream.language or ""), is_forced, cues))
    return found


def _cues(
    container: InputContainer, stream: SubtitleStream, origin_s: float
) -> Iterator[tuple[float, float, str]]:
    for packet in containers.packets(container, stream):
        if packet.pts is not None and stream.codec_context.codec.text_sub:
            start_s = max(0.0, float(packet.pts * packet.time_base) - origin_s)
            end_s = start_s + float((packet.duration or 0) * packet.time_base)
            parts = (one for one in stream.decode(packet) if isinstance(one, AssSubtitle))
            text = "\n".join(one.dialogue.decode() for one in parts)
            text = _NUMBERED.sub(lambda mark: html.unescape(mark[0]), text)
            yield round(start_s, 3), round(end_s, 3), text.replace("\u2060", "")  # of its escapes


def _language(tag: str) -> str:
    """Containers say `ger` or `deu`, and file names `de` or `de-AT`."""
    return (langcodes.tag_is_valid(tag) and langcodes.get(tag).language) or "und"
