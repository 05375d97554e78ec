"""The benchmark's model-labelled questions, and the public clips that they are about."""

import argparse
import urllib.parse
from pathlib import Path

import pooch

from tfds_builders.m4_vitevqa.source.annotations import Question, read_questions
from videotext.io import files
from videotext.io.video import video_of

_FOLDER = Path(__file__).with_name("questions")

QuestionSet = dict[Path, list[Question]]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clips", type=Path, required=True, help="the clips' folder; missing ones are downloaded"
    )


def of_split(split: str, clips: Path) -> QuestionSet:
    """The "tuning" or the "test" part, by clip."""
    found = {}
    for listed in sorted(_FOLDER.glob("*_sources.json")):
        questions = read_questions(listed.with_name(listed.name.replace("_sources", "")))
        for source in files.read_json(listed):
            if source["split"] == split:
                place = urllib.parse.quote("{repo}/{commit}/{path}".format(**source))
                url = f"https://raw.githubusercontent.com/{place}"
                path = Path(pooch.retrieve(url, source["sha256"], source["file"], clips))
                found[path] = [one for one in questions if one.video_id == path.stem]
    return found


def of_file(questions: Path, clips: Path) -> QuestionSet:
    """Any file of questions. One with no answers is taken to be unanswerable."""
    found: QuestionSet = {}
    for one in read_questions(questions):
        found.setdefault(video_of(clips, one.video_id), []).append(one)
    return found
