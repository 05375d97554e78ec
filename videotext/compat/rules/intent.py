"""What an English question asks for, and what it says about when and where to look."""

import dataclasses
import re

from videotext.compat.rules import colours, values

_ORDINALS = {
    **dict.fromkeys(("second to last", "second-to-last", "second last", "penultimate"), -2),
    **dict.fromkeys(("first", "1st", "opening", "earliest", "initial"), 0),
    **dict.fromkeys(("last", "final", "closing", "latest"), -1),
    **{"second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3, "fifth": 4, "5th": 4},
    **{"sixth": 5, "seventh": 6, "eighth": 7, "ninth": 8, "tenth": 9},
}
_ORDINAL = rf"(?<!\d )\b({'|'.join(_ORDINALS)})\b(?! (?:name|hours|times|place|prize|floor))"
_ITEMS = {
    "item": "bullet(?: point)?|point|item|option|entry|choice",
    "line": "line|row",
    "word": "word",
    "letter": "letter|character|digit",
}
_SCENES = "slide|screen|scene|page|frame|card|shot|picture|image|photo|clip|part"
_VIDEO = r"(?: of (?:the|this) (?:video|clip|film|movie))?"
_START = (
    rf"\b(?:(?:at|in|near) the (?:very )?(?:start|beginning){_VIDEO}|at first|initially"
    r"|when the (?:video|clip) (?:starts|begins|opens))"
)
_END = (
    rf"\b(?:(?:at|in|by|near|towards?) the (?:very )?end{_VIDEO}|finally"
    r"|(?:when|before) the (?:video|clip) ends)"
)
_SECONDS = r"\b(?:at|after|around) (?:about |around )?(\d+(?:\.\d+)?) ?(?:s|secs?|seconds?)\b"
_IN_TIME = {
    "after": "after|following|follows|replaces",
    "before": "before|prior to|precedes|preceding",
    "while": "while|when|during|together with|along with|at the same time as",
}
_IN_SPACE = {
    "below": "below|under|underneath|beneath",
    "above": "above|on top of",
    "left": "(?:to |on )?(?:the )?left of",
    "right": "(?:to |on )?(?:the )?right of",
    "beside": "next to|beside",
}
_WHOLE_PICTURE = r" (?:the|this) (?:screen|frame|video|picture|image|slide|clip)"
_DIRECTIONS = {
    "left|leftmost": (-1, 0),
    "right|rightmost": (1, 0),
    "top|upper|topmost": (0, -1),
    "bottom|lower|lowest": (0, 1),
}
_FORMS = {
    # "Can you give me the address?" is a request.
    "yes_no": r"^(?:is|are|was|were|do|does|did|can|could|has|have|will)\b"
    r"(?! you\b(?! see\b(?! (?:wh|how))))",
    "count": r"\bhow many\b",
    "colour": r"\b(?:what|which)(?:'s| is| was| are)?(?: the)?(?: \w+)? colou?rs?\b",
    "where": r"\bwhere\b.*\b(?:screen|frame|picture|slide|appears?|shown|placed|written)\b"
    r"|\bwhere\b.*\b(?:text|words?|title|caption|logo)\b.*\blocated\b"
    r"|\b(?:which|what) (?:corner|side|part of the)\b",
    "when": r"^(?:when|at (?:what|which) (?:time|second)) (?:does|do|is)"
    r".*\b(?:appears?|disappears?|shown|show up)\b",
}
_INK = r"\W*$| (?:text|words?|letter\w*|font|writing|title|caption|number|ink|on|in|at|and)\b"
_COMMON_WORDS = """
    a about according an and any appear appeared appears are as at be been by called can caption
    clip come comes did display displayed do does film for frame from given has have he her his how
    i if image in into is it its just letter letters listed many mentioned movie much name named
    number of on one or phrase picture printed read reads said say saying says screen see seen she
    show showed shown shows sign slide text that the their there these they this title to up video
    visible was we were what when where which who whom whose why will with word words written you
"""
COMMON_WORDS = frozenset(_COMMON_WORDS.split())


@dataclasses.dataclass(frozen=True)
class Relation:
    """Such as "after" or "below", with the phrase of the question that it refers to."""

    name: str
    reference: str


@dataclasses.dataclass(frozen=True)
class Intent:
    question: str
    request: str
    """The question as it is put to a still picture: without its words about time."""
    form: str
    """One of `_FORMS`, or "text"."""
    value: re.Pattern[str] | None
    unit: str
    """"word" or "letter", if just one is asked for."""
    topic: str
    """The "gate" of "Which gate is it?", which may be written beside the answer."""
    wants_name: bool
    wants_all: bool
    """Whether a whole text is asked for, and not a fact out of it."""
    choices: tuple[str, ...]

    order: int | None
    """Which in time: 0 is the first and -1 the last."""
    order_of: str
    """What `order` counts: "scenes", "texts", or the "ends" of the video."""
    seconds: float | None
    in_time: Relation | None

    in_space: Relation | None
    item: tuple[str, int] | None
    """Which item, line, word or letter of a picture."""
    direction: tuple[int, int] | None
    """To the right and down. (0, 0) is the middle."""
    size: int
    """1 for the largest text, such as a title, and -1 for the smallest."""
    colour: str
    colours_ink: bool
    """Whether that is the colour of the letters, and not of what they are on."""


class _Sentence:
    """A question that gives up its cues one by one, so that no word is taken for two."""

    def __init__(self, question: str) -> None:
        self.text = question
        has_case = question.isupper() or question.istitle()
        lowered = question.lower() if has_case else question[:1].lower() + question[1:]
        # What is quoted or has a capital is text in the video, such as First Avenue, and no cue.
        self.left = _QUOTED.sub(lambda match: "_" * len(match[0]), lowered.ljust(len(question)))
        self._dropped: set[int] = set()

    def has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.left))

    def take(self, pattern: str, drop: bool = False) -> re.Match[str] | None:
        if match := re.search(pattern, self.left):
            start, end = match.span()
            self.left = self.left[:start] + " " * (end - start) + self.left[end:]
            self._dropped.update(range(start, end) if drop else ())
        return match

    def relation(self, words: dict[str, str], drop: bool) -> Relation | None:
        for name, pattern in words.items():
            opening = "" if name != "while" else r"(?!^when (?:is|are|was|were|do|does|did|will)\b)"
            whole = rf"{opening}(?:\b(?:just|right|directly|immediately|first) )?\b(?:{pattern})\b"
            if match := self.take(rf"{whole}(?!{_WHOLE_PICTURE}) +(\S[^,?]*)", drop):
                return Relation(name, self.text[slice(*match.span(1))].strip())
        return None

    def without_dropped(self) -> str:
        kept = "".join(letter for at, letter in enumerate(self.text) if at not in self._dropped)
        kept = re.sub(r"\s+([?.,])", r"\1", " ".join(kept.split())).lstrip(", ")
        kept = re.sub(r" (?:comes?|came|is added|is placed)\?$", " is shown?", kept)
        return kept[:1].upper() + kept[1:]


