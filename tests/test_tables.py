import csv
import datetime
import io
import json
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from videotext.errors import InputError
from videotext.io.tables import (
    check_output,
    check_rows,
    json_stream,
    parse_headers,
    read_table,
    spool_table,
    table,
    video_id_of,
    write_table,
)

ID = "6815001842360143109"
ROWS = [
    {"video_id": ID, "comment": ' "Well," she said;\nthen\u2028left 😂 ', "likes": "3"},
    {"video_id": "b", "comment": "=1+1", "likes": ""},
    {"video_id": "c", "comment": "NA", "likes": "007"},
]


def delimited(rows=ROWS, header=("video_id", "comment", "likes"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *(row.values() for row in rows)])
    return text.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "comments.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


SAVED = {
    "csv": delimited(),
    "semicolons": "sep=;\r\n" + delimited(delimiter=";"),
    "excel utf-8": delimited().encode("utf-8-sig"),
    "excel unicode text": delimited(delimiter="\t").encode("utf-16"),
    "utf-16 with no mark": delimited().encode("utf-16-be"),
    "utf-32 with no mark": delimited().encode("utf-32-le"),
    "dos end mark": delimited() + "\x1a",
    "old mac": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title and blanks": '[draft] 5" comments\n\n' + delimited() + ",,\n\n",
    "header spelling": delimited(header=(" Video ID", "COMMENT", "likes")),
    "joined files": delimited(ROWS[:1]) + delimited(ROWS[1:]),
    "totals": delimited() + "Total,,10\n",
    "totals as shown": delimited() + ",Total:,$10.00\n",
    "a row of groups": "Where,,How many\n" + delimited(),
    "pasted": f"```json\n// exported\n{json.dumps(ROWS)}\n```\n",
    "json": json.dumps(ROWS, indent=2),
    "wrapped json": json.dumps({"count": 3, "data": ROWS}).encode("utf-16"),
    "json lines": "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "xlsx": workbook(
        [["Notes"]], [["Title"], [], list(ROWS[0]), *(list(r.values()) for r in ROWS)]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(read, form):
    table = read(SAVED[form])
    assert table.columns == ["video_id", "comment", "likes"]
    assert table.rows == ROWS


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("cp1252", "très bien, it’s a café"),
        ("cp1257", "Ļoti labs video, ačiū"),
        ("iso-8859-2", "Příliš krátké, ale moc pěkné video"),
        ("koi8-r", "Это очень хорошее видео"),
        ("cp932", "とても面白い動画でした"),
    ],
)
@pytest.mark.parametrize(
    "form", ["video_id;comment\na;%s\n", '[\n{"video_id":"a","comment":"%s"}]']
)
def test_a_code_page_is_named_and_never_guessed(read, encoding, comment, form):
    content = (form % comment).encode(encoding)
    with pytest.raises(InputError, match=r"line 2: not valid UTF-8.*--encoding.*data\.encoding"):
        read(content)
    assert read(content, encoding=encoding).rows == [{"video_id": "a", "comment": comment}]


@pytest.mark.parametrize("good", [0, 700, 100_000])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_one_bad_byte_is_refused_with_its_line(read, good, end):
    content = f"video_id,comment{end}{f'a,très 😂{end}' * good}".encode() + b"b,\xe9\nc,d\n"
    with pytest.raises(InputError, match=f"line {good + 2}: not valid UTF-8"):
        read(content)


@pytest.mark.parametrize("form", ["excel utf-8", "excel unicode text", "wrapped json"])
def test_a_byte_order_mark_outranks_the_named_encoding(read, form):
    assert read(SAVED[form], encoding="cp1252").rows == ROWS


def test_a_named_encoding_is_used_without_a_warning(read, caplog):
    content = b"video_id,comment\na,5 \xa4\n"
    assert read(content, encoding="iso-8859-15").rows[0]["comment"] == "5 €"
    assert read(content, encoding="Latin-1").rows[0]["comment"] == "5 ¤"
    assert read(SAVED["excel utf-8"], encoding="utf-8").rows == ROWS
    assert not caplog.text


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "'klingon' is not an encoding"),
        ("hex", "'hex' is not an encoding"),
        ("utf-8", "comments.dat, line 3: not valid UTF-8"),
        ("cp1252", "comments.dat, line 3: not valid CP1252"),
        ("utf-16", "comments.dat, line 1: not valid UTF-16"),
    ],
)
def test_a_wrong_encoding_is_refused(read, encoding, message):
    with pytest.raises(InputError, match=message):
        read(b"video_id,comment\na,b\nc,\x81\n", encoding=encoding)


