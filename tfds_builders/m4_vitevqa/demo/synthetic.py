"""Renders synthetic videos for real questions, to try the whole path without the gated files."""

import collections
import random
from pathlib import Path

from tfds_builders.m4_vitevqa.demo import rendering, scenes
from tfds_builders.m4_vitevqa.source import annotations, release
from videotext.errors import InputError
from videotext.io import files


def write_synthetic_videos(
    folder: files.PathLike,
    annotations_folder: files.PathLike,
    task: str = "task1split1",
    videos_per_split: int = 20,
    appearance_width: int = 2048,
) -> None:
    """Writes a source folder with the questions of each split's first videos.

    Each video shows its questions' answers and nothing else, so a score on it means nothing.
    """
    root = Path(folder)
    paths = release.find(files.absolute(annotations_folder), task)
    if not paths:
        raise InputError(f"{annotations_folder} has no annotations for {task}. Check the path.")
    answers: dict[str, list[str]] = collections.defaultdict(list)
    for path in paths.values():
        questions = annotations.read_questions(path)
        video_ids = list(dict.fromkeys(one.video_id for one in questions))[:videos_per_split]
        kept = [one for one in questions if one.video_id in video_ids]
        for one in kept:
            answers[one.video_id] += filter(None, one.answers[:1])
        rows = [vars(one) | {"source1": one.difficulty, "source2": one.kind} for one in kept]
        files.write_json(root / "Annotations" / path.name, {"data": rows})
    colours = list(scenes.SIGN_COLOURS.values())
    for video_id, texts in answers.items():
        rng = random.Random(video_id)
        plates = []
        for index, text in enumerate(texts):
            entry = rng.randrange(rendering.FRAMES // 2)
            frames = range(entry, entry + rendering.FRAMES // 2)
            plates.append(
                rendering.Plate(text, rng.choice(colours), index % rendering.LANES, frames)
            )
        rendering.write_video(root, video_id, plates, (125, 125, 125), rng, appearance_width)
    rendering.record_extractor(root)
