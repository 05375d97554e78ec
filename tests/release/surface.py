"""A snapshot of the names, flags and config keys on offer, and what has broken since one was taken.

A module maps each name to "value", "def(a, b=, *, c)", "class(...)" or "tuple(...)" for a
NamedTuple; `=` marks an optional argument. A class's members follow it, inherited ones included.
"""

import argparse
import ast
import contextlib
import dataclasses
import importlib
import inspect
import io
import itertools
import pkgutil
from inspect import Parameter
from pathlib import Path
from unittest import mock

OFFERED = Path(__file__).with_name("offered.json")
PACKAGES = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders", "ml_collections_configs")

_PROTOCOLS = ("__call__", "__len__", "__iter__", "__getitem__", "__contains__", "__enter__")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
_DATA_OPTIONS = "i3d r21d videomae identity comments custom task1split1 task1split2 task2"
_SWITCHES = ("videos", "small", "by_video", "paper")
_ABSENT = object()


def snapshot():
    from tfds_builders.base import BUILDERS
    from videotext import cli

    modules = {}
    for package in map(importlib.import_module, PACKAGES):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for name in (package.__name__, *(one.name for one in found)):
            modules[name] = describe_module(importlib.import_module(name))
    [commands] = (one.choices for one in parser_of(cli.main)._actions if one.dest == "command")
    configs = [name.partition(".")[2] for name in modules if name.startswith(f"{PACKAGES[-1]}.")]
    return {
        "commands": {name: describe_parser(parser_of(cli.main, name)) for name in commands},
        "configs": {name: describe_config(f"configs/{name}.py") for name in configs},
        "datasets": {name: " ".join(kind.builder_configs) for name, kind in BUILDERS.items()},
        "modules": modules,
    }


# Names and arguments


def describe_module(module):
    described = {}
    defined = [*_defined(ast.parse(inspect.getsource(module))), *getattr(module, "__all__", ())]
    for name in sorted({name for name in defined if not name.startswith("_")}):
        thing = getattr(module, name, _ABSENT)
        if thing is _ABSENT:  # only for type checkers
            continue
        if inspect.isclass(thing) and _is_ours(thing, module):
            described |= _describe_class(name, thing, module)
        else:
            described[name] = f"def({_arguments(thing)})" if _is_function(thing) else "value"
    return described


def _defined(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif isinstance(child, ast.alias) and child.asname == child.name:
            yield child.name
        elif not isinstance(child, ast.For | ast.comprehension):
            yield from _defined(child)


def _is_ours(kind, module):
    return kind.__module__.partition(".")[0] in (*PACKAGES, module.__name__)


def _is_function(thing):
    return callable(thing) and inspect.isroutine(inspect.unwrap(thing))


def _describe_class(name, kind, module):
    ours = [base for base in kind.__mro__ if _is_ours(base, module)]
    owner = _constructor(kind)[0]
    arguments = _class_arguments(kind) if owner in (*ours, object) else "?"  # a library's
    described = {name: f"{'tuple' if _is_named_tuple(kind) else 'class'}({arguments})"}
    members = {one for base in ours for one in (*vars(base), *inspect.get_annotations(base))}
    attributes = []
    for member in sorted(members):
        if member.startswith("_") and member not in _PROTOCOLS:
            continue
        if method := _describe_method(kind, member):
            described[f"{name}.{member}"] = method
        elif _has(kind, member):
            attributes.append(member)
    errors = [base for base in kind.__mro__[1:] if issubclass(base, Exception)]
    lists = {
        "has": attributes,
        "abstract": sorted(getattr(kind, "__abstractmethods__", ())),
        "caught as": [f"{base.__module__}.{base.__name__}" for base in errors],
    }
    return described | {f"{name} {key}": " ".join(words) for key, words in lists.items() if words}


def _is_named_tuple(kind):
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _has(kind, name):
    declared = (inspect.get_annotations(base) for base in kind.__mro__)
    return hasattr(kind, name) or any(name in one for one in declared)


def _constructor(kind):
    """Not `inspect.signature(kind)`, which gives Flax's metaclass's (*args, **kwargs)."""
    name = "__new__" if _is_named_tuple(kind) else "__init__"
    return next(base for base in kind.__mro__ if name in vars(base)), getattr(kind, name)


def _class_arguments(kind):
    owner, constructor = _constructor(kind)
    return "" if owner is object else _arguments(constructor, skip=1)


def _describe_method(kind, name):
    found = inspect.getattr_static(kind, name, None)
    if isinstance(found, staticmethod | classmethod):
        return f"static({_arguments(getattr(kind, name))})"
    is_field = dataclasses.is_dataclass(kind) and name in kind.__dataclass_fields__
    return f"def({_arguments(found, skip=1)})" if _is_function(found) and not is_field else None


def _arguments(function, skip=0):
    parameters = list(inspect.signature(function).parameters.values())
    if parameters and parameters[0].kind in _POSITIONAL:
        del parameters[:skip]
    bare = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else 0)
        for one in parameters
    ]
    return str(inspect.Signature(bare))[1:-1].replace("=0", "=")