def test_json_is_read_as_people_and_pandas_write_it(read):
    row = '{"video_id": "a", "comment": "b\tc"}'
    table = read(f'# note\n[{row}, // more\n{row},]\x1e{row}{{"video_id": "a", "comment": NaN}}')
    assert [row["comment"] for row in table.rows] == ["b\tc", "b\tc", "b\tc", ""]


@pytest.mark.parametrize(
    ("value", "limit"),
    [
        ("1" * 5000, "4,300 digits"),
        ("[" * 400 + "]" * 400, "400 levels"),
        ("[" * 100_000 + "]" * 100_000, "400 levels"),
        ("[" * 100_000, "400 levels"),
    ],
    ids=["digits", "deep", "deeper", "open"],
)
def test_json_beyond_a_limit_is_refused(read, value, limit):
    with pytest.raises(InputError, match=f"comments.dat, line 2.*limit of {limit}"):
        read(f'[\n{{"video_id": "a", "comment": "b", "x": {value}}}]')


def test_json_at_the_limit_is_stored_and_written(read, monkeypatch, tmp_path):
    monkeypatch.setattr(table, "_ROWS_PER_PAGE", 1)
    lines = (
        '{"video_id": "a", "comment": "b", "x": ' + '{"x": ' * 399 + "1" + "}" * 400 + "\n"
    ) * 2
    for name in ("out.csv", "out.jsonl"):
        write_table(tmp_path / name, read(lines).rows)
    assert (tmp_path / "out.jsonl").read_text() == lines


def test_unquoted_tsv_keeps_its_quotes(read):
    table = read('video_id\tcomment\na\t"Just a pump." ha\nb\t"open\n')
    assert [row["comment"] for row in table.rows] == ['"Just a pump." ha', '"open']


@pytest.mark.parametrize(
    ("line", "comment"), [("a, b; c", "a, b; c"), ('"a, ""b"""', 'a, "b"'), ('"a" b', '"a" b')]
)
def test_a_single_column_needs_no_quotes(read, line, comment):
    assert read(f"Comment\n{line}\n", required=["comment"]).rows == [{"comment": comment}]


def test_unnamed_and_repeated_columns_are_kept(read):
    table = read(",video_id,comment,x,x,Hash Tag,\n0,a,hi,1,2,t,\n", optional=["hashtag"])
    assert table.columns == ["column_1", "video_id", "comment", "x", "x_5", "hashtag"]
    assert list(table.rows[0].values()) == ["0", "a", "hi", "1", "2", "t"]


def test_json_keeps_types_except_in_required_columns(read):
    table = read(f'{{"video_id": {ID}, "comment": 100, "likes": 2, "tags": ["a"]}}')
    assert table.rows == [{"video_id": ID, "comment": "100", "likes": 2, "tags": ["a"]}]


def test_yt_dlp_comments(read):
    video = {"id": ID, "title": "t", "comments": [{"id": "c1", "text": "hi", "like_count": 2}]}
    expected = [{"video_id": ID, "comment": "hi", "id": "c1", "like_count": 2}]
    assert read(json.dumps(video)).rows == expected
    assert read(json.dumps({"id": "list", "entries": [video, None, video]})).rows == expected * 2


