"""CSMV: comments on micro videos, labelled with opinion and emotion (Jia et al., NeurIPS 2024)."""

from tfds_builders.csmv.custom import CsmvCustom
from tfds_builders.csmv.dataset import Comments, Dataset, Example, is_custom, load
from tfds_builders.csmv.demo import write_demo
from tfds_builders.csmv.labels.classes import Classes
from tfds_builders.csmv.source.annotations import EMOTIONS, LABELS, OPINIONS, Record
from tfds_builders.csmv.source.extras import Place
from tfds_builders.csmv.source.splitting import BY_VIDEO, by_video_name
from tfds_builders.csmv.storage.features import (
    ExtractedFeatures,
    FeatureFolder,
    IdentityFeatures,
    VideoFeatures,
)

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
