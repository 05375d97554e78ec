import json
import wave
from html.parser import HTMLParser

import pytest
from flax import nnx
from PIL import Image

from tests.ask import made_up
from videotext import api
from videotext.errors import InputError
from videotext.pretrained.smolvlm.chat import Chat
from vitevqa_jax.ask import answers, model, report
from vitevqa_jax.ask import ask as command
from vitevqa_jax.ask.zero_shot import model as zero_shot
from vitevqa_jax.evaluation import scoring

HOSTILE = '<script>alert("x")</script>'


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    return made_up.write_video(tmp_path / "videos" / "plain.mp4", 0.4, (64, 48)).parent


def write_questions(path, video_ids, question="What does the sign say?"):
    rows = [
        {"question_id": number, "video_id": video_id, "question": question, "answers": ["x"]}
        for number, video_id in enumerate(video_ids)
    ]
    path.write_text(json.dumps({"data": rows}))
    return path


def test_a_video_with_no_text_gets_an_answer_and_is_encoded_once(tiny, videos, monkeypatch):
    encoded, encode = [], Chat.encode
    monkeypatch.setattr(Chat, "encode", lambda *given: encoded.append(given[1]) or encode(*given))
    questions = ["What is this?", "Is it raining?"]
    answer, verdict = api.ask(videos / "plain.mp4", questions, model=str(tiny[0]), guess=True)
    assert isinstance(answer["answer"], str) and 0 <= answer["confidence"] <= 1
    assert answer["evidence"]["box"] == [0, 0, 64, 48]
    assert answer["evidence"]["time_s"] == answer["evidence"]["frame"] / made_up.FPS
    assert verdict["answer"] in ("yes", "no")
    assert sorted(one.shape[:2] for one in encoded) == [(24, 32)] * 4 + [(48, 64)] * 2


def test_an_answerers_identity_follows_its_weights_and_settings(tiny):
    one, same, guessing = (zero_shot.Answerer(str(tiny[0]), guess=x) for x in (False, False, True))
    assert one.identity == same.identity != guessing.identity
    del same.identity
    _, weight = nnx.to_flat_state(nnx.state(same.reader.looker.model.decoder))[-1]
    weight[...] += 1
    assert one.identity != same.identity


def test_a_text_model_that_cannot_be_opened_stops_a_folder(tiny, videos, tmp_path, monkeypatch):
    monkeypatch.setitem(zero_shot.RECIPES, "quick", (str(tiny[0]), str(videos), 1))
    monkeypatch.setattr(answers, "read_video", lambda *_: made_up.reading([("Exit", 0, 0.4)], 0.4))
    questions = write_questions(tmp_path / "q.json", ["plain"])
    with pytest.raises(InputError, match=r"^\S+ has no config\.json"):
        api.ask(videos=videos, questions=questions, output=tmp_path / "a.json", model="quick")


