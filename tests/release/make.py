"""Makes `stored_8502d06.tar.xz` with that release's own code.

    python -m tests.release.make

It needs the git history, in which this file at 8502d06 makes `stored.tar.xz`. Run it only to cover
more of the release: a failing guard is mended in the code.
"""

import csv
import io
import json
import os
import random
import shutil
import string
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "8502d06"
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# A prepared M4-ViteVQA knows its source by times of change, and tar keeps whole seconds exactly.
_TIME = 1_700_000_000
_WORDS = ("bakery", "castle", "garden", "harbour", "island", "market", "museum", "office", "school")
_OPINIONS = ("negative", "positive", "neutral")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        code = Path(scratch).resolve() / "code"
        tar = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(tar.stdout)) as archive:
            archive.extractall(code, filter="data")
        guard = shutil.copytree(HERE, code / "tests/release", dirs_exist_ok=True)
        program = "import tests.conftest, tests.release.make as make; make.with_the_release()"
        environment = os.environ | {"PYTHONPATH": str(code)}
        subprocess.run([sys.executable, "-c", program], cwd=code, env=environment, check=True)
        shutil.copy(guard / f"stored_{RELEASE}.tar.xz", HERE)


def with_the_release():
    from tests.release import uses
    from videotext import api

    assert Path(api.__file__).is_relative_to(ROOT) and not (ROOT / ".git").exists()
    runs = {name: run for name, run in uses.RUNS.items() if run.archive == uses.SECOND}
    (home := ROOT.parent / "home").mkdir()
    with uses.inside(home):
        _write_models()
        _write_sheet_with_videos(random.Random(0))
        _write_sheets_alone(random.Random(1))
        _write_boards(random.Random(2))
        for path in Path().rglob("*"):
            os.utime(path, (_TIME, _TIME))
        _store(runs)
    shutil.rmtree(home / "cache")
    uses.replace_path(home, str(home), uses.NOWHERE)
    _pack(home, uses.SECOND)
    (home / "expected.json").write_text(json.dumps(_results(runs), sort_keys=True))
    _pack(home, uses.SECOND)


def _write_models():
    import torch
    import transformers

    from tests.features import made_up

    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS, *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes["initializer_range"] = 0.3  # so that the input matters
    bert = transformers.BertConfig(
        vocab_size=len(pieces), intermediate_size=8, max_position_embeddings=128, **sizes
    )
    transformers.BertModel(bert).save_pretrained("encoder")
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoder")
    made_up.write_model(Path("bare.onnx")).with_suffix(".json").unlink()


def _write_table(path, header, rows, encoding="utf-8"):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows([header.split(), *rows])


def _text(rng, words):
    return " ".join(rng.choices(_WORDS, k=words))


def _write_sheet_with_videos(rng):
    """All videos but three last 40 s, and change colour after the 32 s that `small` read."""
    from tests.features import made_up

    rows, stances = [], ("Against", "Favor", "None")
    for number in range(12):
        first, last = ([rng.randrange(256) for _ in "rgb"] for _ in range(2))
        frames = [first] * 4 if number < 3 else [first] * 66 + [last] * 14
        made_up.write_video(Path(f"mine/videos/v{number}.mkv"), frames, fps=2)
        copy = ("market  school", "Market School", "market school ")[number % 3]
        texts = [copy, _text(rng, 90), *(_text(rng, 3) for _ in range(4))]
        rows += [(f"v{number}", text, rng.choice(stances)) for text in texts]
    _write_table("mine/labels.csv", "video_id comment stance", rows)
    _write_table("new.csv", "video_id comment", [(f"v{n}", _text(rng, 3)) for n in range(3)])