def _parameters(arguments):
    # The text is a parameter list, so Python can parse it.
    return inspect.signature(eval(f"lambda {arguments.replace('=', '=0')}: 0")).parameters


def argument_faults(before, after):
    """Why a call that fitted the arguments `before` might not mean the same `after`."""
    old, new = _parameters(before), _parameters(after)
    old_order, new_order = (
        [name for name, one in side.items() if one.kind in _POSITIONAL] for side in (old, new)
    )
    stars = {_STARS.get(one.kind) for one in new.values()}
    matched = set()
    for name, one in old.items():
        if one.kind in _STARS:
            if _STARS[one.kind] not in stars:
                yield f"{_STARS[one.kind]}{name} is gone"
            elif one.kind is one.VAR_POSITIONAL and len(new_order) > len(old_order):
                yield f"*{name} starts later"
            continue
        now, needs = new.get(name), {"**"}
        if name in old_order:
            place, needs = old_order.index(name), {"*", "**"}
            there = new[new_order[place]] if place < len(new_order) else None
            if one.kind is one.POSITIONAL_ONLY:
                now, needs = there, {"*"}
            elif now is not there:
                yield f"{name} has moved" if now else f"{name} is gone"
                matched.add(name)
                continue
        if now is None or now.kind in _STARS:
            if not needs <= stars:
                yield f"{name} is gone"
            continue
        matched.add(now.name)
        if now.kind is now.POSITIONAL_ONLY and one.kind is not one.POSITIONAL_ONLY:
            yield f"{name} can no longer be named"
        if now.default is now.empty and one.default is not one.empty:
            yield f"{name} is now required"
    for name, one in new.items():
        if name not in matched and one.kind not in _STARS and one.default is one.empty:
            yield f"{name} is new and required"


def module_faults(described, module):
    for key, was in described.items():
        name = key.replace(" ", ".").partition(".")[0]
        thing = getattr(module, name, _ABSENT)
        if key == name:
            faults = _name_faults(thing, was, described.get(f"{name} abstract", "").split())
        elif inspect.isclass(thing):
            faults = _member_faults(thing, key[len(name) + 1 :], was)
        else:
            continue  # reported under the class's name
        yield from (f"{module.__name__}.{key}: {fault}" for fault in faults)


def _split(description):
    form, _, arguments = description.removesuffix(")").partition("(")
    return form, arguments


def _name_faults(thing, was, abstract):
    form, arguments = _split(was)
    if thing is _ABSENT:
        yield "is gone"
    elif form == "def":
        if not callable(thing):
            yield "cannot be called"
        else:
            now = _class_arguments(thing) if inspect.isclass(thing) else _arguments(thing)
            yield from argument_faults(arguments, now)
    elif form != "value":
        if not inspect.isclass(thing):
            yield "is no longer a class"
            return
        if arguments != "?":
            yield from argument_faults(arguments, _class_arguments(thing))
        fields = tuple(_parameters(arguments)) if form == "tuple" else None
        if fields and not (_is_named_tuple(thing) and thing._fields == fields):
            yield f"no longer unpacks as {', '.join(fields)}"
        for method in sorted(set(getattr(thing, "__abstractmethods__", ())) - set(abstract)):
            yield f"subclasses must now define {method}"