def test_line_names_the_place_in_the_file(read):
    assert read("Title\n" + delimited()).line(1).endswith("comments.dat, line 5")
    assert read(SAVED["json lines"]).line(2).endswith("line 5")
    assert read(SAVED["xlsx"]).line(0).endswith("row 4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("video_id,comment\n", "no rows"),
        ("video_id,coment\na,b\n", "no column comment.*'coment'.*--column=comment=.*data.columns="),
        ("video_id,comment,comment\na,b,c\n", "'comment' and 'comment' could each be"),
        ("video_id,comment\na,well, no\n", "line 2 has 3 cell"),
        ("video_id,comment,\na,well, no,\n", "line 2 has 4 cell"),
        ('video_id,comment\na,"open\nb,hi\n', "line 2: a quote is not closed"),
        ("video_id,comment\na,hi\nb", "line 3 has 1 cell"),
        ("video_id,comment\na,😂😂\nb,é😂".encode()[:-1], "line 3: not valid UTF-8"),
        ('{"video_id": "a", "comment": "b"}\n{"video_id": "a", "com', "line 2.*not valid JSON"),
        ('[{"video_id": "a", "comment": "b"}, {"video_id": "a"}]', "item 2 has no column comment"),
        ('{"video_id": "a", "comment": "b", "comment": "c"}', "two values for 'comment'"),
        ('{"video_id": "a", "comment": "\\ud83d"}', "half of an emoji"),
        ('{"id": "a", "extractor": "youtube"}', "--write-comments"),
        (SAVED["xlsx"][:500], "not a whole xlsx"),
        (workbook(*[[["video_id", "comment"], ["a", "b"]]] * 2), "each of the sheets"),
        (b"\0\0\0 ftypisom\0\0\2\0isomiso2avc1mp41", "line 1: not valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_bad_tables_are_refused(read, content, message):
    with pytest.raises(InputError, match=f"comments.dat.*{message}"):
        read(content)


@pytest.mark.parametrize("value", [ID, int(ID), f"{ID}.0", f" {ID}.MP4 ", f"'{ID}", f'="{ID}"'])
def test_long_ids_keep_every_digit(value):
    assert video_id_of(value, "here") == ID


@pytest.mark.parametrize(
    "value", ["6,815E+18", f"{float(ID):.1f}", float(ID), "6815001842360140000", 712 * 10**16]
)
def test_rounded_ids_are_named(value):
    with pytest.raises(InputError, match=r"line 2.*rounded by a spreadsheet"):
        video_id_of(value, "line 2")


@pytest.mark.parametrize("value", ["7000000000000000000", "1e5", "007", "6815001842360140000.mp4"])
def test_ids_that_only_look_rounded_pass(value):
    assert video_id_of(value, "here") == value.removesuffix(".mp4")


def test_an_id_like_a_formula_comes_back_from_a_written_csv(tmp_path):
    write_table(tmp_path / "out.csv", [{"video_id": "-aB_3", "comment": "hi"}])
    assert video_id_of(read_table(tmp_path / "out.csv").rows[0]["video_id"], "here") == "-aB_3"


def test_no_real_id_looks_rounded(shared):
    table = read_table(shared / "data/csmv/i3d_steps.csv", required=["video_id"])
    ids = [row["video_id"] for row in table.rows]
    assert [video_id_of(each, "here") for each in ids] == ids


@pytest.mark.parametrize("value", [None, "", " ", ".mp4", float("nan")])
def test_blank_ids_are_refused(value):
    with pytest.raises(InputError, match="blank"):
        video_id_of(value, "here")


def test_csv_output_is_flat_and_holds_no_formula(tmp_path):
    rows = [
        {"video_id": int(ID), "comment": "=cmd()", "probs": {"joy": np.float32(0.5)}},
        {"video_id": "a", "comment": " @you 😂", "probs": {"joy": 1.0}, "+late": "-3"},
    ]
    write_table(tmp_path / "out.csv", iter(rows))
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["video_id", "comment", "probs_joy", "'+late"],
            [ID, "'=cmd()", "0.5", ""],
            ["a", "' @you 😂", "1.0", "-3"],
        ]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_failed_write_keeps_the_old_file(tmp_path, name):
    def rows():
        yield ROWS[0]
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / name, rows())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_check_output(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.csv").mkdir()
    for name in ("out.xls", "file/out.csv", "folder.csv"):
        with pytest.raises(InputError, match=f"Cannot write .*{name}"):
            check_output(tmp_path / name)
    check_output(tmp_path / "new/out.csv")
    assert not (tmp_path / "new").exists()


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.text(), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_comment_text_is_never_altered(tmp_path_factory, comments, separator):
    folder = tmp_path_factory.getbasetemp()
    rows = [{"video_id": ID, "comment": comment, "likes": "1"} for comment in comments]
    (folder / "any.csv").write_bytes(delimited(rows, delimiter=separator).encode("utf-8-sig"))
    write_table(folder / "any.jsonl", rows)
    assert read_table(folder / "any.csv").rows == read_table(folder / "any.jsonl").rows == rows


def test_tables_import_no_jax():
    code = "import sys, videotext.io.tables; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


@pytest.mark.parametrize("form", ["pasted", "json", "wrapped json", "json lines"])
def test_where_the_blocks_end_changes_nothing(read, monkeypatch, form):
    monkeypatch.setattr(table, "_ROWS_PER_PAGE", 1)
    for size in (1, 2, 7):
        monkeypatch.setattr(json_stream, "_BLOCK", size)
        assert read(SAVED[form]).rows == ROWS


def test_a_fault_far_into_a_file_has_its_line(read):
    good = '{"video_id": "a", "comment": "b"},\n' * 20_000
    with pytest.raises(InputError, match="line 20001, at '}]': not valid JSON"):
        read(f'[{good}{{"video_id": }}]')
    with pytest.raises(InputError, match=r"line 20001.*cut short"):
        read(f"[{good}")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json", "json lines"])
def test_a_spooled_table_takes_no_memory_for_its_rows(tmp_path, form):
    rows = [{"video_id": ID, "comment": f"{n} " + "x" * 4000, "likes": "1"} for n in range(8000)]
    texts = {"csv": delimited, "json": json.dumps}
    write = texts.get(form, lambda rows: "\n".join(map(json.dumps, rows)))
    (tmp_path / "big").write_text(write(rows))  # 32 MB
    tracemalloc.start()
    try:
        with spool_table(tmp_path / "big") as table:
            assert all(row == given for (_, row), given in zip(table, rows, strict=True))
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_row_without_probabilities_adds_no_column(tmp_path):
    write_table(tmp_path / "out.csv", [{"probs": None, "a": None}, {"probs": {"joy": 1.0}}])
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[0] == '"a","probs_joy"'


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "#N/A", "@x", "a\x00b\x1b\r\nc", " 007 ", "😀", "", "_x0041_"]
    rows = [{"video_id": 7120000000000000001, "comment": text, "p": {"a": 0.5}} for text in texts]
    write_table(tmp_path / "out.xlsx", rows)
    wanted = [{"video_id": "7120000000000000001", "comment": t, "p_a": "0.5"} for t in texts]
    assert read_table(tmp_path / "out.xlsx").rows == wanted
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.data_type for cell in sheet[2]] == ["s", "s", "n"]
    for write in (write_table, check_rows):
        with pytest.raises(InputError, match=r"row 1 passes .* 32,767 characters"):
            write(tmp_path / "long.xlsx", [{"comment": "a" * 32_768}])
    assert not (tmp_path / "long.xlsx").exists()


