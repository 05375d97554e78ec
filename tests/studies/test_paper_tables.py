"""Every row is a valid config, and the papers' figures are the papers'."""

import re

import pytest

from csmv_jax.evaluation import paper_tables as of_comments
from csmv_jax.evaluation.paper_scores import nearest_row
from videotext import loading
from videotext.configs import load_config
from videotext.studies import measuring, runs
from vitevqa_jax.evaluation import paper_tables as of_questions

CSMV, VITEVQA = "i3d,r21d,videomae", "task1split1,task1split2,task2"


def paper_table(name, options=""):
    return (of_comments.TABLES | of_questions.TABLES)[name](options)


def configs_of(table, options=""):
    return measuring.configs_of(paper_table(table, options), {})


@pytest.mark.parametrize(
    ("table", "options", "distinct", "data"),
    [
        ("csmv3", "", 7, {"csmv_demo"}),
        ("csmv3", CSMV, 14, {"csmv/i3d", "csmv/r21d", "csmv/videomae"}),
        ("csmv3", "identity,small,paper", 8, {"csmv/identity"}),
        ("csmv3", "r21d,by_video", 5, {"csmv/r21d_by_video"}),
        ("csmv3", "custom,small", 8, {"csmv_custom/videos"}),
        ("csmv4", "", 12, {"csmv_demo"}),
        ("csmv4", CSMV, 12, {"csmv/i3d"}),
        ("vitevqa4", "", 5, {"m4_vitevqa_demo"}),
        ("vitevqa4", VITEVQA, 15, {f"m4_vitevqa/{name}" for name in VITEVQA.split(",")}),
        ("vitevqa4", "custom,small", 5, {"m4_vitevqa/custom"}),
        ("vitevqa5", "", 2, {"m4_vitevqa_demo"}),
        ("vitevqa5", VITEVQA, 2, {"m4_vitevqa/task1split1"}),
        ("vitevqa6", "", 5, {"m4_vitevqa_demo"}),
        ("vitevqa6", "task2", 5, {"m4_vitevqa/task2"}),
    ],
)
def test_every_row_resolves(table, options, distinct, data):
    configs = configs_of(table, options).values()
    assert (
        len({str(runs.determining_keys(loading.make_task(config))) for config in configs})
        == distinct
    )
    assert {config.data.name for config in configs} == data


def test_rows_are_what_their_labels_say():
    text = configs_of("csmv3", "i3d,small")
    encoders = [text[name, ""].model.text_encoder for name in ("bert", "roberta")]
    assert encoders == ["bert-base-uncased", "roberta-base"]
    ablations = configs_of("csmv4")
    for row in paper_table("csmv4").rows:
        model = ablations[row.name, ""].model
        assert (model.scales == "single") == ("single layer" in row.label)
        assert (model.scales == "last") == ("last layer" in row.label)
        assert (model.consensus_query == "last") == ("LT" in row.label)
        assert (model.grounding == "attention") == ("AttnS" in row.label)
    off = {
        name: {key for key, value in config.model.items() if key.startswith("use_") and not value}
        for (name, _), config in configs_of("vitevqa6").items()
    }
    assert off == {
        "t5_vitevqa": set(),
        "no_ocr": {"use_text", "use_appearance", "use_boxes", "use_time"},
        "no_visual": {"use_appearance"},
        "no_temporal": {"use_time"},
        "no_video": {"use_video"},
    }


def test_a_table_says_where_it_is_not_the_papers():
    assert not paper_table("csmv3", CSMV).warning and not paper_table("vitevqa4", VITEVQA).warning
    assert "identity control stands for I3D" in paper_table("csmv3", "identity").warning
    assert "split is by video" in paper_table("csmv4", "i3d,by_video").warning
    assert "task2" in paper_table("vitevqa6", "task2").warning
    assert "one split" in paper_table("vitevqa4").notes[0]
    skipped = [row for row in paper_table("csmv3", "i3d").rows if not row.runs]
    assert len(skipped) == 6 and all("Not run" in row.remarks[0] for row in skipped)


def printed(path, first, last):
    """The label and the figures of each line from `first` to `last`."""
    block = re.search(rf"(?ms)^{first}.*?{last}[^\n]*", path.read_text())[0]
    return [
        (line.split("\t")[0], tuple(map(float, re.findall(r"\t(\d+\.\d+)", line))))
        for line in block.splitlines()
    ]


def test_the_figures_are_the_papers(shared):
    def ours(table):
        return [row for row in paper_table(table).rows if row.published]

    def initials(label):
        return re.sub(r"[^a-z]", "", label.lower())[:3]

    csmv = shared / "papers/csmv_vc_csa.txt"
    vitevqa = shared / "papers/m4_vitevqa_t5_vitevqa.txt"
    for table, lines in {
        "csmv3": printed(csmv, r"BERT \[12\]\(only", r"VC-CSA\(VideoMAEv2"),
        "csmv4": printed(csmv, r"-Only single layer\t", r"\nVC-CSA\t"),
        "vitevqa4": printed(vitevqa, r"Random\t", r"T5-ViteVQA\t"),
    }.items():
        found = [(initials(row.label), row.published) for row in ours(table)]
        assert found == [(initials(label), figures) for label, figures in lines]
    by_subset = [figures for _, figures in printed(vitevqa, r"Easy\t", r"Total\t")]
    assert [row.published for row in ours("vitevqa5")] == list(zip(*by_subset, strict=True))
    ablated = [figures for _, figures in printed(vitevqa, r"\\checkmark\t", r"\t22\.36")]
    assert [tuple(row.published) for row in ours("vitevqa6")] == ablated


@pytest.mark.parametrize(
    ("spec", "name", "opinion_micro_f1"),
    [
        ("misa.py:videomae", "MISA, VideoMAEv2", 0.73),
        ("tbje.py:r21d", "TBJE, I3D", 0.6581),
        ("vc_csa.py:r21d,by_video", "VC-CSA, R(2+1)D", 0.7234),
        ("text_only.py:comments", "RoBERTa, text only", 0.5695),
    ],
)
def test_a_report_shows_the_papers_row_of_its_own_model(spec, name, opinion_micro_f1):
    found, figures = nearest_row(load_config(f"configs/{spec}"))
    assert (found, figures[0]) == (name, pytest.approx(opinion_micro_f1))
