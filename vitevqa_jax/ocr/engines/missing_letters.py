"""Notices letters that the default recogniser lacks. It skips them, or reads their look-alikes."""

import bisect
import dataclasses
import functools
import re
import unicodedata

from rapidfuzz.distance import Levenshtein
from spellchecker import SpellChecker

from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad, Word, Words
from vitevqa_jax.ocr.tracks import UNREAD

_SURE, _MARKED = 0.75, 0.5
_LEAST_HEIGHT, _CLEAR_HEIGHT, _LEAST_LENGTH = 14, 20, 50
_LEAST_SQUARES, _LONG = 2.5, 6
_MOST_READ, _MOST_LETTERS = 0.5, 0.25  # in a length of the line that equals its height
_SURELY_TEXT = 0.996
_FAINT_DOUBT, _DOUBT, _STRONG_DOUBT = 4e-5, 0.002, 0.005
_BODY = (0.28, 0.74)  # of a line's height: the part between the accents above and those below
_COMMON = 1000  # uses in the dictionary's corpus
_NO_ROOM, _A_LETTER, _A_WORD = 0.15, 0.4, 1.0  # from a doubt to what was read, in line heights

_ONSET, _CODA = "(ngh?|[cgknpt]h|tr|gi|qu|[b-dđghk-nrstvx])?", "(ch?|n[gh]?|[mpt])?"
_STOPS = rf"[^\w{UNREAD}]*"
_SYLLABLE = re.compile(rf"{_STOPS}{_ONSET}[aeiouy{UNREAD}]{{0,3}}{_CODA}{_STOPS}")
_ONLY_VIETNAMESE = re.compile(
    r"[ơưồ]|đ.*[àáâăêìô]|[àáâăêìô].*đ|(u[òóõ](ng|[cimnpt])|à[oy]|ây|[iy]ê[mnu]|ô(i|m|ng)|gì)\b"
)
_GREEK, _LEAST_GREEK = re.compile("[\u03b1-\u03c9]{2,}"), 6  # letters; a formula has fewer in a row
_GREEK_WORD = re.compile("(?=.*[\u03b1-\u03c9]).*[áéíóúç]")  # Its accents come as Latin ones.
_CYRILLIC = str.maketrans("ABCEHKMOPTXY", "АВСЕНКМОРТХУ")  # noqa: RUF001
_MAY_BE_CYRILLIC = re.compile(r"(?i)\b(?=\w*[BCHPXY])(?!PAKET\b)[ABCEHKMOPTXY]{5,}\b")

_dictionary = functools.cache(SpellChecker)


def is_blank(picture: Pixels, quad: Quad, words: Words, is_known: bool = False) -> bool:
    """Whether a clear line gives next to no letters, as one in an unknown script does.

    If it `is_known` that the picture has such a line, the costly proof that it is text is spared.
    """
    length, height = recognition.sides(quad)
    if height < _LEAST_HEIGHT or length < max(_LEAST_LENGTH, _LEAST_SQUARES * height):
        return False
    # A blurred or ornate word gives wrong letters instead.
    squares, letters = length / height, sum(one.isalpha() for word in words for one in word.text)
    is_sparse = recognition.worth(words) < _MOST_READ * squares
    is_empty = is_sparse and (squares > _LONG or letters < _MOST_LETTERS * squares)
    return is_empty and (is_known or recognition.text_score(picture, quad) >= _SURELY_TEXT)


def is_misspelt(picture: Pixels, quad: Quad, words: Words) -> bool:
    """Whether a `marked` line is Greek or Vietnamese, and so is wrong even where it seems sure.

    A Vietnamese vowel with two accents is skipped, but it is read once they are cut off. That tells
    it from a short line of Czech or Romanian, which has the same kind of syllables.
    """
    text = recognition.text_of(words).casefold()
    parts = re.findall(rf"(?<!\S)(?<!\d )[^\s\d]*[a-z{UNREAD}]\S*", _bare(text))  # no units
    if recognition.confidence(words) < _SURE:
        return False
    if sum(bool(_SYLLABLE.fullmatch(part)) for part in parts) < max(2, 0.75 * len(parts)):
        return len("".join(_GREEK.findall(text))) >= _LEAST_GREEK
    if _ONLY_VIETNAMESE.search(text) or text.count(UNREAD) > 1:
        return True
    body = _bare(
        recognition.text_of(recognition.read_line(picture, recognition.band(quad, *_BODY)))
    )
    edits = Levenshtein.editops(_bare(text).replace(UNREAD, ""), body)
    gained = sum(edit.tag == "insert" and body[edit.dest_pos] in "aeou" for edit in edits)
    return recognition.sides(quad)[1] >= _LEAST_HEIGHT and gained > (text == _bare(text))


def marked(quad: Quad, words: Words) -> Words:
    """The words, with UNREAD where the recogniser's guesses lean to letters of other languages."""
    length, height = recognition.sides(quad)
    if height < _LEAST_HEIGHT:
        return words
    is_sentence = len(words) > 2 and recognition.confidence(words) > _SURE
    marks = (_mark(word, length / height, is_sentence) for word in words)
    return tuple(map(_spelt, marks if height >= _CLEAR_HEIGHT else words))


def _mark(word: Word, squares: float, is_sentence: bool) -> Word:
    """A busy background raises doubts too, so the word must also not be common English."""
    (doubt, place), letters = word.doubt, re.sub(r"^\W+|\W+$", "", word.text)
    room = min(abs(one - place) for one in word.places) * squares
    least = _FAINT_DOUBT if room > _A_LETTER else _DOUBT
    if doubt < least or not re.search("[a-z]", _bare(letters)):
        return word
    at, to = (bisect.bisect(word.places, place + side * _NO_ROOM / squares) for side in (-1, 1))
    if word.text[at:to].isalnum() and word.text[at:to].isascii():
        return word  # Faint print raises the same doubt about a plain letter that is right.
    text = word.text[:at] + UNREAD + word.text[to:]
    is_vowel = at and letters[0] != "I" and _SYLLABLE.fullmatch(_bare(text))
    # The letters of Czech or Turkish raise doubts too, but they are there to be read.
    is_stray = is_sentence and doubt > _STRONG_DOUBT and letters.isascii()
    is_skipped = is_stray and room > _A_WORD
    if not is_skipped and (not (is_vowel or (is_stray and at)) or _is_english(letters)):
        return word
    confidence = min(word.confidence, _SURE)
    return dataclasses.replace(word, text=text, confidence=confidence, weakest=_MARKED)


def _is_english(word: str) -> bool:
    return word in (word.lower(), word.title(), word.upper()) and _dictionary("en")[word] > _COMMON


def _bare(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.casefold()))


def _spelt(word: Word) -> Word:
    """Russian that looks Latin is put right, and Greek with Latin accents is UNREAD."""
    text = UNREAD if _GREEK_WORD.match(word.text) else word.text
    if (found := _MAY_BE_CYRILLIC.search(text)) and not found[0][1:].islower():
        russian = found[0].upper().translate(_CYRILLIC)
        if russian in _dictionary("ru"):
            text = text.replace(found[0], russian if found[0].isupper() else russian.title())
    return dataclasses.replace(word, text=text)
