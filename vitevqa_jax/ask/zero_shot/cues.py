"""The words of an English question that may point to a time, a place or a kind of answer.

None of them decides anything. Each only switches on a fact, whose weight is learned.
"""

import dataclasses
import re

from vitevqa_jax.ask import spans

_WORDS = {
    "early": "first start starts beginning begins opening initially earlier earliest initial",
    "late": "last end ends final finally closing later latest stop stops",
    "after": "after next follows following replaces change changes switch switches then becomes",
    "before": "before prior precedes preceding previous",
    "left": "left leftmost",
    "right": "right rightmost",
    "up": "top upper above",
    "down": "bottom lower below under underneath beneath",
    "title": "title heading headline header big biggest large largest main",
    "whole": "say says read reads written text words caption subtitle sentence message line slogan",
    "number": "many much number price cost year time fast far speed score value old percentage",
    "colour": "colour color colours colors",
    "choice": "or",
}
_COMMON = """
    a about an and any appear appears are as at be been by can clip come comes did do does for from
    has have he her his how i in into is it its of on s screen see seen she show shown shows that
    the their there they this to video was we were what when where which who whose why will with you
"""
_CUE_OF = {word: cue for cue, words in _WORDS.items() for word in words.split()}
_IGNORED = {*_COMMON.split(), *_CUE_OF}
_YES_OR_NO = re.compile(
    r"(?:is|are|was|were|do|does|did|has|have|will|can|could)\b"
    r"(?! (?:you|anyone) (?:tell|read|give|name|\w+ (?:wh|how)))",
    re.I,
)


@dataclasses.dataclass(frozen=True)
class Asked:
    question: str
    cues: frozenset[str]
    keys: tuple[str, ...]
    """The other words that it might share with the video's text, in their `identity` form."""
    is_yes_or_no: bool

    def __call__(self, cue: str) -> float:
        return float(cue in self.cues)


def parse(question: str) -> Asked:
    """A word with a capital inside a sentence is taken for text in the video, and for no cue."""
    words = re.findall(r"\w+(?:[.:/]\w+)*", question)
    has_case = not (question.isupper() or question.istitle())
    words = [word if at and has_case else word.lower() for at, word in enumerate(words)]
    cues = frozenset(_CUE_OF[word] for word in words if word in _CUE_OF)
    keys = dict.fromkeys(spans.identity(word) for word in words if word not in _IGNORED)
    is_yes_or_no = bool(_YES_OR_NO.match(question)) and "choice" not in cues
    return Asked(question, cues, tuple(filter(None, keys)), is_yes_or_no)
