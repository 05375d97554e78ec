"""Made-up clips in the layout of NewsVideoQA's files."""

import json
import random

PLACES = ("oslo", "lima", "rome", "cairo", "delhi", "paris")


def row(number, text, question, answer):
    asked = {"id": number, "question": question, "answers": [{"text": answer, "answer_start": 0}]}
    return {"context": f"yes;no;{text}", "qas": [asked]}


def write_news(root, clips=20):
    """Returns the files' folder. The place stands anywhere in a text of up to 40 words."""
    folder, rng = root / "DATA" / "OCR-made-up", random.Random(0)
    folder.mkdir(parents=True)
    for name, count in {"train_v2": clips, "val": clips // 5}.items():
        rows = []
        for _ in range(count):
            place, (before, after) = rng.choice(PLACES), rng.sample(range(1, 20), 2)
            text = f"{'live ' * before};storm in {place};{'news ' * after}{rng.randrange(9999)}"
            rows.append(row(len(rows), text, "Where is the storm?", place))
            rows.append(row(len(rows), text, "Is there a storm?", "yes"))
        (folder / f"{name}.json").write_text(json.dumps(rows))
    return folder
