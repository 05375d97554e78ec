import json
import os
import shutil
import subprocess
import sys

import pytest
import urllib3
from huggingface_hub import snapshot_download

from benchmarks.text_videos import Caption, render
from tests import support
from videotext import api
from videotext.pretrained.smolvlm.settings import DEFAULT_MODEL
from vitevqa_jax.evaluation import scoring


@pytest.fixture
def station(tmp_path):
    captions = [
        Caption("Train to Bristol", 0, 1, (80, 100), 40),
        Caption("Platform 14", 0, 1, (80, 170), 30),
        Caption("Mind the gap", 1, 2, (160, 150), 40, ink="white", plate="navy"),
    ]
    render(tmp_path / "station.mp4", captions, seconds=2)
    return tmp_path / "station.mp4"


@pytest.mark.slow
def test_a_real_server_reads_the_evidence(station, tmp_path):
    """Its pictures are not split into 17 tiles each, which would take minutes."""
    folder = tmp_path / "model"
    patterns = ["*.json", "*.txt", "model.safetensors"]
    shutil.copytree(snapshot_download(DEFAULT_MODEL, allow_patterns=patterns), folder)
    settings = json.loads((path := folder / "preprocessor_config.json").read_text())
    path.write_text(json.dumps(settings | {"do_image_splitting": False}))
    url = f"http://127.0.0.1:{(port := support.free_port())}"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(folder)]
    flags = ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    with subprocess.Popen(command + flags, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as served:
        try:
            retries = urllib3.Retry(300, backoff_factor=1, backoff_max=1)
            urllib3.request("GET", f"{url}/health", retries=retries)
            question = "Which city is the train going to?"
            found = api.ask(station, question, server=url, model=str(folder))
        finally:
            served.kill()
    assert "Bristol" in found["answer"] and found["evidence"]["time_s"] < 1


@pytest.mark.slow
def test_the_default_models_answer_from_a_bare_video(station, tmp_path):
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
