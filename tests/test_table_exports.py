"""Comments as sites and download tools export them. The files are made up, in their shapes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.test_tables import delimited, read, workbook
from videotext.errors import InputError
from videotext.io import tables
from videotext.io.tables.columns import Columns

__all__ = ["read"]

ANY_VIDEO = {"required": ["comment"], "optional": ["video_id"]}


def youtube(name, text):
    fields = {"textDisplay": f"<b>{text}</b>", "textOriginal": text}
    return {"kind": "youtube#comment", "id": name, "snippet": fields | {"author": {"value": "u"}}}


def thread(name, text, **others):
    snippet = {"videoId": "v", "topLevelComment": youtube(name, text), "totalReplyCount": 1}
    return {"kind": "youtube#commentThread", "id": name, "snippet": snippet, **others}


def listing(*children):
    return {"kind": "Listing", "data": {"after": None, "children": list(children)}}


def reddit(name, body, replies=""):
    return {"kind": "t1", "data": {"id": name, "link_id": "v", "body": body, "replies": replies}}


def bilibili(name, text, replies=None):
    return {"rpid": name, "oid": "v", "content": {"message": text}, "replies": replies}


def edges(*nodes):
    return {"count": len(nodes), "edges": [{"node": node} for node in nodes]}


def plain(key, text="text", **others):
    """Two comments, of which the first has a reply under `key`."""
    reply = {"id": "2", text: "reply"}
    return [
        {"id": "1", text: "first", key: [reply], **others},
        {"id": "3", text: "second", **others},
    ]


BADGES = [{"type": 1, "text": "Creator"}]
PAGES = [
    {"items": [thread("1", "first", replies={"comments": [youtube("2", "reply")]})]},
    {"kind": "youtube#commentThreadListResponse", "items": []},
    {"items": [thread("3", "second")]},
]
EXPORTS = {
    "our names": plain("replies", "comment", video_id="v"),
    "youtube api": {"pageInfo": {}, "items": PAGES[0]["items"] + PAGES[2]["items"]},
    "youtube pages": PAGES,
    "videos": [{"id": "w", "comments": []}, {"id": "v", "comments": plain("children")}],
    "yt-dlp": {
        "id": "list",
        "entries": [{"id": "w", "comments": None}, {"id": "v", "comments": plain("replies")}],
    },
    "a count": {"count": 2, "reviews": plain("replies", "comment", video_id="v")},
    "one video's list": {"v": plain("replies")},
    "tiktok": {"comments": plain("reply_comment", aweme_id="v", label_list=BADGES), "cursor": 2},
    "tiktok research": {
        "data": {"comments": plain("replies", video_id="v"), "has_more": False},
        "error": {"code": "ok", "message": ""},
    },
    "an envelope": {"message": "success", "data": {"comments": plain("replies", aweme_id="v")}},
    "scraper": plain("replies", videoWebUrl="https://www.tiktok.com/@me/video/v?lang=en"),
    "instaloader": plain("answers", shortcode="v", owner={"username": "u"}),
    "instagram": {
        "data": {
            "shortcode_media": {
                "shortcode": "v",
                "edge_media_to_caption": edges({"text": "caption"}),
                "edge_media_to_parent_comment": edges(
                    {
                        "id": "1",
                        "text": "first",
                        "edge_threaded_comments": edges({"id": "2", "text": "reply"}),
                    },
                    {"id": "3", "text": "second", "edge_threaded_comments": edges()},
                ),
            }
        }
    },
    "facebook": {
        "id": "v",
        "comments": {
            "data": [
                {"id": "1", "message": "first", "comments": {"data": [{"message": "reply"}]}},
                {"id": "3", "message": "second"},
            ]
        },
    },
    "reddit": [
        listing({"kind": "t3", "data": {"title": "t", "poll": {"options": [{"text": "no"}]}}}),
        listing(
            reddit("1", "first", listing(reddit("2", "reply"))),
            reddit("3", "second"),
            {"kind": "more", "data": {"id": "4", "children": ["4", "5"]}},
        ),
    ],
    "bilibili": {
        "code": 0,
        "message": "0",
        "data": {"page": {}, "replies": [bilibili("1", "first", [bilibili("2", "reply")])]}
        | {"top_replies": [bilibili("1", "first")], "hots": [bilibili("3", "second")]},
    },
    "two names": [
        {"id": "1", "video": "v", "text": "first", "children": [{"comment": "reply"}]},
        {"video": "v", "text": "second"},
    ],
    "texts": [
        {"id": "1", "video": "v", "text": "first", "replies": ["reply"]},
        {"video": "v", "text": "second"},
    ],
}


@pytest.mark.parametrize("site", EXPORTS)
def test_replies_are_rows_after_their_parent(read, site):
    export = EXPORTS[site]
    lines = "\n".join(map(json.dumps, export if isinstance(export, list) else [export]))
    for content in (json.dumps(export, indent=1), lines):
        rows = read(content).rows
        assert [
            (r["video_id"], r["comment"], r["parent_id"], r["parent_comment"]) for r in rows
        ] == [
            ("v", "first", None, None),
            ("v", "reply", "1", "first"),
            ("v", "second", None, None),
        ]


trees = st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=3), max_leaves=12)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(trees)
def test_any_tree_of_replies_keeps_every_comment(tree):
    wanted = []

    def comment(replies, parent):
        wanted.append((text := f"comment {len(wanted)}", parent))
        return {"text": text, "replies": [comment(reply, text) for reply in replies]}

    with tables.spool_rows([comment(tree, None)], Columns(["comment"], ())) as table:
        assert [(row["comment"], row.get("parent_comment")) for row in table.rows] == wanted


def test_a_reply_takes_its_parents_video_and_split_but_not_its_label(read):
    parent = {"video_id": "v", "comment": "a", "split": "test", "opinion": "positive"}
    rows = read(json.dumps([parent | {"replies": [{"comment": "b"}]}])).rows
    assert rows == [
        parent | {"replies": 1, "parent_comment": None},
        {"video_id": "v", "split": "test", "comment": "b", "parent_comment": "a"},
    ]


@pytest.mark.parametrize("key", ["children", "comments", "sub_comments", "topReplies"])
def test_plain_texts_are_replies_and_ids_are_not(read, key, caplog):
    export = [{"comment": "a", key: ["me too", "lol"]}, {"comment": "b", key: ["t1_x9", "kq2"]}]
    rows = read(json.dumps(export), **ANY_VIDEO).rows
    wanted = [("a", None), ("me too", "a"), ("lol", "a"), ("b", None)]
    assert [(row["comment"], row["parent_comment"]) for row in rows] == wanted
    assert "no rows" not in caplog.text


@pytest.mark.parametrize(
    "held",
    [
        {"replies": '[{"text": "me too"}]'},
        {"replies": "me too"},
        {"replies": {"r1": {"words": "me too"}}},
        {"reply_list": [{"words": "同意"}]},
        {"thread": [{"text": "me too"}]},
        {"thread": [{"comment": "me too"}]},
        {"replies": [{"reply": "yes"}]},
        {"sub_comments": [{"reply_text": "yes"}]},
    ],
)
def test_replies_that_would_get_no_rows_are_refused(read, held):
    content = json.dumps([{"text": "a", **held}])
    with pytest.raises(InputError, match="--column="):
        read(content, **ANY_VIDEO)
    [row] = read(content, **ANY_VIDEO, headers={"replies": ""}).rows
    assert list(row.values()) == ["a", *held.values()]


def test_the_key_of_replies_may_be_named(read):
    rows = read(json.dumps(plain("thread")), **ANY_VIDEO, headers={"replies": "thread"}).rows
    assert [row["comment"] for row in rows] == ["first", "reply", "second"]


@pytest.mark.parametrize("held", ["3 replies", {"count": 0, "edges": [], "cursor": "QVFE"}, None])
def test_a_count_of_replies_is_no_reply(read, held):
    assert len(read(json.dumps([{"text": "a", "replies": held}] * 2), **ANY_VIDEO).rows) == 2


def test_a_caption_is_not_taken_for_a_comment(read):
    video = {"id": "v", "text": "my caption", "comments": [{"text": "hi"}]}
    with pytest.raises(InputError, match=r"'text' may be a caption.*comment=text"):
        read(json.dumps([video]))
    rows = read(json.dumps([video]), **ANY_VIDEO, headers={"comment": "text"}).rows
    assert [row["parent_comment"] for row in rows] == [None, "my caption"]
    clear = {"caption": video.pop("text")} | video
    assert read(json.dumps([clear])).rows == [{"video_id": "v", "comment": "hi"}]


def test_tables_under_keys_are_videos_or_are_refused(read):
    rows = read('{"a": [{"text": "x"}], "b": {"comments": [{"text": "y"}]}}').rows
    assert rows == [{"video_id": "a", "comment": "x"}, {"video_id": "b", "comment": "y"}]
    assert read('{"a": [{"text": "x"}], "b": []}').rows == read('{"a": [{"text": "x"}]}').rows
    assert read('{"a": [{"text": "x"}]}').rows == rows[:1]
    assert read('{"scraped": [{"text": "x"}]}', **ANY_VIDEO).rows == [{"comment": "x"}]
    no_video = read('{"a": [{"text": "x"}], "b": []}', **ANY_VIDEO, headers={"video_id": ""})
    assert no_video.rows == [{"comment": "x"}]
    table = [{"video_id": "a", "comment": "x"}]
    with pytest.raises(InputError, match="a table under each of train, test"):
        read(json.dumps({"train": table, "test": table}))


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ([{"text": "a", "replies": [{"words": "b"}]}], "item 2 has no column comment.*'words'"),
        (
            [{"words": "a", "replies": [{"text": "b"}]}],
            "item 1 has no column comment.*'words'",
        ),
        ([{"words": "a", "replies": []}], "has no column comment.*--column=comment=HEADER"),
        (
            {"error": {"code": 403, "message": "No quota"}},
            "no column comment.*'error'.*list of objects",
        ),
        ({"code": 0, "message": "ok", "answer": {"list": [{"msg": "a"}]}}, "no comments were"),
        ({"code": 0, "message": "ok", "data": {"list": [{"msg": "a"}]}}, "no column.*'msg'"),
        ({"code": -404, "message": "nothing here"}, "no comments were recognised"),
        ({"title": "t", "chapters": [{"text": "Intro"}]}, "'chapters'.*list of objects"),
        ([{"code": 0, "Message": "ok", "found": [{"msg": "a"}]}], "no comments were recognised"),
        ([{"text": "a", "topComments": [{"text": "b"}]}], "'text' may be a caption"),
        ([{"text": "a", "comments": [{"comment": "b"}]}], "'text' may be a caption"),
        ({"text": "Export", "comments": 3, "rows": [{"comment": "a"}]}, "'text' may be a caption"),
        ({"content": "cats", "items": [{"text": "a"}]}, "'content' may be a caption"),
        ([{"comment": "a", "thread": [{"comment": "b"}]}], "--column=replies=thread"),
        ({"a": {"b": {"c": [{"text": "a"}]}}}, "no column comment.*list of objects"),
        ({"video_id": ["v"], "comment": ["a"]}, "comment must be text"),
        ([{"comment": "a"}, {"comment": []}], "item 2: comment must be text"),
        ([{"words": "a", "replies": [{"comment": "b"}]}], "item 1 has no column comment"),
        ([[{"text": "a"}]], "item 1 must be an object"),
        ([{"comments": 2}, {"comments": [{"text": "a"}] * 2}], "'comments' holds numbers"),
        ([["v", "a comment"]], "item 1 must be an object"),
        ([{"text": "a", "body": "b"}], "'text' and 'body' could each be the comment"),
    ],
)
def test_no_comment_is_passed_over_in_silence(read, export, message):
    with pytest.raises(InputError, match=message):
        read(json.dumps(export), **ANY_VIDEO)


@pytest.mark.parametrize(
    ("start", "end", "levels"),
    [('{"data":', "}", 398), ('{"text": "a", "replies": [', "]}", 199)],
)
def test_rows_are_found_as_deep_as_json_may_go(read, start, end, levels):
    rows = read(start * levels + '{"text": "b"}' + end * levels, **ANY_VIDEO).rows
    assert rows[-1]["comment"] == "b"


@pytest.mark.parametrize(
    "export",
    [
        {"comments_v2": [{"title": "t", "data": [{"comment": {"comment": "hi", "author": "u"}}]}]},
        {"Comment": {"Comments": {"CommentsList": [{"Date": "d", "Comment": "hi"}]}}},
        {"data": {"xdt_api__v1__media__media_id__comments__connection": edges({"text": "hi"})}},
        {"info": {"version": 1}, "reviews": [{"comment": "hi"}]},
        {"replies": [{"text": "hi"}]},
        [{"message": "hi", "status": "approved"}],
        [{"text": "hi", "data": {"likes": 1}}],
    ],
)
def test_a_wrapper_is_no_video(read, export):
    [row] = read(json.dumps(export), **ANY_VIDEO).rows
    assert (row["comment"], row.get("video_id")) == ("hi", None)


def test_a_video_is_read_whatever_its_key(read):
    rows = read('{"my_edit": [{"text": "a"}], "metal": [{"text": "b"}]}').rows
    assert [row["video_id"] for row in rows] == ["my_edit", "metal"]


def test_youtube_comment_downloader(read):
    row = {"cid": "a.b", "text": "hi", "votes": "1", "replies": "", "reply": True}
    wanted = {"cid": "a.b", "comment": "hi", "votes": "1", "replies": "", "reply": True}
    for content in (json.dumps(row), json.dumps({"comments": [row]})):
        assert read(content, **ANY_VIDEO).rows == [wanted]


@pytest.mark.parametrize(
    "content",
    [
        "video_id,author,text\nv,u,hi\n",
        "Comments\nvideo_id,author,comment\nv,u,hi\n",
        "Text,,\n\nvideo_id,author,Body\nv,u,hi\n",
        workbook([["Text"], ["A note"]], [["Comments"], ["video_id", "comment"], ["v", "hi"]]),
        "video_id,comment,text\nv,hi,other\n",
        "videoId,textDisplay,textOriginal\nv,<b>hi</b>,hi\n",
        "snippet.videoId,snippet.topLevelComment.snippet.textOriginal\nv,hi\n",
        "video_url,content\nhttps://www.youtube.com/watch?v=v&t=3,hi\n",
        'Post ID,Video ID,Comment Text\n,v,"{""text"":""h""},{""text"":""i""}"\n',
        'Video ID,Comment Text\nv,"{""takeoutSegments"":[{""text"":""hi""}]}"\n',
    ],
    ids=lambda content: content[:30] if isinstance(content, str) else "xlsx",
)
def test_the_usual_headers_are_known(read, content):
    [row] = read(content, **ANY_VIDEO).rows
    assert (row["video_id"], row["comment"]) == ("v", "hi")


def test_a_comment_is_not_taken_for_the_header(read):
    comments = ["nice, text", "text", "comment", "bye"]
    rows = read("\n".join(["text", *comments]), **ANY_VIDEO).rows
    assert [row["comment"] for row in rows] == comments


@pytest.mark.parametrize("write", [json.dumps, lambda rows: delimited(rows, rows[0])])
def test_named_headers_win_and_no_column_is_lost(read, write):
    content = write([{"Clip": "v", "Was gesagt": "hi", "comment": "note", "video_id": "old"}])
    table = read(content, headers={"comment": "was_gesagt", "video_id": "Clip"})
    kept = {"Clip": "v", "input_comment": "note", "input_video_id": "old"}
    assert table.rows == [{"video_id": "v", "comment": "hi", **kept}]
    assert "video_id" not in read(content, **ANY_VIDEO, headers={"video_id": ""}).columns
    for name in ("comment", "video_id", "hashtag"):
        with pytest.raises(InputError, match=r"no column Tags .*to Tags, .*--column"):
            read(content, **ANY_VIDEO, headers={name: "Tags"})


@pytest.mark.parametrize("header", ["replies", "replies/0/text"])
def test_replies_inside_cells_are_refused(read, header):
    assert len(read(f"text,{header}\na,3\nb,1.2K\n", **ANY_VIDEO).rows) == 2
    with pytest.raises(InputError, match=r"line 2: .* holds replies.*--column=replies="):
        read(f"text,{header}\na,[{{'text': 'yes'}}]\n", **ANY_VIDEO)


@pytest.mark.parametrize("write", [json.dumps, lambda rows: delimited(rows, rows[0])])
def test_a_column_of_counts_is_not_the_text(read, write):
    counts = write([{"title": "t", "Comments": count} for count in (12, "1.2K", "n/a", 0)])
    with pytest.raises(InputError, match=r"'Comments' holds numbers.*--column=comment="):
        read(counts, **ANY_VIDEO)
    assert read(counts, **ANY_VIDEO, headers={"comment": "Comments"}).rows[0]["comment"] == "12"
    for name, cells in (("comment", (12, 100, 3)), ("comments", (12, "N/A", "disabled", 5))):
        with pytest.raises(InputError, match="holds numbers"):
            read(write([{"video_id": "v", "share": 1, name: cell} for cell in cells]))
    assert len(read(write([{"comments": x} for x in ("100", "so good")]), **ANY_VIDEO).rows) == 2


@pytest.mark.parametrize(
    ("shown", "typed"),
    [
        (
            '<a href="https://a.example/?v=1&amp;t=2">0:02</a> isn&#39;t<br><b>it</b>',
            "0:02 isn't\nit",
        ),
        ("&lt;b&gt; &amp;amp;", "<b> &amp;"),
        ("I <3 it > all, a.example/?a&region=1", "I <3 it > all, a.example/?a&region=1"),
    ],
)
def test_youtubes_html_is_read_as_it_was_typed(read, shown, typed):
    for key, wanted in (("textDisplay", typed), ("text", shown)):
        for content in (json.dumps([{key: shown}]), delimited([{key: shown}], [key])):
            assert read(content, **ANY_VIDEO).rows == [{"comment": wanted}]


@pytest.mark.parametrize(
    "address",
    [
        "https://m.tiktok.com/v/%s.html?share_comment_id=1",
        "https://t.tiktok.com/i18n/share/video/%s/?_d=0",
        "https://www.tiktokv.com/share/video/%s/",
        "https://www.tiktok.com/embed/v2/%s",
        "tiktok.com/@v/video/%s?next=/v/2",
    ],
)
def test_tiktoks_addresses_give_the_id(address):
    assert tables.video_id_of(address % 7301122334455667781, "here") == "7301122334455667781"


BARE = ["fine", '"best day ever', "the dog", 'mine is 13"', "again"]


@pytest.mark.parametrize("line", ["v\t{}", "{}\tv", "v\t{}\t1"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_quotes_in_unquoted_tsv_join_no_rows(read, line, end):
    header = line.replace("v", "video_id").format("comment")
    rows = read(end.join([header, *map(line.format, BARE)])).rows
    assert [row["comment"] for row in rows] == BARE


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.from_regex(r'"?[a ,]{0,2}b"?', fullmatch=True), min_size=1), st.booleans())
def test_unquoted_rows_are_kept_or_refused(tmp_path_factory, comments, has_ids):
    path = tmp_path_factory.getbasetemp() / "bare.txt"
    path.write_text("".join(f"{'v' * has_ids}{chr(9) * has_ids}{c}\n" for c in ["text", *comments]))
    try:
        rows = tables.read_table(path, ["comment"]).rows
    except InputError as error:
        assert not has_ids and "a quote joins several lines" in str(error)
    else:
        assert [row["comment"].strip('"') for row in rows] == [c.strip('"') for c in comments]


@pytest.mark.parametrize(
    ("content", "comments"),
    [
        ('"comment"\n"a\nb"\n', ["a\nb"]),
        ('comment\r\n"a\nb"\r\nc\r\n', ["a\nb", "c"]),
        ('comment\n"a\nb"\n"say ""hi"""\n', ["a\nb", 'say "hi"']),
        ('comment\n"a\nb"\nsay "hi"\n', ['"a', 'b"', 'say "hi"']),
        ('n\tcomment\n1\t"a\nb"\n2\tsay "hi"\n', ["a\nb", 'say "hi"']),
        ('n\tcomment\n1\t"a"\n2\tsay "hi"\n', ['"a"', 'say "hi"']),
    ],
)
def test_the_rest_of_a_file_shows_whose_its_quotes_are(read, content, comments):
    assert [row["comment"] for row in read(content, **ANY_VIDEO).rows] == comments


