"""Plain facts about each OCR word, which a thousand questions are too few to teach.

Each is hashed to a row of one table. How words match the question follows DrQA (Chen et al., 2017).
"""

import collections
import functools
import re
import zlib
from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Int

from vitevqa_jax.ocr.tracks import key_of

BUCKETS = 2048
COUNT = 16

_STEM = 5  # letters, so that "flooded" matches "floods"
_TELLING = 4  # letters; most shorter words are such as "the" and "of"
_REACHES = (2, 6)  # in words


def of_words(
    texts: Sequence[str], lines: Sequence[int], question: str
) -> Int[np.ndarray, "words cues"]:
    """`texts` are in reading order, and `lines` has the number of each one's line."""
    starts_line = np.diff(lines, prepend=-1) != 0
    stems, asked = [_stems(text) for text in texts], _stems(question)
    repeats, line = collections.Counter(map(key_of, texts)), np.cumsum(starts_line)
    thirds = {stem: 1 + 3 * at // len(asked) for at, stem in enumerate(asked)}
    # Which third of the question has the word; 0 for none.
    third = np.array([max((thirds.get(x, 0) for x in some), default=0) for some in stems])
    telling = [{x for x in some if x in thirds and _is_telling(x)} for some in stems]
    in_line: dict[int, set[str]] = collections.defaultdict(set)
    for number, some in zip(line, telling, strict=True):
        in_line[number] |= some
    matches = np.array([*map(bool, telling)], int)
    before = np.concatenate([[0], np.cumsum(matches)])
    at = np.arange(len(texts))
    facts = [
        2 * third + matches,
        *(before[at] - before[(at - reach).clip(0)] for reach in _REACHES),
        *(before[(at + 1 + reach).clip(max=len(at))] - before[at + 1] for reach in _REACHES),
        [min(len(in_line[number]), 4) for number in line],
        starts_line,
        [*starts_line[1:], True],
        np.log2(line + 1),
        np.log2(np.bincount(line)[line]),
        [min(repeats[key_of(text)], 4) for text in texts],
        _ranks(texts),
    ]
    # Each fact has 16 rows of its own, and the spellings share the rest.
    rows = np.array(facts).astype(int).clip(0, 15).T + 16 * np.arange(len(facts))
    return np.hstack([rows, [*map(_spelling, texts)]]).astype(np.int32)


def _is_telling(stem: str) -> bool:
    return len(stem) >= _TELLING or stem.isdigit() or not stem.isascii()


@functools.lru_cache(2**16)
def _stems(text: str) -> Collection[str]:
    # Chinese and Japanese have no spaces, so each character is a word.
    return [
        word[:_STEM] for word in re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.lower())
    ]


def _ranks(texts: Sequence[str]) -> list[int]:
    """For a number, its place from the largest among those with as many decimals; else 0."""
    numbers = [re.fullmatch(r"\D{0,3}(\d{1,6}(?:[.,](\d{1,2}))?)\D{0,3}", text) for text in texts]
    found = [x and (len(x[2] or ""), float(x[1].replace(",", "."))) for x in numbers]
    distinct = set(filter(None, found))
    return [
        min(5, sum(x[0] == one[0] and x >= one for x in distinct)) if one else 0 for one in found
    ]


@functools.lru_cache(2**16)
def _spelling(text: str) -> list[int]:
    """Its shape, as "Aaaaa:00/00" and as "Aa:0/0", its length and its ending."""
    kinds = "".join(
        "0" if x.isdigit() else "A" if x.isupper() else "a" if x.isalpha() else x for x in text
    )
    runs = re.sub(r"(.)\1+", r"\1", kinds)
    digits = re.sub(r"[aA]+", "a", kinds)
    facts = (
        f"digits {digits}",
        f"runs {runs}",
        f"long {min(len(text), 12)}",
        f"end {text[-2:].lower() if text.isalpha() else kinds[-3:]}",
    )
    return [256 + zlib.crc32(fact.encode(errors="replace")) % (BUCKETS - 256) for fact in facts]
