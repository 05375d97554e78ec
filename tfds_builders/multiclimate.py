"""MultiClimate (Wang et al., 2024): video frames and their transcript lines, labelled by stance."""

import csv
import functools
import io
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import joining
from tfds_builders.csmv import published
from tfds_builders.csmv.source import annotations
from videotext.comment_data.extras import Extras, Place
from videotext.errors import InputError

HOMEPAGE = "https://github.com/werywjw/MultiClimate"
COMMIT = "269910367f12e338ae698282262b035d9f644683"
ARCHIVE = f"{HOMEPAGE}/archive/{COMMIT}.zip"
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


class Multiclimate(published.Published):
    """One example a frame."""

    ROWS = 4_209
    _WHOLE = f"MultiClimate's {ROWS:,} frames"
    _DOWNLOAD = f"multiclimate-{COMMIT[:7]}"
    _ADVICE = f"clone {HOMEPAGE} and name it as the source"

    def _info(self) -> tfds.core.DatasetInfo:
        return joining.Info(
            builder=self,
            description="A frame every five seconds of 100 videos on climate change, with its line "
            "of the transcript and the stance that the authors' annotators gave the two.",
            features=self._features_with(
                source_video=tfds.features.Text(), stance=tfds.features.ClassLabel(names=STANCES)
            ),
            supervised_keys=("text", "stance"),
            homepage=HOMEPAGE,
            citation=_CITATION,
            license="CC0 1.0",
            metadata=tfds.core.MetadataDict(),
        )

    def _fetch(self, scratch: Path) -> Path:
        self._unzip(ARCHIVE, scratch, ".csv", ".jpg")  # and not the videos
        return scratch / f"MultiClimate-{COMMIT}" / "dataset"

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

    def _picture(self, video_id: str) -> Path:
        video = self._extras.places[video_id].source_video
        return Path(self._table, video, f"{video}_frames", f"{video_id}.jpg")

    def _fields(self, record: annotations.Record) -> dict[str, Any]:
        [stance], place = self._extras.labels[record.id], self._extras.places[record.id]
        return {"stance": stance, "source_video": place.source_video}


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
