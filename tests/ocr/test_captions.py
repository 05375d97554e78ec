"""Lines joined into captions and slides, and the files that hold them."""

import csv
import dataclasses
import itertools
import json
import random

import pytest

from benchmarks import subtitled_videos, subtitles, text_videos
from benchmarks.subtitled_videos import STYLES, Subtitle
from tests.ask import made_up
from videotext import api
from videotext.errors import InputError
from vitevqa_jax.ocr import Reading, Sighting, Track, reader
from vitevqa_jax.ocr.captions import Caption, captions_of, formats, tickers


def centred(text, start_s, end_s, top=320, height=24):
    words = text.split()
    width = height * (0.5 * sum(map(len, words)) + 0.3 * (len(words) - 1))
    return text, start_s, end_s, 320 - width / 2, top, height


def joined(lines, duration_s=8.0):
    """The captions with their times, and the texts of the background."""
    captions = captions_of(made_up.reading(lines, duration_s))
    front = [
        (c.text, round(c.start_s, 1), round(c.end_s, 1)) for c in captions if not c.is_background
    ]
    return front, [c.text for c in captions if c.is_background]


DIALOGUE = [
    centred("Where is it?", 0, 2),
    centred("Under the bed,", 2, 4, 294),
    centred("I think.", 2.2, 4),
    centred("Thanks.", 5, 8),
]
SAID = [("Where is it?", 0, 2), ("Under the bed,\nI think.", 2, 4), ("Thanks.", 5, 8)]


@pytest.mark.parametrize(
    "other",
    [
        ("NOVA TV", 0, 8, 540, 10, 20),
        ("W", 1.8, 4.3, 260, 252, 40),
        centred("12", 6, 6.2, 294),
        centred("example.org", 0, 8, 345, 20),
    ],
)
def test_a_logo_or_a_scrap_neither_chops_nor_joins_subtitles(other):
    assert joined([*DIALOGUE, other]) == (SAID, [other[0]])


@pytest.mark.parametrize(
    "other",
    [
        ("A sign that goes with the cut", 2, 4, 20, 60, 20),
        centred("A second subtitle", 2, 4, 20),
        ("A sign in the pause", 4.1, 4.9, 20, 60, 24),
        ("EXIT", 0.3, 7.7, 20, 60, 24),
        ("ESTAR BIEN", 5.3, 7.8, 200, 292, 24),
        ("12:41", 2, 3, 5, 322, 20),
        ("OK", 2.5, 3.5, 20, 60, 24),
        ("PULL", 5.5, 7, 20, 60, 10),
        centred("A headline that stays", 1, 7, 266),
        ("15 April 2014", 0.3, 2.3, 400, 306, 28),
        centred("A banner after a cut", 3.7, 4.9, 352),
    ],
)
def test_other_text_that_comes_and_goes_is_a_cue_of_its_own(other):
    front, behind = joined([*DIALOGUE, other])
    assert (sorted(front), behind) == (sorted([*SAID, other[:3]]), [])


def test_a_sign_of_two_sizes_is_whole_and_a_clock_is_a_logo():
    sign = [("RUE", 1, 4.5, 110, 40, 14), ("DE LONDRES", 1, 4.5, 60, 60, 26)]
    clock = [(f"12:0{n}", n, n + 1, 560, 10, 20) for n in range(8)]
    front, behind = joined([*DIALOGUE, *sign, *clock])
    assert front == [SAID[0], ("RUE\nDE LONDRES", 1, 4.5), *SAID[1:]] and len(behind) == 8


def in_turn(texts, seconds, place):
    return [place(text, n * seconds, (n + 1) * seconds) for n, text in enumerate(texts)]


@pytest.mark.parametrize("place", [centred, lambda *line: (*line, 40, 320, 24)])
@pytest.mark.parametrize("seed", range(5))
def test_a_line_that_is_typed_is_one_cue_though_the_next_begins_alike(place, seed):
    rng, texts, stages = random.Random(seed), ["It was a dark night.", "It was raining too!"], []
    for text in texts:
        stages += [text[:end] for end in sorted(rng.sample((2, 4, 5, 6, 10, 12, 16), 4))] + [text]
    front, behind = joined(in_turn(stages, 0.4, place))
    assert ([text for text, *_ in front], behind) == (texts, [])
    assert [one[1:] for one in front] == [
        (0, pytest.approx(2, abs=0.2)),
        (pytest.approx(2, abs=0.2), 4),
    ]


