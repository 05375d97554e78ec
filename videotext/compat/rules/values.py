"""The kinds of value that a question can ask for, and how each is written."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_NUMBER = r"\d+(?:[.,]\d+)*"
_WHAT = (
    r"\b(?:what|which)(?:'s| is| was| are)?(?: the)?"
    r"(?: (?!(?:of|on|in|at|for|with|is|has|does|do|did)\b)[\w']+){0,3}? "
)

# What the question says, and how the answer is written. The first kind that is asked for counts.
_KINDS = (
    (r"\be-?mail\b", r"[\w.+-]+@[\w-]+\.[\w.]*\w"),
    (
        rf"{_WHAT}(?:web ?site|url|web address|link|domain|site)\b",
        r"(?:https?://)?(?:[\w-]+\.)+[a-z]{2,6}\b(?:/[\w/.-]*)?",
    ),
    (r"\bhashtag\b", r"#\w+"),
    (rf"{_WHAT}(?:handle|user ?name)\b", r"@[\w.]+"),
    (
        r"\b(?:tele)?phone number|\bnumber .*\b(?:call|dial|ring)\b|\bhotline\b",
        r"[+(]?\d[\d ().-]{5,}\d",
    ),
    (rf"{_WHAT}(?:percent(?:age)?|discount)\b", rf"{_NUMBER} ?%"),
    (
        rf"{_WHAT}(?:price|cost|fare|fee|total)\b|\bhow much (?:is|are|was|does|do|did|money)\b",
        rf"[$£€¥₹] ?{_NUMBER}|{_NUMBER} ?(?:[$£€¥¢]|(?:usd|eur|dollars?|euros?)\b)|\b\d+\.\d\d\b",
    ),
    (rf"{_WHAT}year\b", r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)"),
    (
        rf"{_WHAT}date\b",
        rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}"
        rf"|\b(?:{_DAY} {_MONTH}|{_MONTH} ?{_DAY}\b)(?:,? \d{{4}})?",
    ),
    (
        rf"{_WHAT}(?:week)?day\b",
        r"\b(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?\b",
    ),
    (
        rf"{_WHAT}(?:time|time ?stamp|time ?code|clock|timer)\b",
        r"\d{1,2}(?:[:;]\d\d)+(?: ?[ap]m\b)?|\b\d{1,2} ?[ap]m\b",
    ),
    (
        rf"{_WHAT}duration\b|\bhow long (?:does|did|will|do)\b",
        rf"{_NUMBER} ?(?:s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|days?|weeks?|years?)\b",
    ),
    (rf"{_WHAT}temperature\b|\bhow (?:hot|cold|warm)\b", rf"-?{_NUMBER} ?(?:° ?[cf]?|[cf]\b)"),
    (
        rf"{_WHAT}distance\b|\bhow far\b",
        rf"{_NUMBER}(?:/\d)? ?(?:k?m|mi|miles?|ft|feet|yds?|yards|(?:kilo)?met(?:er|re)s)\b",
    ),
    (
        rf"{_WHAT}(?:licen[cs]e|number plate|plate number|registration)\b",
        r"\b(?=[\w -]{0,5}\d)[a-z\d]{1,4}[ •·-]?[a-z\d]{2,5}\b",
    ),
    (
        rf"{_WHAT}(?:numbers?|digits?|score|speed|limit|age)\b|\bhow (?:many|old|fast)\b",
        rf"{_NUMBER}(?:[-:/]\d+)?(?: (?:thousand|[mb]illion))?",
    ),
)


def asked_for(question: str) -> re.Pattern[str] | None:
    """How the answer is written, if the question tells."""
    for asks, written in _KINDS:
        if re.search(asks, question, re.IGNORECASE):
            return re.compile(written, re.IGNORECASE)
    return None
