"""Notices letters that the default recogniser lacks. It skips them, or reads their look-alikes."""

import dataclasses
import functools
import itertools
import re
import unicodedata

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein
from spellchecker import SpellChecker

from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad, Word, Words
from vitevqa_jax.ocr.tracks import UNREAD, is_wide

Span = tuple[float, float]

_CLEAR, _SURE, _GUESS = 0.93, 0.75, 0.6
_LEAST_HEIGHT, _LEAST_LENGTH = 14, 50
_LEAST_SQUARES, _LONG = 2.5, 6
_MOST_READ, _MOST_LETTERS = 0.5, 0.25  # in a length of the line that equals its height
_SURELY_TEXT = 0.996
_A_LETTER, _A_SYMBOL, _A_WORD = 0.7, 1.7, 3  # room to spare between two characters, in letters
_BODY = (0.28, 0.74)  # of a line's height: the part between the accents above and those below
_LEAST_STEPS = 4
_INKED = 0.6  # of the line's usual strokes

_ONSET = "[b-dđghk-np-tvx]"
_SYLLABLE = re.compile(rf"{_ONSET}{{0,3}}[aeiouy{UNREAD}]{{0,3}}[cghmnpt]{{0,2}}")
_OPEN_SYLLABLE = re.compile(rf"(?i:{_ONSET})({_ONSET}{{1,2}}|{_ONSET}*u)")
_NO_VOWEL = re.compile(rf"{_ONSET}{{1,2}}(ch?|n[gh]?|p)")
_ONLY_VIETNAMESE = re.compile(
    r"[ơưạồ]|đ.*[àáâăêìô]|[àáâăêìô].*đ|(u[òóõ](ng|[cimnpt])|à[oy]|ây|[iy]ê[mnu]|ô(i|m|ng)|gì)\b"
)
_GREEK, _LEAST_GREEK = re.compile("[\u03b1-\u03c9]{2,}"), 6  # letters; a formula has fewer in a row
_GREEK_WORD = re.compile("(?=.*[\u03b1-\u03c9]).*[áéíóúç]")  # Its accents come as Latin ones.
_CYRILLIC = str.maketrans("ABCEHKMOPTXY", "АВСЕНКМОРТХУ")  # noqa: RUF001
_MAY_BE_CYRILLIC = re.compile(r"(?i)\b(?=\w*[BCHPXY])(?!PAKET\b)[ABCEHKMOPTXY]{5,}\b")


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
    """Whether a line is Greek or Vietnamese, and so is wrong even where it seems sure.

    A Vietnamese vowel with two accents is skipped, but it is read once they are cut off. That tells
    it from a short line of Czech or Romanian, which has the same kind of syllables.
    """
    text = recognition.text_of(words).casefold()
    parts = re.findall(r"(?<![\w'])(?<!\d )[^\W\d][\w']*", _bare(text))  # no numbers or units
    if recognition.confidence(words) < _SURE:
        return False
    if sum(bool(_SYLLABLE.fullmatch(part)) for part in parts) < max(2, 0.75 * len(parts)):
        return len("".join(_GREEK.findall(text))) >= _LEAST_GREEK
    if _ONLY_VIETNAMESE.search(text) or (
        text != _bare(text) and any(map(_NO_VOWEL.fullmatch, parts))
    ):
        return True
    top, bottom = (quad[[0, 1]] + share * (quad[[3, 2]] - quad[[0, 1]]) for share in _BODY)
    body = recognition.read_line(picture, np.concatenate([top, bottom[::-1]]))
    bare = _bare(recognition.text_of(body))
    edits = Levenshtein.editops(_bare(text), bare)
    gained = sum(edit.tag == "insert" and bare[edit.dest_pos] in "aeou" for edit in edits)
    return recognition.sides(quad)[1] >= _LEAST_HEIGHT and gained >= (2 if text.isascii() else 1)


def _bare(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.casefold()))