@pytest.mark.parametrize(
    ("texts", "seconds"),
    [
        (["to", "today", "a", "about", "the", "there"], 0.4),
        (["No.", "No, thank you."], 0.6),
        (["Yes", "Yes we can"], 2),
        (["Round 1", "Round 12"], 2),
        (["I think the house", "I think the horse"], 1),
    ],
)
def test_captions_that_only_begin_alike_stay_apart(texts, seconds):
    assert [text for text, *_ in joined(in_turn(texts, seconds, centred))[0]] == texts


def test_a_stressed_word_neither_parts_a_cue_nor_takes_its_spaces():
    lines = in_turn(["SAVESYOU MONEY", "SAVES YOU MONEY", "SAVES YOUMONEY"], 0.4, centred)
    assert joined(lines) == ([("SAVES YOU MONEY", 0, 1.2)], [])


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_each_line_that_rolls_up_is_given_once(rows):
    texts = ["Good evening to you", "The bridge is open", "Yes", "Traffic is moving", "Yes", "Bye"]
    lines = [
        (texts[turn - row], turn, turn + 1, 40, 320 - 28 * row, 24)
        for turn in range(len(texts))
        for row in range(min(rows, turn + 1))
    ]
    assert joined(lines) == ([(text, n, n + 1) for n, text in enumerate(texts)], [])


def test_a_line_of_the_last_slide_in_another_place_is_on_both():
    slides = [["Plan", "buy the seeds", "dig the beds"], ["Done", "dig the beds", "water them"]]
    lines = [
        (text, 4 * number, 4 * number + 4, 40, 40 + 28 * row, 24)
        for number, texts in enumerate(slides)
        for row, text in enumerate(texts)
    ]
    assert [text.splitlines() for text, *_ in joined(lines)[0]] == slides


def test_code_that_scrolls_in_jumps_has_each_line_once_with_its_indentation():
    code = ["class A:", "    def f(self):", "        if self.x:", "            g(self.x)"]
    code += ["        return None", "    def h(self):", "        self.y = 1", "        return None"]
    lines = [
        (
            text.strip(),
            2 * jump,
            2 * jump + 2,
            40 + 9 * (len(text) - len(text.strip())),
            40 + 24 * row,
            20,
        )
        for jump in range(3)
        for row, text in enumerate(code[2 * jump : 2 * jump + 4])
    ]
    front, behind = joined(lines, 6)
    assert ("\n".join(text for text, *_ in front).splitlines(), behind) == (code, [])


@pytest.mark.parametrize("seed", range(8))
def test_each_sentence_of_a_ticker_is_given_once_and_whole(seed):
    rng, style = random.Random(seed), STYLES["broadcast"]
    phrases = [text.rstrip(".!?") for text in subtitled_videos.phrases(rng, 9, style)]
    said = [" ".join(phrases[at : at + 3]) for at in (0, 3, 6)]
    tape, step = " " * 50 + " +++ ".join(said) + " " * 50, rng.randint(3, 9)
    lines = []
    for turn, at in enumerate(range(0, len(tape) - 50, step)):
        if text := (window := tape[at : at + 50]).strip():  # The last letter is cut, and misread.
            text = text[:-1] + "l" if window[-1] != " " else text
            lines.append((text, turn * 0.4, turn * 0.4 + 0.4, 12 * window.index(text[0]), 320, 24))
    front, behind = joined(lines, lines[-1][2] + 1)
    assert ([text for text, *_ in front], behind) == (said, [])
    entries_s = [(tape.index(text) - 50) / step * 0.4 for text in said]
    assert [start_s for _, start_s, _ in front] == pytest.approx(entries_s, abs=0.7)


def test_a_centred_line_that_is_typed_is_no_ticker_though_its_first_words_crawl():
    text = "Is that a well-known place to stay"
    lines = in_turn([text[:end] for end in (7, 13, 19, 25)], 0.3, centred)
    left = centred(text, 0, 0)[3]  # Its first words come to rest, and the others are read again.
    lines += [("Is that a", 1.2, 3, left, 320, 24), (text[10:], 1.2, 1.6, left + 106, 320, 24)]
    sighted = made_up.reading(lines).sighted_lines()
    assert tickers.split_off(sighted, 8) == ([], sighted)