def test_a_batch_reports_bad_videos_and_finishes_the_rest(tiny, videos, tmp_path):
    whole = (videos / "plain.mp4").read_bytes()
    (videos / "empty.mp4").touch()
    (videos / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    with wave.open(str(videos / "sound.avi"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    ids = ["empty", "plain", "cut", "sound", "absent", "plain"]
    questions, output = write_questions(tmp_path / "q.json", ids), tmp_path / "a.json"
    with pytest.raises(InputError, match="4 of 5 videos") as caught:
        api.ask(videos=videos, questions=questions, output=output, model=str(tiny[0]))
    assert all(
        name in str(caught.value) for name in ("empty.mp4", "cut.mp4", "sound.avi", "absent")
    )
    assert [row["question_id"] for row in json.loads(output.read_text())] == [1, 5]
    assert scoring.score(questions, output)["missing"] == [0, 2, 3, 4]


@pytest.mark.parametrize("video_id", ["../outside", "/outside", "..\\outside", ".."])
def test_an_id_cannot_leave_the_folder(videos, tmp_path, video_id):
    questions = write_questions(tmp_path / "q.json", [video_id])
    with pytest.raises(InputError, match="without a folder"):
        api.ask(videos=videos, questions=questions, output=tmp_path / "a.json")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Give either"),
        ({"video": "v.mp4"}, "Give either"),
        ({"video": "v.mp4", "question": "Why?", "questions": "q.json"}, "Give either"),
        ({"video": "v.mp4", "question": "Why?", "encoding": "gbk"}, "--encoding is that of"),
        ({"video": "v.mp4", "question": ["Why?", ""]}, "has 0 characters"),
        ({"video": "v.mp4", "question": []}, "has 0 characters"),
        ({"videos": "videos", "question": "Why?"}, "Give either"),
        ({"videos": "videos", "questions": "q.json"}, "as --output"),
        ({"videos": "videos", "questions": "q.json", "output": "./q.json"}, "Give a new file"),
        ({"video": "v.mp4", "question": "Why?", "output": "a", "report": "a"}, "Give a new file"),
        ({"video": "v.mp4", "question": "Why?", "report": "videos"}, "it is a folder"),
        ({"video": "v.mp4", "question": "Why?", "output": "videos/plain.mp4/a"}, "Not a directory"),
        ({"video": "v.mp4", "question": "Why?", "workdir": "w", "model": "m"}, "not both"),
        ({"video": "v.mp4", "question": "Why?", "workdir": "w", "channel": "track"}, "only the"),
        ({"video": "v.mp4", "question": " "}, "has 0 characters"),
        ({"video": "v.mp4", "question": "Why?"}, "no video file"),
    ],
)
def test_wrong_flags_are_refused_before_a_model_is_loaded(videos, monkeypatch, flags, message):
    monkeypatch.chdir(videos.parent)
    monkeypatch.setattr(command, "_opened", None)
    with pytest.raises(InputError, match=message):
        api.ask(**flags)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_the_report_keeps_text_as_text_and_plays_the_video(tiny, videos, tmp_path, monkeypatch):
    reading = made_up.reading([(HOSTILE, 0, 0.4, 8, 12, 3)], 0.4)
    monkeypatch.setattr(answers, "read_video", lambda path, language: reading)
    monkeypatch.setattr(report, "MOST_QUESTIONS", 2)
    questions = write_questions(tmp_path / "q.json", ["plain"] * 3, f"Why {HOSTILE}?")
    paths = {"output": tmp_path / "a.json", "report": tmp_path / "a.html"}
    api.ask(videos=videos, questions=questions, model=str(tiny[0]), **paths)
    page = Page(paths["report"])
    assert HOSTILE in page.texts and page.texts.count(f"Why {HOSTILE}?") == 2
    assert "script" not in dict(page.tags) and "1 more" in "".join(page.texts)
    evidence = json.loads(paths["output"].read_text())[0]["evidence"]
    sources = [tag["src"].partition(";")[0] for _, tag in page.tags if "src" in tag]
    assert sources == ["data:image/jpeg", f"videos/plain.mp4#t={evidence['time_s']:.2f}"] * 2
    assert [tag.get("class") for _, tag in page.tags].count("places") == 2  # or they overlap
    left = evidence["box"][0]
    box = next(tag for _, tag in page.tags if tag.get("class") == "box")
    assert box["style"].startswith(f"left: {100 * left / reading.width:.2f}%")


def test_a_trained_runs_evidence_is_the_words_that_it_copied():
    reading = made_up.reading([("Exit", 0, 1), ("Gate 12", 2, 3, 100, 50, 20)])
    prediction = {"answer": "gate 12", "confidence": 0.75, "sources": [{"track": n} for n in "12"]}
    evidence = {"time_s": 2, "frame": 10, "box": [100, 50, 166, 70], "channel": "screen"}
    part = {"answer": "gate 12", "evidence": evidence}
    assert model._placed(prediction, reading).to_json() == part | {
        "confidence": 0.75,
        "parts": [part],
    }


def test_a_folder_of_pictures_is_a_folder_of_videos(tiny, tmp_path):
    for name, size in (("a.jpg", (64, 48)), ("b.png", (30, 40))):
        Image.new("RGB", size).save(tmp_path / name)
    questions, output = write_questions(tmp_path / "q.json", ["b", "a"]), tmp_path / "a.json"
    api.ask(
        videos=tmp_path,
        questions=questions,
        output=output,
        model=str(tiny[0]),
        report=tmp_path / "a.html",
    )
    boxes = [row["evidence"]["box"] for row in json.loads(output.read_text())]
    assert boxes == [[0, 0, 30, 40], [0, 0, 64, 48]]
    assert "video" not in dict(Page(tmp_path / "a.html").tags)
