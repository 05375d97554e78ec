"""Pictures, alone or as a video's frames, read by Pillow."""

import contextlib
import functools
import re
import struct
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from videotext.errors import InputError
from videotext.io.video import display
from videotext.io.video.frames import FOLDER_FPS, Frame, Pixels, Size, check_limits

_QUARTER_TURNS = (5, 6, 7, 8)  # of EXIF's orientations


def play(source: Path, paths: Sequence[Path]) -> Generator[Frame, None, None]:
    """The frames of `source`, which is one picture or the folder that holds `paths`."""
    names = {re.sub("[0-9]+", "0", path.stem.lower()): path.name for path in paths}
    if len(names) > 1:
        raise InputError(
            f"{source} is read as one video, but {' and '.join([*names.values()][:2])} are not "
            "frames of one numbered series. Leave only its frames in it, or if each picture "
            "stands alone, put them beside the videos."
        )
    sizes, has_alpha = zip(*map(_header, paths), strict=True)
    shown = functools.lru_cache(1)(_shown)  # A frame is often drawn at several sizes.
    sizes = (shown(paths[0]).size, *sizes[1:])  # A PNG's tags may come after its pixels.
    canvas, is_plain = display.canvas(sizes), len(set(sizes)) == 1 and not any(has_alpha)
    check_limits(source, canvas, len(paths) / FOLDER_FPS)

    def draw(path: Path, size: Size) -> Pixels:
        image = shown(path)
        return display.fitted(functools.partial(display.scaled, image), image.size, canvas, size)

    for index, path in enumerate(paths):
        yield Frame(index, index / FOLDER_FPS, *canvas, functools.partial(draw, path), is_plain)


def _header(path: Path) -> tuple[Size, bool]:
    """The upright size, and whether the picture may be transparent."""
    with _opened(path) as stored:
        # PNG's own method would decode the picture.
        is_turned = Image.Image.getexif(stored).get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        size = (stored.height, stored.width) if is_turned else stored.size
        return size, stored.has_transparency_data


def _shown(path: Path) -> Image.Image:
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return display.opaque(image) if image.has_transparency_data else image.convert("RGB")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "BMP")) as stored:
            check_limits(path, stored.size)
            if stored.format in ("PNG", "WEBP") and getattr(stored, "is_animated", False):
                raise InputError(f"{path} is an animation. Convert it to a GIF or an MP4.")
            yield stored
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} is not a readable picture ({error}). Copy it again, or save it as JPEG or PNG."
        ) from None
