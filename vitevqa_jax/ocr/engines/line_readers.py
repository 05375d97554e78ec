"""Reads a line in a language whose letters the default recogniser lacks."""

import dataclasses
import functools
import itertools
import logging
import re
from pathlib import Path

import pooch
from rapidocr.inference_engine.base import InferSession

from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import Pixels
from vitevqa_jax.ocr import tracks
from vitevqa_jax.ocr.engines import languages, missing_letters, recognition, tesseract
from vitevqa_jax.ocr.engines.recognition import LineReader, Quad, Words

_log = logging.getLogger(__name__)

_TIMEOUT_S = 15
_SURE_OF_OWN = 0.8

_LOOK_ALIKES = re.compile(r"[\W\dABCEHKMOPTXYaceopxy]*")  # Cyrillic has their shapes.
_PIECES = re.compile(r"[A-Za-z\d]+(?:[.,:/'-][A-Za-z\d]+)*|.")  # Each runs from the left.


@functools.cache
def line_reader(language: str) -> LineReader:
    """RapidOCR's recogniser for the language, or Tesseract if there is none to be had."""
    cause = ""
    if name := languages.RAPIDOCR.get(language):
        try:
            return functools.partial(_read, language, _downloaded(name))
        except (OSError, ValueError) as error:  # A wrong checksum is a ValueError.
            cause = f"RapidOCR's {name} could not be downloaded ({type(error).__name__}). "
    name = languages.TESSERACT[language]
    if name not in tesseract.languages():
        raise InputError(
            f"{cause}--language={language} needs Tesseract with its language {name}. Run one of:\n"
            f"  apt install tesseract-ocr-{name}\n  brew install tesseract-lang\n"
            "  conda install -c conda-forge tesseract"
        )
    if cause:
        _log.info("%sTesseract reads instead.", cause)
    return functools.partial(_read, language, functools.partial(tesseract.read, name))


def _source(name: str) -> tuple[str, str]:
    """A recogniser's address and checksum, as RapidOCR's package lists them."""
    listed = InferSession.model_info["onnxruntime"]["PP-OCRv5"]["rec"][name]
    return listed["model_dir"], listed["SHA256"]


def _downloaded(name: str) -> LineReader:
    folder, downloader = files.cache_dir("recognisers"), pooch.HTTPDownloader(timeout=_TIMEOUT_S)
    model = Path(pooch.retrieve(*_source(name), f"{name}.onnx", folder, downloader=downloader))
    return lambda picture, quad: in_reading_order(recognition.read_line(picture, quad, model))


def in_reading_order(words: Words) -> Words:
    """A recogniser goes from the left, which is right only for numbers and Latin amid Arabic."""
    if not any(tracks.is_right_to_left(word.text) for word in words):
        return words
    runs = itertools.groupby(words[::-1], lambda word: bool(re.search("[A-Za-z]", word.text)))
    return tuple(
        dataclasses.replace(word, text="".join(_PIECES.findall(word.text)[::-1]))
        for is_latin, run in runs
        for word in list(run)[:: -1 if is_latin else 1]
    )


def _read(language: str, own_reader: LineReader, picture: Pixels, quad: Quad) -> Words:
    """A video in any language has English and numbers too, which the default reads better."""
    usual = recognition.read_line(picture, quad)
    text = "".join(word.text for word in usual)
    is_sure = missing_letters.marked(quad, usual) == usual and not recognition.is_doubtful(
        quad, usual
    )
    if not is_sure or missing_letters.is_misspelt(picture, quad, usual):
        return own_reader(picture, quad) or usual
    if language not in languages.LATIN and text.isascii() and not _LOOK_ALIKES.fullmatch(text):
        return usual
    own = own_reader(picture, quad)
    is_own = any(len(word.text) > 1 and not word.text.isascii() for word in own)
    return own if is_own and recognition.confidence(own) >= _SURE_OF_OWN else usual
