"""Keeps features by the content of the video and of the extractor, so that none is made twice."""

import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from videotext.errors import InputError
from videotext.features import batching
from videotext.features.backbone import Backbone, Features
from videotext.io import files, video

FORMAT_VERSION = 1


class FeatureCache:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._folder = files.cache_dir(f"features/{FORMAT_VERSION}/{backbone.extractor.digest}")
        if not os.access(self._folder, os.W_OK):
            self._scratch = tempfile.TemporaryDirectory()  # lasts as long as this object
            self._folder = Path(self._scratch.name)

    def file_of(self, path: files.PathLike, max_steps: int | None = None) -> tuple[Path, int]:
        """A .npy file with the video's first `max_steps` steps or more, and its length."""
        content = video.content_hash(path)
        self._drop_if_outdated(content, path)
        kept = self._kept(content, max_steps)
        return kept or self._keep(content, max_steps, self._backbone.features(path, max_steps))

    def files_of(
        self, videos: Mapping[str, Path], max_steps: int | None = None
    ) -> Iterator[tuple[str, tuple[Path, int] | InputError]]:
        """Each id with its `file_of`, or with why it has none, in any order."""
        lacking: dict[str, list[str]] = {}  # ids by content, so that copies are extracted once
        for video_id, path in videos.items():
            try:
                content = video.content_hash(path)
                self._drop_if_outdated(content, path)
            except InputError as fault:
                yield video_id, fault
                continue
            if kept := self._kept(content, max_steps):
                yield video_id, kept
            else:
                lacking.setdefault(content, []).append(video_id)
        paths = {content: videos[same[0]] for content, same in lacking.items()}
        for content, made in batching.features_of(self._backbone, paths, max_steps):
            if isinstance(made, InputError):
                for video_id in lacking[content]:  # each copy's fault names its own file
                    own = str(made).replace(str(paths[content]), str(videos[video_id]))
                    yield video_id, InputError(own)
            else:
                kept = self._keep(content, max_steps, made)
                yield from ((video_id, kept) for video_id in lacking[content])

    def _drop_if_outdated(self, content: str, path: files.PathLike) -> None:
        """Features with no mark are an earlier version's, and right only for an ordinary video."""
        if self._mark(content).exists() or content not in self._found:
            return
        if video.is_adjusted(path):
            for outdated in self._folder.glob(f"{content}*.npy"):
                outdated.unlink(missing_ok=True)
        self._mark(content).touch()

    @functools.cached_property
    def _found(self) -> set[str]:
        """The contents that had files at first, listed once since the folder may be large."""
        return {name.partition(".")[0] for name in os.listdir(self._folder)}

    def _mark(self, content: str) -> Path:
        return self._folder / f"{content}.adjusted"

    def _paths(self, content: str, max_steps: int | None) -> tuple[Path, Path]:
        return self._folder / f"{content}.npy", self._folder / f"{content}.first-{max_steps}.npy"

    def _kept(self, content: str, max_steps: int | None) -> tuple[Path, int] | None:
        for path in self._paths(content, max_steps):
            if steps := self._steps_in(path):
                return path, steps
        return None

    def _keep(self, content: str, max_steps: int | None, features: Features) -> tuple[Path, int]:
        whole, start = self._paths(content, max_steps)
        target = start if len(features) == max_steps else whole
        # Under a name of its own, since another process may be at the same video.
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            np.save(partial := Path(scratch, target.name), features)
            partial.replace(target)
        self._mark(content).touch()
        return target, len(features)

    def _steps_in(self, path: Path) -> int:
        """Zero for a file that is absent or damaged."""
        try:
            kept = np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return 0
        return len(kept) if kept.shape[1:] == (self._backbone.extractor.width,) else 0
