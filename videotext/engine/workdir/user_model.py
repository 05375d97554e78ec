"""Keeps a user's one-file model with its run, and imports it from there.

A folder from a stranger must not run code when it is opened. So the copy is imported only if this
user has trained with the same code, which the cache remembers, or if that code can be imported.
"""

import ast
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import sys
import types
from pathlib import Path

from etils import epath

from videotext.errors import InputError
from videotext.io import files

FOLDER = "code"


def keep(workdir: epath.Path, name: str) -> None:
    """Stores the file of `model.name` with a new run, if it is the user's."""
    if source := _imported_source(name):
        files.write_text(workdir / FOLDER / f"{name}.py", source)
        with contextlib.suppress(OSError):  # Without the cache, PYTHONPATH still serves.
            (files.cache_dir("models") / _digest(source)).touch()


def check_unchanged(workdir: epath.Path, name: str) -> None:
    """Refuses to resume a run with other code than it began with."""
    kept, source = workdir / FOLDER / f"{name}.py", _imported_source(name)
    if source and kept.exists() and _digest(_text(kept)) != _digest(source):
        raise InputError(
            f"{name}.py has changed since the run in {workdir} began. Train in another --workdir, "
            f"or restore the file from {kept}."
        )


def import_kept(workdir: epath.Path, name: str) -> None:
    """Makes `name` the run's own copy, if it has one, whatever the user's file holds by now."""
    kept = workdir / FOLDER / f"{name}.py"
    if not name.isidentifier() or not kept.exists():
        return
    source, found = _text(kept), importlib.machinery.PathFinder.find_spec(name)
    is_file = found and Path(found.origin or "").name == kept.name
    own = [_imported_source(name), _text(Path(str(found.origin))) if found and is_file else None]
    digest = _digest(source)
    if not (files.cache_dir("models") / digest).exists() and digest not in map(_digest, own):
        raise InputError(
            f"{workdir} needs the model in {kept}, which was not trained here. Read that file, and "
            "if you trust it, add its folder to PYTHONPATH."
        )
    sys.modules[name] = module = types.ModuleType(name)
    vars(module).update(__file__=str(kept), __source__=source)
    try:
        exec(compile(source, str(kept), "exec"), vars(module))
    except ImportError as error:
        del sys.modules[name]
        raise InputError(
            f"{kept} cannot be imported ({error}). Add the folder of the original to PYTHONPATH."
        ) from None


def _imported_source(name: str) -> str | None:
    """None for a module of a package, and so for the tasks' own models."""
    module = sys.modules.get(name)
    path = Path(getattr(module, "__file__", None) or "")
    if not hasattr(module, "Model") or path.name != f"{name}.py":
        return None
    return getattr(module, "__source__", None) or _text(path)


def _text(path: Path | epath.Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def _digest(source: str | None) -> str:
    """Comments and layout do not count."""
    with contextlib.suppress(SyntaxError):
        source = ast.unparse(ast.parse(source or ""))
    return hashlib.sha256(str(source).encode()).hexdigest()
