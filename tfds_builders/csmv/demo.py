"""Generates the demo set, as files in the release's layout.

A video is a few segments, each with a subject and an outcome. A step is the sum of the subject's
vector, a motion and noise. The motion's direction tells the subject's outcome, and it swings to
and fro, so an average over time loses it. Most comments name a subject in words that do not
depend on the outcome: their labels can be told only from that subject's segment.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from jaxtyping import Float32

from tfds_builders.csmv.source import layout
from videotext.comment_data.names import LABELS
from videotext.io import files

VIDEOS = 1500
COMMENTS_PER_VIDEO = 8
WIDTH = 32
MIN_STEPS, MAX_STEPS = 12, 30
SEGMENT_COUNTS = (2, 3)
NOISE = 0.3  # beside subject and motion vectors whose entries have deviation 1
SHARE_ABOUT_A_SEGMENT = 0.75
# Videos are dealt to the splits in this order, so that even three videos fill all of them.
SPLIT_CYCLE = ("train", "validation", "test", "test", *["train"] * 6)

HASHTAGS = ("fyp", "viral", "today", "weekend")
# The opinion of a segment that goes well, is uneventful, or goes badly.
OUTCOMES = ("positive", "neutral", "negative")
# The emotion that each of a subject's outcomes stirs.
EMOTIONS_OF = {
    "dog": ("joy", "anticipation", "sadness"),
    "cake": ("joy", "surprise", "disgust"),
    "car": ("trust", "anticipation", "fear"),
    "dance": ("surprise", "anticipation", "disgust"),
    "boat": ("surprise", "trust", "fear"),
    "garden": ("trust", "surprise", "anger"),
}
SUBJECTS = tuple(EMOTIONS_OF)
WORDINGS = (
    "did you see the {}",
    "i keep thinking about the {}",
    "the part with the {}",
    "omg the {}",
    "wait what was that with the {}",
    "whoa look at the {}",
    "who was in charge of the {}",
    "so that is how they handle the {}",
    "my face when the {} came on",
    "i was eating during the {} bit",
)
# Comments that state their labels, whatever the video shows.
STATEMENTS = {
    ("positive", "joy"): ("i love this so much", "this made my day 😍", "so funny 😂"),
    ("positive", "trust"): ("you always give good advice", "i can rely on you 👍"),
    ("positive", "surprise"): ("wow that was better than i expected", "amazing, no way 🤩"),
    ("neutral", "anticipation"): ("when is part two", "waiting for the next one 👀"),
    ("neutral", "surprise"): ("huh, i did not know that", "is this real 😮"),
    ("negative", "sadness"): ("this breaks my heart", "so sad 😢"),
    ("negative", "disgust"): ("that is gross", "yuck 🤢"),
    ("negative", "fear"): ("this scares me", "terrifying 😱"),
    ("negative", "anger"): ("this makes me furious", "how dare you 😡"),
}

_Item = TypeVar("_Item")


@dataclasses.dataclass(frozen=True)
class Video:
    id: str
    features: Float32[np.ndarray, "steps width"]
    comments: list[dict[str, str]]  # as the release writes them


def generate(videos: int = VIDEOS, seed: int = 0, width: int = WIDTH) -> Iterator[Video]:
    """The demo's videos with their features and comments, the same for the same seed."""
    # RandomState's stream is the same in every version of NumPy. The vectors do not depend on
    # the seed, so a model trained on one seed's videos understands another's.
    vectors = np.random.RandomState(2024).standard_normal((len(SUBJECTS), 1 + len(OUTCOMES), width))
    appearance, motions = vectors[:, 0], vectors[:, 1:]
    rng = np.random.RandomState([seed, 1])
    for number in range(videos):
        count = _pick(rng, SEGMENT_COUNTS)
        subjects = rng.permutation(len(SUBJECTS))[:count]
        outcomes = rng.randint(len(OUTCOMES), size=count)
        while len(set(outcomes)) == 1:
            outcomes = rng.randint(len(OUTCOMES), size=count)
        swings = rng.randint(math.ceil(MIN_STEPS / count / 2), MAX_STEPS // count // 2 + 1)
        to_and_fro = np.tile([1, -1], swings)[:, None]
        steps = np.concatenate(
            [
                appearance[s] + to_and_fro * motions[s, o]
                for s, o in zip(subjects, outcomes, strict=True)
            ]
        )
        steps += NOISE * rng.standard_normal(steps.shape)
        video_id = f"7{seed:09}{number:09}"  # 19 digits, like the real ones
        about = {"video_file_id": f"{video_id}.mp4", "hashtag": _pick(rng, HASHTAGS)}
        segments = list(zip(subjects, outcomes, strict=True))
        comments = [about | _comment(rng, segments) for _ in range(COMMENTS_PER_VIDEO)]
        yield Video(video_id, steps.astype(np.float32), comments)


def _comment(rng: np.random.RandomState, segments: list[tuple[int, int]]) -> dict[str, str]:
    if rng.random_sample() < SHARE_ABOUT_A_SEGMENT:
        subject, outcome = _pick(rng, segments)
        text = _pick(rng, WORDINGS).format(SUBJECTS[subject])
        opinion, emotion = OUTCOMES[outcome], EMOTIONS_OF[SUBJECTS[subject]][outcome]
    else:
        (opinion, emotion), texts = _pick(rng, list(STATEMENTS.items()))
        text = _pick(rng, texts)
    return {"comment": text, "opinion_label": opinion, "emotion_label": emotion}


def _pick(rng: np.random.RandomState, items: Sequence[_Item]) -> _Item:
    return items[int(rng.random_sample() * len(items))]


def write_demo(
    folder: files.PathLike, videos: int = VIDEOS, seed: int = 0, width: int = WIDTH
) -> None:
    """Writes `Comments_Anno/` and `visual_feature/I3D/`. At width 1024, csmv/i3d reads them."""
    annotation_folder = files.absolute(folder) / "Comments_Anno"
    feature_folder = files.absolute(folder) / "visual_feature" / "I3D"
    feature_folder.mkdir(parents=True, exist_ok=True)
    records = {}
    splits: dict[str, list[str]] = {split: [] for split in layout.SPLIT_FILES}
    for number, video in enumerate(generate(videos, seed, width)):
        with (feature_folder / f"{video.id}.npy").open("wb") as file:
            np.save(file, video.features)
        for index, comment in enumerate(video.comments):
            comment_id = f"{comment['hashtag']}_{index}_{comment['video_file_id']}"
            records[comment_id] = comment
            splits[SPLIT_CYCLE[number % len(SPLIT_CYCLE)]].append(comment_id)
    files.write_json(annotation_folder / layout.RECORDS, records)
    for split, name in layout.SPLIT_FILES.items():
        files.write_json(annotation_folder / name, splits[split])
    for task, labels in LABELS.items():
        label_map = {label: index for index, label in enumerate(labels)}
        files.write_json(annotation_folder / f"{task}_label_map.json", label_map)
