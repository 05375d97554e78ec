"""Answering without training, with a stand-in for SmolVLM."""

import random

import pytest

from tests.ask import made_up
from vitevqa_jax.ask import pictures
from vitevqa_jax.ask.zero_shot import cues, model, transcript
from vitevqa_jax.ask.zero_shot.scenes import Timeline

TALK = [
    ("Channel 9", 0, 8, 560, 335, 14),
    ("Growing Tomatoes", 0, 2, 100, 100, 44),
    ("Seeds $2.50", 2, 5, 100, 150, 30),
    ("Compost $7.25", 5, 8, 100, 150, 30),
]


class Viewer:
    """Always gives one reply, which has this log-probability."""

    def __init__(self, says, score=-0.1):
        self.says, self.score = says, score

    def reply(self, shown, question):
        return self.says

    def scores(self, shown, question, answers):
        return [self.score - 8 * (answer != self.says) for answer in answers]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return made_up.write_video(tmp_path_factory.mktemp("video") / "grey.mp4")


@pytest.fixture
def ask(video, monkeypatch):
    def run(lines, question, viewer, name="quick", guess=False):
        monkeypatch.setattr(model, "read_video", lambda path, language: made_up.reading(lines))
        monkeypatch.setattr(model, "Chat", lambda model, bfloat16: None)
        monkeypatch.setattr(pictures, "Viewer", lambda chat: viewer)
        [answer] = model.Answerer(name, guess=guess).answer_all(video, [question])
        return answer

    return run


@pytest.mark.parametrize("name", ["quick", "another/smolvlm"])
def test_an_answer_is_spelt_and_placed_as_the_ocr_read_it(ask, name):
    answer = ask(TALK, "How much is the compost?", Viewer("7.25"), name)
    assert answer.text == "$7.25" and 5 <= answer.time_s < 8
    assert answer.box == (214, 150, 289, 180)


def test_a_doubtful_answer_is_withheld_unless_a_guess_is_wanted(ask):
    question, viewer = "Who is the referee?", Viewer("John", -9)
    guessed = ask([], question, viewer, guess=True)
    assert guessed.text == "John"
    withheld = ask([], question, viewer)
    assert withheld.text == "" and withheld.confidence == guessed.confidence < 0.2


def test_a_question_of_yes_or_no_gets_one_of_them(ask):
    assert ask(TALK, "Is compost sold?", Viewer("yes"), guess=True).text == "yes"
    assert ask(TALK, "Is compost sold?", Viewer("no"), guess=True).text == "no"


@pytest.mark.parametrize(
    ("question", "found", "is_yes_or_no"),
    [
        ("What is sold on First Avenue?", set(), False),
        ("what is the last price", {"late", "number"}, False),
        ("Is the sign red or blue?", {"choice"}, False),
        ("Can you tell me who won?", set(), False),
        ("Do you know what it is?", set(), False),
        ("Can you see a dog?", set(), True),
        ("Does it rain?", set(), True),
    ],
)
def test_cues(question, found, is_yes_or_no):
    asked = cues.parse(question)
    assert (asked.cues, asked.is_yes_or_no) == (found, is_yes_or_no)


def test_the_passage_has_each_line_once_in_order_and_knows_its_words():
    passage = transcript.Passage(transcript.lines_of(Timeline(made_up.reading(TALK))))
    assert passage.text == "Growing Tomatoes; Channel 9. Seeds $2.50. Compost $7.25"
    span, line = passage.at(passage.text.index("$2"), len(passage.text))
    assert (span.text, line.span.text) == ("$2.50", "Seeds $2.50")
    assert [word.track.text for word in span.words] == ["$2.50"]


def test_a_line_that_comes_back_or_shows_twice_is_kept_and_so_is_a_like_number():
    shown = [("OPEN", 0, 2), ("CLOSED", 2, 4), ("OPEN", 4, 5), ("1.5", 5, 6), ("15", 6, 7)]
    rows = [(*one, 100, 100, 30) for one in shown] + [("$3", 7, 8, 100, y, 30) for y in (50, 200)]
    lines = transcript.lines_of(Timeline(made_up.reading(rows)))
    assert [line.span.text for line in lines] == [row[0] for row in rows]
    assert not transcript.is_same("25", "2.5") and not transcript.is_same("10.30am", "10:35am")


def test_a_long_transcript_keeps_what_the_question_mentions(ask):
    lines = [(f"item{n} costs {n}", n % 8, n % 8 + 1, 10, 9 * (n // 8), 7) for n in range(300)]
    lines.append(("Zebra costs 4321", 4, 5, 400, 100, 7))
    assert ask(lines, "How much is the zebra?", Viewer("4321")).text == "4321"


def test_any_question_about_any_text_gets_evidence_in_the_video(ask):
    rng = random.Random(0)
    words = ["first", "after", "or", "is", "7", "080mph", "a:b", "é", "好", "!", '"', "Exit", ";"]

    def phrase():
        return " ".join(rng.choices(words, k=rng.randint(1, 5)))

    for _ in range(60):
        starts = [rng.randrange(7) for _ in range(rng.randrange(6))]
        lines = [(phrase(), s, s + 1, rng.randrange(300), rng.randrange(300), 20) for s in starts]
        viewer = Viewer(rng.choice(["", phrase()]))
        answer = ask(lines, phrase(), viewer, rng.choice(["quick", "other"]), guess=True)
        left, top, right, bottom = answer.box
        assert 0 <= answer.confidence <= 1 and 0 <= answer.time_s < 8
        assert 0 <= left < right <= 640 and 0 <= top < bottom <= 360
