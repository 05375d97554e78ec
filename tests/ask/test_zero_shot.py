"""Choosing evidence and tying a reply to it, with a stand-in for the reader."""

import math
import random
import types

import pytest
from PIL import Image

from tests.ask import made_up
from vitevqa_jax.ask import answers
from vitevqa_jax.ask.zero_shot import cues, local, model, ranking, transcript, words
from vitevqa_jax.speech import transcripts

TALK = [
    ("Channel 9", 0, 8, 560, 335, 14),
    ("Growing Tomatoes", 0, 2, 100, 100, 44),
    ("Seeds $2.50", 2, 5, 100, 150, 30),
    ("Compost $7.25", 5, 8, 100, 150, 30),
]
SAID = [transcripts.Transcript("track", "en", (transcripts.line("Water them daily.", 1, 6.2, 7),))]
ENDS = "first", "last"
STAND_IN = types.SimpleNamespace(name="stand-in", trusts_pictures=False)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return made_up.write_video(tmp_path_factory.mktemp("video") / "grey.mp4")


@pytest.fixture
def evidence(video, monkeypatch):
    def make(lines, question, said=()):
        monkeypatch.setattr(answers, "read_video", lambda path, language: made_up.reading(lines))
        monkeypatch.setattr(model, "_local", lambda *_: STAND_IN)
        answerer = model.Answerer("quick", transcripts=lambda video: said)
        return answerer, answerer.evidence(answerer.clip(video), question)

    return make


@pytest.fixture
def tie(evidence):
    def run(lines, question, reply, said=(), guess=False, stands=True):
        answerer, found = evidence(lines, question, said)
        return answerer.checked([model.Reply(found, reply, 0.9, stands)], guess)

    return run


def places(answer):
    return [(one.text, one.channel, int(one.time_s)) for one in answer.each_part]


def test_an_answer_is_placed_where_the_ocr_read_it(tie):
    answer = tie(TALK, "How much is the compost?", "7.25")
    assert places(answer) == [("7.25", "screen", 6)] and answer.box == (214, 150, 289, 180)
    [part] = answer.to_json()["parts"]
    assert part == {"answer": "7.25", "evidence": answer.to_json()["evidence"]}


@pytest.mark.parametrize(
    "reply",
    [
        "seeds, compost, and water, spades",
        "They are:\n1. seeds\n2. compost\n3. water\n4. spades\n5. Seeds",
        "- seeds\n- compost\n- water",
        "- Screen: seeds\n- Screen: compost\n- Speech: water",
        "seeds and compost and water",
        "The things that you need are seeds, compost, and water.",
    ],
)
def test_each_item_of_a_list_has_its_place_or_is_left_out(tie, reply):
    answer = tie(TALK, "List what I need", reply, SAID)
    assert answer.text == "seeds, compost, water" and answer.time_s == 3
    assert places(answer) == [
        ("seeds", "screen", 3),
        ("compost", "screen", 6),
        ("water", "track", 6),
    ]


def test_a_summary_loses_a_sentence_that_nothing_supports(tie):
    kept = "The video is about growing tomatoes from seeds."
    assert tie(TALK, "Summarise it", f"{kept} It was filmed in Paris by Anna.").text == kept


def test_a_time_is_that_of_the_first_line_on_the_subject(evidence):
    answerer, found = evidence(TALK, "When does he talk about watering?", SAID)
    [reply] = local._moment(found)
    assert places(answerer.checked([model.Reply(found, reply, 0.9, True)], False)) == [
        ("0:06", "track", 6)
    ]
    _, unrelated = evidence(TALK, "When does the proof start?")
    unrelated.nearness = dict.fromkeys(unrelated.nearness, 0.2)
    assert not local._moment(unrelated)


@pytest.mark.parametrize(("reply", "kept"), [("At 0:05.", "0:05"), ("1:05", ""), ("x = 2", "")])
def test_a_time_is_kept_only_if_it_is_in_the_video(tie, reply, kept):
    assert tie(TALK, "When does the compost appear?", reply).text == kept