def test_a_ticker_is_spelt_by_most_of_its_readings_and_takes_up_no_sign():
    text, lines = "Ferries sail again from the north pier", [("ROUND 2", 0, 12, 12, 322, 24)]
    tape = " " * 50 + text + " " * 50
    for turn, at in enumerate(range(4, len(tape) - 50, 4)):
        window = tape[at : at + 50].replace("sail", "soil" if turn % 4 == 2 else "sail")
        window = window.replace("pier   ", "pier 10") if turn == 14 else window
        left = 110 + 12 * window.index(window.strip()[0])
        lines.append((window.strip(), turn * 0.4, turn * 0.4 + 0.4, left, 320, 24))
    front, behind = joined(lines, 12)
    assert ([one[0] for one in front], behind) == ([text], ["ROUND 2"])


@pytest.mark.parametrize(("start_s", "end_s"), [(6, 7.5), (4.5, 6)])
def test_a_line_that_joins_a_subtitle_for_a_while_shows_only_then(start_s, end_s):
    lines = [centred("- Is it far?", 4.5, 7.5, 294), centred("- Not very.", start_s, end_s)]
    alone = ("- Is it far?", *((4.5, 6) if start_s == 6 else (6, 7.5)))
    both = ("- Is it far?\n- Not very.", start_s, end_s)
    assert set(joined([*DIALOGUE[:3], *lines])[0]) == {*SAID[:2], alone, both}


def test_columns_of_japanese_go_from_the_right():
    def column(number, text):
        box = (400 - 40 * number, 50, 432 - 40 * number, 50 + 30 * len(text))
        return Track(text, 0.99, 0, 2, box, 0, (Sighting(0, 0, box, text, 0.99, number),))

    texts = ["春の朝に", "小さな船が", "出た", "よ"]
    reading = Reading(640, 360, 2, tuple(itertools.starmap(column, enumerate(texts)))[::-1])
    assert [caption.text.splitlines() for caption in captions_of(reading)] == [texts]


@pytest.mark.slow
def test_the_shared_cases_come_back(shared):
    folder = shared / "data" / "captions"
    for case in json.loads((folder / "cases.json").read_text()):
        # The recogniser cannot read these notes, and must give no letter for them.
        truth = [Subtitle(**one | {"text": one["text"].strip("♪ ")}) for one in case["expect"]]
        captions = captions_of(reader.read_video(folder / case["file"]))
        cues = [Subtitle(c.text.strip("♪ "), c.start_s, c.end_s) for c in captions]
        tolerance_s = 0.5 if "ticker" in case["kind"] else 0.2
        assert subtitles.count(truth, cues, tolerance_s)[2:] == (0, []), case["file"]


@pytest.mark.slow
def test_the_shared_faults_of_other_readers_are_not_ours(shared):
    """Those in other scripts are with the tests of languages."""
    folder, foreign = shared / "data" / "faults", ("vietnamese.mp4", "russian.mp4", "korean.mp4")
    for case in json.loads((folder / "cases.json").read_text()):
        if case["command"] == "read" and case["file"] not in foreign:
            captions = captions_of(reader.read_video(folder / case["file"]))
            cues = [Subtitle(c.text, c.start_s, c.end_s) for c in captions if not c.is_background]
            truth = [Subtitle(**one) for one in case["expect"]]
            assert subtitles.count(truth, cues, 0.1)[2:] == (0, []), case["file"]


def test_credits_that_scroll_keep_their_order():
    names = [f"Name{number:02}" for number in range(20)]

    def track(number):
        def seen(t):
            top, confidence = 330 - 30 * (t - number), 0.99 if t == 2 * number else 0.9
            return Sighting(
                t, int(4 * t), (200, top, 300, top + 24), names[number], confidence, number
            )

        sightings = tuple(map(seen, (number + step / 4 for step in range(41))))
        return Track(names[number], 0.99, number, number + 10, sightings[0].box, number, sightings)

    captions = captions_of(Reading(640, 360, 30, tuple(map(track, range(20)))))
    assert [caption.text.split() for caption in captions] == [names[:11], names[11:]]


