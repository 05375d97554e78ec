"""The forms in which a question's, a reply's and a video's words are compared."""

import functools
import re

from rapidfuzz.distance import Indel

from vitevqa_jax.search.matching import stems_of, words_of

_SAME = 0.8
_COMMON = """
    a about an and any appear appears are as at be been by can clip come comes did do does for from
    has have he her his how i in into is it its of on s screen see seen she show shown shows that
    the their there they this to video was we were what when where which who whose why will with you
    say says said mention mentions mentioned talk talks speaker presenter narrator lecturer list
    summary summarise summarize me tell please name all presentation slide slides lecture
"""
COMMON = frozenset(_COMMON.split())
_DECLINES = re.compile(
    r"\bunanswerable\b|^\W*(unknown|not (mentioned|specified))\W*$|^\W*(i\W+a?m )?sorry\W+(but|i)\b"
    r"|^\W*i\W+(a?m unable to|can\W?(no)?t|do\W?no?\W?t) (know|tell|help|answer|assist|see|determ)"
    r"|^(?!no\b)[^.\n]*\b((is|are) (not mentioned|no information)"
    r"|(video|transcript) does\W?no?\W?t (\w+ly )?(mention|specif|provid|say|show))",
    re.I,
)


def declines(reply: str) -> bool:
    """Whether a model says that it has no answer."""
    return bool(_DECLINES.search(reply))


def trimmed(text: str) -> str:
    """Without a bullet or a closing mark. `.gitignore` and `git add .` stay whole."""
    return re.sub(r"^[\s,;•·]+|^[-*] |(?<![\s.])\.$|[\s,;:•·]+$", "", text.strip())


@functools.lru_cache(2**14)
def bare(text: str) -> str:
    """Its letters and digits, in lower case. 1.5 still differs from 15."""
    return "".join(words_of(text))


@functools.lru_cache(2**14)
def stems(text: str) -> tuple[str, ...]:
    """Numbers are parted from letters, since the OCR loses spaces."""
    return tuple(stems_of(re.sub(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)", " ", text)))


def keys(text: str) -> tuple[str, ...]:
    """The stems of its telling words."""
    return stems(" ".join(word for word in text.split() if bare(word) not in COMMON))


def count(text: str) -> float:
    """Its length in words of prose, to a model for which each digit and mark is a token."""
    return max(len(re.findall(r"[^\W\d]+|\S", text)) / 1.2, len(text.encode()) / 7)


def likeness(one: str, other: str) -> float:
    """How alike two texts' letters and digits are, from 0 to 1."""
    return Indel.normalized_similarity(bare(one), bare(other)) if bare(one) else 0.0


@functools.lru_cache(2**16)
def holds(text: str, key: str) -> bool:
    """Allows for the OCR's slips and lost spaces, but never takes one number for another."""
    if len(key) < 4 or re.search(r"\d", key):
        return key in (stem.lstrip("0") or stem for stem in stems(text)) or key in stems(text)
    return any(key in stem or likeness(key, stem) >= _SAME for stem in stems(text))