@pytest.mark.parametrize("date", ["March 5", "5 March", "tomorrow", "6 pm"])
def test_when_may_mean_a_date_that_is_shown(evidence, date):
    lines = [("Sale ends", 2, 4), (date, 2, 4, 100, 190, 30)]
    assert evidence(lines, "When does the sale end?")[1].asked.kind == "short"
    assert evidence(lines, "When does the sale notice appear?")[1].asked.kind == "time"


@pytest.mark.parametrize("question", ["What day is it?", "What colour is it?", "Is it raining?"])
def test_a_blank_screen_supports_nothing(tie, question):
    withheld = tie([], question, "Monday")
    assert (withheld.text, withheld.confidence, withheld.to_json()["parts"]) == ("", 0, [])
    assert tie([], question, "Monday", guess=True).text == "Monday"


@pytest.mark.parametrize("reply", ["7.52", "Compost $8", "Paris", "The compost is free"])
def test_another_number_or_word_is_withheld(tie, reply):
    assert tie(TALK, "How much is the compost?", reply).text == ""


def test_a_colour_needs_only_a_picture(evidence):
    answerer, found = evidence(TALK, "What colour is the compost?")
    found.clip.frame = lambda time_s: (30, time_s, Image.linear_gradient("L").resize(made_up.SIZE))
    answer = answerer.checked([model.Reply(found, "brown", 0.9, True)], False)
    assert places(answer) == [("brown", "screen", 6)] and answer.box == (0, 0, *made_up.SIZE)


@pytest.mark.parametrize(("of_none", "given"), [(1.9, "7.25"), (2.1, "")])
def test_a_reply_is_withheld_if_no_answer_is_likelier(evidence, monkeypatch, of_none, given):
    answerer, found = evidence(TALK, "How much is the compost?")
    answerer.ranker = ranking.Ranker({}, {"backing": 1}, {"chance among the finalists": 1})
    backed = {"2.50": {"backing": 1}, "7.25": {"backing": 2}, "": {"backing": of_none}}
    monkeypatch.setattr(STAND_IN, "replies", lambda _: backed, raising=False)
    said = answerer.replies(found.clip, "How much is the compost?")
    answer, guess = (answerer.checked(said, guess) for guess in (False, True))
    chance = 1 / (1 + math.exp(-1) + math.exp(of_none - 2))
    assert (answer.text, guess.text) == (given, "7.25")
    assert answer.confidence == pytest.approx(1 / (1 + math.exp(-chance)))


@pytest.mark.parametrize(
    ("reply", "declines"),
    [
        ("Unknown.", True),
        ("In the video, the authors are not mentioned.", True),
        ("The video does not explicitly specify a price.", True),
        ("Unknown error", False),
        ("I don't know.", True),
        ("I'm unable to tell", True),
        ("Answer: Unanswerable", True),
        ("The video doesn't provide that information", True),
        ("No, Python is not mentioned.", False),
        ("Error: target is not specified", False),
        ("I Can't Believe It's Not Butter", False),
        ("Do not enter", False),
        ("It is about tea. Its price is not mentioned.", False),
    ],
)
def test_a_model_may_decline(reply, declines):
    assert words.declines(reply) == declines


@pytest.mark.parametrize(
    ("question", "halves"),
    [
        ("Who speaks, and what is the topic?", ["Who speaks?", "what is the topic?"]),
        ("Who speaks? When does the quiz start?", ["Who speaks?", "When does the quiz start?"]),
        ("Who is the first and the last guest?", [f"Who is the {x} guest?" for x in ENDS]),
        ("What is the first word and the last?", [f"What is the {x} word?" for x in ENDS]),
        ("What are the first and last titles?", [f"What is the {x} titles?" for x in ENDS]),
        ("Who wrote it, and when?", []),
        ("What is in the first row and last column of the table?", []),
        ("What is the sum of the first and second numbers?", []),
        ("What appears when he starts the server and it stops?", []),
        ("What does he type before saving and closing the file?", []),
        ("Which city and which country is he from?", []),
        ("Does he say what a tensor is and how to make one?", []),
        ("What is the book, and who wrote it?", []),
        ("What are her first and last names?", []),
        ("Are the first and last slides blue?", []),
        ("What shows between the first and second goal?", []),
        ('What follows "Who and what we are"?', []),
        ("What colour is the Before and After sign?", []),
    ],
)
def test_two_questions_in_one(question, halves):
    assert cues.halves(question) == halves


