"""The first release's rules, with a stand-in for the model that has no opinion."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.ask import made_up
from videotext.compat.rules import colours, intent, model
from videotext.io.video import frames_at
from vitevqa_jax.ask import pictures
from vitevqa_jax.ask.zero_shot import scenes

TALK = [
    ("Channel 9", 0, 8, 560, 335, 14),
    ("Growing Tomatoes", 0, 2, 100, 100, 44),
    ("Ana Ruiz", 0, 2, 100, 190, 22),
    ("Supplies", 2, 4, 60, 30, 40),
    ("• Clay pots", 2, 4, 80, 120, 22),
    ("• Rich soil", 2, 4, 80, 165, 22),
    ("• Bamboo canes", 2, 4, 80, 210, 22),
    ("Seeds $2.50", 4, 5, 100, 150, 30),
    ("Compost $7.25", 5, 6, 100, 150, 30),
    ("Happy planting", 6, 8, 100, 150, 36),
]


class Indifferent:
    """Always gives the same reply, and finds all answers equally likely."""

    def __init__(self, says=""):
        self.says, self.sizes = says, []

    def reply(self, shown, question):
        self.sizes.append(shown[0].size)
        return self.says

    def scores(self, shown, question, answers):
        return [0.0 if answer == self.says else -5.0 for answer in answers]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return made_up.write_video(tmp_path_factory.mktemp("video") / "grey.mp4")


@pytest.fixture
def ask(video, monkeypatch):
    def run(lines, question, viewer=None):
        monkeypatch.setattr(model, "read_video", lambda path: made_up.reading(lines))
        monkeypatch.setattr(model, "Chat", lambda model, bfloat16: None)
        monkeypatch.setattr(pictures, "Viewer", lambda chat: viewer or Indifferent())
        [answer] = model.Answerer().answer(video, [question])
        return answer

    return run


@pytest.mark.parametrize(
    ("question", "expected", "start_s", "end_s"),
    [
        ("What is the title of the first slide?", "Growing Tomatoes", 0, 2),
        ("What is the heading of the second slide?", "Supplies", 2, 4),
        ("What is the last text to appear?", "Happy planting", 6, 8),
        ("What is the first price?", "$2.50", 4, 5),
        ("What is the last price?", "$7.25", 5, 6),
        ("What text comes after 'Compost'?", "Happy planting", 6, 8),
        ("What does it say just before Compost appears?", "Seeds $2.50", 4, 5),
        ("What is written at 7 seconds?", "Happy planting", 6, 8),
        ("Which word follows Bamboo?", "canes", 2, 4),
        ("What is the second bullet point?", "Rich soil", 2, 4),
        ("What is written below Growing Tomatoes?", "Ana Ruiz", 0, 2),
        ("What text is in the bottom right corner?", "Channel 9", 0, 8),
        ("How many bullet points are there?", "3", 2, 4),
        ("Does the word compost appear?", "yes", 5, 6),
        ("Does the word cucumber appear?", "no", 0, 8),
        ("Does Supplies appear before Seeds?", "yes", 2, 4),
        ("Does Supplies appear after Seeds?", "no", 2, 4),
        ("Which comes first, Compost or Seeds?", "Seeds", 4, 5),
        ("In which corner is 'Channel 9'?", "bottom right", 0, 8),
        ("When does the word Happy first appear?", "6 seconds", 6, 8),
    ],
)
def test_time_and_layout_settle_a_question(ask, question, expected, start_s, end_s):
    answer = ask(TALK, question)
    assert answer.text == expected
    assert start_s <= answer.time_s < end_s and answer.frame == round(answer.time_s * made_up.FPS)


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("What is the name of the shop or restaurant?", "Cafe Roma"),
        ("Is the text red?", "yes"),
        ("Is the text in English?", "yes"),
        ("Is Cafe Roma shut?", "no"),
        ("Does the sign say what a latte costs?", "yes"),
        ("How many points do the Lakers have?", "98"),
        ("Can you give me the address?", "12 Baker Street"),
        ("Where is Cafe Roma located?", "12 Baker Street"),
    ],
)
def test_a_lookalike_of_a_cue_does_not_overrule_the_model(ask, question, reply):
    texts = ("Cafe Roma", "12 Baker Street", "Lakers 98")
    lines = [(text, 0, 8, 60, 60 + 90 * row, 30) for row, text in enumerate(texts)]
    assert ask(lines, question, Indifferent(reply)).text == reply


def test_a_slide_counts_though_it_is_brief_or_repeats_words(ask):
    lines = [
        ("Goals and plans", 0, 0.8, 60, 30, 40),
        ("Plans", 0.8, 8, 60, 200, 40),
    ]
    assert ask(lines, "What does the first slide say?").text == "Goals and plans"
    assert ask(lines, "What does the second slide say?").text == "Plans"


def test_a_value_goes_with_the_name_that_it_is_beside(ask):
    lines = [("Leeds 40 km", 0, 8, 60, 60, 30), ("York 65 km", 0, 8, 60, 200, 30)]
    assert ask(lines, "How far is York?", Indifferent("40 km")).text == "65 km"


def test_a_misspelt_reply_is_corrected_and_placed(ask):
    answer = ask(TALK[:3], "Who is speaking?", Indifferent("Anna Ruis"))
    assert (answer.text, answer.box) == ("Ana Ruiz", pytest.approx((100, 190, 183.6, 212)))


def test_where_the_ocr_read_nothing_the_model_is_believed(ask):
    assert ask([], "What does the sign say?", Indifferent("Taxi")).text == "Taxi"


def test_small_text_is_enlarged_and_large_text_is_not(ask):
    small, large = Indifferent(), Indifferent()
    ask([("Gate 12", 0, 8, 500, 20, 8)], "Which gate is it?", small)
    ask([("Gate 12", 0, 8, 300, 20, 40)], "Which gate is it?", large)
    assert small.sizes == [made_up.SIZE, (128, 128)] and large.sizes == [made_up.SIZE]


def test_any_question_about_any_text_gets_an_answer_with_evidence(ask):
    rng = random.Random(0)
    words = """
        what is does how many the first last second word letter line bullet slide after before when
        under left of right top red colour title or , ? " ( [ \\ İ 3 seconds at end price times
        Seeds Ruiz 東京 where corner appear
    """
    openings = ["", "What is", "What colour is", "How many", "Is", "Where is", "Which word"]
    for _ in range(60):
        lines = rng.sample([*TALK, ("• - •", 1, 3), ("東京", 0, 0.2)], rng.randint(0, 6))
        question = " ".join(
            [rng.choice(openings), *rng.choices(words.split(), k=rng.randint(1, 7))]
        )
        answer = ask(lines, question, Indifferent(rng.choice(["", "(", "Rich", "7"])))
        left, top, right, bottom = answer.box
        assert 0 <= left < right <= 640 and 0 <= top < bottom <= 360, question
        assert 0 <= answer.confidence <= 1 and 0 <= answer.time_s < 8, question


def test_every_word_is_in_a_scene_and_text_shown_together_shares_one():
    reading = made_up.reading(TALK)
    found = scenes.Timeline(reading).scenes
    assert len(found) == 5
    assert {word.number for one in found for word in one.words} == set(range(len(reading.tracks)))


def test_text_in_a_question_is_not_taken_for_a_cue():
    for question in ("How far is First Avenue?", 'Who wrote "the last word on top"?'):
        asked = intent.parse(question)
        assert (asked.order, asked.item, asked.direction) == (None, None, None)
        assert asked.request == question
    assert intent.parse("At the end, who has won?").request == "Who has won?"


def test_frames_are_those_on_show_at_each_time(video):
    found = {time_s: frame.rgb().mean() for time_s, frame in frames_at(video, [99, 0, 1.1])}
    np.testing.assert_allclose([found[0], found[1.1], found[99]], [0, 4 * 5, 4 * 39], atol=1.5)


@pytest.mark.parametrize(
    ("ink", "ground"), [("red", "white"), ("white", "green"), ("yellow", "blue")]
)
def test_colours_are_named(ink, ground):
    picture = Image.new("RGB", (90, 40), ground)
    ImageDraw.Draw(picture).text((8, 4), "EXIT", ink, font_size=28)
    assert colours.ink_and_ground(picture, (4, 2, 76, 38)) == (ink, ground)
