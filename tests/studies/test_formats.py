"""Text stays text in Markdown and LaTeX."""

import html
import random
import re

from markdown_it import MarkdownIt

from videotext.studies import formats
from videotext.studies.formats import Document, Grid

MARKS = [*"\\`*_[]()<>|&~$#%^{}!-\n a1é", "&amp;", "<b>", "**", "__", "[x](y)"]


def texts(count):
    rng = random.Random(0)
    return [f"x{''.join(rng.choices(MARKS, k=8))}x" for _ in range(count)]


def test_a_markdown_parser_reads_back_every_cell():
    cells = texts(300)
    grid = Grid("Caption", ["a", "b"], [[cell, "kept"] for cell in cells])
    page = formats.markdown(Document("Title", "", [], [grid], []))
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(page)
    found = re.findall(r"<td>([^<]*)</td>\n<td>kept</td>", rendered)
    assert [html.unescape(cell) for cell in found] == [" ".join(cell.split()) for cell in cells]


def test_names_stay_legible_in_a_terminal():
    assert formats.markdown_text("vc_csa _x_ on csmv/i3d") == r"vc_csa \_x\_ on csmv/i3d"


def test_latex_escapes_by_hand():
    assert formats.latex_text("5% a_b & $x^2$ #{} ±") == (
        r"5\% a\_b \& \$x\textasciicircum{}2\$ \#\{\} $\pm$"
    )
    assert formats.latex_text("[a]\\input\n\n~ --rows") == (
        r"{[}a{]}\textbackslash{}input \textasciitilde{} -{}-rows"
    )


def test_latex_has_quotation_marks_and_minus_signs():
    assert formats.latex_text('All "yes"') == "All ``yes''"
    assert formats.latex_text("-1.50 (-2.00 to +0.25) 1e-3") == "$-$1.50 ($-$2.00 to +0.25) 1e-3"


def test_no_text_becomes_a_latex_command():
    harmless = r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[][*]?\}|\$-\$"
    for text in texts(300):
        assert not re.search(
            r"[][\\&%$#_{}~^<>|*\n]", re.sub(harmless, "", formats.latex_text(text))
        )


def test_every_latex_float_carries_the_warning():
    grid = Grid("Caption", ["", "a_b"], [["R&D", "1 ± 2"]])
    page = formats.latex(Document("Title", "Demo data.", [], [grid, grid], ["100%"]))
    assert page.count(r"\caption{Title. \textbf{Demo data.} Caption}") == 2
    assert page.count(r"R\&D & 1 $\pm$ 2 \\") == 2 and page.count(r"100\%") == 1
