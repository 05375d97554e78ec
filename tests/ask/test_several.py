"""Several questions about one video."""

import json
import shutil

import numpy as np
import pytest

from tests.ask import made_up
from videotext import api, cli
from videotext.errors import InputError
from vitevqa_jax.ask import ask as command
from vitevqa_jax.ask.answers import Answer

ASKED = ["Which café, and where?", "How much?"]


class Echo:
    name = identity = "echo"
    stops_at = None

    def __init__(self, *_):
        pass

    def answer_all(self, video, questions):
        for question in questions:
            if question == self.stops_at:
                raise KeyboardInterrupt
            self.asked.append(question)
            yield Answer(question.upper(), 0.5, 0, (0, 0, np.float32(1), 1), 3)


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_opened", Echo)
    monkeypatch.setattr(Echo, "asked", [], raising=False)
    monkeypatch.chdir(tmp_path)
    made_up.write_video(tmp_path / "Town [abc].mp4", 0.2, (64, 48))


def ask(capsys, *flags):
    cli.main(["ask", "--video=Town [abc].mp4", "--workdir=run", *flags])
    out, err = capsys.readouterr()
    return json.loads(out), err


def pairs(rows):
    return [(row["question"], row["answer"]) for row in rows]


def test_each_question_stands_beside_its_answer_and_one_alone_keeps_its_keys(capsys, tmp_path):
    rows, _ = ask(capsys, *(f"--question={text}" for text in ASKED * 2), "--output=a.json")
    assert pairs(rows) == [(text, text.upper()) for text in ASKED * 2]
    assert json.loads((tmp_path / "a.json").read_text()) == rows
    assert list(ask(capsys, "--question=Why?")[0]) == ["answer", "confidence", "evidence", "parts"]
    assert pairs(api.ask("Town [abc].mp4", ["Why?"], workdir="run")) == [("Why?", "WHY?")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "{}\r\n\r\n{}"),
        ("q.csv", 'question\n"{}"\n{}\n'),
        ("q.csv", "video_id;question\nabc;{}\nTown [abc].mp4;{}\n"),
        ("q.jsonl", '{{"question": "{}"}}\n{{"question": "{}"}}\n'),
    ],
)
def test_a_file_of_questions_needs_no_ids(name, content, capsys, tmp_path):
    (tmp_path / name).write_bytes(content.format(*ASKED).encode("cp850"))
    rows, _ = ask(capsys, f"--questions={name}", "--encoding=cp850")
    assert pairs(rows) == [(text, text.upper()) for text in ASKED]
    assert [row["question_id"] for row in rows] == [1, 2]


def test_the_same_table_scores_the_answers(capsys, tmp_path):
    (tmp_path / "q.csv").write_bytes("question,answer\nCafé?,café?\nWhy?,no\n".encode("cp850"))
    ask(capsys, "--questions=q.csv", "--encoding=cp850", "--output=a.json")
    cli.main(["score", "--annotations=q.csv", "--predictions=a.json", "--encoding=cp850"])
    scores = json.loads(capsys.readouterr().out)
    assert (scores["accuracy"], scores["examples"], scores["missing"]) == (0.5, 2, [])


def test_questions_about_other_videos_are_not_put_to_this_one(capsys, tmp_path):
    (tmp_path / "q.csv").write_text("video_id,question\nother,Who?\nabc,Why?\n")
    rows, said = ask(capsys, "--questions=q.csv")
    assert pairs(rows) == [("Why?", "WHY?")] and "1 question(s) of q.csv are about other" in said
    with pytest.raises(InputError, match="such as other, but none about new"):
        api.ask("new.mp4", questions="q.csv")


def test_columns_may_have_other_headers(capsys, tmp_path):
    (tmp_path / "q.csv").write_text("Clip,Frage\nother,Wer?\nabc,Wo?\n")
    rows, _ = ask(capsys, "--questions=q.csv", "--column=question=Frage", "--column=video_id=Clip")
    assert pairs(rows) == [("Wo?", "WO?")]


@pytest.mark.parametrize("flag", ["output", "report"])
def test_only_our_own_files_are_written_over(flag, tmp_path):
    (tmp_path / "mine").write_text('[{"question": "Why?", "answer": "my only copy"}]')
    with pytest.raises(InputError, match="--overwrite"):
        api.ask("Town [abc].mp4", "Why?", **{flag: "mine"})
    assert "my only copy" in (tmp_path / "mine").read_text()
    for question in ("Why?", "Who?"):
        api.ask("Town [abc].mp4", question, **{flag: "ours"})
    written = (tmp_path / "ours").read_text()
    assert "WHO?" in written
    (tmp_path / "ours").write_text(written.replace("WHO?", "corrected"))
    with pytest.raises(InputError, match="--overwrite"):
        api.ask("Town [abc].mp4", "Who?", **{flag: "ours"})
    assert "corrected" in (tmp_path / "ours").read_text()
    api.ask("Town [abc].mp4", "Who?", **{flag: "ours"}, overwrite=True)
    assert (tmp_path / "ours").read_text() == written


@pytest.mark.parametrize("where", [{"video": "Town [abc].mp4"}, {"videos": "."}])
@pytest.mark.parametrize(
    ("change", "again"),
    [("", "cd"), ("question", "xcd"), ("video", "abcd"), ("model", "abcd")],
)
def test_a_stopped_command_goes_on(where, change, again, tmp_path, monkeypatch):
    def run(questions):
        rows = "".join(f"Town [abc],{one}\n" for one in questions)
        (tmp_path / "q.csv").write_text(f"video_id,question\n{rows}")
        Echo.asked.clear()
        api.ask(**where, questions="q.csv", output="a.json")
        return json.loads((tmp_path / "a.json").read_text())

    whole = run("abcd")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Echo, "stops_at", "c")
        run("abcd")
    assert Echo.asked == ["a", "b"]  # a finished command left nothing to reuse
    if change == "video":
        shutil.move(made_up.write_video(tmp_path / "new.mp4", 0.4, (64, 48)), "Town [abc].mp4")
    monkeypatch.setattr(Echo, "identity", "other" if change == "model" else "echo")
    questions = "axcd" if change == "question" else "abcd"
    rows = run(questions)
    assert Echo.asked == list(again)
    assert pairs(rows) == [(one, one.upper()) for one in questions]
    assert change == "question" or json.dumps(rows) == json.dumps(whole)
