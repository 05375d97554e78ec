"""Trains the built-in model, or resumes its run, and writes it into the package."""

import argparse
import itertools
import logging
import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import labelled_sets
from benchmarks.labelled_sets import Rows
from csmv_jax.predict import BUILT_IN
from tfds_builders import csmv
from videotext import api, loading
from videotext.configs import load_config
from videotext.engine import runtime
from videotext.engine.workdir import export
from videotext.io import tables

# French and Spanish stay out, to show how a new language fares. CSMV has the English.
TAUGHT = ("arabic", "german", "hindi", "italian", "portuguese")
# Model-labelled. CSMV has few comments of emoji alone, and hardly any of the unhappy ones.
EMOJI = {
    ("positive", "joy"): "😀 😃 😄 😁 😊 🥰 😍 🤩 😘 🥳 😋 😻 ❤️ 💕 💖 💗 💙 💜 🎉 🔥 ✨ 😂 🤣",
    ("positive", "trust"): "👍 👏 🙌 💯 💪 👌 ✅ 🤝 🏆 🫡",
    ("negative", "disgust"): "🤮 🤢 💩 👎 🙄 😒 🗑️ 🤡 😖 🤦 🥱 ❌",
    ("negative", "anger"): "😡 😠 🤬 👿 😤 🖕 💢 😾",
    ("negative", "sadness"): "😞 😔 😢 ☹️ 🙁 💔 😿 😣 🤒 🤕",
    ("negative", "fear"): "😨 😰 😧 😟",
    ("neutral", "surprise"): "😮 😯 😲 😳 🤯 🤔 🤨 ❓",
    ("neutral", "anticipation"): "👀 ⏳ 🔜 🍿",
}
# Those that the encoder was distilled on, and close kin that py3langid takes their slang for.
LANGUAGES = (
    "ar ary arz bg bs ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt "
    "lv mk mn mr ms my nl nn no pl pt ro ru sk sl sq sr sv th tr uk ur vi wuu yue zh"
)
CARD = f"""\
This is the model that `videotext predict` uses when it is given no workdir. It labels a comment on
a short video with an opinion and an emotion. It reads the comment, the other comments on the same
video and the hashtags, if the table has any. It does not look at the video.

- **Languages.** It reads emoji, and these, by their ISO 639 codes: {LANGUAGES}. A comment that is
  surely in another gets no label. Its opinions have been scored in nine languages, and its emotions
  only in English; the manual's results on comments give the test scores.
- **Data.** This folder holds none of these texts. The scores below are on a quarter of CSMV's
  validation videos, together with UMSAB's validation tweets in the five languages.
    - The train part of CSMV's split by video, in English. CSMV is by Qi Jia, Baoyu Fan, Cong Xu, Lu
      Liu, Liang Jin, Guoguang Du, Zhenhua Guo, Yaqian Zhao, Xuanjing Huang and Rengang Li ("Infer
      Induced Sentiment of Comment Response to Video", NeurIPS 2024), and was labelled by their
      annotators.
    - The Arabic, German, Hindi, Italian and Portuguese train tweets of UMSAB, by Francesco
      Barbieri, Luis Espinosa Anke and Jose Camacho-Collados ("XLM-T", LREC 2022). They took them
      from SemEval-2017, SB-10K, SAIL 2015, SENTIPOLC and SentiBR, whose annotators labelled them.
    - {sum(len(x.split()) for x in EMOJI.values())} model-labelled emoji, listed in the script
      below.
- **Licence.** The Apache licence of the code does not cover these weights. CSMV is under CC BY-SA
  4.0 by its authors' README and under CC BY-NC-SA 4.0 by their paper. UMSAB is under CC BY 3.0 by
  its dataset card, and its README adds that its sources' and Twitter's terms may apply. The weights
  are offered under the strictest of these licences, CC BY-NC-SA 4.0, which excludes commercial use.
- **Contents.** The heads and low-rank adapters, in float16. The frozen encoder and its tokenizer
  come from the Hugging Face hub, at the revision named below, under their own licence.
- **To make it again,** run `python -m scripts.make_built_in --umsab=DIR` in a clone, where `DIR` is
  a clone of github.com/cardiffnlp/xlm-t at commit 874214d."""


def csmv_rows(data: csmv.Dataset, split: str, videos: int | None = None) -> Iterator[dict]:
    comments = data.comments(split)
    kept = set(sorted(set(comments.video_ids))[:videos])
    for n, video in enumerate(comments.video_ids):
        if video in kept:
            row = {"video_id": video, "comment": comments.texts[n], "hashtag": comments.hashtags[n]}
            names = {x: [*data.classes[x], ""][own[n]] for x, own in comments.labels.items()}
            yield row | names | {"split": split}


def emoji_rows() -> Rows:
    """Each emoji alone, repeated, and beside others of its kind."""
    rng, rows = random.Random(0), []
    for (opinion, emotion), listed in EMOJI.items():
        for one in (kind := listed.split()):
            mixed = [one + "".join(rng.choices(kind, k=count)) for count in (1, 1, 2, 2)]
            texts = [one, one, one, one * 2, one * 3, one * 4, *mixed]
            rows += [{"comment": text, "opinion": opinion, "emotion": emotion} for text in texts]
    return rows


def in_sections(rows: Rows, name: str, split: str) -> Iterator[dict]:
    """Half stand alone and half in made-up sections of ten, since users' tables have both."""
    random.Random(0).shuffle(rows)
    for n, row in enumerate(rows):
        section = f"alone_{n}" if n % 2 else n // 20
        blanks = {"hashtag": "", "emotion": ""}
        yield blanks | row | {"video_id": f"{name}_{split}_{section}", "split": split}


def write_table(path: Path, source: str | None, umsab: Path) -> None:
    data = csmv.load("csmv/comments_by_video", source)
    # A quarter of CSMV's validation videos, so that the tweets count in the calibration too.
    parts = [csmv_rows(data, "train"), csmv_rows(data, "validation", videos=200)]
    parts.append(in_sections(emoji_rows(), "emoji", "train"))
    for language, split in itertools.product(TAUGHT, ("train", "val")):
        parts.append(in_sections(labelled_sets.umsab(umsab, language, split), language, split))
    tables.write_table(path, itertools.chain(*parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--umsab", type=Path, required=True, help="a clone of cardiffnlp/xlm-t")
    parser.add_argument("--source", help="CSMV's annotations; default: download them")
    parser.add_argument("--workdir", type=Path, default="workdirs/built_in")
    given = parser.parse_args()
    runtime.configure()  # before reading the data starts any thread
    logging.basicConfig(format="%(message)s")
    logging.getLogger("videotext").setLevel(logging.INFO)
    table, run = given.workdir / "table.jsonl", given.workdir / "run"
    given.workdir.mkdir(parents=True, exist_ok=True)
    write_table(table, given.source, given.umsab)
    data = {"data.name": "csmv_custom/comments", "data.source": str(table)}
    api.train(load_config("configs/built_in.py", data), run)
    task, folder = loading.open_run(run)
    task.assets["languages"] = LANGUAGES.split()
    with tempfile.TemporaryDirectory() as scratch:
        export.export(task, folder, scratch, export.Slimming(CARD))
        shutil.rmtree(BUILT_IN, ignore_errors=True)
        shutil.copytree(scratch, BUILT_IN)


if __name__ == "__main__":
    main()