def test_a_comment_past_the_limit_is_refused(read):
    assert len(read(f"video_id,comment\na,{'x' * 100_000}").rows[0]["comment"]) == 100_000
    long = {"video_id": "a", "comment": "so, " * 2_500_000}
    for content in (delimited([long], long), json.dumps([long])):
        with pytest.raises(InputError, match=r"9,999,999 characters, and the limit is 100,000"):
            read(content)


@pytest.mark.parametrize(
    "content",
    [
        "Kommentar\nnice\ntext\nbad\n",
        "Kommentar\nnice\ngood\ncomment\nbad\n",
        "Film,Kommentar\na,text\nb,bad\n",
        "a,nice\nvideo_id,comment\nb,bad\n",
        "a,nice,\nvideo_id,comment,stance\nb,bad,con\n",
        workbook([["Film", "Kommentar"], ["a", "nice"], ["b", "content"], ["c", "bad"]]),
        "a,nice\n\nvideo_id,comment\nb,bad\n",
        "a,nice\nb,good\n\nvideo_id,comment\nb,bad\n",
        "a,nice,,,\n\nvideo_id,comment,x,y,z\nb,bad,,,\n",
        "wow: nice,a\n#fyp,a\n\ncomment,video_id\nbad,b\n",
        "nice\ngood\n\ncomment\nbad\n",
        workbook([["a", "nice"], [], ["video_id", "comment"], ["b", "bad"]]),
    ],
    ids=range(12),
)
def test_rows_above_a_supposed_header_are_not_dropped(read, content):
    with pytest.raises(InputError, match=r"looks like the header.*--column=comment="):
        read(content, required=["comment"])


@pytest.mark.parametrize(
    "title",
    ["My export\n", "My export\n\n", "# Made: today\n# By: me\n", "Made:,today\n\n", "Soup, May\n"],
)
@pytest.mark.parametrize("rest", ["comment\nhi\n", "video_id,text\nv,hi\n"])
def test_a_title_is_passed_over(read, title, rest):
    assert [row["comment"] for row in read(title + rest, required=["comment"]).rows] == ["hi"]


@pytest.mark.parametrize("last", ["sum,,", "sum,,4", "Total,,0", "total,hi,3", "a,total,3"])
def test_a_row_is_a_total_only_if_it_adds_up(read, last):
    rows = read(f"video_id,comment,likes\na,x,1\nb,y,2\n{last}\n").rows
    assert [",".join(row.values()) for row in rows] == ["a,x,1", "b,y,2", last]


