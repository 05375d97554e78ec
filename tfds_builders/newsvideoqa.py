"""NewsVideoQA as text: people's questions about news clips, with each clip's OCR and speech.

The files are those of github.com/heibaicai/ICDAR2023-NewsVideoQA-Competition, in SQuAD's layout.
A clip is stored as an M4-ViteVQA video that has no pictures, boxes or times.
"""

import functools
import hashlib
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa import builder
from tfds_builders.m4_vitevqa.source import annotations, splitting
from tfds_builders.m4_vitevqa.source.annotations import Question
from tfds_builders.m4_vitevqa.storage import assembly, encoding, records, staging, store
from tfds_builders.m4_vitevqa.storage.transcripts import Word
from videotext.errors import InputError, listing
from videotext.io import files

_REPOSITORY = "github.com/heibaicai/ICDAR2023-NewsVideoQA-Competition"
_LAYOUT = '[{"context": text, "qas": [{"id": ..., "question": ..., "answers": [{"text": ...}]}]}]'
_CITATION = """\
@inproceedings{jahagirdar2023newsvideoqa,
  title={Watching the News: Towards VideoQA Models that can Read},
  author={Jahagirdar, Soumya and Mathew, Minesh and Karatzas, Dimosthenis and Jawahar, C. V.},
  booktitle={WACV},
  year={2023}
}
"""

Asked = list[tuple[Question, str]]
"""Questions, each with the text of its clip."""


class Newsvideoqa(builder.M4Vitevqa):
    """The published `val` is the split `test`, and a tenth of train's clips are `validation`."""

    BUILDER_CONFIGS: ClassVar = []
    RELEASE_NOTES: ClassVar = {"1.0.0": "The files of commit 82a11e9."}
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Clone {_REPOSITORY}."
    has_boxes = False

    def _credits(self) -> dict[str, str]:
        return {
            "homepage": f"https://{_REPOSITORY}",
            "description": "Questions about news clips, with each clip's OCR and speech as text.",
            "citation": _CITATION,
        }

    @functools.cached_property
    def _paths(self) -> list[epath.Path]:
        """val.json, and then the train files beside it."""
        if self.source is None:
            raise InputError(
                f"newsvideoqa is not prepared. Clone {_REPOSITORY}, and name its folder with "
                "--source (in training, --config.data.source)."
            )
        found = [path for up in range(3) for path in self.source.glob("*/" * up + "val.json")]
        if len(found) > 1:
            raise InputError(f"Several folders could be meant. Name one:\n{listing(found)}")
        train = sorted(found[0].parent.glob("train*.json")) if found else []
        if not train:
            raise InputError(
                f"{self.source} has no val.json with a train_v2.json beside it. Name the folder "
                f"of a clone of {_REPOSITORY}."
            )
        return [*found, *train]

    def _stamp(self) -> str:
        return fingerprints.of_values(self.file_digests(self._paths))

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        test = _read(self._paths[0], "")
        train = [row for path in self._paths[1:] for row in _read(path, f"{path.stem}-")]
        tested = {one.video_id for one, _ in test}
        parts = splitting.by_rank([one for one, _ in train if one.video_id not in tested])
        splits = {
            "train": parts.get("train", []) + parts.get("test", []),
            "validation": parts.get("validation", []),
            "test": [one for one, _ in test],
        }
        texts = {one.video_id: text for one, text in train + test}
        summaries = [staging.keep(_clip(key, texts[key]), self._staged, key) for key in texts]
        widths = encoding.Widths(0, 0, 0, 0)
        store.write(self.videos_path, self._staged, summaries, widths, self._stamp(), "")
        return {split: self._generate_examples(rows) for split, rows in splits.items() if rows}


def _read(path: epath.Path, id_prefix: str) -> Asked:
    """The files name no clips, so a clip's id is a digest of its text."""
    rows, asked = files.read_json(path), {}
    if not isinstance(rows, list) or not rows:
        raise InputError(f"{path} holds no questions. It should be {_LAYOUT}.")
    for number, row in enumerate(rows, start=1):
        try:
            # The files offer "yes" and "no" as spans, which is a model's business and not text.
            text = _text(row["context"]).removeprefix("yes;no;")
            clip = hashlib.sha256(text.encode()).hexdigest()[:16]
            for one in row["qas"]:
                key = id_prefix + annotations.identifier(one["id"], "id")
                if key in asked:
                    raise InputError(f"{path}, row {number}: the id {one['id']} repeats. Mend it.")
                answers = tuple(_text(answer["text"]) for answer in one["answers"])
                asked[key] = Question(key, clip, _text(one["question"]), answers), text
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise InputError(f"Row {number} of {path} is faulty. It should be {_LAYOUT}.") from None
    return list(asked.values())


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return annotations.clean_text(value)


def _clip(video_id: str, text: str) -> assembly.Assembled:
    lines, words = [], list[Word]()
    for line in filter(None, map(str.split, text.split(";"))):
        lines.append([Word(word, str(at)) for at, word in enumerate(line, start=len(words))])
        words += lines[-1]
    # A model that copies whole tokens could not leave a sentence's marks behind.
    texts = tuple(word.text.strip(".,:!?\"'()[]") or word.text for word in words)
    return assembly.Assembled(records.Video.of_words(video_id, texts), video_id, lines)
