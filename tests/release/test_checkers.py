"""The guard's own checks let growth pass, and catch what would break a user."""

import argparse
import importlib.util
import sys

import pytest

from tests.release import surface
from tests.release.comparing import differences

HEAD = "import abc, dataclasses, typing\n"
FUNCTION = "def f(a, b=1, *, c=2): ..."
METHOD = "class A:\n def m(self, x): ..."
FIELDS = "@dataclasses.dataclass\nclass A:\n x: int\n y: int = 0"
PAIR = "class A(typing.NamedTuple):\n x: int\n y: int"
LAZY = "def _g(a, b=1, *, c=2): ...\ndef __getattr__(name): return {'f': _g}[name]"


@pytest.fixture
def faults(tmp_path, monkeypatch):
    def module(file, source):
        (tmp_path / file).write_text(HEAD + source)
        spec = importlib.util.spec_from_file_location("made_up", tmp_path / file)
        monkeypatch.setitem(sys.modules, "made_up", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules["made_up"])
        return sys.modules["made_up"]

    def faults(before, after):
        described = surface.describe_module(module("before.py", before))
        return "\n".join(surface.module_faults(described, module("after.py", after)))

    return faults


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FUNCTION, "def f(a, b=5, d=0, *, e=0, c=2): ..."),
        (FUNCTION, "def f(a=0, b=1, c=2): ..."),
        (FUNCTION, "def f(a, b=1, **options): ..."),
        (FUNCTION, LAZY),
        ("def f(a, /): ...", "def f(b): ..."),
        ("import os\ndef _f(): ...", ""),
        (METHOD, "class B:\n def m(self, x, y=0): ...\nclass A(B): ..."),
        (FIELDS, FIELDS + "\n z: int = 0"),
        ("class A:\n x = 1", "class A:\n @property\n def x(self): ..."),
        (PAIR, PAIR + "\n def m(self): ..."),
    ],
)
def test_code_may_grow(faults, before, after):
    assert not faults(before, after)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (FUNCTION, "def g(a, b=1, *, c=2): ...", "f: is gone"),
        (FUNCTION, "f = 1", "cannot be called"),
        (FUNCTION, "def f(a, b=1): ...", "c is gone"),
        (FUNCTION, "def f(a, d=1, *, c=2, **options): ...", "b is gone"),
        (FUNCTION, "def f(b=1, a=0, *, c=2): ...", "a has moved"),
        (FUNCTION, "def f(a, d=0, b=1, *, c=2): ...", "b has moved"),
        (FUNCTION, "def f(a, *, b=1, c=2): ...", "b has moved"),
        (FUNCTION, "def f(a, /, b=1, *, c=2): ...", "a can no longer be named"),
        (FUNCTION, "def f(a, b, *, c=2): ...", "b is now required"),
        (FUNCTION, "def f(a, b=1, *, c=2, d): ...", "d is new and required"),
        ("def f(*a): ...", "def f(b=0, *a): ...", "*a starts later"),
        ("def f(**a): ...", "def f(): ...", "**a is gone"),
        ("X, Y = 1, 2", "X = 1", "Y: is gone"),
        ("from os import sep\n__all__ = ['sep']", "", "sep: is gone"),
        (METHOD, "class A: ...", "A.m: is gone"),
        (METHOD, "class A:\n def m(self, y): ...", "x is gone"),
        (METHOD, METHOD + "\n def __init__(self, z): ...", "z is new and required"),
        (METHOD + "\nclass B(A): ...", METHOD + "\nclass B: ...", "B.m: is gone"),
        ("class A:\n @staticmethod\n def m(x): ...", METHOD, "needs an instance"),
        ("class A:\n @property\n def m(self): ...", METHOD, "m is now a method"),
        ("class A: ...", "class A(abc.ABC):\n @abc.abstractmethod\n def m(self): ...", "define m"),
        ("class A(ValueError): ...", "class A(Exception): ...", "no longer a ValueError"),
        (FIELDS, FIELDS.replace("y:", "z:"), "y is gone"),
        (FIELDS, FIELDS.replace(" y:", " z: int = 0\n y:"), "y has moved"),
        (PAIR, PAIR + "\n z: int = 0", "no longer unpacks"),
        (PAIR, FIELDS, "no longer unpacks"),
    ],
)
def test_breaking_code_is_caught(faults, before, after, message):
    assert message in faults(before, after)


def flag_faults(command="run", exclusive=(), **changes):
    def parser(name, flags, exclusive):
        top = argparse.ArgumentParser()
        sub = top.add_subparsers().add_parser(name)
        group = sub.add_mutually_exclusive_group() if exclusive else None
        for flag, options in flags.items():
            if options is not None:
                (group if flag in exclusive else sub).add_argument(f"--{flag}", **options)
        return surface.parser_of(top.parse_args, "run")

    flags = {"a": {"required": True}, "b": {}, "c": {}}
    was = surface.describe_parser(parser("run", flags, ()))
    return "\n".join(surface.parser_faults(was, parser(command, flags | changes, exclusive)))


def test_flags_may_grow():
    assert not flag_faults(a={}, b={"help": argparse.SUPPRESS}, d={}, exclusive=("c", "d"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"command": "go"}, "the command is gone"),
        ({"b": None}, "--b is gone"),
        ({"b": {"required": True}}, "--b is now required"),
        ({"d": {"required": True}}, "--d is now required"),
        ({"b": {"action": "store_true"}}, "now takes nothing"),
        ({"exclusive": ("b", "c")}, "exclude each other"),
    ],
)
def test_breaking_flags_are_caught(changes, message):
    assert message in flag_faults(**changes)


@pytest.mark.parametrize(
    ("options", "keys", "message"),
    [
        (["small", "large"], {"rate": 0.1, "new": 1}, ""),
        ([], {"rate": 0.5}, "no option 'small'"),
        (["small"], {"speed": 0.5}, "train.rate is gone"),
        (["small"], {"rate": 1}, "train.rate"),
    ],
)
def test_configs_may_grow_and_change_their_defaults(tmp_path, options, keys, message):
    def write(name, options, keys):
        (tmp_path / name).write_text(
            "from ml_collections import ConfigDict\n"
            "from videotext.settings import parse_options\n"
            "def get_config(options):\n"
            f"    parse_options(options, {options})\n"
            f"    return ConfigDict({{'train': {keys}}})\n"
        )
        return str(tmp_path / name)

    was = surface.describe_config(write("before.py", ["small"], {"rate": 0.5}))
    found = "\n".join(surface.config_faults(was, write("after.py", options, keys)))
    assert message in found and bool(found) == bool(message)


def test_results_may_gain_keys_and_nothing_else():
    was = {"rows": [{"label": "joy", "chance": 0.5}]}
    assert not list(differences(was, {"rows": [{"label": "joy", "chance": 0.50001, "new": 1}]}))
    for rows in (
        [],
        was["rows"] * 2,
        [{"label": "joy"}],
        [{"label": "fear", "chance": 0.5}],
        [{"label": "joy", "chance": 0.5001}],
        [{"label": "joy", "chance": float("nan")}],
    ):
        assert list(differences(was, {"rows": rows}))
