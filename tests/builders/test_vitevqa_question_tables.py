"""Questions in the forms that people keep them in, other than M4-ViteVQA's JSON."""

import json

import pytest

from tests.test_tables import delimited, workbook
from tfds_builders.m4_vitevqa import Question, read_questions
from videotext.errors import InputError
from vitevqa_jax.evaluation.scoring import score

QUESTIONS = [
    Question("7", "00042", "Who, or what?", ("café", "4.90")),
    Question("8", "b", '"Stop" is where?', ("door",)),
]
FIRST, SECOND = '7,00042,"Who, or what?"', '8,b.mp4,"""Stop"" is where?"'
HEADER = "question_id,video_id,question"
OBJECTS = [
    '{"question_id": 7, "video_id": "00042", "question": "Who, or what?",'
    ' "answers": ["café", 4.90]}',
    '{"question_id": 8, "video_id": "b", "question": "\\"Stop\\" is where?", "answers": "door"}',
]
SAVED = {
    "bars": f"{HEADER},answers\n{FIRST},café|4.90\n{SECOND},door\n",
    "semicolons": f"{HEADER},answers\n{FIRST},café; 4.90\n{SECOND},door\n",
    "json list": f'{HEADER},answers\n{FIRST},"[""caf\\u00e9"", 4.90]"\n{SECOND},door\n',
    "pandas": f",{HEADER},answers\n0,{FIRST},\"['café', '4.90']\"\n1,{SECOND},['door']\n",
    "numpy": f"{HEADER},answers\n{FIRST},['café' '4.90']\n{SECOND},['door']\n",
    "a column each": f"{HEADER},Answer 1,Answer 2\n{FIRST},café,4.90\n{SECOND},door,\n",
    "usual names": f"Quiz\n\nID,Video,Text,answer,answer\n{FIRST},café,4.90\n{SECOND},door,\n",
    "unquoted tsv": "question_id\tvideo_id\tquestion\tanswers\n"
    '7.0\t00042\tWho, or what?\tcafé|4.90\n8.0\tb\t"Stop" is where?\tdoor\n',
    "json lines": "\n".join(OBJECTS),
    "xlsx": workbook(
        [
            ["question_id", "video_id", "question", "answers"],
            [7, "00042", "Who, or what?", "café|4.90"],
            [8, "b", '"Stop" is where?', "door"],
        ]
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="questions.dat", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_questions(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_questions(read, form):
    assert read(SAVED[form]) == QUESTIONS


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('Who, or what?\r\n\r\n"Stop" is where?\r\n', "q.txt"),
        ('Question\nWho, or what?\n"Stop" is where?', "q.txt"),
        ('question,note\n"Who, or what?",\n"""Stop"" is where?",x', "q.csv"),
        (json.dumps([one.question for one in QUESTIONS]), "q.json"),
        (json.dumps({"questions": [one.question for one in QUESTIONS]}), "q.txt"),
    ],
)
def test_questions_on_one_video_need_no_ids(read, content, name):
    assert read(content, name, video_id="my clip.v2") == [
        Question(str(number), "my clip.v2", one.question) for number, one in enumerate(QUESTIONS, 1)
    ]
    with pytest.raises(InputError, match=r"video_id|no column question"):
        read(content, name)


def test_a_question_keeps_its_own_video(read):
    found = read("video_id,question\na,Who?\n,Why?\n", video_id="b")
    assert found == [Question("1", "a", "Who?"), Question("2", "b", "Why?")]


def test_questions_may_stand_under_their_video(read):
    videos = [{"video_id": name, "questions": [{"question": "Who?"}]} for name in "ab"]
    assert read(json.dumps(videos)) == [Question("1", "a", "Who?"), Question("2", "b", "Who?")]


def test_a_single_answer_is_never_split(read):
    assert read("video_id,question,answer\na,Who?,a|b;c\n")[0].answers == ("a|b;c",)
    assert read("video_id,question,answers\na,Who?,[sic]\n")[0].answers == ("[sic]",)


@pytest.mark.parametrize("text", ["video,question\na,5 €?", '[\n{"video":"a","question":"5 €?"}]'])
def test_a_code_page_must_be_named(read, text):
    content = text.encode("iso-8859-15")
    assert read(content, encoding="iso-8859-15")[0].question == "5 €?"
    with pytest.raises(InputError, match=r"line 2: not valid UTF-8.*--encoding"):
        read(content)


NAMED = {"Nr": "7", "Film": "a", "Frage": "Who?", "Antwort": "me", "video": "x", "answers": "y"}


@pytest.mark.parametrize("content", [json.dumps([NAMED]), delimited([NAMED], NAMED)])
def test_named_headers_win(read, content, tmp_path):
    headers = {"question_id": "Nr", "video_id": "Film", "question": "Frage", "answer": "Antwort"}
    assert read(content, headers=headers) == [Question("7", "a", "Who?", ("me",))]
    (answers := tmp_path / "answers.json").write_text('[{"question_id": 7, "answer": "me"}]')
    column = [f"{name}={header}" for name, header in headers.items()]
    assert score(tmp_path / "questions.dat", answers, column=column)["accuracy"] == 1
    with pytest.raises(InputError, match="no column Clip"):
        read(content, headers=headers | {"video_id": "Clip"})


def test_answers_are_read_as_a_sheet_shows_them(shared):
    questions = read_questions(shared / "data/exports/answers_formatted.xlsx")
    assert [one.answers[0] for one in questions] == ["4.90", "50%", "9:30", "$95", "1,200"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video_id,frage\na,b\n", "no column question"),
        ('{"data": []}', "holds no questions"),
        (f"{HEADER}\n1,a,Who?\n,a,Why?\n1,a,How?\n", "line 3: question_id.*line 4.*repeats line 2"),
        (f"{HEADER}\n1,7120000000000000000,Who?\n", "line 2: video_id .* rounded"),
        (f"{HEADER}\n1,7.12E+18,Who?\n", "line 2: video_id .* rounded"),
        ('{"question": "q", "x": ' + "1" * 5000 + "}", "limit of 4,300 digits"),
        (f"{OBJECTS[0]}\n" + "[" * 100_000, "line 2.*limit of 400 levels"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused(read, content, message):
    with pytest.raises(InputError, match=f"(?s)questions.dat.*{message}"):
        read(content)
