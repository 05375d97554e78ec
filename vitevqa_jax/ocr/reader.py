"""Reads a video's text once, and caches the result by the video's content."""

import contextlib
import hashlib
import json
from pathlib import Path

from videotext import extras
from videotext.compat import stored
from videotext.io import files, video
from vitevqa_jax.ocr.tracks import Reading

OCR_MODULES = ("cv2", "onnxruntime", "rapidocr")

VERSION = 1
"""Raise it with any change that alters what is read, so that cached readings are made anew."""

SETTINGS = {"detector": "PP-OCRv6_det_small.onnx", "recogniser": "PP-OCRv6_rec_small.onnx"}


def read_video(path: files.PathLike) -> Reading:
    """The text tracks of a video file or a folder of frames."""
    cached = cache_path(path, ".json")
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # absent or damaged
        return Reading.from_json(json.loads(cached.read_bytes()))
    for module in OCR_MODULES:
        extras.require(module, "video")
    from vitevqa_jax.ocr import tracking

    reading = tracking.scan(path)
    with contextlib.suppress(OSError):  # The cache may be read-only or full.
        files.write_text(cached, json.dumps(reading.to_json()))
    return reading


def cache_path(path: files.PathLike, ending: str) -> Path:
    """A file in the cache, named by the video's content and the OCR's version."""
    video.probe(path)  # What is over the limits is refused before all of it is hashed.
    return files.cache_dir("reading") / f"{video.content_hash(path)[:32]}-{_key()}{ending}"


def _key() -> str:
    key = f"v{VERSION}-{hashlib.sha256(json.dumps(SETTINGS).encode()).hexdigest()[:8]}"
    return stored.OCR_CACHE_KEYS.get(key, key)
