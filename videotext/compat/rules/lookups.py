"""Answers by rule from the OCR tracks alone: counts, colours, places, times, and yes or no."""

import re
from collections.abc import Sequence

from videotext.compat.rules import colours, intent, moments, placing
from videotext.compat.rules.intent import Intent
from videotext.compat.rules.views import Still
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span
from vitevqa_jax.ask.zero_shot.scenes import Scene, Timeline

Found = tuple[str, Scene, Span | None]
"""An answer, with the scene and the text that show it."""

_NAMED = re.compile(
    r"\b(?:words?|text|number|name|phrase|letter|says?|saying|reads?|mentions?) "
    r"(?!(?:is|are|on|in|at|of|appears?|shown|written|visible|wh(?:at|o|en|ere|ich)|how)\b)"
    r"(.+?)(?= (?:ever|appears?|disappears?|shown?|written|visible|displayed|printed|seen|anywhere"
    r"|first|on|in|at|is|comes?|before|after|located|placed)\b|[?,]|$)"
)
_ABOUT_SHOWING = re.compile(
    r"\b(?:appears?|show[ns]?|visible|written|printed|displayed|listed|mention(?:s|ed)?|seen?|says?"
    r"|reads?|there|contains?|comes?|words?|phrase|in (?:the|this) (?:video|clip))\b"
)
_AMBIGUOUS = ("points", "items", "options", "entries", "pages", "titles", "lines", "rows")
_PARTS_OF_A_LAYOUT = re.compile(r"\b(?:slides?|list(?:ed)?|menu|screen|text|video|clip|under)\b")


def look_up(asked: Intent, timeline: Timeline, stills: Sequence[Still]) -> Found | None:
    """The answer, if a rule gives one; None leaves the question to the model."""
    if not timeline.scenes:
        return None
    if asked.choices:
        return _earlier_or_later(asked, timeline)
    if asked.form == "count":
        return _count(asked, timeline, stills[0])
    if asked.form == "colour":
        return _colour(asked, stills)
    is_timed = (asked.order is not None and asked.form != "when") or asked.seconds is not None
    scenes = [still.moment.scene for still in stills] if is_timed else timeline.scenes
    named = named_text(asked.request)
    if asked.form == "text" or not named:
        return None
    found = placing.find_mention(f'"{named}"', scenes)
    if asked.form == "yes_no":
        if not _ABOUT_SHOWING.search(asked.question.lower()):  # Is the text in English?
            return None
        return _is_shown(asked, timeline, found, stills[0].moment.scene)
    if not found:
        return None
    scene, span = found[0]
    if asked.form == "when":
        end_s = max(word.track.end_s for word in span.words)
        return (
            f"{end_s if 'disappear' in asked.question else span.start_s:.0f} seconds",
            scene,
            span,
        )
    return _place(asked, span, timeline), scene, span


def named_text(question: str) -> str:
    """The text that a question quotes, introduces as a word, or writes with capitals."""
    if quotes := intent.quoted(question):
        return quotes[0]
    match = _NAMED.search(question) or re.search(r"(?<= )([A-Z\d]\w+(?: [A-Z\d]\w*)*)", question)
    return match[1] if match else ""


def _is_shown(
    asked: Intent, timeline: Timeline, found: list[tuple[Scene, Span]], otherwise: Scene
) -> Found | None:
    if not found:
        return "no", otherwise, None
    if asked.colour or asked.direction or asked.in_space:
        return None
    scene, span = found[0]
    if asked.in_time is None:
        return "yes", scene, span
    others = placing.find_mention(asked.in_time.reference, timeline.scenes)
    if not others:
        return None
    other = others[0][1]
    if asked.in_time.name == "while":
        holds = bool({scene for scene, _ in found} & {scene for scene, _ in others})
    else:
        holds = (_order(span) > _order(other)) == (asked.in_time.name == "after")
    return "yes" if holds else "no", scene, span


def _order(span: Span) -> tuple[float, int]:
    return span.start_s, span.words[0].number