def test_quotes_that_may_join_rows_are_refused(read):
    for content in ("\n".join(["comment", *BARE]), 'n\tcomment\tx\n1\ta\t1\n2\t"b\n3\tc"\n'):
        with pytest.raises(InputError, match="line 3: a quote joins several lines"):
            read(content, **ANY_VIDEO)
    stray = "video_id,comment\n" + "".join(f"v,{comment}\n" for comment in BARE)
    for rest in ("", 'v,"well, yes"\n', 'v,"say ""hi"""\n'):
        with pytest.raises(InputError, match="line 3: a quote joins several lines"):
            read(stray + rest)
    for content in (
        'video_id,comment\nv1,"so good\nv22, he is 6 foot 2"\nv4,ok\n',
        'video_id,comment\nsoup,"so good\nbread,he is 6 foot 2"\n',
        'comment,video_id\n"so good,v1\nhe is 6 foot 2",v2\n',
    ):
        with pytest.raises(InputError, match="line 2: a quote joins several lines"):
            read(content)


@pytest.mark.parametrize(
    "comment",
    [
        "nice\nthanks, man",
        "a\n\nb",
        "1,000 likes\nand 2,000 views",
        "好看\n真的,好看",
        'say "hi"\nto 1,000 of us',
    ],
)
def test_a_quoted_comment_of_several_lines_is_one_row(read, comment):
    rows = [{"video_id": "v", "comment": comment}]
    assert read(delimited(rows, rows[0], lineterminator="\n")).rows == rows


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.text("'=-@+ \t\r\n1a\"", max_size=5), min_size=1, max_size=4))
def test_our_own_csv_is_read_back_unchanged(tmp_path_factory, comments):
    path = tmp_path_factory.getbasetemp() / "ours.csv"
    rows = [{"video_id": "-a", "comment": comment, "+x": comment} for comment in comments]
    tables.write_table(path, rows)
    assert tables.read_table(path).rows == rows


