"""Features of a word's letters: PHOC, and hashed n-grams for data with no fastText vectors."""

import functools
import string
import zlib

import numpy as np
from jaxtyping import Bool, Int

PHOC_WIDTH = 604
NGRAMS = 24
NO_NGRAM = -1

_LETTERS = {letter: at for at, letter in enumerate(string.ascii_lowercase + string.digits)}
_COMMON_BIGRAMS = """
    th he in er an re es on st nt en at ed nd to or ea ti ar te ng al it as is
    ha et se ou of le sa ve ro ra ri hi ne me de co ta ec si ll so na li la el
"""
_BIGRAMS = {bigram: at for at, bigram in enumerate(_COMMON_BIGRAMS.split())}
_CACHED_WORDS = 2**16


@functools.lru_cache(_CACHED_WORDS)
def phoc(word: str) -> Bool[np.ndarray, " 604"]:
    """The pyramidal histogram of characters (Almazán et al., 2014), in M4C's layout."""
    kept = "".join(letter for letter in word.lower() if letter in _LETTERS)
    letters = np.zeros((14, len(_LETTERS)), bool)
    regions, places = _overlaps(len(kept), 1, (2, 3, 4, 5))
    letters[regions, np.array([_LETTERS[letter] for letter in kept], int)[places]] = True
    bigrams = np.zeros((2, len(_BIGRAMS)), bool)
    for region, place in zip(*_overlaps(len(kept), 2, (2,)), strict=True):
        if (bigram := kept[place : place + 2]) in _BIGRAMS:
            bigrams[region, _BIGRAMS[bigram]] = True
    return np.concatenate([letters.ravel(), bigrams.ravel()])


@functools.lru_cache(_CACHED_WORDS)
def ngram_hashes(word: str) -> Int[np.ndarray, " ngrams"]:
    """Of "<word>" and its 3- to 5-grams, shortest first, cut or padded to NGRAMS."""
    marked = f"<{word.lower()}>"
    pieces = (marked[at : at + n] for n in (3, 4, 5) for at in range(len(marked) - n + 1))
    ngrams = list(dict.fromkeys([marked, *pieces]))[:NGRAMS]
    hashes = [zlib.crc32(ngram.encode(errors="replace")) >> 1 for ngram in ngrams]
    return np.array(hashes + [NO_NGRAM] * (NGRAMS - len(hashes)), np.int32)


@functools.lru_cache(256)
def _overlaps(length: int, span: int, levels: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Pairs of a region and a place, where the region holds half of the `span` letters or more."""
    level, part = np.array([(n, part) for n in levels for part in range(n)]).T[..., None]
    place = np.arange(length - span + 1)
    # In units of 1 / (length * level) of the word, so that "exactly half" is not left to rounding.
    start = np.maximum(place * level, part * length)
    end = np.minimum((place + span) * level, (part + 1) * length)
    return np.nonzero(2 * (end - start) >= span * level)
