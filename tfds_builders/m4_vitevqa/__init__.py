"""M4-ViteVQA: questions about the text in videos."""

from tfds_builders.m4_vitevqa.dataset import Dataset
from tfds_builders.m4_vitevqa.demo.scenes import write_demo
from tfds_builders.m4_vitevqa.opening import load
from tfds_builders.m4_vitevqa.source.annotations import Question, read_questions
from tfds_builders.m4_vitevqa.storage.records import FrameText, Objects, Preview, Tracks, Video

__all__ = [
    "Dataset",
    "FrameText",
    "Objects",
    "Preview",
    "Question",
    "Tracks",
    "Video",
    "load",
    "read_questions",
    "write_demo",
]