@pytest.mark.parametrize(
    ("second", "parts", "confidence"),
    [("7.25", ["2.50", "7.25"], 0.25), ("9.99", ["2.50"], 0), ("2.50", ["2.50"] * 2, 0.25)],
)
def test_each_half_is_a_part(evidence, monkeypatch, second, parts, confidence):
    answerer, found = evidence(TALK, "Why?")
    answerer.ranker = ranking.Ranker({}, {}, {})
    said = {"What is the first price?": "2.50", "What is the last price?": second}
    monkeypatch.setattr(STAND_IN, "replies", lambda x: {said[x.asked.question]: {}}, raising=False)
    [answer] = answerer.answer_all(found.clip.path, ["What is the first\xa0and  last price?"])
    assert places(answer) == [(text, "screen", {"2.50": 3, "7.25": 6}[text]) for text in parts]
    assert (answer.text, answer.confidence) == (", ".join(parts), confidence)


@pytest.mark.parametrize(
    ("question", "kind", "found"),
    [
        ("What is sold on First Avenue?", "short", set()),
        ("what is the last price", "short", {"late", "number"}),
        ("Is the sign red or blue?", "short", {"choice"}),
        ("Can you tell me who won?", "short", set()),
        ("When was this filmed?", "short", set()),
        ("What are the words on the door?", "short", {"whole"}),
        ("What is this sign for?", "short", set()),
        ("What does it become?", "short", set()),
        ("When he stops, what does the board say?", "short", {"late", "whole"}),
        ("Can you see a dog?", "yes or no", set()),
        ("Can you list the topics?", "list", set()),
        ("What is the total in the order summary?", "short", set()),
        ("Give me a summary", "summary", set()),
        ("Can you sum it up?", "summary", set()),
        ("Who are the two speakers?", "list", set()),
        ("When does the proof start?", "time", {"early"}),
        ("What's this talk about?", "summary", set()),
    ],
)
def test_cues(question, kind, found):
    asked = cues.parse(question)
    assert (asked.kind, asked.cues) == (kind, found)


