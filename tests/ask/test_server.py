"""`ask --server`, against a made-up server on loopback."""

import http.server
import json
import socket
import threading
import time

import pytest

from tests.ask import made_up
from tests.ask.test_zero_shot import TALK
from videotext import api, cli
from videotext.errors import InputError
from vitevqa_jax.ask import answers
from vitevqa_jax.ask.zero_shot import model, server

QUESTION = "How much is the compost?"


def completion(text, end="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": end}]}


def refusal(status, message):
    return status, {"error": {"message": message}}


def pictures_in(request):
    return json.dumps(request).count("data:image/jpeg;base64,")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], request))
        status, reply = self.server.replies(request)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sesame")
    monkeypatch.setattr(answers, "read_video", lambda path, language: made_up.reading(TALK))
    monkeypatch.setattr(model, "TextModels", lambda: None)
    monkeypatch.setattr(server, "RETRIES", 0)
    made_up.write_video(tmp_path / "a.mp4")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        threading.Thread(target=made.serve_forever, args=[0.01], daemon=True).start()
        made.seen, made.url = [], f"http://127.0.0.1:{made.server_port}"
        made.ask = lambda asked=QUESTION: api.ask("a.mp4", asked, server=made.url, model="large")
        yield made
        made.shutdown()


@pytest.mark.parametrize("path", ["", "/v1", "/v1/"])
def test_it_gets_the_evidence_and_its_reply_is_placed(remote, capsys, path):
    remote.replies = lambda _: completion("<think>Seeds cost less.</think>\n**$7.25**.")
    cli.main(
        [
            "ask",
            "--video=a.mp4",
            f"--question={QUESTION}",
            f"--server={remote.url}{path}",
            "--model=large",
        ]
    )
    found = json.loads(capsys.readouterr().out)
    assert (found["answer"], found["evidence"]["box"]) == ("$7.25", [214, 150, 289, 180])
    [(place, key, request)] = remote.seen
    assert (place, key, request["model"]) == ("/v1/chat/completions", "Bearer sesame", "large")
    text = request["messages"][0]["content"][-1]["text"]
    assert "[0:05] Screen: Compost $7.25" in text and QUESTION in text and pictures_in(request) == 4


def test_nothing_is_sent_without_the_flag(remote, tiny, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", remote.url)
    assert "answer" in api.ask("a.mp4", QUESTION, model=str(tiny[0])) and not remote.seen


@pytest.mark.parametrize(
    "reply",
    [
        completion("Unanswerable."),
        completion("I'm sorry, but I can't help with compost."),
        completion(None),
        completion("$7.25", "content_filter"),
        completion("$19.99"),
    ],
)
def test_a_refusal_or_an_invention_is_no_answer(remote, reply):
    remote.replies = lambda _: reply
    assert remote.ask()["answer"] == ""


@pytest.mark.parametrize(
    ("most", "status", "message"),
    [
        (0, 400, "large is not a multimodal model"),
        (0, 500, "image input is not supported - hint: you may need to provide the mmproj"),
        (1, 400, "At most 1 image(s) may be provided in one prompt."),
        (2, 400, "the request exceeds the available context size"),
        (0, 400, "This model's maximum context length is 512 tokens."),
        (1, 413, ""),
    ],
)
def test_it_sends_less_until_the_server_takes_it(remote, most, status, message):
    remote.replies = lambda x: (
        refusal(status, message) if pictures_in(x) > most else completion("$7.25")
    )
    assert [one["answer"] for one in remote.ask([QUESTION, "Price?"])] == ["$7.25"] * 2
    counts = [pictures_in(request) for *_, request in remote.seen]
    assert counts[0] == 4 and counts[-2:] == [most] * 2 and counts.count(most) == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (refusal(401, "Incorrect key: sesame"), "Incorrect key: OPENAI_API_KEY"),
        (refusal(404, "no model large"), "no model large"),
        (refusal(500, "out of memory"), "out of memory"),
        (refusal(400, "context is too long"), "context is too long"),
        ((200, b"<html>"), "no chat completion"),
        ((200, {"choices": []}), "no chat completion"),
        (completion("<think>Well,", "length"), "gave no answer"),
    ],
)
def test_a_fault_is_named(remote, reply, message):
    remote.replies = lambda _: reply
    with pytest.raises(InputError, match=message):
        remote.ask()


def test_a_fault_of_the_server_stops_a_folder(remote, tmp_path):
    made_up.write_video(tmp_path / "b.mp4", 7)
    (tmp_path / "q.csv").write_text("video_id,question\na,Why?\nb,Why?\n")
    remote.replies = lambda _: refusal(404, "no model large")
    with pytest.raises(InputError, match=r"^The server"):
        api.ask(videos=".", questions="q.csv", output="a.json", server=remote.url, model="large")
    assert len(remote.seen) == 1


def test_only_a_model_that_thinks_may_write_at_length(remote):
    short, long = completion("<think>Well,", "length"), completion("<think>Well.</think>$7.25")
    remote.replies = lambda request: short if request["max_tokens"] < 1000 else long
    assert [row["answer"] for row in remote.ask([QUESTION, "And the compost?"])] == ["$7.25"] * 2
    assert [request["max_tokens"] for *_, request in remote.seen] == [256, 2048, 2048]


def test_a_slow_server_is_given_up(remote, monkeypatch):
    monkeypatch.setattr(server, "TIMEOUT_S", 0.2)
    remote.replies = lambda _: time.sleep(0.5) or completion("$7.25")
    with pytest.raises(InputError, match="timed out"):
        remote.ask()


def test_a_server_that_is_down_is_named_before_a_video_is_read(remote, monkeypatch):
    monkeypatch.setattr(answers, "read_video", None)
    with socket.socket() as deaf, pytest.raises(InputError, match="Connection error"):
        deaf.bind(("127.0.0.1", 0))
        api.ask("a.mp4", QUESTION, server=f"http://127.0.0.1:{deaf.getsockname()[1]}", model="x")
    for flags in ({"server": "localhost:1", "model": "x"}, {"server": remote.url}):
        with pytest.raises(InputError, match="--server"):
            api.ask("a.mp4", QUESTION, **flags)