def _write_sheets_alone(rng):
    import openpyxl

    # Enough for the 50 validation rows that the context model's temperatures are fitted to.
    rows = [
        (f"c{film}_{clip}", f"film{film}", clip, _text(rng, 3), _OPINIONS[(film + n // 4) % 3])
        for film in range(10)
        for clip in range(10)
        for n in range(5)
    ]
    _write_table("sections.csv", "video_id source_video position comment opinion", rows)
    rows = [(f"c0_{n // 2}", "film0", n // 2, _text(rng, 3)) for n in range(4)]
    _write_table("clips.csv", "video_id source_video position comment", rows)

    endings = ("très déçu", "où est le café", "ça coûte 5 €", "c’était génial")
    texts = [f"{_text(rng, 3)} {ending}" for ending in endings * 8]
    rows = [(form, rng.choice(_OPINIONS)) for text in texts for form in (text, text.capitalize())]
    _write_table("legacy.csv", "comment opinion", rows, "cp1252")

    book = openpyxl.Workbook()
    book.active.append(["video_id", "comment", "share"])
    for number in range(60):
        comment = (4.9, None, *(_text(rng, 3) for _ in range(3)))[number % 5]
        book.active.append([f"v{number // 5}", comment, rng.choice((0.5, 1))])
    book.active.append(["sum", _text(rng, 3), 1])
    for _, comment, share in book.active.iter_rows(min_row=2):
        comment.number_format, share.number_format = "0.00", "0%"
    book.save("workbook.xlsx")


def _write_boards(rng):
    """Each video has 210 tracks, and a subtitle below them. Each question has 30 tokens."""
    import numpy as np

    from benchmarks.text_videos import Caption, render
    from tests.features import made_up
    from videotext import api
    from vitevqa_jax.ocr import release_layout, tracks

    def track(text, left, top):
        seen = tracks.Sighting(0.0, 0, (left, top, left + 2, top + 1), text, 1.0, line=top)
        return tracks.Track(text, 1.0, 0.0, 0.1, seen.box, 0.0, (seen,), 0, 2)

    questions = []
    for video in (f"b{number}" for number in range(4)):
        made_up.write_video(Path(f"boards/Video/{video}.mkv"), [90] * 3)
        found = [track(_text(rng, 1), 2 * (n % 15), n // 15) for n in range(210)]
        found.append(track("subtitle", 10, 22))
        reading = tracks.Reading(32, 24, 0.125, tuple(found), 3)
        release_layout.write(Path("boards"), video, reading, np.zeros((211, 1), np.float32))
        for answer in (found[0], found[100], found[-1]):
            asked = {"question": _text(rng, 30), "answers": [answer.text]}
            questions.append({"question_id": len(questions), "video_id": video} | asked)
    Path("boards/questions.json").write_text(json.dumps({"data": questions}))

    render(Path("sign.mp4"), [Caption("harbour market", 0, 1, (10, 15), 20)], 0.2, (192, 96))
    api.read("sign.mp4", "tracks.json")


def _store(runs):
    import pytest

    from tests.release import uses
    from tests.support import stop_at
    from videotext import api
    from videotext.errors import Interrupted

    uses.extract("bare", "features/bare")
    for name, run in runs.items():
        if run.stopped_at:
            with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
                stop_at(patch, run.stopped_at)
                api.train(run.config(), f"runs/{name}")
        else:
            api.train(run.config(), f"runs/{name}")
        if name in uses.EXPORTED:
            api.export(f"runs/{name}", f"exports/{name}")


def _results(runs):
    from tests.release import uses

    def given(use, *arguments):
        with tempfile.TemporaryDirectory() as folder, uses.inside(folder):
            uses.unpack(uses.SECOND, folder)
            return use(*arguments)

    return {
        "evaluate": {name: given(uses.evaluate, name) for name in runs},
        "predict": {name: given(uses.predict, name) for name in runs if runs[name].predict},
        "resume": {name: given(uses.resume, name) for name in runs if runs[name].stopped_at},
        "evaluate_export": {name: given(uses.evaluate_export, name) for name in uses.EXPORTED},
        "predict_export": {name: given(uses.predict, name, "exports") for name in uses.EXPORTED},
        "extract": {"bare": given(uses.extract, "bare", "afresh")},
        "data": {name: given(uses.data_of, name) for name in runs},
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