def _earlier_or_later(asked: Intent, timeline: Timeline) -> Found | None:
    found = [placing.find_mention(choice, timeline.scenes) for choice in asked.choices]
    if asked.order not in (0, -1) or not all(found):
        return None
    pairs = sorted(zip(asked.choices, found, strict=True), key=lambda pair: _order(pair[1][0][1]))
    scene, span = pairs[asked.order][1][0]
    return span.text, scene, span


def _count(asked: Intent, timeline: Timeline, still: Still) -> Found | None:
    match = re.search(r"how many (?:different |separate )?(\w+)(.*)", asked.question, re.IGNORECASE)
    noun, rest = (match[1].lower(), match[2]) if match else ("", "")
    scene = still.moment.scene
    if noun in _AMBIGUOUS and intent.keywords(rest) and not _PARTS_OF_A_LAYOUT.search(rest):
        return None  # How many points do the Lakers have?
    if noun in ("slides", "captions", "subtitles", "titles", "screens", "pages"):
        slides = moments.slides(timeline, timeline.scenes)
        return (str(len(slides)), slides[-1], None) if slides else None
    if noun == "times" and (
        found := placing.find_mention(f'"{named_text(rest)}"', timeline.scenes)
    ):
        return str(len({span.words[0] for _, span in found})), *found[0]
    if noun in ("bullet", "bullets", "items", "points", "options", "entries"):
        scenes = [scene] if asked.order is not None else [scene, *timeline.scenes]
        scene = next((one for one in scenes if placing.items(one)), scene)
        parts = placing.items(scene)
    elif noun in ("lines", "rows"):
        parts = [Span.joining(row) for row in spans.rows_of(scene.lines)]
    elif noun == "words" and re.search(r"\b(?:video|clip|total|altogether)\b", rest):
        slides = moments.slides(timeline, timeline.scenes)
        words = {word for one in slides for word in one.words if spans.bare(word.track.text)}
        return str(len(words)), scene, None
    elif noun in ("words", "letters"):
        likely = Span.of(word for word, fit in still.fits.items() if fit > -0.7)
        parts = list(likely.find(re.compile(r"\S*\w\S*" if noun == "words" else r"\w")))
    else:
        return None
    return (str(len(parts)), scene, Span.joining(parts)) if parts else None


def _colour(asked: Intent, stills: Sequence[Still]) -> Found | None:
    """Of a text, or of what it is written on. Other things are the model's to judge."""
    subject = re.split(
        r"\b(?:that|with|saying|says|behind|on|in)\b", asked.request.lower().partition("colo")[2]
    )[0]
    is_ground = re.search(r"\b(?:background|sign|banner|box|button|label|board|plate)\b", subject)
    is_ink = re.search(
        r"\b(?:text|words?|letters?|title|font|writing|caption|subtitles?|numbers?)\b", subject
    )
    named = named_text(asked.request)
    for still in stills:
        scene = still.moment.scene
        if found := placing.find_mention(f'"{named}"', [scene]):
            span = found[0][1]
            is_ink = is_ink or re.match(
                rf"u?r (?:is|are|was)\W+{re.escape(named.lower())}", subject
            )
        elif not named and is_ink and scene.lines:
            span = max(scene.lines, key=lambda one: (round(still.fits[one.words[0]]), one.height))
        else:
            continue
        if is_ink or is_ground:
            ink, ground = colours.ink_and_ground(still.shot.picture, span.box)
            wants_ground = is_ground and (not is_ink or is_ground.start() < is_ink.start())
            return ground if wants_ground else ink, scene, span
    return None


def _place(asked: Intent, span: Span, timeline: Timeline) -> str:
    x, y = spans.centre(span.box)
    x, y = x / timeline.reading.width - 0.5, y / timeline.reading.height - 0.5
    across, down = "left" if x < 0 else "right", "top" if y < 0 else "bottom"
    if "corner" in asked.question:
        return f"{down} {across}"
    if "side" in asked.question:
        return across
    return " ".join([down] * (abs(y) > 1 / 6) + [across] * (abs(x) > 1 / 6)) or "center"
