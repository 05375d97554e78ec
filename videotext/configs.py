"""Finds a config file, gives it its options, and applies `--config.KEY=VALUE`."""

import ast
import importlib.resources
import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from videotext.errors import InputError
from videotext.extras import spare_arrows_thread
from videotext.settings import scale_batch, suggestion

_INCLUDED = "ml_collections_configs"


def _split(spec: str) -> tuple[str, str]:
    path, separator, options = spec.rpartition(".py:")
    return (f"{path}.py", options) if separator else (spec, "")


def included() -> dict[str, Path]:
    """The config files that come with the package, by their names on the command line."""
    folder = Path(str(importlib.resources.files(_INCLUDED)))
    return {f"configs/{file.name}": file for file in sorted(folder.glob("[!_]*.py"))}


def file_of(spec: str) -> Path:
    """The file that `FILE.py[:OPTION,...]` means."""
    name = _split(spec)[0]
    path, known = Path(name).expanduser(), included()
    if path.is_file():
        return path
    if str(path.parent) in ("configs", _INCLUDED) and f"configs/{path.name}" in known:
        return known[f"configs/{path.name}"]
    raise InputError(f"There is no config file {name}. {suggestion(name, known)}")


def run_name(spec: str) -> str:
    """`vc_csa-i3d-small` for `configs/vc_csa.py:i3d,small`."""
    path, options = _split(spec)
    return "-".join([Path(path).stem, *filter(None, options.split(","))])


def _run_file(path: Path, options: str) -> ConfigDict:
    get_config = runpy.run_path(str(path)).get("get_config") if path.suffix == ".py" else None
    if get_config is None:
        raise InputError(f"{path} is not a config: a .py file that defines get_config(options).")
    takes_options = bool(inspect.signature(get_config).parameters)
    if options and not takes_options:
        raise InputError(f"{path} takes no options, but was given {options!r}.")
    config = get_config(options) if takes_options else get_config()
    if not isinstance(config, ConfigDict):
        raise InputError(f"get_config in {path} must return a ConfigDict.")
    return config


def _forget_models(folder: Path) -> None:
    """A model beside a config is imported afresh, since a notebook's user may have edited it."""
    for path in folder.glob("*.py"):
        names = getattr(sys.modules.get(path.stem), "__dict__", {})
        is_beside = names.get("__file__") and Path(names["__file__"]).resolve() == path
        if "Model" in names and "Settings" in names and (is_beside or "__source__" in names):
            del sys.modules[path.stem]


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The config `FILE.py[:OPTION,...]`, with `overrides` such as `{"train.steps": 100}`."""
    path, options = file_of(spec), _split(spec)[1]
    spare_arrows_thread()  # now, since a config imports Arrow
    folder = path.resolve().parent
    if folder.name != _INCLUDED and str(folder) not in sys.path:
        sys.path.append(str(folder))  # as for a script, so that it can import a model beside it
    _forget_models(folder)
    try:
        words = [word.strip() for word in options.split(",")]
        own = [word for word in words if word != "large_batch"]  # which every config has
        config = _run_file(path, options if own == words else ",".join(own))
        if own != words:
            scale_batch(config)
    except InputError:
        raise
    except Exception as error:  # the file is the user's program, so its line is what they need
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        cause = " ".join(str(error).split())
        raise InputError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {cause}") from error
    for key, value in (overrides or {}).items():
        override(config, key, value)
    return config.lock()


def dotted_keys(config: ConfigDict, prefix: str = "") -> Iterator[str]:
    """Every key of a config, as `--config.KEY` names it."""
    for name, value in config.items():
        if isinstance(value, ConfigDict):
            yield from dotted_keys(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}"


def override(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a key that exists to a value of its type, or to text that reads as one."""
    keys = list(dotted_keys(config))
    if key not in keys:
        raise InputError(f"The config has no key {key}. {suggestion(key, keys)}")
    *sections, name = key.split(".")
    for section in sections:
        config = config[section]
    kind = type(config[name])
    parsed = value
    if kind is str:
        parsed = str(value)
    elif isinstance(value, str):
        try:
            parsed = ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
        except (ValueError, SyntaxError):
            parsed = value
    lossless = {float: (int,), tuple: (list,), int: (float,), bool: (int,)}.get(kind, ())
    if type(parsed) in lossless and (
        kind is tuple or (abs(parsed) < 2**63 and kind(parsed) == parsed)
    ):
        parsed = kind(parsed)
    if config[name] is not None and type(parsed) is not kind:
        raise InputError(
            f"Config key {key} takes a value like {config[name]!r}, and {value!r} is not one."
        )
    config[name] = parsed
