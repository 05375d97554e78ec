"""SROIE (Huang et al., ICDAR 2019): scanned receipts, with template questions on their labels.

Only the questions are this builder's own. The rest is `m4_vitevqa/custom`, on what `read` wrote.
"""

import functools
import random
from typing import ClassVar

from etils import epath

from tfds_builders import folders
from tfds_builders.m4_vitevqa import builder
from tfds_builders.m4_vitevqa.source import annotations, release, splitting
from tfds_builders.m4_vitevqa.source.annotations import Question
from tfds_builders.m4_vitevqa.source.folder import Source
from videotext.errors import InputError
from videotext.io import files

REPOSITORY = "github.com/zzzDavid/ICDAR-2019-SROIE"
PICTURES, _LABELS = "data/img", "data/key"
WORDINGS = {
    "company": (
        "Which company issued this receipt?",
        "What is the name of the shop?",
        "Who is the seller?",
    ),
    "date": ("What is the date?", "When was this bought?", "On which day was the receipt issued?"),
    "total": ("What is the total?", "How much did it all cost?", "What amount was due?"),
    "address": ("What is the address?", "Where is the shop?", "Where is the company located?"),
}
_CITATION = """\
@inproceedings{huang2019sroie,
  title={ICDAR2019 Competition on Scanned Receipt OCR and Information Extraction},
  author={Huang, Zheng and Chen, Kai and He, Jianhua and Bai, Xiang and Karatzas, Dimosthenis and
    Lu, Shijian and Jawahar, C. V.},
  booktitle={ICDAR},
  year={2019}
}
"""


def questions(clone: epath.Path) -> list[Question]:
    """One for each labelled field, with the id RECEIPT-FIELD.

    A receipt that was scanned twice is asked about once, or it could be in two splits.
    """
    folder, asked, seen = clone / _LABELS, list[Question](), set()
    names = folders.names_in(folder) if folder.is_dir() else []
    for path in (folder / name for name in names if name.endswith(".json")):
        labels = files.read_json(path)
        if not isinstance(labels, dict) or not all(isinstance(x, str) for x in labels.values()):
            raise InputError(f"{path} should hold the texts of {', '.join(WORDINGS)}. Restore it.")
        if (sale := tuple(map(labels.get, ("company", "date", "total")))) in seen:
            continue
        seen.add(sale)
        for field, wordings in WORDINGS.items():
            if answer := annotations.clean_text(labels.get(field, "")):
                key = f"{path.stem}-{field}"
                # Of Python's draws, only random() is the same in every release.
                wording = wordings[int(random.Random(key).random() * len(wordings))]
                asked.append(Question(key, path.stem, wording, (answer,)))
    if not asked:
        raise InputError(f"{clone} has no labels in {_LABELS}. Name a clone of {REPOSITORY}.")
    return asked


class _Receipts(Source):
    @functools.cached_property
    def paths(self) -> dict[str, epath.Path]:
        if self.folder is None:
            raise InputError(
                f"sroie is not prepared. Clone {REPOSITORY}, and name its folder with --source "
                "(in training, --config.data.source)."
            )
        return {release.UNSPLIT: self.folder}

    @functools.cached_property
    def splits(self) -> splitting.Splits:
        asked = questions(clone := self.paths[release.UNSPLIT])
        if not (clone / "OCR").exists():
            raise InputError(
                f"The receipts in {clone} have not been read. Train with the option sroie, which "
                "reads them first."
            )
        return splitting.by_id(asked)


class Sroie(builder.M4Vitevqa):
    """A receipt's id decides its split, as in `m4_vitevqa/custom`."""

    BUILDER_CONFIGS: ClassVar = []
    RELEASE_NOTES: ClassVar = {"1.0.0": "The files of commit 27be427."}
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Clone {REPOSITORY}."

    def _credits(self) -> dict[str, str]:
        description = "Template questions on scanned receipts, whose answers people labelled."
        return {
            "homepage": f"https://{REPOSITORY}",
            "description": description,
            "citation": _CITATION,
        }

    @functools.cached_property
    def _content(self) -> Source:
        return _Receipts(self.source, release.CUSTOM, True, self.data_dir_root, questions, False)
