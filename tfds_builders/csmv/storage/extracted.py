"""Features that are made from videos or pictures as they are needed, and then kept in the cache."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tqdm
from jaxtyping import Float32

from tfds_builders.csmv.storage.features import VideoFeatures
from videotext.errors import InputError
from videotext.features.backbone import Backbone
from videotext.features.caching import FeatureCache


class ExtractedFeatures(VideoFeatures):
    """Extracts every video at the start. `faults` says, by id, why one could not be read."""

    def __init__(
        self, backbone: Backbone, videos: Mapping[str, Path], max_steps: int | None = None
    ) -> None:
        self.extractor, self.width = backbone.extractor, backbone.extractor.width
        self._cache = FeatureCache(backbone)
        each = self._cache.files_of(videos, max_steps)
        found = dict(tqdm.tqdm(each, "Features", len(videos), unit="video", delay=2, disable=None))
        self.faults = {i: str(found[i]) for i in videos if isinstance(found[i], InputError)}
        self._files = {i: kept for i, kept in found.items() if not isinstance(kept, InputError)}

    def steps(self, video_id: str) -> int:
        return self._files[video_id][1]

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return np.load(self._files[video_id][0], allow_pickle=False)
