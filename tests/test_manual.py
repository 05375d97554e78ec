"""The commands, Python names and source paths that the manual shows are real."""

import ast
import contextlib
import pkgutil
import re
import shlex

import pytest

from csmv_jax.predict.model import CommentModel
from tests.support import ROOT
from videotext import configs
from videotext.cli import flags
from vitevqa_jax.ask.model import QuestionModel

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
PACKAGES = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders")
each_page = pytest.mark.parametrize("page", PAGES)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands_in(text):
    lines = "".join(blocks(text, "sh")).replace("\\\n", " ")
    found = re.findall(r"^ *(?:\w+=\S+ )*(?:videotext|python launch\.py) (.*?)'?$", lines, re.M)
    return [shlex.split(line, comments=True) for line in found]


def check_command(words):
    overrides = dict(
        word.removeprefix("--config.").split("=", 1) for word in words if "--config." in word
    )
    words = [word for word in words if "--config." not in word]
    if words[0].startswith("-") and words[0] not in ("--help", "--version"):
        words.insert(0, "train")
    with contextlib.suppress(SystemExit):  # after --help or --version; a mistake is an InputError
        flags.make_parser().parse_args(words)
    if (config := flags.named_config(words) or "").startswith("configs/"):
        configs.load_config(config, overrides)


def names_in(code):
    """The dotted names of the project that some code imports, or reaches through an import."""
    nodes, imported = list(ast.walk(ast.parse(code))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {one.asname or one.name: prefix + one.name for one in node.names}
    names = set(imported.values())
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported:
            names.add(f"{imported[ast.unparse(node.value)]}.{node.attr}")
    return {name for name in names if name.split(".")[0] in PACKAGES}


@each_page
def test_its_commands_parse_and_their_options_and_keys_exist(page):
    for words in commands_in(PAGES[page]):
        check_command(words)


@each_page
def test_its_python_names_exist(page):
    code = "".join(blocks(PAGES[page], "python"))
    for name in [*names_in(code), *re.findall(r"^::: (\S+)", PAGES[page], re.MULTILINE)]:
        pkgutil.resolve_name(name)
    for member in re.findall(r"(?<![\w\"])model\.(\w+)", code):
        assert hasattr(CommentModel, member) or hasattr(QuestionModel, member), member


@each_page
def test_its_source_paths_and_links_exist(page):
    folders = "|".join([*PACKAGES, "tests", "scripts", "benchmarks", "examples"])
    for path in re.findall(rf"[` ]((?:{folders})/[\w/.]*[\w/])", PAGES[page]):
        assert (ROOT / path).exists() or page == "CHANGELOG.md", path  # which names what is gone
    for link in re.findall(r"\]\((?!https:)([^)#]+)", PAGES[page]):
        assert ((ROOT / page).parent / link).exists(), link


def test_the_checks_find_the_commands_and_names_in_the_manual():
    pages = PAGES.values()
    assert sum(len(commands_in(text)) for text in pages) > 20
    assert "videotext.load" in set().union(*(names_in("".join(blocks(x, "python"))) for x in pages))
