"""Reads a video's text once, and caches the result by the video's content."""

import contextlib
import hashlib
import json
import logging
import math
import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from videotext import extras
from videotext.errors import InputError
from videotext.io import files, video
from vitevqa_jax.ocr.engines import languages
from vitevqa_jax.ocr.engines.languages import SETTINGS
from vitevqa_jax.ocr.tracks import UNREAD, Box, Reading

_log = logging.getLogger(__name__)

VERSION = 7
"""Raise it with any change that alters what is read, so that cached readings are made anew."""

_LEAST_SIDE = 4


def read_video(
    path: files.PathLike, language: str | None = None, region: Sequence[float] | None = None
) -> Reading:
    """The text tracks of a video file, a folder of frames or a picture.

    `language` is an ISO 639-1 code. `region` is the left, top, right and bottom of the part to
    read: pixels of the upright frame, or fractions of it if none is over 1. Boxes are pixels of the
    whole frame either way. Without a `language`, a video with a line in Vietnamese, or in another
    script than Latin, Chinese or Japanese, is refused.
    """
    code = languages.checked(language)
    box = None if region is None else _in_pixels(checked_region(region), path)
    options = "".join(f"-{one}" for one in (code, box and "_".join(map(str, box))) if one)
    stored = files.cached_json(cache_path(path, f"{options}.json"), lambda: _scan(path, box, code))
    reading = Reading.from_json(stored)
    if reading.unread_s:
        times = ", ".join(f"{time_s:.1f}" for time_s in reading.unread_s)
        cause = f"{path} has text with letters that the default recogniser lacks, at {times} s."
        if language is None:
            raise InputError(
                f"{cause} Give its language, such as --language=vi, ru, ko or fa. To leave that "
                "text out and read the rest, give --language=en."
            )
        _log.info("%s That text is left out.", cause)
    elif language is None and any(UNREAD in track.text for track in reading.tracks):
        advice = "If it is in another language, give that, such as --language=vi, ru, ko or fa."
        _log.warning("%s has text that could not be read, shown as %s. %s", path, UNREAD, advice)
    return reading


def require_packages() -> None:
    for module in ("av", "cv2", "onnxruntime", "rapidocr", "spellchecker"):
        extras.require(module, "video")


def _scan(path: files.PathLike, box: Box | None, language: str | None) -> dict[str, Any]:
    require_packages()
    from vitevqa_jax.ocr import tracking

    return tracking.scan(path, box, language).to_json()


def cached_readings(path: files.PathLike) -> Iterator[Reading]:
    """Those of this video, in any language and region, and by any version."""
    with contextlib.suppress(InputError):  # What is no video has none.
        for cached in files.cache_dir("reading").glob(f"{video.identify(path)[0][:32]}-*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # damaged
                yield Reading.from_json(json.loads(cached.read_bytes()))


def checked_region(region: Sequence[float]) -> Box:
    """Refuses what is a region of no video."""
    try:
        left, top, right, bottom = map(float, () if isinstance(region, str) else region)
        if 0 <= left < right < math.inf and 0 <= top < bottom < math.inf:
            return left, top, right, bottom
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"--region must be four numbers, LEFT,TOP,RIGHT,BOTTOM, with 0 <= LEFT < RIGHT and "
        f"0 <= TOP < BOTTOM, but it is {reprlib.repr(region)}. The lowest quarter is 0,0.75,1,1."
    )


def _in_pixels(region: Box, path: files.PathLike) -> Box | None:
    """The part of the region that is in this video's frame, or None if that is all of the frame."""
    _, info = video.identify(path)
    limits = (info.width, info.height) * 2
    left, top, right, bottom = (
        min(limit, round(side * limit if max(region) <= 1 else side))
        for side, limit in zip(region, limits, strict=True)
    )
    box = left, top, right, bottom
    if box == (0, 0, info.width, info.height):
        return None
    if min(right - left, bottom - top) < _LEAST_SIDE:
        raise InputError(
            f"--region={','.join(f'{side:g}' for side in region)} holds only {right - left} x "
            f"{bottom - top} pixels of {path}, whose frames are {info.width} x {info.height}. "
            "Give LEFT,TOP,RIGHT,BOTTOM, all in pixels or all as fractions from 0 to 1."
        )
    return box


def cache_path(path: files.PathLike, ending: str) -> Path:
    """A file in the cache, named by the video's content and the OCR's version."""
    return files.cache_dir("reading") / f"{video.identify(path)[0][:32]}-{_key()}{ending}"


def _key() -> str:
    return f"v{VERSION}-{hashlib.sha256(json.dumps(SETTINGS).encode()).hexdigest()[:8]}"