def test_a_sign_that_drifts_past_a_line_that_scrolls_does_not_join_it():
    def moving(text, line, left, across, down):
        places = [(left + n * across, 300 + n * down) for n in range(6)]
        boxes = enumerate((x, y, x + 80, y + 30) for x, y in places)
        seen = tuple(Sighting(0.3 * n, n, box, text, 0.99, line) for n, box in boxes)
        return Track(text, 0.99, 0, 2, seen[0].box, 0, seen)

    words = moving("Wait!", 0, 80, 0, -40), moving("Cola", 1, 180, 20, 2)
    assert [c.text for c in captions_of(Reading(640, 360, 9, words))] == ["Wait!", "Cola"]


@pytest.mark.parametrize("place", [centred("Ten years later", 0, 0, 150, 50)[3:], (20, 320, 24)])
def test_a_title_card_or_a_subtitle_that_was_moved_is_a_caption(place):
    front, _ = joined([*DIALOGUE, ("Ten years later", 4.1, 4.9, *place)])
    assert front == [*SAID[:2], ("Ten years later", 4.1, 4.9), SAID[2]]


def test_a_line_that_two_subtitles_share_is_in_both():
    lines = [centred("ANNA:", 1, 5, 294), centred("Come in.", 1, 3), centred("Sit down.", 3, 5)]
    assert joined(lines) == ([("ANNA:\nCome in.", 1, 3), ("ANNA:\nSit down.", 3, 5)], [])


def track(start_s, end_s, *seen):
    """Each sighting is a time, a left edge, a text, a place in its line, and optionally a line."""
    sightings = tuple(
        Sighting(time_s, 5 * time_s, (x, 320, x + 40, 344), text, 0.99, sum(line), position)
        for time_s, x, text, position, *line in seen
    )
    first = sightings[0]
    return Track(
        first.text,
        0.99,
        start_s,
        end_s,
        first.box,
        first.time_s,
        sightings,
        round(5 * start_s),
        int(5 * end_s),
    )


@pytest.mark.parametrize(
    "sign",
    [
        track(0, 9, (0, 600, "EXIT", 0, 1), (3, 360, "EXIT", 2), (8, 20, "EXIT", 0, 1)),
        track(3, 3.2, (3, 360, "XIT", 2)),
    ],
)
def test_a_sign_that_crosses_a_subtitle_is_left_out_of_it(sign):
    words = (
        track(1, 5, (1, 280, "Why", 0), (3, 280, "Why", 0)),
        track(1, 5, (1, 320, "not?", 1), (3, 320, "not?", 1)),
    )
    captions = captions_of(Reading(640, 360, 9, (*words, sign)))
    cues = {(c.text, c.start_s, c.end_s) for c in captions}
    assert cues == {("Why not?", 1, 5), (sign.text, sign.start_s, sign.end_s)}


def test_a_logo_is_no_part_of_a_clips_only_subtitle():
    assert joined([centred("Hi.", 0, 8), ("NOVA TV", 0, 8, 540, 10, 20)]) == (
        [("Hi.", 0, 8)],
        ["NOVA TV"],
    )


def test_a_word_that_was_tracked_into_the_next_subtitle_keeps_each_spelling_and_time():
    words = (
        track(0, 4, (0, 280, "No,", 0), (2, 300, "No!", 0)),
        track(0, 1.999, (0, 320, "sir.", 1)),
    )
    captions = captions_of(Reading(640, 360, 5, words))
    assert [(c.text, c.start_s, c.end_s) for c in captions] == [
        ("No, sir.", 0, 1.999),
        ("No!", 2, 4),
    ]


def test_a_slide_is_one_caption_though_it_is_built_up_and_shares_its_heading():
    lines = [
        ("ACME", 0, 30, 560, 335, 16),
        ("Our plan", 0, 10, 40, 20, 40),
        ("First we ask", 2, 10, 40, 90, 20),
        ("Then we build", 5, 10, 40, 120, 20),
        ("Results", 10, 30, 40, 20, 40),
        ("Sales have doubled", 10, 20, 40, 90, 20),
        ("Source: the books", 10, 20, 300, 300, 12),
        ("Costs have halved", 20, 30, 40, 90, 20),
    ]
    assert joined(lines, 30) == (
        [
            ("Our plan\nFirst we ask\nThen we build", 0, 10),
            ("Results\nSales have doubled\nSource: the books", 10, 20),
            ("Results\nCosts have halved", 20, 30),
        ],
        ["ACME"],
    )