@pytest.mark.parametrize(
    ("content", "comments"),
    [
        ("comment\n'=1\n'tis\n", ["'=1", "'tis"]),
        ('\ufeff"comment"\r\n"\'=1"\r\n"@you"\r\n', ["'=1", "@you"]),
        ("comment;opinion_probs_joy\n'=1;0,5\n'tis;1\n''@a;1\n@b;\n", ["=1", "'tis", "'@a", "@b"]),
        (workbook([["comment", "opinion_probs_joy"], ["'=1", 1]]), ["'=1"]),
    ],
    ids=["another's", "not guarded", "ours saved again", "xlsx"],
)
def test_an_apostrophe_that_someone_wrote_stays(read, content, comments):
    assert [row["comment"] for row in read(content, **ANY_VIDEO).rows] == comments


def test_a_comment_that_starts_like_a_header_stays_a_comment(read):
    comments = ["nice", "great", "Content, as always", "yes, sir"]
    table = read("\n".join(["comment", *comments]), **ANY_VIDEO)
    assert [row["comment"] for row in table.rows] == comments


def test_a_tab_at_the_end_of_a_line_does_not_let_quotes_join_rows(read):
    table = read('video_id\tcomment\na\t"so good\nb\tok\nc\tfine"\nd\tok\t\n', **ANY_VIDEO)
    assert [row["comment"] for row in table.rows] == ['"so good', "ok", 'fine"', "ok"]