_QUOTED = re.compile(r"""(?<!\w)["'“‘](.+?)["'”’](?!\w)""")  # noqa: RUF001


def quoted(text: str) -> list[str]:
    return _QUOTED.findall(text)


def keywords(text: str) -> list[str]:
    """The words of a text, less the common ones."""
    words = re.findall(r"\w+(?:[.:/-]\w+)*", re.sub(r"'s\b", "", text))
    return [word for word in words if word.lower() not in COMMON_WORDS or word[1:].isupper()]


def parse(question: str) -> Intent:
    """Reads a question's cues by regular expressions."""
    sentence = _Sentence(question)
    choices = _choices(question)
    form = next((name for name, pattern in _FORMS.items() if sentence.has(pattern)), "text")
    unit = re.search(r"\b(?:what|which)(?: is the)?(?: \w+)? (word|letter)\b", sentence.left)
    wants_all = sentence.has(
        r"\b(?:says?|reads?|written|text|words|title|caption|subtitle|message|headline|heading"
        r"|sentence|phrase|slogan|line|bullet|question)\b|^what (?:appears|is (?:shown|displayed))"
    ) and not sentence.has(r"^(?:who|where|when|how|why)\b")

    sentence.take(r"(?<=^how long ).*\blast\b")  # a verb
    seconds = sentence.take(_SECONDS, drop=True)
    order, order_of = None, "texts"
    if (start := sentence.take(_START, drop=True)) or sentence.take(_END, drop=True):
        order, order_of = (0 if start else -1), "ends"
    elif match := sentence.take(
        r"\b(?:(start|begin)|end|finish|stop)(?:e?s)? (?:from|with|at|on)\W*$"
    ):
        order = 0 if match[1] else -1
    in_time = sentence.relation(_IN_TIME, drop=True)
    in_space = sentence.relation(_IN_SPACE, drop=False)
    item = None
    for name, nouns in _ITEMS.items():
        if item is None and (match := sentence.take(rf"{_ORDINAL} (?:\w+ )??(?:{nouns})\b")):
            item = name, _ORDINALS[match[1]]
    if match := sentence.take(rf"{_ORDINAL}(?= (?:\w+ )?(?:{_SCENES})\b)", drop=True):
        order, order_of = _ORDINALS[match[1]], "scenes"
    elif match := sentence.take(_ORDINAL, drop=True):
        order = _ORDINALS[match[1]]
    elif (
        item
        and item[0] != "item"
        and order is None
        and not sentence.has(r"\b(?:of|on)\b(?! screen)")
    ):
        order = item[1]  # "The last word to appear" is about time too.

    steps = [step for words, step in _DIRECTIONS.items() if sentence.has(rf"\b(?:{words})\b")]
    is_placed = steps or sentence.has(r"\b(?:middle|cent(?:er|re))\b")
    direction = (sum(x for x, _ in steps), sum(y for _, y in steps)) if is_placed else None
    is_large = sentence.has(r"\b(?:title|head(?:ing|line|er)|(?:bigg?|larg)(?:e|est)?|main)\b")
    colour = re.search(rf"\b({'|'.join(colours.NAMES)})\b", sentence.left.replace("grey", "gray"))
    topic = re.search(r"\b(?:which|what)(?: is the name of the| is the)? (\w+)", sentence.left)
    return Intent(
        question=question,
        request=sentence.without_dropped(),
        form="text" if choices else form,
        value=values.asked_for(sentence.without_dropped()) if form in ("text", "count") else None,
        unit=unit[1] if unit else "",
        topic=topic[1] if topic and topic[1] not in COMMON_WORDS else "",
        wants_name=bool(re.search(r"^who\b|\bname\b|\bcalled\b", question.lower())),
        wants_all=wants_all and not unit,
        choices=choices,
        order=order,
        order_of=order_of,
        seconds=float(seconds[1]) if seconds else None,
        in_time=in_time,
        in_space=in_space,
        item=item,
        direction=direction,
        size=1 if is_large else -1 if sentence.has(r"\b(?:small(?:est|er)?|tiny)\b") else 0,
        colour=colour[1] if colour else "",
        colours_ink=bool(colour and re.match(_INK, sentence.left[colour.end() :])),
    )


def _choices(question: str) -> tuple[str, ...]:
    """The two sides of a closing "A or B", where they are offered as answers."""
    match = re.search(r"(?:[,:] ([^,:]+?)|(\S+)),? or (?!not\b)([^,?]+)\??$", question)
    if not match:
        return ()
    sides = quoted(question)[-2:]
    if len(sides) == 2:
        return tuple(sides)
    # "What is the name of the shop or restaurant?" offers nothing.
    is_offer = match[1] or re.match(
        rf"{_FORMS['yes_no']}|which \w+ (?:first|last)", question.lower()
    )
    return (match[1] or match[2], match[3].strip()) if is_offer else ()
