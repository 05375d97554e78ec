"""Made-up comments and videos with lengths like CSMV's, to compile the steps without the data."""

import numpy as np
from jaxtyping import Float32

from csmv_jax.data.examples import CommentExamples, Limits
from csmv_jax.models.base import LABELS
from videotext.comment_data.features import IdentityFeatures, VideoFeatures

TRAIN_EXAMPLES = 75_086  # CSMV's, for models that keep something for each

_COMMENTS, _VIDEOS = 20_000, 2_000
_TOKEN_QUANTILES = {0: 3, 0.5: 13, 0.9: 27, 0.99: 43, 0.9995: 80, 1: 237}


class Features(IdentityFeatures):
    """The identity control, cut or repeated to `width` so that a model keeps its size."""

    def __init__(self, width: int) -> None:
        self.width = width

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return super().read(video_id).take(np.arange(self.width), axis=1, mode="wrap")


def examples(limits: Limits, features: VideoFeatures | None) -> CommentExamples:
    ranks = np.random.default_rng(0).permutation(np.linspace(0, 1, _COMMENTS))
    lengths = np.interp(ranks, list(_TOKEN_QUANTILES), list(_TOKEN_QUANTILES.values()))
    tokens = [np.zeros(min(round(length), limits.max_tokens), np.int32) for length in lengths]
    videos = [str(number % _VIDEOS) for number in range(_COMMENTS)]
    labels = {head: np.zeros(_COMMENTS, np.int32) for head in LABELS}
    return CommentExamples(tokens, videos, features, limits, labels)
