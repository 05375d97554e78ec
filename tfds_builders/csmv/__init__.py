"""CSMV: comments on micro videos, labelled with opinion and emotion (Jia et al., NeurIPS 2024)."""

from tfds_builders.csmv.custom import CsmvCustom
from tfds_builders.csmv.dataset import Comments, Dataset, Example, is_custom, load
from tfds_builders.csmv.demo import write_demo
from tfds_builders.csmv.source.annotations import Record
from videotext.comment_data.classes import Classes
from videotext.comment_data.extras import Place
from videotext.comment_data.features import (
    ExtractedFeatures,
    FeatureFolder,
    IdentityFeatures,
    VideoFeatures,
)
from videotext.comment_data.names import BY_VIDEO, EMOTIONS, LABELS, OPINIONS, by_video_name

__all__ = [
    "BY_VIDEO",
    "EMOTIONS",
    "LABELS",
    "OPINIONS",
    "Classes",
    "Comments",
    "CsmvCustom",
    "Dataset",
    "Example",
    "ExtractedFeatures",
    "FeatureFolder",
    "IdentityFeatures",
    "Place",
    "Record",
    "VideoFeatures",
    "by_video_name",
    "is_custom",
    "load",
    "write_demo",
]
