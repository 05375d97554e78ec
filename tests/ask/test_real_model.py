import json

import pytest

from benchmarks.text_videos import Caption, render
from tests import support
from vitevqa_jax.evaluation import scoring


@pytest.mark.slow
def test_smolvlm_and_the_ocr_answer_from_a_bare_video(tmp_path):
    captions = [
        Caption("Train to Bristol", 0, 1, (80, 100), 40),
        Caption("Platform 14", 0, 1, (80, 170), 30),
        Caption("Mind the gap", 1, 2, (160, 150), 40, ink="white", plate="navy"),
    ]
    render(tmp_path / "station.mp4", captions, seconds=2)
    asked = {
        "Which city is the train going to?": "Bristol",
        "What is the last text?": "Mind the gap",
    }
    rows = [
        {"question_id": number, "video_id": "station", "question": question, "answers": [answer]}
        for number, (question, answer) in enumerate(asked.items())
    ]
    questions, output = tmp_path / "questions.json", tmp_path / "answers.json"
    questions.write_text(json.dumps({"data": rows}))
    support.launch("ask", f"--videos={tmp_path}", f"--questions={questions}", f"--output={output}")
    assert scoring.score(questions, output)["accuracy"] == 1
    city, warning = (row["evidence"] for row in json.loads(output.read_text()))
    assert city["time_s"] < 1 <= warning["time_s"]
    left, top, right, bottom = city["box"]
    assert 200 < left < 300 < right and top < 125 < bottom < 170