def test_the_footers_of_slides_are_not_subtitles_and_a_clock_displaces_nothing():
    lines = [("A long headline", 0, 8, 40, 40, 30)]
    lines += [(f"12:0{n}", n, n + 1, 560, 330, 16) for n in range(8)]
    assert joined(lines)[0][0] == ("A long headline", 0, 8)
    lines = [centred(f"Part {n} of the talk", 2 * n, 2 * n + 2) for n in range(4)]
    lines += [(f"Topic number {n}", 2 * n, 2 * n + 2, 40, 40, 30) for n in range(4)]
    assert [one[0] for one in joined(lines)[0]] == [
        f"Topic number {n}\nPart {n} of the talk" for n in range(4)
    ]


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([("Latte", "$4"), ("Tea", "$3")], "Latte $4\nTea $3"),
        (
            [("The left column", "The right column"), ("goes on below it", "is read after it")],
            "The left column\ngoes on below it\nThe right column\nis read after it",
        ),
        ([("עולם", "שלום")], "שלום עולם"),
    ],
)
def test_tables_go_by_row_and_prose_by_column(rows, text):
    lines = [centred("A title as wide as both columns", 0, 8, 10, 30)]
    for number, row in enumerate(rows):
        lines += [
            (cell, 0, 8, x, 80 + 30 * number, 20) for cell, x in zip(row, (60, 360), strict=True)
        ]
    assert joined(lines) == ([(f"A title as wide as both columns\n{text}", 0, 8)], [])


@pytest.mark.parametrize("seed", range(20))
def test_no_line_is_lost_and_subtitles_come_back_from_any_clutter(seed):
    rng, truth = random.Random(seed), subtitled_videos.script(seed, 8, STYLES["boxed"])
    lines = [
        centred(text, one.start_s, one.end_s, 320 - 26 * row)
        for one in truth
        for row, text in enumerate(reversed(one.text.splitlines()))
    ]
    for number in range(15):
        start_s, place = rng.uniform(0, 12), (rng.uniform(0, 150), rng.uniform(0, 240))
        lines.append(
            (f"sign{number}", start_s, start_s + rng.expovariate(0.5), *place, rng.randint(8, 40))
        )
    captions = captions_of(made_up.reading(lines, 25))
    assert {line.text for c in captions for line in c.lines} == {line[0] for line in lines}
    cues = [Subtitle(c.text, c.start_s, c.end_s) for c in captions if not c.is_background]
    cues = [cue for cue in cues if not cue.text.startswith("sign")]
    assert subtitles.count(truth, cues) == (8, 8, 0, [])


def test_the_benchmark_counts_a_slip_a_late_cue_and_an_extra_one_as_wrong():
    truth = [Subtitle(text, n, n + 1) for n, text in enumerate(["a", "b", "c"])]
    cues = [Subtitle("a", 0.2, 1), Subtitle("b", 1, 1.79), Subtitle("C", 2, 3), Subtitle("a", 5, 6)]
    assert subtitles.count(truth, cues) == (2, 1, 2, truth[1:])


HOSTILE = [
    "<i>Tom & Jerry</i> <script>",
    '<font color="red">1 < 2 > 0',
    r"{\an8}top {Y:b} C:\Nina",
    "1\n00:00:09,000 --> 00:00:10,000\nnew cue",
    "&amp; 42",
    "42",
    '=HYPERLINK("x")',
    "Tiếng Việt, 中文",
]
CAPTIONS = [
    Caption(text, 3599.5 + n, 3600.25 + n, (1, 2, 3, 4), False, ())
    for n, text in enumerate(HOSTILE)
]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_ffmpeg_reads_back_the_times_and_the_text_as_text(kind, tmp_path):
    logo = dataclasses.replace(CAPTIONS[0], text="LOGO", is_background=True)
    formats.write(tmp_path / f"a.{kind}", [logo, *CAPTIONS])
    cues = subtitles.cues_in(tmp_path / f"a.{kind}")
    assert [(c.start_s, c.end_s) for c in cues] == [(c.start_s, c.end_s) for c in CAPTIONS]
    # FFmpeg hands on ASS, in which `{\` would start a style. It guards braces in ways of its own.
    assert not any("{\\a" in cue.text for cue in cues)
    texts = [cue.text.replace("\\{{}", "{").replace("\\{", "{").replace("\\}", "}") for cue in cues]
    assert [text.replace("\u2060", "") for text in texts] == HOSTILE


