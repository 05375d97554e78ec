"""Finds a phrase in text that was read or heard, whatever its case, accents, spaces and endings."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import Stemmer
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Levenshtein

from videotext.errors import InputError

LONGEST_PHRASE = 200

_CHARACTERS_A_SLIP, _MOST_SLIPS = 5, 6
_LOOKALIKE_COST = 0.3  # of a slip
_PART_OF_A_WORD = 0.1  # what the score loses at each end that lies within a word
_OTHER_ENDINGS, _OTHER_SPACES = 0.05, 0.12  # and for "maps" as "map", or "GIS" as "G is"

# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points. Other marks are letters.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f]")
_BARE = str.maketrans(
    {"đ": "d", "ø": "o", "ł": "l", "\u0131": "i", "æ": "ae", "œ": "oe", "ي": "ی", "ك": "ک"}
)
_LOOKALIKES = str.maketrans("01i58аеорсух", "ollsbaeopcyx")  # noqa: RUF001 (the last are Cyrillic)
_THOUSANDS, _POINT = re.compile(r"(?<=\d),(?=\d{3}(?!\d))"), re.compile(r"(?<=\d)[.,:](?=\d)")
_POINT_AS_A_DIGIT = "\u2070"  # Normalised text never has it, and 4.90 then differs from 490.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")


@dataclasses.dataclass(frozen=True)
class Match:
    first: int
    last: int
    """The first and the last of the lines that it touches."""
    score: float
    """1 for the very words, and less for each slip."""


def words_of(text: str) -> list[str]:
    """Its runs of letters and digits, bare and in lower case. Chinese has one for each sign."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_BARE)
    bare = _POINT.sub(_POINT_AS_A_DIGIT, _THOUSANDS.sub("", bare))
    spaced = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", bare))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced).split()


def stems_of(text: str, language: str = "en") -> list[str]:
    """Its words without their endings. A language that Snowball lacks is taken as English."""
    return _stemmer(language).stemWords(words_of(text))


@functools.cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language)
    except KeyError:
        return Stemmer.Stemmer("en")


class Phrase:
    """What a user looks for."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_PHRASE:
            raise InputError(f"--text has {len(text):,} characters. Give up to {LONGEST_PHRASE}.")
        self._words = words_of(text)
        self._key = "".join(self._words)
        if not self._key:
            raise InputError(f"--text={text!r} has no letter or digit. Give the words to find.")
        self._shape = self._key.translate(_LOOKALIKES)
        self._slips = min(_MOST_SLIPS, len(self._key) // _CHARACTERS_A_SLIP)

    def find(self, lines: Sequence[str], language: str = "en") -> list[Match]:
        """Where it stands in these lines, read one after the other. No two matches overlap."""
        words = [(word, number) for number, line in enumerate(lines) for word in words_of(line)]
        key = "".join(word for word, _ in words)
        line_at = [number for word, number in words for _ in word]
        edges = [0, *itertools.accumulate(len(word) for word, _ in words)]
        # A word that is hyphenated at a line's end is one word, or two.
        hyphens = {at for at in edges[1:-1] if line_at[at - 1] < line_at[at]}
        hyphens = {at for at in hyphens if lines[line_at[at - 1]].endswith("-")}
        stems = _stemmer(language).stemWords([word for word, _ in words])
        wanted = _stemmer(language).stemWords(self._words)
        candidates = [
            (1 - _OTHER_ENDINGS, edges[at], edges[at + len(wanted)])
            for at, stem in enumerate(stems)
            if stem == wanted[0] and stems[at : at + len(wanted)] == wanted
        ]
        candidates += self._candidates(key, set(edges), hyphens)
        matches, taken = [], set[int]()
        for score, start, end in sorted(candidates, reverse=True):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                matches.append(Match(line_at[start], line_at[end - 1], round(score, 3)))
        return matches

    def _candidates(
        self, key: str, edges: set[int], hyphens: set[int]
    ) -> Iterator[tuple[float, int, int]]:
        shape, size = key.translate(_LOOKALIKES), len(self._key)
        if fuzz.partial_ratio(self._shape, shape) < 60:  # Most text is nothing like it.
            return
        lengths = range(size - self._slips, size + self._slips + 1)
        for start, length in itertools.product(range(len(key)), lengths):
            if (end := start + length) > len(key):
                continue
            slips = OSA.distance(self._shape, shape[start:end], score_cutoff=self._slips)
            if slips > self._slips:
                continue
            cuts = [at for at in (start, end) if at not in edges]
            # The shorter a phrase, the more easily it turns up by chance inside other words.
            if cuts and size < 2 + 2 * len(cuts) + 4 * slips:
                continue
            if any(key[at - 1 : at + 1].isdigit() for at in cuts):
                continue
            if self._is_other_number(key[start:end], shape[start:end]):
                continue
            unlike = OSA.distance(self._key, key[start:end]) - slips
            cost = (slips + _LOOKALIKE_COST * unlike) / size + _PART_OF_A_WORD * len(cuts)
            inner = edges.intersection(range(start + 1, end))
            is_alike = len(inner - hyphens) <= len(self._words) - 1 <= len(inner)
            if not slips:
                own = {start + at for at in itertools.accumulate(map(len, self._words[:-1]))}
                is_alike = inner - hyphens <= own <= inner
            yield 1 - cost - _OTHER_SPACES * (not is_alike), start, end

    def _is_other_number(self, found: str, shape: str) -> bool:
        """Gate 13 is no slip for gate 12, and neither is gate 120. Nor is 505 for SOS."""
        if (self._key.isdigit() and found.isalpha()) or (self._key.isalpha() and found.isdigit()):
            return True
        return not self._key.isalpha() and any(
            (found[slip.dest_pos] if slip.tag == "insert" else self._key[slip.src_pos]).isdigit()
            for slip in Levenshtein.editops(self._shape, shape)
        )
