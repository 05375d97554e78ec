"""The demo set: scenes of prices, scores and signs, and questions about them, made from a seed."""

import dataclasses
import itertools
import random
from pathlib import Path
from typing import Any

import numpy as np

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa import workers
from tfds_builders.m4_vitevqa.demo import rendering
from videotext import extras
from videotext.io import files

VIDEOS = 1200
APPEARANCE_WIDTH = 64
FRAME_SIDE = 32
HELD_OUT_SHARE = 0.1  # for validation, and again for test

QUESTIONS_PER_TYPE = 2
TWO_WORD_SHARE = 0.4  # of videos
YES_NO_SHARE = 0.2  # of videos
LAST_ENTRY = 7  # the frame at which the last plate enters, or the one before it
FRAMES_SHOWN = (4, 7)

SIGN_COLOURS = {
    "yellow": (240, 215, 40),
    "red": (205, 35, 35),
    "green": (30, 150, 60),
    "blue": (35, 75, 210),
    "purple": (140, 50, 170),
}
PRICE_COLOUR = (245, 245, 245)
SCORE_COLOUR = (15, 15, 15)

WORDINGS = {
    "price": ("What is the price?", "How much does it cost?"),
    "score": ("What is the score?", "What does the scoreboard show?"),
    "sign": ("What is written on the {} sign?", "What does the {} sign say?"),
    "any": ("Is there a {} sign?",),
    "first": ("What text appears first?", "Which text is the first to appear?"),
    "last": ("What text appears last?", "Which text is the last to appear?"),
    "after": ("What text appears right after the {}?",),
}
TIME_WEIGHTS = {"first": 3, "last": 3, "after": 1}

_VIDEOS_PER_JOB = 25


@dataclasses.dataclass(frozen=True)
class _Scene:
    plates: dict[str, rendering.Plate]
    """By what they are ("price", "score" or a sign's colour), in order of appearance."""
    background: rendering.Colour


def write_demo(
    folder: files.PathLike,
    videos: int = VIDEOS,
    seed: int = 0,
    appearance_width: int = APPEARANCE_WIDTH,
    processes: int | None = None,
) -> None:
    """Writes videos, OCR, features and Task1Split1 annotation files in the release's layout."""
    if videos < 3:
        raise ValueError(f"Three splits need three videos or more, not {videos}.")
    extras.require("av", "video")
    root = Path(folder)
    jobs = [
        (root, range(start, min(start + _VIDEOS_PER_JOB, videos)), seed, appearance_width)
        for start in range(0, videos, _VIDEOS_PER_JOB)
    ]
    rows = list(itertools.chain.from_iterable(workers.run(_write_videos, jobs, processes)))
    held_out = max(1, round(videos * HELD_OUT_SHARE))
    splits = {
        "t1s1train": rows[: -2 * held_out],
        "t1s1val": rows[-2 * held_out : -held_out],
        "t1s1test": rows[-held_out:],
    }
    question_ids = itertools.count(1)
    for name, split in splits.items():
        data = [{"question_id": next(question_ids), **row} for video in split for row in video]
        header = {"dataset_type": name, "dataset_name": "demo", "dataset_version": "0.0.2"}
        path = root / "Annotations" / f"ViteVQA_0.0.2_{name}.json"
        files.write_json(path, {**header, "data": data})
    rendering.record_extractor(root)


def fingerprint() -> str:
    """Changes with the generator's constants, scenes and questions, so no stale demo is reused."""
    constants = {
        name: value
        for module in (globals(), vars(rendering))
        for name, value in module.items()
        if name.isupper()
    }
    rng = random.Random(0)
    scenes = [_scene(rng) for _ in range(30)]
    return fingerprints.of_values([constants, *([repr(s), _questions(s, rng)] for s in scenes)])


