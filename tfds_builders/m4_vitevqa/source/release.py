"""The files of questions: their names, where they lie in a folder, and their download."""

import re

from etils import epath

from tfds_builders import folders
from tfds_builders.m4_vitevqa.source import layout
from videotext.errors import InputError, listing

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

UNSPLIT = "all"  # stands for a split's name, where the user leaves the splitting to us

_FILE_NAME = "ViteVQA_0.0.2_{}.json"
# Folders of per-video data; and ViTXT-GQA's parts of the splits, under names like the whole ones'.
_NOT_SEARCHED = re.compile(r"[0-9]+|frames?|ocr.*|features?|obj.*|s3d|ground_ann.*", re.I)
# A name that starts with ~$ is Excel's lock.
_QUESTIONS_TABLE = re.compile(r"(?!~\$).*questions.*\.(csv|tsv|xlsx|jsonl)", re.I)


def subset(task: str, questions: int) -> str:
    """In words, how a set of so many questions differs from the published one of that task."""
    whole = QUESTIONS.get(task, questions)
    return "" if questions == whole else f"a subset, with {questions:,} of {whole:,} questions"


def find(source: epath.Path, task: str) -> dict[str, epath.Path]:
    """Each split's file under `source`, or the one UNSPLIT file; none if it has no annotations."""
    candidates = []
    for folder, inner, names in folders.walk(source, layout.MAX_DEPTH):
        inner[:] = [name for name in inner if not _NOT_SEARCHED.fullmatch(name)]
        candidates += [folder / name for name in names if name.lower().endswith(".json")]
    found = {}
    for split, ending in SPLIT_FILES[task].items():
        pattern = re.compile(rf"(?:.*[\W_])?{ending}\.json", re.IGNORECASE)
        if matches := [path for path in candidates if pattern.fullmatch(path.name)]:
            found[split] = _only(matches, f"the {split} split")
    if task == CUSTOM and not found:
        named = [path for path in candidates if "questions" in path.name.lower()]
        tables = [source / x for x in folders.names_in(source) if _QUESTIONS_TABLE.fullmatch(x)]
        if not named and not tables:
            raise InputError(
                f"{source} has no questions.json, and no train.json, val.json or test.json. "
                "Add your questions. A questions.csv will do."
            )
        return {UNSPLIT: _only(named or tables, "the questions")}
    missing = [_FILE_NAME.format(x) for split, x in SPLIT_FILES[task].items() if split not in found]
    if task != CUSTOM and found and missing:
        raise InputError(f"Add these annotation files to {source}:\n{listing(missing)}")
    return found


def _only(paths: list[epath.Path], what: str) -> epath.Path:
    if len(paths) > 1:
        raise InputError(f"Several files could be {what}. Keep one:\n{listing(paths)}")
    return paths[0]


def download(task: str, folder: epath.Path) -> dict[str, epath.Path]:
    advice = "put the Annotations folder of github.com/bytedance/VTVQA in --source"
    return {
        split: folders.download(f"{URL}/{_FILE_NAME.format(name)}", SHA256[name], folder, advice)
        for split, name in SPLIT_FILES[task].items()
    }