SHOWN = [
    (1, "0%", "100%"),
    (0.125, "0%", "13%"),
    (4.9, "0.00", "4.90"),
    (4.9, "General", "4.9"),
    (42, "00000", "00042"),
    (95, '"$"#,##0', "$95"),
    (-1234.5, '#,##0.00\\ "€"', "-1,234.50 €"),
    (-5, "0.0;[Red](0.0)", "(5.0)"),
    (1.5, "# ?/?", "1 1/2"),
    (True, "General", "TRUE"),
    (5551234567, "(###) ###-####", "5551234567"),
    (1500000, '#,##0,"K"', "1500000"),
    (datetime.date(2024, 3, 5), "[$-x-sysdate]dddd, mmmm dd, yyyy", "2024-03-05"),
    (datetime.time(9, 30), "h:mm", "9:30"),
    (datetime.time(21, 5), "h:mm AM/PM", "9:05 PM"),
    (datetime.time(0, 2, 35), "mm:ss", "02:35"),
    (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
    (datetime.date(2024, 10, 10), "m/d", "10/10"),
    (datetime.date(2024, 3, 1), "[$-409]mmmm d, yyyy;@", "March 1, 2024"),
    (datetime.date(2024, 3, 1), "mm-dd-yy", "2024-03-01"),
    ("=)", "General", "=)"),
]


def test_cells_are_read_as_they_are_shown(read):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["comment"])
    for row, (value, code, _) in enumerate(SHOWN, 2):
        sheet.cell(row, 1, value).number_format = code
    book.save(file := io.BytesIO())
    rows = read(file.getvalue(), required=["comment"]).rows
    assert [row["comment"] for row in rows] == [shown for _, _, shown in SHOWN]


def test_verbatim_keeps_what_stored_runs_were_trained_on(read):
    address = "https://m.tiktok.com/v/71"
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["video_url", "textDisplay", "score", "spam"])
    sheet.append([address, "a<br>b", 4.9, True])
    sheet.append(["https://www.tiktok.com/@me/video/72", "c", 1, False])
    sheet["C2"].number_format = "0.00"
    book.save(file := io.BytesIO())
    first, second = read(file.getvalue(), verbatim=True).rows
    assert [*first.values()] == [address, address, "a<br>b", "4.9", "True"]
    assert second["video_id"] == "72"
    assert video_id_of(address, "here", verbatim=True) == address
    assert [*read(file.getvalue()).rows[0].values()] == ["71", address, "a\nb", "4.90", "TRUE"]


@pytest.mark.parametrize("corner", ["XFD1", "A1048576"])
def test_a_far_coloured_cell_costs_little(read, corner):
    sheet = (book := openpyxl.Workbook()).active
    for row in [("video_id", "comment"), *[("a", "hi")] * 2000]:
        sheet.append(row)
    seconds = []
    for coloured in ("A1", corner):
        sheet[coloured].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
        book.save(file := io.BytesIO())
        start = time.process_time()
        assert read(file.getvalue()).rows == [{"video_id": "a", "comment": "hi"}] * 2000
        seconds.append(time.process_time() - start)
    assert seconds[1] < 5 * seconds[0] + 0.5


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_keys_that_flatten_alike_each_keep_a_column(tmp_path, name):
    row = {"comment": "hi", "user": {"id": "1", "a_b": "2", "a": {"b": "3"}}}
    write_table(tmp_path / name, [row, {"comment": "ho", "user_id": "4"}])
    first, second = read_table(tmp_path / name, ["comment"]).rows
    assert [*first.values()] == ["hi", "1", "2", "3", ""]
    assert (first["user.id"], second["user_id"]) == ("1", "4")


FULL_DISK = """
import gc, resource, sys, tempfile
from videotext.io import tables
import openpyxl
tempfile.tempdir = sys.argv[1]
for rows, size in ((1, 3000), (200, 3000), (5000, 50_000), (50_000, 50_000)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, 50_000))
    try:
        tables.write_table(sys.argv[1] + "/out.xlsx", ({"a": f"{n:50}"} for n in range(rows)))
    except OSError as error:
        print(error)
    gc.collect()
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
"""


def test_a_full_disk_gives_one_error_that_names_the_place(tmp_path):
    command = [sys.executable, "-c", FULL_DISK, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.stderr, done.stdout.count(str(tmp_path))) == ("", 4)
    assert not list(tmp_path.iterdir())


def test_headers_are_parsed_from_any_form():
    wanted = {"comment": "Text, full", "video_id": ""}
    for form in (wanted, ["comment = Text, full", "video_id="], "comment=Text, full,video_id="):
        assert parse_headers(form, list(wanted)) == wanted
    assert parse_headers(None) == parse_headers("") == {}
    for bad in ("comment", "comment=", "x=a", "comment=a,comment=b", "comment=a,video_id=a"):
        with pytest.raises(InputError, match=r"NAME=HEADER|Keep one"):
            parse_headers(bad, list(wanted))
