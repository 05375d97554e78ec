"""Keeps programs that were written against earlier releases working, with a DeprecationWarning.

`aliases.py` says where each former name is now, `retired.py` holds those that nothing else needs,
and `stored.py` maps the names that workdirs hold. Nothing is imported until it is asked for.
"""

import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
import warnings
from typing import Any

from videotext.compat.aliases import MEMBERS, MODULES, NAMES


def serve(name: str) -> None:
    """Has a module that still exists answer to the names that it and its classes used to have."""
    if not any(isinstance(finder, _FormerModules) for finder in sys.meta_path):
        sys.meta_path.append(_FormerModules())  # last, so that it hides no real module
    module = sys.modules[name]
    own = vars(module).get("__getattr__")

    def lookup(attribute: str) -> Any:
        try:
            return _former(name, attribute)
        except AttributeError:
            if own is None:
                raise
            return own(attribute)

    vars(module)["__getattr__"] = lookup
    for path, renamed in MEMBERS.items():
        if path.rpartition(".")[0] == name:
            _serve_members(getattr(module, path.rpartition(".")[2]), renamed)


def _warn(old: str, new: str) -> None:
    instead = "" if new.startswith(__name__) else f": use {new}"
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
        # `warnings` itself passes over the import machinery.
        level, frame = level + ("_bootstrap" not in frame.f_code.co_filename), frame.f_back
    warnings.warn(f"{old} is deprecated{instead}.", DeprecationWarning, stacklevel=level)


def _home(module: str, name: str) -> tuple[types.ModuleType, str]:
    """The module that has the name now, and what it is called there."""
    path = NAMES.get(f"{module}.{name}")
    if path is None and module in MODULES and not name.startswith("__"):
        path = f"{MODULES[module]}.{name}"
    if path is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, now = path.rpartition(".")
    return importlib.import_module(home), now


def _former(module: str, name: str) -> Any:
    path = f"{module}.{name}"
    if path in MODULES and path not in NAMES:
        return importlib.import_module(path)
    home, now = _home(module, name)
    found = getattr(home, now)
    _warn(path, f"{home.__name__}.{now}")
    return found


class _FormerModule(types.ModuleType):
    """Reads and writes the names of the module that took its place."""

    def __getattr__(self, name: str) -> Any:
        return dir(self) if name == "__all__" else _former(self.__name__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__") or isinstance(value, _FormerModule):
            super().__setattr__(name, value)
        else:
            setattr(*_home(self.__name__, name), value)

    def __dir__(self) -> list[str]:
        names = dir(importlib.import_module(MODULES[self.__name__]))
        names += [
            old.rpartition(".")[2] for old in NAMES if old.rpartition(".")[0] == self.__name__
        ]
        return sorted({name for name in names if not name.startswith("_")})


class _FormerModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in MODULES:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _FormerModule(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        _warn(module.__name__, MODULES[module.__name__])


def _serve_members(base: Any, renamed: dict[str, str]) -> None:
    """Gives each class both names of a method, so that overrides and `super()` work by either."""

    def pair(kind: type) -> None:
        for old, new in renamed.items():
            own = vars(kind)
            if new in own and old not in own:
                setattr(kind, old, _warning_twin(own[new], f"{base.__name__}.{old}", new))
            elif old in own and new not in own:
                _warn(f"{base.__name__}.{old}", new)
                setattr(kind, new, own[old])

    def init_subclass(kind: type, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        pair(kind)

    pair(base)
    base.__init_subclass__ = classmethod(init_subclass)
    for old, new in renamed.items():
        if new not in vars(base):  # an attribute of instances
            setattr(
                base, old, property(_warning_twin(lambda x, new=new: getattr(x, new), old, new))
            )


def _warning_twin(method: Any, old: str, new: str) -> Any:
    if isinstance(method, classmethod):
        return classmethod(_warning_twin(method.__func__, old, new))

    @functools.wraps(method, updated=())
    def twin(*arguments: Any, **options: Any) -> Any:
        _warn(old, new)
        return method(*arguments, **options)

    return twin
