"""Trains the built-in model, or resumes its run, and writes it into the package."""

import argparse
import logging
import shutil
import tempfile
from pathlib import Path

from csmv_jax.predict import BUILT_IN
from videotext import api, loading
from videotext.configs import load_config
from videotext.engine.workdir import export

CARD = """\
This is the model that `videotext predict` uses when it is given no workdir. It labels a comment on
a short video with an opinion and an emotion. It reads the comment, the other comments on the same
video and the hashtags, if the table has any. It does not look at the video.

- **Language.** English, as people write it on TikTok, emoji included. Other languages and other
  kinds of text get labels too, and nothing is known of how good those are.
- **Data.** The train part of CSMV's split by video. CSMV is by Qi Jia, Baoyu Fan, Cong Xu, Lu Liu,
  Liang Jin, Guoguang Du, Zhenhua Guo, Yaqian Zhao, Xuanjing Huang and Rengang Li ("Infer Induced
  Sentiment of Comment Response to Video", NeurIPS 2024), and was labelled by their annotators.
  This folder holds none of its comments. The scores below are on videos that training never saw.
- **Licence.** The Apache licence of the code does not cover these weights. CSMV is under
  CC BY-SA 4.0 by its authors' README and under CC BY-NC-SA 4.0 by their paper. The weights are
  offered under the stricter of the two, CC BY-NC-SA 4.0, which excludes commercial use.
- **Contents.** The heads and low-rank adapters, in float16. The frozen encoder and its tokenizer
  come from the Hugging Face hub, at the revision named below, under their own licence.
- **To make it again,** run `python scripts/make_built_in.py` in a clone."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="", help="CSMV's annotations; default: download them")
    parser.add_argument("--workdir", default="workdirs/built_in")
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("videotext").setLevel(logging.INFO)
    api.train(load_config("configs/built_in.py", {"data.source": given.source}), given.workdir)
    with tempfile.TemporaryDirectory() as scratch:
        # Exported twice, so that the card's scores are those of the weights in float16.
        rounded, final = Path(scratch, "rounded"), Path(scratch, "final")
        export.export(*loading.open_run(given.workdir), rounded, export.Slimming(CARD))
        for split in ("validation", "test"):
            api.evaluate(rounded, split, given.source or None)
        export.export(*loading.open_run(rounded), final, export.Slimming(CARD))
        shutil.rmtree(BUILT_IN, ignore_errors=True)
        shutil.copytree(final, BUILT_IN)


if __name__ == "__main__":
    main()
