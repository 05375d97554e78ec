"""When to look: the scenes that a question is about, by the tracks' times and texts."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence

from videotext.compat.rules import placing, values
from videotext.compat.rules.intent import Intent
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ask.zero_shot.scenes import Scene, Timeline

MOST_SCENES = 3
MOST_SAMPLES = 6
_TOGETHER_S = 0.35
_MINOR = 0.12  # of the usual worth: a stray reading, which does not count as a text of its own

FindEvent = Callable[[str], float]
"""When the video shows what a phrase describes."""


@dataclasses.dataclass(frozen=True)
class Moment:
    scene: Scene
    prior: float = 0.0
    """A log-probability, up to a constant."""
    meant: frozenset[Word] | None = None
    """The words that fit what the question says about time, where that is not all of them."""


def choose(intent: Intent, timeline: Timeline, find_event: FindEvent) -> list[Moment]:
    """The scenes that the question is most likely about."""
    if intent.seconds is not None:
        return [Moment(timeline.at(min(intent.seconds, timeline.reading.duration_s - 0.002)))]
    if intent.in_time:
        return _related(intent, timeline, find_event)
    if intent.order is not None:
        return _in_order(intent, timeline)
    if intent.item and timeline.scenes:  # Of several lists, the first is meant.
        shown = slides(timeline, timeline.scenes) or timeline.scenes
        return [Moment(max(shown, key=lambda scene: _relevance(intent, scene)))]
    moments = _ranked(intent, timeline, timeline.scenes)
    if any(len(spans.bare(line.text)) > 2 for one in moments for line in one.scene.lines):
        return moments
    # The OCR has read next to nothing, so the model is shown evenly spaced frames.
    taken = {moment.scene for moment in moments}
    scenes = (timeline.at(time_s) for time_s in timeline.samples(MOST_SAMPLES))
    prior = max((moment.prior for moment in moments), default=0.0)
    return [*moments, *(Moment(one, prior) for one in scenes if one not in taken)][:MOST_SAMPLES]


def _between(timeline: Timeline, share: float, prior: float = 0.0) -> Moment:
    return Moment(timeline.at(share * timeline.reading.duration_s), prior)


def _relevance(intent: Intent, scene: Scene) -> float:
    """A name or a number from the question tells more than an ordinary word does."""
    keys = set(placing.mentioned(intent.question, scene.words).values())
    relevance = sum(1.5 if key.islower() else 3.0 for key in keys)
    if intent.value and any(intent.value.search(line.text) for line in scene.lines):
        relevance += 3.0
    if intent.item and placing.item(scene, *intent.item):
        relevance += 3.0
    return relevance


def _ranked(intent: Intent, timeline: Timeline, scenes: Iterable[Scene]) -> list[Moment]:
    """The likeliest scenes. Of equals, that with the most text that the others do not show."""
    relevances = {scene: _relevance(intent, scene) for scene in scenes}
    most = MOST_SAMPLES if intent.colour else MOST_SCENES  # Their pixels will tell them apart.
    moments, shown = list[Moment](), set[str]()

    def prior(scene: Scene) -> float:
        fresh = (word for word in scene.words if _shape(word) not in shown)
        return relevances[scene] + 0.3 * math.log(0.01 + timeline.total(fresh))

    while relevances and len(moments) < most:
        scene = max(relevances, key=prior)
        moments.append(Moment(scene, prior(scene)))
        shown.update(map(_shape, scene.words))
        del relevances[scene]
    return [one for one in moments if one.prior > moments[0].prior - 3.0]


def _shape(word: Word) -> str:
    """The same for each tick of a clock."""
    text = word.track.text
    return re.sub(r"\d", "0", text) if ":" in text else spans.bare(text)


def _pool(intent: Intent, timeline: Timeline) -> dict[Word, Scene]:
    """The words that could be the answer, each with a scene that shows it."""
    best = max((_relevance(intent, scene) for scene in timeline.scenes), default=0)
    is_selective = not intent.in_time and best >= 3
    scenes = [s for s in timeline.scenes if not is_selective or _relevance(intent, s) > best - 3]
    pool = {word: scene for scene in reversed(scenes) for word in scene.words}
    if intent.value:
        lines = (line for scene in scenes for line in scene.lines)
        valued = {word for line in lines for one in line.find(intent.value) for word in one.words}
        pool = {word: scene for word, scene in pool.items() if word in valued} or pool
    elif intent.unit == "word":
        pool = {w: s for w, s in pool.items() if len(spans.bare(w.track.text)) > 1} or pool
    return {w: scene for w, scene in pool.items() if not timeline.is_constant(w)} or pool


def waves(timeline: Timeline, words: Iterable[Word]) -> list[list[Word]]:
    """The words grouped by when they appear, in order of time."""
    groups: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.track.start_s):
        if groups and word.track.start_s - groups[-1][0].track.start_s <= _TOGETHER_S:
            groups[-1].append(word)
        else:
            groups.append([word])
    usual = max(map(timeline.worth, itertools.chain(*groups)), default=0)
    return [group for group in groups if timeline.total(group) >= _MINOR * usual]


def slides(timeline: Timeline, scenes: Iterable[Scene]) -> list[Scene]:
    """In order of time, the fullest scene of each run in which text is only added or taken away."""

    def changes(scene: Scene, other: Scene) -> float:
        """The share of the scene's own text that is not at the same place in the other."""
        own = [w for w in scene.words if w not in other.words or not timeline.is_constant(w)]
        gone = (word for word in own if word not in other.words and not _stays(word, other))
        return timeline.total(gone) / (timeline.total(own) or 1.0)

    kept: list[Scene] = []
    for scene in sorted(set(scenes), key=lambda scene: scene.time_s):
        if not kept or min(changes(scene, kept[-1]), changes(kept[-1], scene)) > 0.2:
            kept.append(scene)
        else:
            kept[-1] = max(kept[-1], scene, key=lambda one: timeline.total(one.words))
    usual = max((timeline.worth(word) for scene in kept for word in scene.words), default=0)
    return [scene for scene in kept if timeline.total(scene.words) >= _MINOR * usual]


