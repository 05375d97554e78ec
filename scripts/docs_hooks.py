"""MkDocs hooks that bring generated reference text into the manual.

A page asks for it in an HTML comment, which a code host does not show.
"""

import html
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from videotext.cli import flags, reference

ROOT = Path(__file__).resolve().parents[1]
# Pages link to these files outside docs/, so the site carries copies under repository/.
_LINKED = (
    "examples/*.py",
    "notebooks/*.ipynb",
    "csmv_jax/predict/built_in/README.md",
    "CHANGELOG.md",
)
# Each task's main config, and the options whose values are shown beside the demo's.
_TASKS = {
    "csmv_jax": ("Comment models", "configs/vc_csa.py", ("i3d", "custom,small")),
    "vitevqa_jax": ("Question models", "configs/t5_vitevqa.py", ("task1split1", "custom,small")),
}
_WITHOUT_OPTIONS = "configs/built_in.py"


def commands() -> str:
    """A section for each command, with its `--help`."""
    return "\n".join(
        f"## {name}\n\n```text\n{parser.format_help()}```\n"
        for name, parser in flags.command_parsers().items()
    )


def configs() -> str:
    """For each task, the keys that its configs share, and then each config with its model's."""
    descriptions = reference.config_descriptions()
    tasks = {name: _keys(name)["task"].value for name in descriptions}
    parts = []
    for task, (title, main, options) in _TASKS.items():
        parts += [
            f"## {title}",
            f"Every config of this task has these keys. The values are those of `{main}`.",
            _key_table(main, options, lambda key: not key.startswith("model.")),
        ]
        for name in sorted((x for x in tasks if tasks[x] == task), key=lambda x: x != main):
            shown = () if name == _WITHOUT_OPTIONS else options
            parts += [
                f"### {name}",
                f"```text\n{descriptions[name]}\n```",
                _key_table(name, shown, lambda key: key.startswith("model.")),
            ]
    return "\n\n".join(parts)


def _keys(spec: str) -> dict[str, reference.Key]:
    return {key.name: key for key in reference.config_keys(spec)}


def _key_table(config: str, options: tuple[str, ...], wanted: Callable[[str], bool]) -> str:
    columns = [_keys(f"{config}:{option}") for option in ("", *options)]
    every = {name: key for column in columns for name, key in column.items() if wanted(name)}
    rows = [["Key", "No option", *(f"`:{option}`" for option in options), "Meaning"]]
    rows.append(["---"] * len(rows[0]))
    for name, key in sorted(every.items()):
        values = [f"`{column[name].value!r}`" if name in column else "" for column in columns]
        rows.append([f"`{name}`", *values, html.escape(key.meaning, quote=False)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _expand(comment: re.Match[str]) -> str:
    return {"commands": commands, "configs": configs}[comment[1]]()


def on_files(files: Files, config: Any) -> Files:
    for path in (path for pattern in _LINKED for path in ROOT.glob(pattern)):
        name = f"repository/{path.relative_to(ROOT).as_posix()}"
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    to_docs = "../" * page.file.src_uri.count("/")
    markdown = markdown.replace(f"]({to_docs}../", f"]({to_docs}repository/")
    return re.sub(r"^<!-- generate (\S+) -->$", _expand, markdown, flags=re.MULTILINE)