def _member_faults(kind, member, was):
    if member == "has":
        for name in was.split():
            if not _has(kind, name):
                yield f"{name} is gone"
            elif _describe_method(kind, name):
                yield f"{name} is now a method"
    elif member == "caught as":
        for module, _, name in (path.rpartition(".") for path in was.split()):
            base = getattr(importlib.import_module(module), name, None)
            if not (inspect.isclass(base) and issubclass(kind, base)):
                yield f"is no longer a {name}"
    elif member != "abstract":
        if not (now := _describe_method(kind, member)):
            yield "is gone, or no longer a method"
            return
        if was.startswith("static") and not now.startswith("static"):
            yield "now needs an instance"
        yield from argument_faults(_split(was)[1], _split(now)[1])


# Commands and flags


def parser_of(main, *command):
    """The parser that gets the command's words. `--help` itself would not show hidden flags."""
    seen, parse = [], argparse.ArgumentParser.parse_known_args

    def spy(parser, *arguments, **options):
        seen.append(parser)
        return parse(parser, *arguments, **options)

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_known_args", spy),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        try:
            main([*command, "--help"])
        except SystemExit as stop:
            if not stop.code:
                return seen[-1]
    return None


def describe_parser(parser):
    """`required` lists sets of flags of which one must be given."""

    def names(actions):
        return " ".join(name for one in actions for name in one.option_strings or [one.dest])

    groups = parser._mutually_exclusive_groups
    flags = {}
    for one in parser._actions:
        takes = "nothing" if one.nargs == 0 else {int: "int"}.get(one.type, "text")
        flags |= dict.fromkeys(one.option_strings, takes)
    return {
        "flags": flags,
        "required": [names([one]) for one in parser._actions if one.required]
        + [names(group._group_actions) for group in groups if group.required],
        "exclusive": [names(group._group_actions) for group in groups],
    }


def parser_faults(was, parser):
    if parser is None:
        yield "the command is gone"
        return
    now = describe_parser(parser)
    for flag, takes in was["flags"].items():
        if flag not in now["flags"]:
            yield f"{flag} is gone"
        elif now["flags"][flag] != takes and (takes, now["flags"][flag]) != ("int", "text"):
            yield f"{flag} took {takes}, and now takes {now['flags'][flag]}"
    for group in now["required"]:
        if not any(set(old.split()) <= set(group.split()) for old in was["required"]):
            yield f"{group} is now required"
    for group in now["exclusive"]:
        known = set(group.split()) & set(was["flags"])
        if len(known) > 1 and not any(known <= set(old.split()) for old in was["exclusive"]):
            yield f"{group} now exclude each other"


# Configs


def _load(file, options, overrides=None):
    from videotext.configs import load_config

    return load_config(file if options == "-" else f"{file}:{options}", overrides)


def _flat(tree, prefix=""):
    flat = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        flat |= _flat(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return flat


def describe_config(file):
    """Each choice of options ("-" is none), and a value for each key. Some keys are `only_with`."""
    from videotext.errors import InputError

    configs = {}
    for words in itertools.product(["", *_DATA_OPTIONS.split()], *(["", x] for x in _SWITCHES)):
        options = ",".join(filter(None, words)) or "-"
        with contextlib.suppress(InputError):
            configs[options] = _flat(_load(file, options).to_dict())
    values = {key: x for config in reversed(configs.values()) for key, x in config.items()}
    having = {key: [options for options in configs if key in configs[options]] for key in values}
    return {
        "options": " ".join(configs),
        "keys": dict(sorted(values.items())),
        "only_with": {key: " ".join(x) for key, x in having.items() if len(x) < len(configs)},
    }


def config_faults(was, file):
    """A key must be there and take its former value. Its default may change."""
    from videotext.errors import InputError

    for options in was["options"].split():
        only_with = was["only_with"]
        keys = [key for key in was["keys"] if options in only_with.get(key, options).split()]
        try:
            present = _flat(_load(file, options).to_dict())
            yield from (f"{options}: {key} is gone" for key in keys if key not in present)
            _load(file, options, {key: was["keys"][key] for key in keys if key in present})
        except InputError as error:
            yield f"{options}: {error}"
