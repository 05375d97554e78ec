"""Keeps features by the content of the video and of the extractor, so that none is made twice."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from videotext.errors import InputError
from videotext.features.backbone import Backbone
from videotext.io import files, video

FORMAT_VERSION = 2


class FeatureCache:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._folder = files.cache_dir(f"features/{FORMAT_VERSION}/{backbone.digest}")
        if not os.access(self._folder, os.W_OK):
            self._scratch = tempfile.TemporaryDirectory()  # lasts as long as this object
            self._folder = Path(self._scratch.name)

    def files_of(
        self, videos: Mapping[str, Path], max_steps: int | None = None
    ) -> Iterator[tuple[str, tuple[Path, int] | InputError]]:
        """Each id with a .npy file of `max_steps` steps or more and its length, or with a fault."""
        lacking: dict[str, list[str]] = {}  # ids by content, so that copies are extracted once
        for video_id, path in videos.items():
            try:
                content = video.content_hash(path)
            except InputError as fault:
                yield video_id, fault
                continue
            if kept := self._kept(content, None) or self._kept(content, max_steps):
                yield video_id, kept
            else:
                lacking.setdefault(content, []).append(video_id)
        paths = {content: videos[same[0]] for content, same in lacking.items()}
        for content, made in self._backbone.features_of(paths, max_steps):
            if isinstance(made, InputError):
                for video_id in lacking[content]:  # each copy's fault names its own file
                    own = str(made).replace(str(paths[content]), str(videos[video_id]))
                    yield video_id, InputError(own)
                continue
            target = self._path(content, max_steps if len(made) == max_steps else None)
            with files.atomic_writer(target) as file:
                np.save(file, made)
            yield from ((video_id, (target, len(made))) for video_id in lacking[content])

    def _path(self, content: str, steps: int | None) -> Path:
        return self._folder / f"{content}.{steps or 'all'}.npy"

    def _kept(self, content: str, steps: int | None) -> tuple[Path, int] | None:
        try:
            return (path := self._path(content, steps)), len(np.load(path, "r"))
        except (OSError, ValueError, EOFError):  # absent or damaged
            return None
