"""Makes `stored.tar.xz` and `offered.json` with the release's own code.

    python -m tests.release.make

It needs the git history, and downloads the ResNet-50 that `read --videos` uses. Run it only to
cover more of the release: a failing guard is mended in the code.
"""

import csv
import io
import json
import os
import shutil
import string
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "57a6108"
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# A prepared M4-ViteVQA knows its source by times of change, and tar keeps whole seconds exactly.
_TIME = 1_700_000_000
_WORDS = "bakery castle garden harbour island market museum office school station tunnel winter"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        code = Path(scratch).resolve() / "code"
        tar = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(tar.stdout)) as archive:
            archive.extractall(code, filter="data")
        guard = shutil.copytree(HERE, code / "tests/release")
        program = "import tests.conftest, tests.release.make as make; make.with_the_release()"
        environment = os.environ | {"PYTHONPATH": str(code)}
        subprocess.run([sys.executable, "-c", program], cwd=code, env=environment, check=True)
        for name in ("stored.tar.xz", "offered.json"):
            shutil.copyfile(guard / name, HERE / name)


def with_the_release():
    from tests.release import surface, uses
    from videotext import api

    assert Path(api.__file__).is_relative_to(ROOT) and not (ROOT / ".git").exists()
    surface.OFFERED.write_text(json.dumps(surface.snapshot(), indent=1) + "\n")
    (home := ROOT.parent / "home").mkdir()
    with uses.inside(home):
        _write_models()
        _write_sources()
        _store()
    shutil.rmtree(home / "cache/reading")  # it goes by the reader's code, so no later one hits it
    uses.replace_path(home, str(home), uses.NOWHERE)
    _pack(home, uses.ARCHIVE)
    (home / "expected.json").write_text(json.dumps(_results(), sort_keys=True))
    _pack(home, uses.ARCHIVE)


def _write_models():
    import torch
    import transformers

    from tests.features import made_up

    torch.manual_seed(0)
    words = f"look oh my that one what is on the top low sign price score text {_WORDS}".split()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes["initializer_range"] = 0.3  # so that the input matters
    bert = transformers.BertConfig(
        vocab_size=len(pieces), intermediate_size=8, max_position_embeddings=24, **sizes
    )
    transformers.BertModel(bert).save_pretrained("encoder")
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoder")
    dinov2 = transformers.Dinov2Config(image_size=8, patch_size=4, **sizes)
    transformers.Dinov2Model(dinov2).save_pretrained("dinov2")
    made_up.write_model(Path("means.onnx"), mean=0.5, std=0.25)


def _write_table(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def _write_sources():
    from benchmarks.text_videos import Caption, render
    from tests.features import made_up
    from tfds_builders import csmv, m4_vitevqa
    from videotext import api

    csmv.write_demo("csmv", videos=10, width=4)
    videos = sorted(path.stem for path in Path("csmv").rglob("*.npy"))[:3]
    rows = [(video, *row) for video in videos for row in (("look", ""), ("oh my", "positive"))]
    _write_table("csmv.csv", [("video_id", "comment", "opinion_label"), *rows])

    made_up.write_project(Path("mine"))
    _write_table("mine.csv", [("video_id", "comment"), *((f"v{n}", "look") for n in range(3))])

    m4_vitevqa.write_demo("vitevqa", videos=5, appearance_width=4, processes=1)

    Path("signs/Video").mkdir(parents=True)
    words, questions = iter(_WORDS.split()), []
    for video in (f"s{number}" for number in range(4)):
        signs = {"top": Caption(next(words), 0, 1, (20, 15), 20)}
        signs["low"] = Caption(next(words), 0, 1, (20, 60), 20)
        render(Path(f"signs/Video/{video}.mp4"), signs.values(), 0.2, (160, 96))
        for place, sign in signs.items():
            asked = {"question": f"What is on the {place} sign?", "answers": [sign.text]}
            questions.append({"question_id": len(questions), "video_id": video} | asked)
    api.read(videos="signs/Video", output="signs")
    api.read("signs/Video/s0.mp4", "tracks.json")
    Path("signs/questions.json").write_text(json.dumps({"data": questions}))
    for path in Path().rglob("*"):
        os.utime(path, (_TIME, _TIME))


def _store():
    import pytest

    from tests.release import uses
    from tests.support import stop_at
    from videotext import api
    from videotext.errors import Interrupted

    for kind in uses.BACKBONES:
        uses.extract(kind, f"features/{kind}")
    for name, source in uses.SOURCES.items():
        uses.open_data(name, source)
    for name, run in uses.RUNS.items():
        if not run.stopped_at:
            api.train(run.config(), f"runs/{name}")
            continue
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
            stop_at(patch, run.stopped_at)
            api.train(run.config(), f"runs/{name}")


def _results():
    from tests.release import uses

    def given(use, *arguments):
        with tempfile.TemporaryDirectory() as folder, uses.inside(folder):
            uses.unpack(folder)
            return use(*arguments)

    return {
        "evaluate": {name: given(uses.evaluate, name) for name in uses.RUNS},
        "predict": {name: given(uses.predict, name) for name in uses.PREDICTING},
        "resume": {name: given(uses.resume, name) for name in uses.STOPPED},
        "ask": given(uses.ask),
        "extract": {kind: given(uses.extract, kind, "afresh") for kind in uses.BACKBONES},
        "data": {name: given(uses.open_data, name, path) for name, path in uses.SOURCES.items()},
        "read": given(uses.prepare_what_was_read),
    }


def _pack(folder, target):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=_TIME, deep=False)

    private = [os.fsencode(path) for path in (folder.parent, Path.home(), sys.prefix)]
    with tarfile.open(target, "w:xz", preset=9) as archive:
        for path in sorted(folder.rglob("*")):
            assert not path.is_symlink(), path
            assert path.is_dir() or not any(one in path.read_bytes() for one in private), path
            archive.add(path, str(path.relative_to(folder)), recursive=False, filter=anonymous)


if __name__ == "__main__":
    main()