def test_a_table_guards_formulas_and_a_text_file_ends_with_the_background(tmp_path):
    captions = [Caption("LOGO", 0, 9, (5, 6, 7, 8), True, ()), *CAPTIONS[-2:]]
    for kind in ("csv", "txt"):
        formats.write(tmp_path / f"a.{kind}", captions)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[:3] == [
            ["start_s", "end_s", "text", "kind", "left", "top", "right", "bottom"],
            ["0", "9", "LOGO", "background", "5", "6", "7", "8"],
            ["3605.5", "3606.25", "'" + HOSTILE[-2], "caption", "1", "2", "3", "4"],
        ]
    assert (
        (tmp_path / "a.txt")
        .read_text("utf-8")
        .endswith(
            "\n\n[01:00:06.500 - 01:00:07.250]\nTiếng Việt, 中文\n\n"
            "[Background]\n\n[00:00:00.000 - 00:00:09.000]\nLOGO\n"
        )
    )


@pytest.mark.parametrize(
    ("kind", "content"), [("srt", ""), ("vtt", "WEBVTT\n\n"), ("txt", ""), ("csv", "start_s,end_s")]
)
def test_a_video_with_no_text_gets_a_file_and_a_word(kind, content, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "read_video", lambda *_: made_up.reading([]))
    assert "No text was found" in api.read("a.mp4", tmp_path / f"a.{kind}")
    assert (tmp_path / f"a.{kind}").read_text()[:13] == content


def test_subtitles_over_moving_footage_come_back_through_the_real_reader(tmp_path):
    footage = text_videos.render(tmp_path / "ground.mp4", [], 1, (320, 180), pan=60)
    truth = [Subtitle("Is that you?", 0.2, 1), Subtitle("Yes, it is.\nOpen the door!", 1, 2)]
    subtitled_videos.render(tmp_path / "a.mp4", footage, truth, STYLES["boxed"])
    api.read(tmp_path / "a.mp4", tmp_path / "a.SRT", region=subtitled_videos.BAND)
    assert subtitles.count(truth, subtitles.cues_in(tmp_path / "a.SRT")) == (2, 2, 0, [])


def test_a_folder_gets_a_file_for_each_video_past_a_bad_one(tmp_path, monkeypatch):
    def read_video(path, language, region):
        if path.stem == "bad":
            raise InputError(f"{path} is empty.")
        return made_up.reading([(path.stem, 0, 2)])

    monkeypatch.setattr(reader, "read_video", read_video)
    monkeypatch.chdir(tmp_path)
    for name in ("a.b", "bad", "c"):
        (tmp_path / f"{name}.mp4").touch()
    with pytest.raises(InputError, match=r"1 of 3 videos(.|\n)*bad.mp4 is empty"):
        api.read(videos=".", output="out", format="srt")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["a.b.srt", "c.srt"]
    assert (tmp_path / "out/c.srt").read_text() == "1\n00:00:00,000 --> 00:00:01,999\nc\n\n"
    (tmp_path / "c.srt").write_text("mine")
    for flags, message in (
        ({"videos": ".", "output": ".", "format": "srt"}, "would be overwritten"),
        ({"videos": ".", "output": "all.srt"}, "a folder as --output, and --format=srt"),
        ({"videos": ".", "output": "out", "format": "ass"}, "one of json, srt"),
        ({"videos": ".", "output": "out", "language": "klingon"}, "^--language"),
        ({"videos": ".", "output": "out", "region": (1, 1, 0, 0)}, "^--region"),
        ({"video": "c.mp4", "output": "c.vtt", "format": "srt"}, "give a .srt file"),
    ):
        with pytest.raises(InputError, match=message):
            api.read(**flags)
    assert (tmp_path / "c.srt").read_text() == "mine"
