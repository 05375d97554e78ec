"""Scripts that the default recogniser lacks: reads them when asked to, and else notices them."""

import dataclasses
import functools
import itertools
import logging
import re
import unicodedata
from pathlib import Path

import pooch
from rapidocr.inference_engine.base import InferSession

from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import Pixels
from vitevqa_jax.ocr import languages, recognition, tesseract, tracks
from vitevqa_jax.ocr.recognition import LineReader, Quad, Word

_log = logging.getLogger(__name__)

_TIMEOUT_S = 15
_SURE_OF_OWN, _UNSURE = 0.8, 0.7
_LEAST_HEIGHT, _LEAST_LENGTH = 14, 50
_LEAST_SQUARES, _LONG = 1.6, 6
_MOST_READ, _MOST_LETTERS = 0.5, 0.25  # in a length of the line that equals its height
_SURELY_TEXT = 0.996

_LOOK_ALIKES = re.compile(r"[\W\dABCEHKMOPTXYaceopxy]*")  # Cyrillic has their shapes.
_SYLLABLE = re.compile(r"[b-dđghk-np-tvx]{0,3}[aeiouy]{0,3}[cghmnpt]{0,2}")
_GREEK = re.compile("[\u03b1-\u03c9]{3}")
_ONLY_VIETNAMESE = re.compile(r"[ơưạồđă]")


@functools.cache
def line_reader(language: str) -> LineReader:
    """RapidOCR's recogniser for the language, or Tesseract if there is none to be had."""
    cause = ""
    if name := languages.RAPIDOCR.get(language):
        try:
            own_reader = functools.partial(_by_rapidocr, _download(name))
            return functools.partial(_read, language, own_reader)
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


def _download(name: str) -> Path:
    folder, downloader = files.cache_dir("recognisers"), pooch.HTTPDownloader(timeout=_TIMEOUT_S)
    return Path(pooch.retrieve(*_source(name), f"{name}.onnx", folder, downloader=downloader))


def _by_rapidocr(model: Path, picture: Pixels, quad: Quad) -> tuple[Word, ...]:
    return in_reading_order(recognition.read_line(picture, quad, model))


def in_reading_order(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """A recogniser goes from the left, which is right only for numbers and Latin amid Arabic."""
    if not any(tracks.is_right_to_left(word.text) for word in words):
        return words
    ordered = []
    for is_latin, run in itertools.groupby(
        words[::-1], lambda w: bool(re.search("[A-Za-z]", w.text))
    ):
        ordered += list(run)[:: -1 if is_latin else 1]
    pieces = re.compile(r"[A-Za-z\d]+(?:[.,:/'-][A-Za-z\d]+)*|.")
    return tuple(
        dataclasses.replace(word, text="".join(pieces.findall(word.text)[::-1])) for word in ordered
    )


def _read(language: str, own_reader: LineReader, picture: Pixels, quad: Quad) -> tuple[Word, ...]:
    """A video in any language has English and numbers too, which the default reads better."""
    usual = recognition.read_line(picture, quad)
    text = "".join(word.text for word in usual)
    if recognition.is_doubtful(quad, usual) or _is_vietnamese(usual):
        return own_reader(picture, quad) or usual
    if language not in languages.LATIN and text.isascii() and not _LOOK_ALIKES.fullmatch(text):
        return usual
    own = own_reader(picture, quad)
    is_own = any(len(word.text) > 1 and not word.text.isascii() for word in own)
    return own if is_own and recognition.confidence(own) >= _SURE_OF_OWN else usual


def is_unread(picture: Pixels, quad: Quad, words: tuple[Word, ...]) -> bool:
    """Whether this is a clear line with letters that the default recogniser has left out."""
    length, height = recognition.sides(quad)
    if _is_vietnamese(words) or any(_GREEK.search(word.text) for word in words):
        return True
    if height < _LEAST_HEIGHT or length < max(_LEAST_LENGTH, _LEAST_SQUARES * height):
        return False
    # A blurred or ornate word gives wrong letters. An unknown script gives next to none.
    squares, letters = length / height, sum(one.isalpha() for word in words for one in word.text)
    is_sparse = recognition.worth(words) < _MOST_READ * squares
    is_blank = is_sparse and (squares > _LONG or letters < _MOST_LETTERS * squares)
    return is_blank and recognition.text_score(picture, quad) >= _SURELY_TEXT


def _is_vietnamese(words: tuple[Word, ...]) -> bool:
    """It loses most vowels with two accents, and is read as syllables, some with no vowel left."""
    text = " ".join(word.text for word in words).casefold()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    plain = re.findall(r"(?<![\w'])(?<!\d )[^\W\d][\w']*", bare)  # but for the units of numbers
    syllables = [one for one in plain if _SYLLABLE.fullmatch(one)]
    if len(syllables) < max(2, 0.75 * len(plain)) or not re.search("[à-ư]", text):
        return False
    has_no_vowel = any(not re.search("[aeiouy]", one) for one in syllables)
    is_unsure = len(syllables) == len(plain) > 2 and min(word.weakest for word in words) < _UNSURE
    return has_no_vowel or is_unsure or bool(_ONLY_VIETNAMESE.search(text))
