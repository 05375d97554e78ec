"""Tells when a comment is surely in none of the languages that a model reads."""

import functools
import re
import unicodedata
from collections.abc import Collection
from statistics import fmean

import emoji
from py3langid.langid import MODEL_FILE, LanguageIdentifier

_ODDS = 25  # Below these, slang and Hindi in Latin letters pass for rare languages.
_NO_LANGUAGE = "zxx"
_NOT_WORDS = re.compile(r"[@#]\w+|http\S*")


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def other_than(known: Collection[str], text: str) -> str | None:
    """The ISO 639 code of the text's language, if that is surely none of the `known` ones."""
    words = _NOT_WORDS.sub(" ", emoji.replace_emoji(unicodedata.normalize("NFKC", text), " "))
    # A face such as ಠ_ಠ borrows its letters, and is no word.
    words = " ".join(x for x in words.split() if _letters(x) > 2 or x.isalpha())
    if not words:
        return None
    others = dict(_identifier().rank(words))  # the likeliest first
    ours = [others.pop(code) for code in (*known, _NO_LANGUAGE) if code in others]
    # Means, since for a short text the longer list of languages would always have the larger sum.
    return next(iter(others)) if fmean(others.values()) > _ODDS * fmean(ours) else None


def _letters(word: str) -> int:
    return len({x for x in word if unicodedata.category(x)[0] in "LM"})
