"""What an English question asks for, and its words that may point to a time or a place."""

import dataclasses
import re
from collections.abc import Sequence

from vitevqa_jax.ask.zero_shot import words

# None of these decides anything. Each only switches on a fact, whose weight is learned.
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
    "said": "said speaker narrator presenter lecturer instructor according why",
}
_CUE_OF = {word: cue for cue, listed in _WORDS.items() for word in listed.split()}
_PLURAL = r"\w+[^su\W]s"
_VIDEO = "(video|clip|talk|lecture|presentation|tutorial|lesson|demo|recording|screencast)"
_KINDS = {
    "yes or no": r"^(is|are|was|were|do|does|did|has|have|will|can|could)\b(?!.* or )"
    r"(?! (you|anyone) (?!(still )?(see|hear) (?!wh|how)))",
    "summary": r"\b(summari[sz]e|gist|tl;?dr|(main|key) (idea|point|takeaway)s?)\b"
    r"|(^|\b(an?|you|brief|short|quick) |^what\W*i?s the )(summary|overview|recap)\b"
    rf"|\bsum\b.* up\b|(^|you )(describe|explain)\b|\btell me about th\w+ {_VIDEO}"
    r"|^what(\W*i?s happening| happens)\W*(in th\w+ \w+\W*)?$|\btalking about\W*$"
    rf"|^what\W*\w+ (it|this( \w+){{0,2}}|the (\w+ )?{_VIDEO}) (all )?"
    r"(about|of|cover|teach|explain|demonstrate|(tool |app )for|show how to do)\W*$",
    "time": r"\b(time ?stamp|how (far|long) into|at wh\w+ (point|moment|second|minute))\b"
    rf"|\b(where in|wh\w+ part of) the {_VIDEO}|^where do\w* (\w+ ){{1,2}}(talk|explain|mention)"
    r"|(^|, )(when|at what time) (in the \w+ )?((do|does|can)\b(?! \w+ (use|need))|is the \w+\W*$"
    r"|(is|are) .*ed\b|(is|are|was|were|did) .*\b(appear|show|mention|talk|sa[iy]|start|begin))"
    r"(?!.* (read|show|say|change to)\W*$)",
    "list": r"^list\b|(^|please |you )(list|name|give)( me)? "
    rf"(all|every|both|each|two|three|four|five|(the|some) (\w+ )?{_PLURAL})\b"
    r"|\bwh(at|ich|o) (are|were) (the|all|some|its|his|her|their)\b|^what do the (two|three)\b"
    r"|\band (what|who|which|where|how|when)\b|\bwh(at|ich) (two|three|four|five)\b"
    rf"|\bwh(at|ich) (?!(is|was|does|do|did) )(\w+ )?(\w+s (are|were)|{_PLURAL} "
    r"(do|does|did|have|can|will|should|get|appear|make|come|show))\b",
}
_ONE_THING = r"\b(words|letters|digits)\b|^what are .* called"  # though it is a plural
_OF_THE_VIDEO = r"\b(video|slide|point|appear\w*|show\w*|mention\w*|talk|sa[iy]\w*|he|she|they)\b"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_DATE = (
    r"\d(:\d\d| ?[ap]\.?m\b|[/.]\d+[/.]\d)|\b(19|20)\d\d\b|(mon|tues|wednes|thurs|fri|satur|sun)day"
    rf"|\b{_MONTH}\.? \d|\d\w* (of )?{_MONTH}\b|to(morrow|night)|midnight"
)
_TWO_QUESTIONS = re.compile(
    r"((?:who|wh\S+ \S+|how \S+) .+?)(?:,? and|\?) "
    r"((?:what|who|which|where|how|when(?= do))\b\S* \S+ .+)",
    re.I,
)
_TWO_ENDS = re.compile(
    r"((?i:wh|how).*?)\b(first|before|starts?|beginning)\b((?: \w+){0,2}),? and "
    r"(?:the |at the |when \w+ )?(second|last|after|final|ends?|stops|quits)\b(?! name)(.*?)\W*"
)
_COMPARES = r'"|\b(between|differ|same|common|both|total|sum|together)'
_REFERS = r"\b(it|its|they|them|their|that)\b"  # to the first question


@dataclasses.dataclass(frozen=True)
class Asked:
    question: str
    kind: str
    """One of `_KINDS`, or else "short"."""
    cues: frozenset[str]
    keys: tuple[str, ...]
    """The stems of the other words, which it might share with the video's text."""

    def __call__(self, cue: str) -> float:
        return float(cue in self.cues)

    def share_in(self, texts: Sequence[str]) -> float:
        """The share of its keys that these have. It is 1 if it has no keys."""
        held = sum(any(words.holds(text, key) for text in texts) for key in self.keys)
        return held / len(self.keys) if self.keys else 1.0

    @property
    def is_for_several(self) -> bool:
        """Whether its answer has several items or sentences."""
        return self.kind in ("list", "summary")

    @property
    def is_about_looks(self) -> bool:
        """Whether a right answer need not be written or said anywhere."""
        is_seen = "how many" in self.question.lower() or bool(self.cues & {"colour", "choice"})
        return self.kind == "yes or no" or (self.kind == "short" and is_seen)


def parse(question: str) -> Asked:
    """A word with a capital inside a sentence is taken for text in the video, and for no cue."""
    found = re.findall(r"\w+(?:[.:/]\w+)*", question)
    has_case = not (question.isupper() or question.istitle())
    found = [word if at and has_case else word.lower() for at, word in enumerate(found)]
    cues = frozenset(_CUE_OF[word] for word in found if word in _CUE_OF)
    others = " ".join(word for word in found if word not in _CUE_OF and word not in words.COMMON)
    kind = next((kind for kind, form in _KINDS.items() if re.search(form, question, re.I)), "short")
    if kind == "list" and re.search(_ONE_THING, question, re.I) and " and " not in question:
        kind = "short"
    return Asked(question, kind, cues, tuple(dict.fromkeys(words.stems(others))))


def halves(question: str) -> list[str]:
    """The two questions in one that asks for two things, which may lie far apart; or none."""
    if re.search(_COMPARES, question):
        return []
    if (two := _TWO_QUESTIONS.fullmatch(question)) and not re.search(_REFERS, two[2]):
        return [f"{two[1]}?", two[2]]
    if ends := _TWO_ENDS.fullmatch(question.replace(" are the ", " is the ")):
        lead, early, own, late, rest = ends.groups()
        if not rest or rest.startswith(own):  # as "the first row and last column" does not
            return [f"{lead}{early}{rest or own}?", f"{lead}{late}{rest or own}?"]
    return []


def asks_for_its_date(question: str, line: str) -> bool:
    """Whether a "when" means a date or an hour in the line, as in "When does the sale end?"."""
    return bool(re.search(_DATE, line, re.I)) and not re.search(_OF_THE_VIDEO, question, re.I)
