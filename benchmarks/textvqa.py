"""T5-ViteVQA and the question alone on TextVQA's validation questions, as a user's own set.

    python -m benchmarks.textvqa ANSWERS OCR FOLDER

ANSWERS is answer_save/MiniGPT4/textVQA.json of github.com/Yuliang-Liu/MultimodalOCR, commit
9f0ffdf. OCR is playground/data/eval/textvqa/llava_textvqa_val_v051_ocr.jsonl of
github.com/haotian-liu/LLaVA, commit 32cebc3, which has words but no boxes and no pictures.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from videotext import api
from videotext.configs import load_config
from videotext.io import files

_OFF = {f"model.use_{part}": False for part in ("appearance", "boxes", "time", "video")}
RUNS: dict[str, dict[str, Any]] = {
    "t5_vitevqa": _OFF,
    "question_only": {"train.steps": 300, "train.eval_every": 100},
}


def write_source(answers: Path, ocr: Path, folder: Path) -> None:
    """Each picture's words become one line, in the file's order."""
    questions, words_of = list[dict[str, Any]](), {}
    for row, line in zip(files.read_json(answers), ocr.read_text().splitlines(), strict=True):
        prompt = json.loads(line)
        picture, question = prompt["question_id"], prompt["text"].partition("\n")[0]
        if picture != Path(row["image_path"]).stem:
            raise ValueError(f"The two files are out of step at {picture}.")
        listed = re.search("Reference OCR token: (.*)", prompt["text"])
        words_of[picture] = list(filter(None, listed[1].split(", "))) if listed else []
        asked = {"video_id": picture, "question": question, "answers": row["gt_answers"]}
        size = {"video_width": 1000, "video_height": 1}
        questions.append({"question_id": len(questions), **asked, **size})
    for picture, words in words_of.items():
        entries = [
            {"points": [at, 0, at + 1, 0, at + 1, 1, at, 1], "ID": at, "ocr": word}
            for at, word in enumerate(words)
        ]
        files.write_json(folder / "OCR" / f"{picture}.json", {"1": entries})
    files.write_json(folder / "questions.json", questions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("answers", "ocr", "folder"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    source = given.folder / "source"
    if not (source / "questions.json").exists():
        write_source(given.answers, given.ocr, source)
    for model, keys in RUNS.items():
        config = load_config(f"configs/{model}.py:custom,small", keys | {"data.source": source})
        results = api.train(config, given.folder / model)
        print(model, {split: results[split] for split in ("validation", "test")})


if __name__ == "__main__":
    main()
