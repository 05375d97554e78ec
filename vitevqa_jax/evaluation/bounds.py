"""The lower and upper bounds of the paper's Table 4 (section 5.2). They need no training."""

import collections
import dataclasses
import functools
import random
from collections.abc import Callable, Sequence
from typing import Any

from ml_collections import ConfigDict
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from tfds_builders.m4_vitevqa import Question, Tracks
from videotext.errors import InputError
from videotext.settings import suggestion
from vitevqa_jax import metrics
from vitevqa_jax.data.sources import QuestionsOnly, with_videos
from vitevqa_jax.data.video_inputs import source_of
from vitevqa_jax.evaluation import scoring

Picks = tuple[int, ...]
"""Positions among a video's tracks."""


@dataclasses.dataclass(frozen=True)
class Bound:
    """Answers with the texts of the tracks that `pick` chooses, or else always with `answer`."""

    title: str
    pick: Callable[[Question, Tracks, int], Picks] | None = None
    answer: str = ""


def _random(question: Question, tracks: Tracks, seed: int) -> Picks:
    # Of Python's draws, only random() is the same in every release.
    return (int(random.Random(f"{seed}/{question.question_id}").random() * len(tracks)),)


def _biggest_box(question: Question, tracks: Tracks, seed: int) -> Picks:
    return (int(tracks.largest_areas.argmax()),)


def _most_frequent(question: Question, tracks: Tracks, seed: int) -> Picks:
    """The text with the most boxes, over all frames and all the tracks that read as it."""
    texts = [text.lower() for text in tracks.texts]
    boxes: collections.Counter[str] = collections.Counter()
    for text, frames in zip(texts, tracks.frame_counts, strict=True):
        boxes[text] += int(frames)
    return (texts.index(max(texts, key=boxes.__getitem__)),)


def _best_picks(question: Question, tracks: Tracks, seed: int) -> Picks:
    """Knows the answers. Accuracy compares normal forms and ANLS lower case, so both are tried."""
    candidates = [
        _nearest_spelling(form(answer).split(), texts)
        for form in (str.lower, metrics.normalize)
        for texts in [[form(text) for text in tracks.texts]]
        for answer in question.answers
    ]
    return max(
        candidates,
        key=lambda picks: scoring.marks_of(_spell(picks, tracks), question),
        default=(),
    )


def _nearest_spelling(words: Sequence[str], texts: Sequence[str]) -> Picks:
    """The fewest edits, where a text stands for one or more words and a word may be left out."""
    best: list[tuple[int, Picks]] = [(0, ())]  # the edits and the picks for each start of `words`
    for end, word in enumerate(words, start=1):
        options = [(best[-1][0] + len(word) + 1, best[-1][1])]
        for start, (edits, picks) in enumerate(best):
            span = " ".join(words[start:end])
            _, distance, at = process.extractOne(span, texts, scorer=Levenshtein.distance)
            options.append((edits + int(distance), (*picks, at)))
        best.append(min(options))
    return best[-1][1]


def _spell(picks: Picks, tracks: Tracks) -> str:
    return " ".join(tracks.texts[at].strip() for at in picks)


BOUNDS = {
    "random": Bound("Random", _random),
    "yes": Bound('All "yes"', answer="yes"),
    "no": Bound('All "no"', answer="no"),
    "biggest_box": Bound("Biggest OCR box", _biggest_box),
    "most_frequent_ocr": Bound("Most frequent OCR", _most_frequent),
    "upper_bound": Bound("Upper bound", _best_picks),
}


def bound_questions(config: ConfigDict, split: str) -> list[Question]:
    """The questions that `bound_predictions` answers, to score it by. They need no videos."""
    return QuestionsOnly.load(config.data).questions(split)


def bound_predictions(
    name: str, config: ConfigDict, split: str, seed: int = 0
) -> list[dict[str, Any]]:
    """A row like `Task.evaluate`'s for each question. Only `random` depends on the seed."""
    if name not in BOUNDS:
        raise InputError(f"There is no bound {name!r}. {suggestion(name, BOUNDS)}")
    bound, questions = BOUNDS[name], bound_questions(config, split)
    if bound.pick is None:
        return [scoring.prediction(question, bound.answer, 1.0, []) for question in questions]
    data = with_videos(config.data)

    @functools.lru_cache(8)
    def tracks_of(video_id: str) -> Tracks:
        tracks = data.video(video_id).tracks
        return tracks if config.model.get("read_all") else tracks.as_in_paper()

    return [picked_row(bound, one, tracks_of(one.video_id), seed) for one in questions]


def picked_row(bound: Bound, question: Question, tracks: Tracks, seed: int = 0) -> dict[str, Any]:
    """The answer is empty where the video has no text."""
    picks = bound.pick(question, tracks, seed) if bound.pick and len(tracks) else ()
    sources = [source_of(tracks, at) for at in picks]
    return scoring.prediction(question, _spell(picks, tracks) or bound.answer, 1.0, sources)