def _stays(word: Word, scene: Scene) -> bool:
    return any(
        spans.bare(word.track.text) in spans.bare(line.text)
        and min(spans.overlap(word.sighting.box, line.box, axis) for axis in (0, 1)) > 0
        for line in scene.lines
    )


def _showing(timeline: Timeline, wave: Sequence[Word], pool: dict[Word, Scene]) -> Moment:
    """The clearest scene of these words, which stand for the whole lines that they are in."""
    scene = max(
        dict.fromkeys(pool[word] for word in wave),
        key=lambda scene: timeline.total(set(scene.words).intersection(wave)),
    )
    return Moment(scene, meant=frozenset(wave))


def _in_order(intent: Intent, timeline: Timeline) -> list[Moment]:
    assert intent.order is not None
    pool, duration_s = _pool(intent, timeline), timeline.reading.duration_s
    end = 0.02 if intent.order == 0 else 0.98 if intent.order == -1 else 0.5
    if intent.order_of == "texts" or (intent.value and intent.order_of == "ends"):
        moments = [_showing(timeline, wave, pool) for wave in waves(timeline, pool)]
    else:
        scenes = timeline.scenes if intent.order_of == "scenes" else pool.values()
        moments = [Moment(scene) for scene in slides(timeline, scenes)]
    if not moments:
        return [_between(timeline, end)]
    moment = moments[max(-len(moments), min(intent.order, len(moments) - 1))]
    if intent.order_of == "ends":
        there = _between(timeline, end, prior=-1.0)
        shared = set(there.scene.words).intersection(moment.scene.words)
        is_far = abs(there.scene.time_s - moment.scene.time_s) > 0.25 * duration_s
        if is_far and len(shared) < len(moment.scene.words):  # The OCR may have missed it.
            return [moment, there]
    return [moment]


def _described(phrase: str, timeline: Timeline) -> list[tuple[Scene, Span]]:
    """The text that a phrase such as "the date" or "the title" stands for."""
    if value := values.asked_for(f"what is {phrase}"):
        return [(s, one) for s in timeline.scenes for line in s.lines for one in line.find(value)]
    if re.search(r"\b(?:title|headline)\b", phrase):
        titles = [(scene, span) for scene in timeline.scenes if (span := placing.title(scene))]
        tallest = max((span.height for _, span in titles), default=0)
        return [(scene, span) for scene, span in titles if span.height > 0.8 * tallest]
    return []


def _related(intent: Intent, timeline: Timeline, find_event: FindEvent) -> list[Moment]:
    assert intent.in_time
    relation, pool = intent.in_time, _pool(intent, timeline)
    found = placing.find_mention(relation.reference, timeline.scenes)
    found = found or _described(relation.reference, timeline)
    if found:
        if relation.name == "while" and not relation.reference.endswith("appears"):
            return _ranked(intent, timeline, (scene for scene, _ in found))
        scene, anchor = min(found, key=lambda pair: pair[1].start_s)
        if relation.name == "while":
            return [Moment(scene)]
        in_line = [s for s, one in found if placing.neighbour(s, one, relation.name, in_line=True)]
        if intent.unit and in_line:
            return [Moment(one) for one in in_line[-MOST_SCENES:]]
        start_s = anchor.start_s
        last_s = max(word.track.start_s for word in anchor.words)
    else:
        start_s = last_s = find_event(relation.reference)
        scene = timeline.at(start_s)
        if relation.name == "while":
            return [Moment(scene)]
    said = placing.mentioned(relation.reference, pool)
    if relation.name == "after":
        words = [word for word in pool if word.track.start_s > last_s + _TOGETHER_S]
    else:
        words = [word for word in pool if word.track.start_s < start_s - _TOGETHER_S]
        words = [word for word in words if word not in scene.words] or words
    if ordered := waves(timeline, (word for word in words if word not in said)):
        return [_showing(timeline, ordered[0 if relation.name == "after" else -1], pool)]
    # Nothing else was read then, so it is meant in reading order, or the OCR has missed it.
    unread = _between(timeline, 0.98 if relation.name == "after" else 0.02, prior=-1.0)
    return [Moment(scene), unread] if found else [unread]
