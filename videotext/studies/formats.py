"""Writes grids of plain text as Markdown and LaTeX, where all of it stays text."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after \\ or \item, these would be options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclasses.dataclass(frozen=True)
class Grid:
    """A table of plain text."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclasses.dataclass(frozen=True)
class Document:
    title: str
    warning: str
    summary: Sequence[str]
    grids: Sequence[Grid]
    notes: Sequence[str]


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    text = re.sub(r"-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))
    text = re.sub(r'(?<![^ (])"', "``", text).replace('"', "''")  # LaTeX prints " as a closing mark
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)  # a hyphen is easily missed beside a plus


def markdown(document: Document) -> str:
    def bullets(items: Iterable[str]) -> str:
        return "\n".join(f"- {markdown_text(item)}" for item in items)

    blocks = [f"# {markdown_text(document.title)}"]
    if document.warning:
        blocks.append(f"**{markdown_text(document.warning)}**")
    blocks.append(bullets(document.summary))
    for grid in document.grids:
        blocks += [markdown_text(grid.caption), _markdown_grid(grid)]
    return "\n\n".join(filter(None, [*blocks, bullets(document.notes)])) + "\n"


def _markdown_grid(grid: Grid) -> str:
    """Padded, so that it reads in a terminal too."""
    lines = [[markdown_text(cell) for cell in line] for line in (grid.header, *grid.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def latex(document: Document) -> str:
    """One float for each grid. Each carries the warning, since it may be copied alone."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for index, grid in enumerate(document.grids):
        warning = rf"\textbf{{{latex_text(document.warning)}}} " if document.warning else ""
        header, *rows = (
            " & ".join(map(latex_text, line)) + r" \\" for line in (grid.header, *grid.rows)
        )
        below = (*document.summary, *document.notes) if index == 0 else ()
        lines += [
            r"\begin{table}",
            rf"\caption{{{latex_text(document.title)}. {warning}{latex_text(grid.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            *(rf"\par{{\footnotesize {latex_text(note)}\par}}" for note in below),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
