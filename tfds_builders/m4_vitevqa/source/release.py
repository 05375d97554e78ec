"""The public annotation files: their names, where they lie in a folder, and their download."""

import os
import re
from collections.abc import Mapping

import pooch
from etils import epath

from tfds_builders.m4_vitevqa.source import layout
from videotext.errors import InputError, listing
from videotext.io import files

COMMIT = "e9f18365bff242e12303f7721cad9e6da146014e"
URL = f"https://raw.githubusercontent.com/bytedance/VTVQA/{COMMIT}/Annotations"
SHA256 = {
    "t1s1test": "f6e68bc6aa2159dc79b17d9599326e8d0d98f5b1c893aa162ae4238fa59e1656",
    "t1s1train": "c71cd247af4c72483ab3d7676ff520cfe502301626c5c508529c38c8ebe79606",
    "t1s1val": "fdf1d45237842071fe2169a3084ed770ce19acca0d6ae9fc70638deb12c23517",
    "t1s2test": "d710fc3aaa511a7c58b7676d412cfe142eae2eb626577a28c1094464c9c3970a",
    "t1s2train": "7b350f7abaa13987fee5898c3afc27fbad5601450722fa3adbbe1f13a3cbbb56",
    "t1s2val": "79a959481f2a30cd83de76ae0ecb256b6bdfc38c2fbed554abee9943447f45b4",
    "t2extra": "13a71e4d3998d111594f857869022d0bf00ec44d88443ff1cd66d447973ed854",
    "t2test": "48e58d7c38dee62ac1aeba348a47ad6094c69fb7675f2bb0f180381a7dd17e78",
    "t2train": "19133799f9fe27e4e69025b31caf677e4fc36bac4589651678453c205c639568",
    "t2val": "6af34e850524974c9337e65ab22dec1b1809542cb1238c052236a55667863efc",
}

# How each split's file name ends, as a pattern. "custom" is for any other set of questions.
CUSTOM = "custom"
SPLIT_FILES = {
    "task1split1": {"train": "t1s1train", "validation": "t1s1val", "test": "t1s1test"},
    "task1split2": {"train": "t1s2train", "validation": "t1s2val", "test": "t1s2test"},
    "task2": {"train": "t2train", "validation": "t2val", "test": "t2test", "extra": "t2extra"},
    CUSTOM: {"train": "train", "validation": "val(?:idation)?", "test": "test"},
}

QUESTIONS = {"task1split1": 23_023, "task1split2": 21_943, "task2": 21_061}  # in all of the splits

# A name that starts with ~$ is Excel's lock.
_QUESTIONS_TABLE = re.compile(r"(?!~\$).*questions.*\.(csv|tsv|xlsx|jsonl)", re.I)


def subset(task: str, questions: int) -> str:
    """In words, how a set of so many questions differs from the published one of that task."""
    whole = QUESTIONS.get(task, questions)
    return "" if questions == whole else f"a subset, with {questions:,} of {whole:,} questions"


def find(source: epath.Path, task: str) -> dict[str, epath.Path]:
    """Each split's file under `source`; none at all if the folder has no split files."""
    candidates = layout.json_files(source)
    found = {}
    for split, ending in SPLIT_FILES[task].items():
        pattern = re.compile(rf"(?:.*[\W_])?{ending}\.json", re.IGNORECASE)
        matches = [path for path in candidates if pattern.fullmatch(path.name)]
        if len(matches) > 1:
            raise InputError(
                f"Several files could be the {split} split. Keep one:\n{listing(matches)}"
            )
        if matches:
            found[split] = matches[0]
    missing = [_file_name(name) for split, name in SPLIT_FILES[task].items() if split not in found]
    if task == CUSTOM and not found and not find_unsplit(source):
        raise InputError(
            f"{source} has no questions.json, and no train.json, val.json or test.json. "
            "Add your questions. A questions.csv will do."
        )
    if task != CUSTOM and found and missing:
        raise InputError(f"Add these annotation files to {source}:\n{listing(missing)}")
    return found


def download(task: str, folder: epath.Path) -> Mapping[str, epath.Path]:
    return {split: _download(name, folder) for split, name in SPLIT_FILES[task].items()}


def _file_name(name: str) -> str:
    return f"ViteVQA_0.0.2_{name}.json"


def _download(name: str, folder: epath.Path) -> epath.Path:
    url = f"{URL}/{_file_name(name)}"
    local = files.cache_dir("downloads") if files.is_remote(folder) else folder
    try:
        return epath.Path(pooch.retrieve(url, SHA256[name], _file_name(name), os.fspath(local)))
    except OSError as error:  # first, since some of requests' errors are ValueErrors too
        fault = f"Could not download {url} ({error})"
    except ValueError:
        fault = f"{url} does not have the expected checksum"
    raise InputError(
        f"{fault}. Try again, or put the Annotations folder of github.com/bytedance/VTVQA in "
        "--source."
    )


def find_unsplit(source: epath.Path) -> epath.Path | None:
    """The one JSON file, or else table, named for "questions": for data that has no splits."""
    named = [path for path in layout.json_files(source) if "questions" in path.name.lower()] or [
        source / name for name, _ in layout.entries(source) if _QUESTIONS_TABLE.fullmatch(name)
    ]
    if len(named) > 1:
        raise InputError(f"Several files could be the questions. Keep one:\n{listing(named)}")
    return named[0] if named else None
