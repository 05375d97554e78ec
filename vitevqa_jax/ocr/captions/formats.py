"""Writes captions as SubRip, WebVTT, CSV or plain text. What was read never becomes markup."""

import html
import re
from collections.abc import Sequence

from videotext.io import files, tables
from vitevqa_jax.ocr.captions import Caption

FORMATS = ("srt", "vtt", "csv", "txt")
SUBTITLE_FORMATS = ("srt", "vtt")
"""A player would show a logo or a sign as a subtitle, so these leave the background out."""

# What starts a tag, a style, a break or a time. SubRip has no escapes, so a word joiner follows.
_SUBRIP_MARKUP = re.compile(r"<(?=[^<>]*>)|\{(?=[^{}]*\})|\\(?=[Nnh])|--(?=>)|&(?=#?\w+;)")
_WORD_JOINER = "\u2060"
_COLUMNS = ("start_s", "end_s", "text", "kind", "left", "top", "right", "bottom")


def of(path: files.PathLike) -> str:
    """The format that a file's name ends in."""
    return files.absolute(path).suffix.lower().removeprefix(".")


def write(path: files.PathLike, captions: Sequence[Caption]) -> None:
    kind, front = of(path), [one for one in captions if not one.is_background]
    if kind == "srt":
        files.write_text(path, "".join(_subrip(number, one) for number, one in enumerate(front, 1)))
    elif kind == "vtt":
        cues = (f"{_times(one, '.')}\n{html.escape(one.text, quote=False)}\n\n" for one in front)
        files.write_text(path, "WEBVTT\n\n" + "".join(cues))
    elif kind == "txt":
        paragraphs = list(map(_paragraph, front))
        if behind := [_paragraph(one) for one in captions if one.is_background]:
            paragraphs += ["[Background]\n", *behind]
        files.write_text(path, "\n".join(paragraphs))
    elif captions:
        tables.write_table(path, map(_row, captions))
    else:
        files.write_text(path, ",".join(_COLUMNS) + "\r\n")


def _subrip(number: int, caption: Caption) -> str:
    text = _SUBRIP_MARKUP.sub(lambda mark: mark[0] + _WORD_JOINER, caption.text)
    return f"{number}\n{_times(caption, ',')}\n{text}\n\n"


def _paragraph(caption: Caption) -> str:
    return f"[{_times(caption, '.', '-')}]\n{caption.text}\n"


def clock(time_s: float, point: str = ".") -> str:
    """As HH:MM:SS.mmm."""
    seconds, milliseconds = divmod(round(1000 * time_s), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"


def _times(caption: Caption, point: str, arrow: str = "-->") -> str:
    end_s = max(caption.end_s, caption.start_s + 0.001)  # WebVTT forbids a cue of no length.
    return f"{clock(caption.start_s, point)} {arrow} {clock(end_s, point)}"


def _row(caption: Caption) -> dict[str, object]:
    kind = "background" if caption.is_background else "caption"
    box = map(round, caption.box) if any(caption.box) else [""] * 4  # Speech has none.
    cells = (caption.start_s, caption.end_s, caption.text, kind, *box)
    return dict(zip(_COLUMNS, cells, strict=True))
