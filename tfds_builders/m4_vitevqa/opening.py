"""Finds or makes the prepared copy of a set that a program, a new run or a stored run reads."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from etils import epath

from tfds_builders import base, preparing
from tfds_builders.m4_vitevqa.builder import M4Vitevqa
from tfds_builders.m4_vitevqa.dataset import Dataset
from tfds_builders.m4_vitevqa.source import release, splitting
from tfds_builders.m4_vitevqa.storage.records import PAPER_TRACKS
from videotext.errors import InputError
from videotext.io import files

_NAMES = [
    "m4_vitevqa_demo",
    "newsvideoqa",
    "sroie",
    *(f"m4_vitevqa/{x}" for x in release.SPLIT_FILES),
]
_CUSTOM = f"m4_vitevqa/{release.CUSTOM}"


def load(
    name: str,
    source: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    fasttext: files.PathLike | None = None,
    *,
    encoding: str | None = None,
    columns: Mapping[str, str] | str | None = None,
) -> Dataset:
    """Opens "m4_vitevqa/CONFIG", "m4_vitevqa_demo", "newsvideoqa" or "sroie", prepared if need be.

    `encoding` and `columns`, such as "question=Frage", describe your own file of questions.
    """
    _check(name)
    options: dict[str, Any] = {"fasttext": fasttext, "encoding": encoding, "columns": columns}
    if name == _CUSTOM and source and files.absolute(source).exists():
        # Data that was prepared from this very source opens as it is, whichever way it was split.
        copies = preparing.copies(name, data_dir, **options)
        build = functools.partial(M4Vitevqa, config=release.CUSTOM, source=source, **options)
        stamps = {build(first_rules=x).wanted_fingerprint for x in (False, True) if copies}
        for copy in copies:
            if copy.origin.fingerprint in stamps:
                copy.look_up_words()
                return Dataset(name, copy)
    return _prepared(name, source, data_dir, options)


@dataclasses.dataclass(frozen=True)
class Run:
    """What a run needs of its data. The defaults are a new run's."""

    is_own: Callable[[Dataset], bool] | None = None
    """Knows the data that a stored run was trained on."""
    first_rules: bool = False
    """See the builder's option."""
    reads_all: str = ""
    """What of a video's text must be whole: "tracks", "frame", "transcript", or nothing."""


def load_for(run: Run, name: str, source: files.PathLike | None, **options: Any) -> Dataset:
    """Like `load`, but a stored run gets its own rows and split, and a new one today's."""
    _check(name)
    folder, own = files.absolute(source) if source else None, []
    if folder and not run.is_own:
        base.existing(folder)
    for copy in preparing.copies(name, **options) if run.is_own else ():
        with contextlib.suppress(InputError):  # another run's copy may lack this run's fastText
            if run.is_own and run.is_own(data := Dataset(name, copy)):
                own.append((copy, data))
    for copy, data in own:
        if not data.cuts(run.reads_all) and _stands_for(copy, folder, run):
            return data

    options["first_rules"] = run.first_rules
    data = _prepared(name, folder, None, options)
    if data.cuts(run.reads_all):
        data = _prepared(name, folder, None, options | {"beside": True})
    if data.cuts(run.reads_all):
        raise InputError(
            f"The prepared {name} holds only the first {PAPER_TRACKS} tracks of a video. Name its "
            "folder with --config.data.source to prepare all of them, or set model.read_all=False."
        )
    if name == _CUSTOM and not (run.is_own or folder) and _is_ranked(data):
        raise InputError(
            f"The prepared {name} was split in a way that moves videos as questions are added. "
            "Name its folder with --config.data.source to split it afresh."
        )
    if name == _CUSTOM and run.first_rules and own:
        data.hold_back(own[0][1])
    return data


def _check(name: str) -> None:
    if name not in _NAMES:
        raise InputError(f"{name!r} is no set with videos. Choose {', '.join(_NAMES)}.")


def _prepared(name: str, source: Any, data_dir: Any, options: dict[str, Any]) -> Dataset:
    builder = preparing.prepare(name, source, data_dir, **options)
    assert isinstance(builder, M4Vitevqa)
    return Dataset(name, builder)


def _stands_for(copy: M4Vitevqa, folder: epath.Path | None, run: Run) -> bool:
    """Whether a run's own copy serves for its source, without that being read."""
    if folder is None or copy.origin.source != os.fspath(folder):
        return folder is None
    if not folder.exists():
        return True
    if not run.first_rules or copy.task != release.CUSTOM:
        return False
    # The same file may read otherwise today, so only its time tells whether it was edited.
    paths = release.find(folder, release.CUSTOM).values()
    return all(base.modified_at(path) <= copy.prepared_at for path in paths)


def _is_ranked(data: Dataset) -> bool:
    splits = {split: data.questions(split) for split in data.splits}
    pooled = [one for rows in splits.values() for one in rows]
    return splitting.by_id(pooled) != splits == splitting.by_rank(pooled)
