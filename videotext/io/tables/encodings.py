"""Turns a text file's bytes into text."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Iterator
from typing import IO

import charset_normalizer

from videotext.errors import InputError

logger = logging.getLogger(__name__)

_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),  # first: it starts like UTF-16's
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8"),
)
# What Excel's plain "CSV" is around the world. Where several fit equally, the first wins.
_CODE_PAGES = (
    *("cp1252", "mac_roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950", "cp874"),
)
_BLOCK = 1 << 18
_INVALID = "\ud800"  # no decoder gives a lone surrogate

codecs.register_error(__name__, lambda error: (_INVALID, error.end))  # type: ignore[attr-defined]


def decode(content: bytes, path: str) -> str:
    return "".join(decode_blocks(io.BytesIO(content), path))


def decode_blocks(file: IO[bytes], path: str) -> Iterator[str]:
    """The file's text, a piece at a time."""
    encoding = _encoding(_sample(file), path)
    decoder = codecs.getincrementaldecoder(encoding)(errors=__name__)
    file.seek(0)
    line, content = 1, file.read(_BLOCK)
    for number in itertools.count():
        following = file.read(_BLOCK)
        text = decoder.decode(content, final=not following)
        if _INVALID in text:
            line += text.count("\n", 0, text.index(_INVALID))
            raise InputError(
                f"{path}, line {line}: not valid {encoding.upper()}, unlike the lines before. "
                "If the file was cut short, copy it again; otherwise save it as UTF-8."
            )
        text = text if number else text.lstrip("\ufeff")
        if not following:
            yield text.removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z
            return
        yield text
        line, content = line + text.count("\n"), following


def _sample(file: IO[bytes]) -> bytes:
    """The start of the file, and the next part that is not ASCII."""
    file.seek(0)
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
    return next(blocks, b"") + next((block for block in blocks if not block.isascii()), b"")


def _encoding(content: bytes, path: str) -> str:
    for marks, encoding in _MARKS:
        if content.startswith(marks):
            return encoding
    # Headers are ASCII, so UTF-16 without a mark has a zero in every other byte.
    even, odd = content[0:200:2].count(0), content[1:200:2].count(0)
    if max(even, odd) > 4 * (min(even, odd) + 1):
        return "utf-16-le" if odd > even else "utf-16-be"
    if re.match(rb"[^\r\n]*\0", content):
        raise _not_text(path)
    as_utf8 = content.decode("utf-8", "surrogateescape")
    invalid = len(re.findall("[\udc80-\udcff]", as_utf8))
    if 2 * invalid <= len(re.findall("[^\0-\x7f]", as_utf8)):  # UTF-8, whole or damaged
        return "utf-8"
    encoding = _code_page(content, path)
    logger.warning(
        "%s is not UTF-8, and was read as %s. If its accents look wrong, save it as UTF-8.",
        path,
        encoding,
    )
    return encoding


def _code_page(content: bytes, path: str) -> str:
    matches = charset_normalizer.from_bytes(content, cp_isolation=list(_CODE_PAGES))
    best = matches.best()
    if best is None:
        raise _not_text(path)
    # Its ranking by language is a toss-up on short comments, so go by how garbled each reading is.
    tied = {
        name
        for match in matches
        if match.chaos <= best.chaos
        for name in match.could_be_from_charset
    }
    is_latin = not re.search(rb"[\x80-\xff]{4}", content)
    return next((name for name in _CODE_PAGES[:3] if is_latin and name in tied), best.encoding)


def _not_text(path: str) -> InputError:
    return InputError(f"{path} is not a table that can be read. Save it as UTF-8 CSV or as xlsx.")
