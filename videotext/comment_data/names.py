"""CSMV's labels, and the names of the datasets that are split by video."""

OPINIONS = ("positive", "neutral", "negative")
EMOTIONS = ("joy", "disgust", "surprise", "sadness", "trust", "fear", "anger", "anticipation")
LABELS = {"opinion": OPINIONS, "emotion": EMOTIONS}

BY_VIDEO = "_by_video"
"""The end of a config's name, if no video is in two of its splits."""


def by_video_name(dataset: str) -> str:
    """The dataset with the same content, split by video. The demo set is so already."""
    if dataset == "csmv_demo":
        return dataset
    defaults = {"csmv": "csmv/comments", "csmv_custom": "csmv_custom/videos"}
    return defaults.get(dataset, dataset).removesuffix(BY_VIDEO) + BY_VIDEO
