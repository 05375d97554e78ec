"""MultiClimate (Wang et al., 2024): video frames and their transcript lines, labelled by stance."""

import csv
import functools
import io
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import folders, joining
from tfds_builders.csmv import builder, custom
from tfds_builders.csmv.source import annotations
from tfds_builders.csmv.source.extras import Extras, Place
from videotext.errors import InputError, listing
from videotext.io import files, locks

HOMEPAGE = "https://github.com/werywjw/MultiClimate"
COMMIT = "269910367f12e338ae698282262b035d9f644683"
ARCHIVE = f"{HOMEPAGE}/archive/{COMMIT}.zip"
FRAMES = 4_209
STANCES = ("neutral", "support", "oppose")
_HELD_OUT = {
    "validation": "CCGFS CCIAP CICC EFCC FIJI HCCAB HRDCC HUSNS MACC SAPFS",
    "test": "ACCFP CCAH CCSAD CCUIM EIB EWCC GGCC SCCC TICC WICC",
}
_SPLIT_OF = {video: split for split, videos in _HELD_OUT.items() for video in videos.split()}
_CITATION = """@article{wang2024multiclimate,
  title = {MultiClimate: Multimodal Stance Detection on Climate Change Videos},
  author = {Wang, Jiawen and Zuo, Longfei and Peng, Siyao and Plank, Barbara},
  journal = {arXiv preprint arXiv:2409.18346},
  year = {2024}
}"""


class Multiclimate(custom.CsmvCustom):
    """One example a frame. `source` is a copy of the repository; without one, it downloads."""

    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name="comments", description="The transcript lines alone."),
        tfds.core.BuilderConfig(name="pictures", description="With each frame as a JPEG."),
        tfds.core.BuilderConfig(name="videos", description="With the features of the frames."),
    ]
    MANUAL_DOWNLOAD_INSTRUCTIONS = ""

    def _info(self) -> tfds.core.DatasetInfo:
        features: dict[str, Any] = {
            **{name: tfds.features.Text() for name in ("id", "video_id", "text", "source_video")},
            "stance": tfds.features.ClassLabel(names=STANCES),
        }
        if self.kind == "pictures":
            features["image"] = tfds.features.Image(encoding_format="jpeg")
        return joining.Info(
            builder=self,
            description="A frame every five seconds of 100 videos on climate change, with its line "
            "of the transcript and the stance that the authors' annotators gave the two.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("text", "stance"),
            homepage=HOMEPAGE,
            citation=_CITATION,
            license="CC0 1.0",
            metadata=tfds.core.MetadataDict(),
        )

    @property
    def subset(self) -> str:
        frames = self.info.splits.total_num_examples
        is_whole = self.info.metadata.get("whole", frames == FRAMES)
        return "" if is_whole else f"{frames:,} of MultiClimate's {FRAMES:,} frames"

    def _may_be_default(self) -> bool:
        is_download = self.source == self._downloaded
        return is_download or sum(map(len, self._source_splits.values())) == FRAMES

    @property
    def _downloaded(self) -> epath.Path:
        return self.data_dir_root / "downloads" / f"multiclimate-{COMMIT[:7]}"

    def _source_fingerprint(self) -> str | None:
        if self.source is None and not self._downloaded.exists():
            if self.has_data and not self._prefers_videos:
                return None
            _download(self._downloaded)
        self.source = self.source or self._downloaded
        return super()._source_fingerprint()

    @functools.cached_property
    def _table(self) -> epath.Path:
        """The folder that has a folder for each video."""
        assert self.source is not None
        return self.source / "dataset" if (self.source / "dataset").exists() else self.source

    def read_splits(self, table: epath.Path) -> annotations.Splits:
        splits: annotations.Splits = {"train": [], "validation": [], "test": []}
        labels, places = {}, {}
        for folder in sorted(table.iterdir()) if table.is_dir() else ():
            video = folder.name
            for number, (text, stance) in enumerate(_lines(folder / f"{video}.csv"), 1):
                frame = f"{video}-{number:03}"
                record = annotations.Record(frame, frame, text, "", -1, -1)
                splits[_SPLIT_OF.get(video, "train")].append(record)
                labels[frame], places[frame] = [stance], Place(video, number)
        if not labels:
            raise InputError(f"{table} holds no NAME/NAME.csv. Name a copy of {HOMEPAGE}.")
        self._extras = Extras({"stance": list(STANCES)}, labels, places)
        return splits

    @functools.cached_property
    def _seen(self) -> Mapping[str, Path]:
        frames = {
            frame: Path(self._table, video, f"{video}_frames", f"{frame}.jpg")
            for frame, (video, _) in self._extras.places.items()
        }
        if missing := [path for path in frames.values() if not path.is_file()]:
            raise InputError(
                f"{len(missing):,} frame(s) are missing. Name a whole, local copy of {HOMEPAGE}:\n"
                + listing(missing)
            )
        return frames

    def _generate_examples(self, records: list[annotations.Record]) -> builder.Examples:
        for frame, _, text, *_ in records:
            [stance], place = self._extras.labels[frame], self._extras.places[frame]
            example = {"id": frame, "video_id": frame, "text": text, "stance": stance}
            image = {"image": self._seen[frame]} if self.kind == "pictures" else {}
            yield frame, example | image | {"source_video": place.source_video}


def _lines(path: epath.Path) -> list[tuple[str, int]]:
    """Each frame's text and stance. Some files have another column first, one of them `text`."""
    if not path.parent.is_dir() or not path.exists():
        return []
    content = path.read_bytes().decode("utf-8-sig", errors="replace")
    lines = []
    for number, row in enumerate(list(csv.reader(io.StringIO(content, newline="")))[1:], 2):
        if row and (len(row) < 2 or row[-2].strip() not in ("0", "1", "2")):
            raise InputError(
                f"{path}, row {number} does not end in a label of 0, 1 or 2 and a text."
            )
        lines += [(row[-1].strip(), int(row[-2]))] if row else []
    return lines


def _download(folder: epath.Path) -> None:
    """Keeps the tables and the frames of the repository's archive, and not its videos."""
    if files.is_remote(folder):
        raise InputError(
            f"The frames must be on a local disk. Name a copy of {HOMEPAGE} as source."
        )
    with locks.held(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():
            return
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            advice = f"clone {HOMEPAGE} and name it as the source"
            path = folders.download(ARCHIVE, None, epath.Path(scratch), advice)
            if not zipfile.is_zipfile(path):
                raise InputError(f"{ARCHIVE} did not give a whole zip. Try again, or {advice}.")
            with zipfile.ZipFile(path) as archive:
                wanted = [name for name in archive.namelist() if name.endswith((".csv", ".jpg"))]
                archive.extractall(scratch, wanted)
            Path(scratch, f"MultiClimate-{COMMIT}", "dataset").rename(folder)
