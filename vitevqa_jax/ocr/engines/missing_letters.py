"""Notices a line with letters that the default recogniser lacks, and so has left out."""

import re
import unicodedata

import numpy as np
from rapidfuzz.distance import Levenshtein

from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad, Words

_SURE = 0.85
_LEAST_HEIGHT, _LEAST_LENGTH = 14, 50
_LEAST_SQUARES, _LONG = 2.5, 6
_MOST_READ, _MOST_LETTERS = 0.5, 0.25  # in a length of the line that equals its height
_SURELY_TEXT = 0.996
_BODY = (0.28, 0.74)  # of a line's height: the part between the accents above and those below

_SYLLABLE = re.compile(r"[b-dđghk-np-tvx]{0,3}[aeiouy]{0,3}[cghmnpt]{0,2}")
_GREEK, _LEAST_GREEK = re.compile("[\u03b1-\u03c9]{2,}"), 6  # letters; a formula has fewer in a row
_HORN_AS_ACCENT = re.compile(r"u[òóõ](ng|[cimnpt])\b")  # as in "truòng" for "trường"


def is_blank(picture: Pixels, quad: Quad, words: Words) -> bool:
    """Whether a clear line gives next to no letters, as one in an unknown script does."""
    length, height = recognition.sides(quad)
    if height < _LEAST_HEIGHT or length < max(_LEAST_LENGTH, _LEAST_SQUARES * height):
        return False
    # A blurred or ornate word gives wrong letters instead.
    squares, letters = length / height, sum(one.isalpha() for word in words for one in word.text)
    is_sparse = recognition.worth(words) < _MOST_READ * squares
    is_empty = is_sparse and (squares > _LONG or letters < _MOST_LETTERS * squares)
    return is_empty and recognition.text_score(picture, quad) >= _SURELY_TEXT


def is_misspelt(picture: Pixels, quad: Quad, words: Words) -> bool:
    """Whether a line is read surely but wrongly, as Greek is, and Vietnamese.

    A Vietnamese vowel with two accents is skipped, but it is read once they are cut off. That tells
    it from a short line of Czech or Romanian, which has the same kind of syllables.
    """
    text = recognition.text_of(words).casefold()
    if recognition.confidence(words) < _SURE:
        return False
    if not _has_vietnamese_syllables(text):
        return len("".join(_GREEK.findall(text))) >= _LEAST_GREEK
    if _HORN_AS_ACCENT.search(text):
        return True
    top, bottom = (quad[[0, 1]] + share * (quad[[3, 2]] - quad[[0, 1]]) for share in _BODY)
    body = recognition.read_line(picture, np.concatenate([top, bottom[::-1]]))
    bare = _bare(recognition.text_of(body).casefold())
    edits = Levenshtein.editops(_bare(text), bare)
    gained = sum(edit.tag == "insert" and bare[edit.dest_pos] in "aeou" for edit in edits)
    return recognition.sides(quad)[1] >= _LEAST_HEIGHT and gained >= (2 if text.isascii() else 1)


def _bare(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _has_vietnamese_syllables(text: str) -> bool:
    """Whether Vietnamese could have most of its words, but for numbers and their units."""
    words = re.findall(r"(?<![\w'])(?<!\d )[^\W\d][\w']*", _bare(text))
    return sum(bool(_SYLLABLE.fullmatch(word)) for word in words) >= max(2, 0.75 * len(words))
