"""Keeps a user's one-file model with its run, and imports it from there.

A folder from a stranger must not run code when it is opened. So a copy is imported only if this
user has trained with the very same file, which the cache remembers.
"""

import contextlib
import hashlib
import importlib.util
import sys
from pathlib import Path

from etils import epath

from videotext.errors import InputError
from videotext.io import files

FOLDER = "code"


def source_of(name: str) -> bytes | None:
    """The file of the imported `model.name`, unless that is a package's module or a task's own."""
    module = sys.modules.get(name)
    path = Path(getattr(module, "__file__", None) or "")
    return path.read_bytes() if hasattr(module, "Model") and path.name == f"{name}.py" else None


def keep(workdir: epath.Path, name: str) -> None:
    """Copies the user's model file into the workdir, and notes that this user trusts it."""
    if source := source_of(name):
        files.write_text(workdir / FOLDER / f"{name}.py", importlib.util.decode_source(source))
        with contextlib.suppress(OSError):  # Without the cache, PYTHONPATH still serves.
            stored = (workdir / FOLDER / f"{name}.py").read_bytes()
            files.write_text(_trusted(stored), stored.decode())


def import_kept(workdir: epath.Path, name: str) -> None:
    """Does nothing if the run has no such file, or if the user's own can be imported."""
    kept = workdir / FOLDER / f"{name}.py"
    if not name.isidentifier() or not kept.exists():
        return
    trusted = _trusted(kept.read_bytes())
    found = importlib.util.find_spec(name)
    if found and Path(found.origin or "").parent != trusted.parent:
        return
    if not trusted.exists():
        raise InputError(
            f"{workdir} needs the model in {kept}, which was not trained here. Read that file, and "
            "if you trust it, add its folder to PYTHONPATH."
        )
    spec = importlib.util.spec_from_file_location(name, trusted)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        del sys.modules[name]
        raise InputError(
            f"{kept} cannot be imported ({error}). Add the folder of the original to PYTHONPATH."
        ) from None


def _trusted(source: bytes) -> Path:
    return files.cache_dir("models") / f"{hashlib.sha256(source).hexdigest()}.py"