def _write_videos(
    root: Path, numbers: range, seed: int, appearance_width: int
) -> list[list[dict[str, Any]]]:
    rows = []
    for number in numbers:
        video_id = f"{number:05d}"
        rng = random.Random(f"{seed}/{number}")
        scene = _scene(rng)
        plates = list(scene.plates.values())
        rendering.write_video(root, video_id, plates, scene.background, rng, appearance_width)
        width, height = rendering.SIZE
        about = {"video_id": video_id, "video_width": width, "video_height": height}
        rows.append([{**row, **about} for row in _questions(scene, rng)])
    return rows


def _scene(rng: random.Random) -> _Scene:
    signs = rng.sample(list(SIGN_COLOURS), rng.randint(2, 3))
    texts = {colour: _word(rng) for colour in signs}
    if rng.random() < TWO_WORD_SHARE:
        texts[signs[0]] += f" {_word(rng)}"
    texts["price"] = f"${rng.randint(1, 99)}.{rng.randint(0, 99):02d}"
    texts["score"] = f"{rng.randint(0, 99)}:{rng.randint(0, 99)}"
    colours = {**SIGN_COLOURS, "price": PRICE_COLOUR, "score": SCORE_COLOUR}
    # Order in time and place on the screen are drawn apart from each other and from the role,
    # so neither a question's wording nor a box tells where the answer is in reading order.
    roles = rng.sample(list(texts), len(texts))
    lanes = rng.sample(range(rendering.LANES), len(texts))
    entries = np.linspace(0, LAST_ENTRY, len(texts)).round().astype(int) + rng.randint(0, 1)
    plates = {
        role: rendering.Plate(
            text=texts[role],
            colour=_shade(colours[role], rng),
            lane=lane,
            frames=range(entry, min(entry + rng.randint(*FRAMES_SHOWN), rendering.FRAMES)),
        )
        for role, lane, entry in zip(roles, lanes, entries.tolist(), strict=True)
    }
    return _Scene(plates, _shade((125, 125, 125), rng))


def _word(rng: random.Random) -> str:
    """A made-up word, so that it has to be copied from the video, not recalled."""
    syllables = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
    return "".join(syllables)[: rng.randint(5, 6)]


def _shade(colour: rendering.Colour, rng: random.Random) -> rendering.Colour:
    red, green, blue = (min(255, max(0, value + rng.randint(-12, 12))) for value in colour)
    return red, green, blue


def _questions(scene: _Scene, rng: random.Random) -> list[dict[str, Any]]:
    """Time questions are exactly the hard ones, and visual questions exactly the visual ones."""

    def ask(wording: str, answer: str, subject: str = "") -> dict[str, Any]:
        return {
            "question": rng.choice(WORDINGS[wording]).format(subject),
            "answers": [answer],
            "source1": "Multi frame" if wording in TIME_WEIGHTS else "Single frame",
            "source2": "Visual" if wording in ("sign", "any") else "Text",
        }

    text = {role: plate.text for role, plate in scene.plates.items()}
    order = list(text)
    signs = rng.sample([role for role in order if role in SIGN_COLOURS], QUESTIONS_PER_TYPE)
    visual = [ask("sign", text[colour], colour) for colour in signs]
    if rng.random() < YES_NO_SHARE:
        colour = rng.choice(list(SIGN_COLOURS))
        visual[-1] = ask("any", "yes" if colour in text else "no", colour)
    earlier = rng.choice([role for role in order[:-1] if role not in SIGN_COLOURS])
    timed = {
        "first": ask("first", text[order[0]]),
        "last": ask("last", text[order[-1]]),
        "after": ask("after", text[order[order.index(earlier) + 1]], earlier),
    }
    # A weighted draw without replacement.
    drawn = sorted(timed, key=lambda wording: rng.expovariate(TIME_WEIGHTS[wording]))
    time = [timed[wording] for wording in drawn[:QUESTIONS_PER_TYPE]]
    return [ask("price", text["price"]), ask("score", text["score"]), *visual, *time]
