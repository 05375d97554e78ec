"""Notices a line with letters that the default recogniser lacks, and so has left out."""

import re
import unicodedata

from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad, Word

_UNSURE = 0.7
_LEAST_HEIGHT, _LEAST_LENGTH = 14, 50
_LEAST_SQUARES, _LONG = 1.6, 6
_MOST_READ, _MOST_LETTERS = 0.5, 0.25  # in a length of the line that equals its height
_SURELY_TEXT = 0.996

_SYLLABLE = re.compile(r"[b-dđghk-np-tvx]{0,3}[aeiouy]{0,3}[cghmnpt]{0,2}")
_GREEK = re.compile("[\u03b1-\u03c9]{3}")
_ONLY_VIETNAMESE = re.compile(r"[ơưạồđă]")


def is_unread(picture: Pixels, quad: Quad, words: tuple[Word, ...]) -> bool:
    """Whether this is a clear line with letters that the default recogniser has left out."""
    length, height = recognition.sides(quad)
    if is_vietnamese(words) or any(_GREEK.search(word.text) for word in words):
        return True
    if height < _LEAST_HEIGHT or length < max(_LEAST_LENGTH, _LEAST_SQUARES * height):
        return False
    # A blurred or ornate word gives wrong letters. An unknown script gives next to none.
    squares, letters = length / height, sum(one.isalpha() for word in words for one in word.text)
    is_sparse = recognition.worth(words) < _MOST_READ * squares
    is_blank = is_sparse and (squares > _LONG or letters < _MOST_LETTERS * squares)
    return is_blank and recognition.text_score(picture, quad) >= _SURELY_TEXT


def is_vietnamese(words: tuple[Word, ...]) -> bool:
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
