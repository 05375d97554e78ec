"""What `train --help` and the manual say about configs, read from the source that defines them."""

import ast
import dataclasses
import inspect
import io
import sys
import textwrap
import tokenize
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from videotext import configs, settings

_WIDTH = 100
_SHARED_KEYS = {
    "task": "the package that gives the data, the loss and the scores",
    "seed": "fixes the first weights, the batches and dropout",
    "data.name": "the dataset, as NAME[/CONFIG]",
    "data.source": "the folder that the dataset is prepared from",
    "model.name": "the model's module: one of the task's, or one of yours",
}


class Key(NamedTuple):
    name: str
    value: Any
    meaning: str  # empty where the source has no comment on the key


def config_descriptions() -> dict[str, str]:
    """Each included config's docstring, which names its options. No config is imported."""
    return {
        name: ast.get_docstring(ast.parse(path.read_bytes())) or ""
        for name, path in configs.included().items()
    }


def config_keys(spec: str, overrides: Mapping[str, Any] | None = None) -> list[Key]:
    """The keys of the config `FILE.py[:OPTION,...]`, with their values and meanings."""
    from videotext import loading  # only now, since it imports JAX

    config = configs.load_config(spec, overrides)
    sections = {
        "model": type(getattr(loading.make_task(config), "settings", None)),
        "train": settings.TrainSettings,
        "optimizer": settings.OptimizerSettings,
        "mesh": settings.MeshSettings,
    }
    meanings = dict(_SHARED_KEYS)
    if of_task := sys.modules.get(f"{config.task}.configs"):
        meanings.update(_added_keys(inspect.getsource(of_task)))
    meanings.update(_added_keys(configs.file_of(spec).read_text()))
    for section, kind in sections.items():
        for base in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
            meanings.update(_fields(section, textwrap.dedent(inspect.getsource(base))))
    return [Key(key, config[key], meanings.get(key, "")) for key in configs.dotted_keys(config)]


def _fields(section: str, source: str) -> Iterator[tuple[str, str]]:
    comments = _comments(source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.AnnAssign) and node.lineno in comments:
            yield f"{section}.{ast.unparse(node.target)}", comments[node.lineno]


def _added_keys(source: str) -> Iterator[tuple[str, str]]:
    """Keys are added in `with config.unlocked():`. Comments elsewhere explain a value."""
    comments = _comments(source)
    for block in ast.walk(ast.parse(source)):
        if isinstance(block, ast.With) and ast.unparse(block.items[0]).endswith(".unlocked()"):
            for node in ast.walk(block):
                if isinstance(node, ast.Assign) and node.lineno in comments:
                    yield ast.unparse(node.targets[0]).partition(".")[2], comments[node.lineno]


def _comments(source: str) -> dict[int, str]:
    """By the number of a line of code: the comments right above it and at its end."""
    found: dict[int, str] = {}
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            line, alone = token.start[0], token.line.lstrip().startswith("#")
            found[line + alone] = f"{found.pop(line, '')} {token.string.lstrip('# ')}".strip()
    return found


def configs_text() -> str:
    """The included configs and their options, for `--help`."""
    lines = ["configs and their options (add --config=FILE to --help to list a config's keys):"]
    for name, description in config_descriptions().items():
        body = textwrap.indent(description.replace("\n\n", "\n"), "    ")
        lines += ["", f"  {name}", body]
    lines += [
        "",
        f"  Every config has the option large_batch: {settings.LARGE_BATCH} examples a step.",
    ]
    return "\n".join(lines)


def keys_text(spec: str, overrides: Mapping[str, Any] | None = None) -> str:
    """A config's own description and its keys, for `--help`."""
    keys = config_keys(spec, overrides)
    description = ast.get_docstring(ast.parse(configs.file_of(spec).read_bytes()))
    lines = [description, ""] if description else []
    lines.append(f"keys of {spec} (change one with --config.KEY=VALUE):")
    indent = " " * 40
    for name, value, meaning in keys:
        setting = f"  {name}={value!r}  ".ljust(len(indent))
        wrapped = textwrap.wrap(meaning, _WIDTH, initial_indent=setting, subsequent_indent=indent)
        lines += wrapped or [setting.rstrip()]
    return "\n".join(lines)