def test_a_translation_is_no_reply(read):
    translations = [{"language": "de", "comment": "gut"}]
    row = {"comment": "good", "translations": translations, "sub_comments": [{"comment": "yes"}]}
    first, second = read(json.dumps([row]), **ANY_VIDEO).rows
    assert (first["translations"], second["comment"]) == (translations, "yes")


def test_the_shared_cases_are_read(shared, tmp_path):
    checked = 0
    for folder in (shared / "data/exports", shared / "data/faults"):
        for case in json.loads((folder / "cases.json").read_text("utf-8")):
            if "comments" in (wanted := case["expect"]):
                rows = tables.read_table(folder / case["file"], **ANY_VIDEO).rows
                assert [row["comment"] for row in rows] == wanted["comments"]
                ids = [row.get("video_id") for row in rows]
                assert ids == wanted.get("video_ids", ids)
                checked += 1
    assert checked >= 9
    rows = tables.read_table(shared / "data/exports/comments_formatted.xlsx").rows
    assert [row["comment"] for row in rows] == ["100%", "10/10", "2:35", "TRUE"]
    rows = tables.read_table(shared / "data/exports/key_collision.json").rows
    tables.write_table(tmp_path / "out.csv", rows)
    [row] = tables.read_table(tmp_path / "out.csv").rows
    assert (row["user_id"], row["user.id"]) == ("u-777", "42")