KINDS = {
    "short": "What news channel is this? What causes the error? Which species is on the sign? "
    "What brand are the shoes? When do you use a hash map? What does the boys' sign say?",
    "list": "Name three advantages? Which GPUs are compared? What are its advantages? "
    "Which functions are called? Which tools does he use?",
    "time": "When is the demo? When did the demo start? Where does he talk about recursion? "
    "Which part of the video covers sorting?",
    "summary": "What is he talking about? What is the tutorial about? Tell me about this video? "
    "Can you describe the video? What's happening in this video?",
    "yes or no": "Is there a summary slide? Does the speaker summarize the results?",
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds(kind):
    assert [one for one in KINDS[kind].split("? ") if cues.parse(one).kind != kind] == []


@pytest.mark.parametrize(
    "text", [".gitignore", "*.py", ":wq", "git add .", "../data", "1. FC Köln"]
)
def test_marks_that_belong_to_an_answer_stay(tie, text):
    assert tie([(text, 0, 8)], "What is typed?", text).text == text


def test_items_that_differ_in_their_marks_all_stay(tie):
    assert tie([("C C++ C#", 0, 8)], "List them", "C, C++, C#, c.").text == "C, C++, C#"


@pytest.mark.parametrize("question", ["Summarise it in two or three words", "List tools or seeds"])
def test_a_picture_does_not_vouch_for_a_list_or_a_summary(evidence, question):
    answerer, found = evidence(TALK, question)
    found.clip.frame = lambda time_s: (30, time_s, Image.linear_gradient("L"))
    assert not answerer.checked([model.Reply(found, "Paris", 0.9, True)], False).text


def test_a_list_that_nothing_bears_out_is_asked_again_as_one_thing(evidence, monkeypatch):
    answerer, found = evidence(TALK, "Why?")
    said = {"list": {"pink, grey": {}}, "short": {"red and green": {}}}
    monkeypatch.setattr(STAND_IN, "replies", lambda x: said[x.asked.kind], raising=False)
    [reply] = answerer.replies(found.clip, "What are the colours of the logo?")
    assert reply.text == "red and green" and reply.evidence.asked.is_about_looks


@pytest.mark.parametrize(
    ("question", "times"),
    [
        ("When does the last seeds price start?", ["0:02"]),
        ("When do the seeds disappear?", ["0:04"]),
        ("When does he sow the pumpkin seeds outdoors?", []),
    ],
)
def test_a_time_is_an_end_only_if_that_is_asked_for(evidence, question, times):
    assert [*local._moment(evidence(TALK, question)[1])] == times


@pytest.mark.parametrize("name", model.RECIPES)
def test_each_local_ranker_can_give_no_answer(name):
    assert "is no answer" in ranking.Ranker.named(name).finalists


def test_the_transcript_has_each_line_once_in_order(evidence):
    lines = evidence(TALK, "Why?", SAID)[1].clip.lines
    assert "".join(transcript.written(lines, timed=True)).splitlines()[1:] == [
        "[0:00] Screen: Growing Tomatoes; Channel 9",
        "[0:02] Screen: Seeds $2.50",
        "[0:05] Screen: Compost $7.25",
        "[0:06] Speech: Water them daily.",
    ]
    assert transcript.clock(3725.9) == "1:02:05"


def test_a_line_that_comes_back_or_shows_twice_is_kept_and_so_is_a_like_number(evidence):
    shown = [("OPEN", 0, 2), ("CLOSED", 2, 4), ("OPEN", 4, 5), ("1.5", 5, 6)]
    rows = [(*one, 100, 100, 30) for one in shown] + [("15", 6, 7, 400, 250, 30)]
    rows += [("$3", 7, 8, 100, y, 30) for y in (50, 200)]
    assert [line.text for line in evidence(rows, "Why?")[1].clip.lines] == [row[0] for row in rows]
    assert not words.holds("2.5", "25") and words.holds("080mph", "80")


def test_a_long_transcript_keeps_what_the_question_mentions(evidence):
    lines = [(f"item{n} costs {n}", n % 8, n % 8 + 1, 10, 9 * (n // 8), 7) for n in range(300)]
    _, found = evidence([*lines, ("Zebra costs 4321", 4, 5, 400, 100, 7)], "How much is the zebra?")
    excerpt = [line.text for line in found.lines(50)]
    assert "Zebra costs 4321" in excerpt and len(excerpt) < 20
    whole, close_up = found.views(2)
    assert 4 <= whole.time_s == close_up.time_s < 5 and close_up.crop[0] < 400 < close_up.crop[2]


def test_a_summary_reads_speech_from_all_over_before_an_editors_clutter(evidence):
    clutter = [(f"main{n}.ts", n % 8, n % 8 + 1, 10, 9 * (n // 8), 7) for n in range(300)]
    said = [
        transcripts.line(f"Now we come to step {n}", 1, n / 10, n / 10 + 0.1) for n in range(80)
    ]
    talk = [transcripts.Transcript("speech", "en", tuple(said))]
    excerpt = evidence(clutter, "Summarise it", talk)[1].lines(150)
    assert not any(line.is_shown for line in excerpt)
    assert {int(line.track.start_s) // 2 for line in excerpt} == {0, 1, 2, 3}


def test_any_reply_to_any_question_gets_evidence_in_the_video(tie):
    rng = random.Random(0)
    pool = [
        "first",
        "after",
        "or",
        "is",
        "7",
        "080mph",
        "a:b",
        "é",
        "好",
        "!",
        '"',
        "Exit",
        ";",
        ",",
        "0:03",
        "list",
        "summary",
        "when",
        "does",
    ]

    def phrase():
        return " ".join(rng.choices(pool, k=rng.randint(1, 5)))

    for _ in range(60):
        starts = [rng.randrange(7) for _ in range(rng.randrange(6))]
        lines = [(phrase(), s, s + 1, rng.randrange(300), rng.randrange(300), 20) for s in starts]
        answer = tie(lines, phrase(), phrase(), rng.choice([(), SAID]), rng.random() < 0.5)
        for one in (answer, *answer.parts):
            left, top, right, bottom = one.box
            assert 0 <= one.time_s < 8 and 0 <= left < right <= 640 and 0 <= top < bottom <= 360
