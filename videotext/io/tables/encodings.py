"""Turns a text file's bytes into text."""

import codecs
import logging
import re
from collections.abc import Iterator
from typing import IO

import chardet

from videotext.errors import InputError

logger = logging.getLogger(__name__)

# Unicode, and what Excel's plain "CSV" is around the world.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("ascii", "cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950", "cp874"),
)
_BLOCK = 1 << 18
_PROSE = re.compile(rb"[!-~\t]* [ -~\t\r\n]*")
_ADVICE = "save it as UTF-8, or name its encoding with --encoding if the command has that flag"


def decode_blocks(file: IO[bytes], path: str, encoding: str | None = None) -> Iterator[str]:
    """The file's text, a piece at a time. With no `encoding`, chardet names it."""
    if not encoding:
        encoding = chardet.detect(_sample(file), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is not a table that can be read. If it is text, {_ADVICE}.")
        if not encoding.lower().startswith(("utf", "ascii")):
            message = "%s is not UTF-8, and was read as %s. If its accents look wrong, %s."
            logger.warning(message, path, encoding, _ADVICE)
    file.seek(0)
    line = 1
    try:
        "a".encode(encoding)  # unlike iterdecode, this refuses codecs such as "hex"
        blocks = codecs.iterdecode(iter(lambda: file.read(_BLOCK), b""), encoding)
        text = next(blocks, "").lstrip("\ufeff")
        line += text.count("\n")
        for following in blocks:
            yield text
            text, line = following, line + following.count("\n")
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Name one such as cp1252.") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise InputError(
            f"{path}, line {line}: not valid {encoding.upper()}. "
            f"If the file was cut short, copy it again; otherwise {_ADVICE}."
        ) from None
    yield text.removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z


def _sample(file: IO[bytes]) -> bytes:
    """The header, the first lines that are not ASCII, and some prose, which shows the language."""
    file.seek(0)
    kept, before = list[bytes](), b""
    while len(kept) < 2048 and (line := file.readline(1024)):
        # A long line's character may go on from the piece before. UTF-16 has zeros.
        telling = not (before[-1:] + line).isascii() or b"\0" in before + line
        if telling or not kept or (len(kept) < 64 and _PROSE.fullmatch(line) and line not in kept):
            kept.append(line)
        before = line
    return b"".join(kept).removesuffix(b"\x1a")