def marked(picture: Pixels, quad: Quad, words: Words) -> Words:
    """The words, with UNREAD where there are strokes and room for letters but none was read."""
    length, height = recognition.sides(quad)
    if height < _LEAST_HEIGHT or recognition.confidence(words) < _SURE or not words[0].places:
        return words
    texts, lone = [word.text for word in words], dict[int, Word]()
    for number, at, span, room in reversed(_gaps(words, height / length)):
        if _ink(picture, quad, span) < _INKED:
            continue
        if at:  # A busy background feigns strokes, so there has to be some other doubt.
            text = texts[number][:at] + UNREAD + texts[number][at:]
            is_unsure = room > 1 and words[number].confidence < _CLEAR
            if is_unsure or _SYLLABLE.fullmatch(_bare(text).strip(".,!?")):
                texts[number] = text
        elif room >= _A_WORD:
            lone[number] = Word(UNREAD, _SURE, _SURE, span)
        elif number and room < _A_SYMBOL and _OPEN_SYLLABLE.fullmatch(texts[number - 1]):
            texts[number - 1] += UNREAD
        elif number and words[number - 1].confidence < _GUESS:
            texts[number - 1] = UNREAD
    pairs = itertools.zip_longest(map(lone.get, range(len(words) + 1)), map(_spelt, words, texts))
    return tuple(filter(None, itertools.chain(*pairs)))


def _gaps(words: Words, square: float) -> list[tuple[int, int, Span, float]]:
    """Before which word and character there is room to spare, where, and for how many letters."""
    read = [
        (number, at, character, place)
        for number, word in enumerate(words)
        for at, (character, place) in enumerate(zip(word.text, word.places, strict=False))
    ]
    _, ats, characters, places = zip(*read, strict=True)
    is_letter = np.array([character.isalnum() for character in characters])
    steps, spaces, telling = np.diff(places), np.equal(ats[1:], 0), is_letter[1:] & is_letter[:-1]
    if telling.sum() < _LEAST_STEPS:
        return []
    fits = []
    for widths, space in ((list(map(_width, characters)), 0.5), ([1.0] * len(read), 1)):
        usual = np.convolve(widths, [0.5, 0.5], "valid") + space * spaces
        letter = max(1e-6, float(np.median((steps / usual)[telling])))
        fits.append((np.abs(steps / letter - usual).clip(0, 0.5).sum(), letter, widths, space))
    _, letter, widths, space = min(fits)  # of a proportional font and a fixed one
    halves = np.multiply(widths, letter / 2)
    starts, ends = np.r_[0.2 * square, places + halves], np.r_[places - halves, 1 - 0.2 * square]
    rooms = (ends - starts) / letter - np.r_[0, space * spaces, 0]
    least = np.where(np.r_[False, telling, is_letter[-1]], _A_LETTER, _A_WORD)
    read.append((len(words), 0, "", 1))
    return [(*read[n][:2], (starts[n], ends[n]), rooms[n]) for n in np.flatnonzero(rooms > least)]


def _width(character: str) -> float:
    """In usual letters, in a proportional font."""
    if character in "iljtfrIìíï.,:;'!|()[]":
        return 0.55
    is_broad = character in "mwMW%@…—"
    return 2 if is_wide(character) else 1.6 if is_broad else 1.25 if character.isupper() else 1


def _ink(picture: Pixels, quad: Quad, span: Span) -> float:
    """The upright strokes in a part of a line, as a share of the line's. Dots have none."""
    grey = cv2.cvtColor(recognition.straightened(picture, quad), cv2.COLOR_RGB2GRAY)
    edges = np.abs(np.diff(cv2.resize(grey, (grey.shape[1], 10)).astype(np.float32)))
    bands = np.stack([edges[3:5].mean(0), edges[5:7].mean(0)])
    first, last = (np.clip(span, 0, 1) * (bands.shape[1] - 1)).astype(int)
    return float((bands[:, first : last + 1].mean(1) / (bands.mean(1) + 1e-6)).min())


def _spelt(word: Word, text: str) -> Word:
    """Russian that looks Latin is put right, and a word of mere guesses is UNREAD."""
    if text.count(UNREAD) > (word.confidence >= _SURE) or _GREEK_WORD.match(text):
        text = UNREAD
    elif (found := _MAY_BE_CYRILLIC.search(text)) and not found[0][1:].islower():
        russian = found[0].upper().translate(_CYRILLIC)
        if russian in _russian_words():
            text = text.replace(found[0], russian if found[0].isupper() else russian.title())
    return dataclasses.replace(word, text=text)


@functools.cache
def _russian_words() -> SpellChecker:
    return SpellChecker("ru")
