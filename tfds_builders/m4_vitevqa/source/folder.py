"""What a source folder holds for one config: the questions, and the files of their videos."""

import dataclasses
import functools
from collections.abc import Callable

from etils import epath

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa.source import annotations, layout, release, splitting
from videotext.errors import InputError
from videotext.io import files


@dataclasses.dataclass
class Source:
    folder: epath.Path | None
    task: str
    has_videos: bool
    downloads: epath.Path
    read: Callable[[epath.Path], list[annotations.Question]]
    first_rules: bool

    @functools.cached_property
    def paths(self) -> dict[str, epath.Path]:
        """The files of questions, by split."""
        if self.folder is None and (self.has_videos or self.task == release.CUSTOM):
            raise InputError(
                f"m4_vitevqa/{self.task} is not prepared, and its files cannot be downloaded. Name "
                "their folder with --source (in training, --config.data.source). "
                "github.com/bytedance/VTVQA says how to ask for the videos."
            )
        if self.folder and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. Unpack it, or name the folder it is in.")
        paths = release.find(self.folder, self.task) if self.folder else {}
        if self.folder and not paths and not self.has_videos:
            raise InputError(
                f"{self.folder} has no annotation files for {self.task}. Check the path, or leave "
                "the source out to download them."
            )
        return paths or release.download(self.task, self.downloads)

    @functools.cached_property
    def splits(self) -> splitting.Splits:
        splits = {name: self.read(path) for name, path in self.paths.items()}
        if release.UNSPLIT not in splits:
            return splits
        return (splitting.by_rank if self.first_rules else splitting.by_id)(splits[release.UNSPLIT])

    @functools.cached_property
    def videos(self) -> list[layout.VideoFiles]:
        if not (self.folder and self.has_videos):
            return []
        sizes: dict[str, set[tuple[int, int]]] = {}
        for one in (one for split in self.splits.values() for one in split):
            given = sizes.setdefault(one.video_id, set())
            if one.width and one.height:
                given.add((one.width, one.height))
        return layout.find_videos(self.folder, sizes, self.task)

    @functools.cached_property
    def extractor(self) -> str:
        """The name in an extractor.json beside the appearance folders, or ""."""
        folders = {x.path("appearance").parent for x in self.videos if "appearance" in x.paths}
        names = set()
        for path in (folder / "extractor.json" for folder in folders):
            record = files.read_json(path) if path.exists() else {"extractor": ""}
            if not isinstance(record, dict) or not isinstance(record.get("extractor"), str):
                raise InputError(f'{path} should be {{"extractor": "NAME"}}. Correct or delete it.')
            names.add(record["extractor"])
        if len(names) > 1:
            raise InputError(
                f"{self.folder} mixes appearance features of {sorted(names)}. Use one."
            )
        return names.pop() if names else ""

    @functools.cached_property
    def questions_digest(self) -> str:
        rows = ([split, vars(one)] for split, rows in self.splits.items() for one in rows)
        return fingerprints.of_values(rows)

    @functools.cached_property
    def video_stamps(self) -> dict[str, str]:
        """For each video, a digest of its files' sizes and times."""
        return {found.video_id: found.stamp() for found in self.videos}

    @property
    def stamp(self) -> str:
        """Tells this source from another without reading its 500 GB."""
        return fingerprints.of_values([self.questions_digest, self.extractor, self.video_stamps])
