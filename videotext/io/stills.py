"""The Pillow side of videotext.io.video: pictures, alone or as a video's frames."""

import contextlib
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from videotext.errors import InputError
from videotext.io import display
from videotext.io.display import Check, Size

_QUARTER_TURNS = (5, 6, 7, 8)  # of EXIF's orientations


def upright(path: Path, check: Check) -> Image.Image:
    """The picture as a viewer turns it, in RGB, or in RGBA if it may be transparent."""
    with _opened(path, check) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def sizes(paths: Iterable[Path], check: Check) -> set[Size]:
    """The upright sizes in the pictures' headers. A bad picture is reported when it is read."""
    found = set()
    for path in paths:
        with contextlib.suppress(InputError), _opened(path, check) as stored:
            tags = Image.Image.getexif(stored)  # A PNG's own method would decode it.
            is_turned = tags.get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            found.add((stored.height, stored.width) if is_turned else stored.size)
    return found


def needs_darker_ground(path: Path, check: Check) -> bool:
    with _opened(path, check) as stored:
        if not stored.has_transparency_data:
            return False
    image = upright(path, check)
    return image.mode == "RGBA" and display.ground(image) != display.WHITE


@contextlib.contextmanager
def _opened(path: Path, check: Check) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "BMP")) as stored:
            check(path, stored.size, 0)
            yield stored
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} is not a readable picture ({error}). Copy it again, or save it as JPEG or PNG."
        ) from None
