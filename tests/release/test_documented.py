"""A program that follows a release's docs keeps working. `documented.txt` lists what they show."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

import tfds_builders  # noqa: F401  (it registers the datasets)
from tests.support import ROOT
from videotext import configs
from videotext.cli import flags

LIST = re.sub(r"#.*", "", Path(__file__).with_name("documented.txt").read_text())
ENTRIES = {
    " ".join(place.split()): re.findall(r"[^\s(]+(?:\([^)]*\))?", words)
    for place, words in re.findall(r"^(\w[^:]*):(.*(?:\n .*)*)", LIST, re.MULTILINE)
}


def each(start):
    return pytest.mark.parametrize("place", [one for one in ENTRIES if re.match(start, one)])


def kept(words):
    return [word for word in words if not word.startswith("!")]


def check_arguments(function, arguments):
    """Every call that the arguments allowed, by position or by name, still means the same."""
    signature = inspect.signature(function)
    now = [one for one in signature.parameters.values() if one.name != "self"]
    words = kept(re.findall(r"[^\s,]+", arguments))
    star = next((n for n, word in enumerate(words) if word.startswith("*")), len(words))
    by_position = [one.name for one in now if one.kind == one.POSITIONAL_OR_KEYWORD]
    assert by_position[:star] == [word.rstrip("=") for word in words[:star]], function
    for stars in re.findall(r"(\*+)\w", " ".join(words)):
        assert any(re.match(rf"{re.escape(stars)}\w", str(one)) for one in now), function
    names = [word for word in words if not word.startswith("*")]
    for given in (names, [name for name in names if not name.endswith("=")]):
        signature.replace(parameters=now).bind(**{name.rstrip("="): None for name in given})


def has(owner, name):
    """Also if a class only declares it, or sets it on its instances."""
    classes = [one for one in getattr(owner, "__mro__", ()) if one.__module__ != "builtins"]
    return hasattr(owner, name) or any(
        name in inspect.get_annotations(one)
        or re.search(rf"self\.{name}\b", inspect.getsource(one))
        for one in classes
    )


@each(r"[\w.]+$")
def test_python_names_keep_their_paths_and_arguments(place, subtests):
    module = latest = pkgutil.resolve_name(place)
    for word in kept(ENTRIES[place]):
        name, _, arguments = word.partition("(")
        owner, name = (latest, name[1:]) if name.startswith(".") else (module, name)
        found = getattr(owner, name, None)
        if owner is module:
            latest = found
        with subtests.test(word):
            assert has(owner, name)
            if arguments:
                has_init = inspect.isclass(found) and not issubclass(found, tuple)
                check_arguments(found.__init__ if has_init else found, arguments.rstrip(")"))


@each("videotext ")
def test_commands_keep_their_flags(place):
    text = flags.command_parsers()[place.split()[1]].format_help()
    assert set(kept(ENTRIES[place])) <= set(re.findall(r"--[\w-]+", text))


@pytest.mark.slow
@each("python ")
def test_benchmarks_and_scripts_keep_their_flags(place, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [place, "--help"])
    with pytest.raises(SystemExit):
        pkgutil.resolve_name(f"{place.split()[1]}:main")()
    assert set(kept(ENTRIES[place])) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


@each("dataset ")
def test_datasets_keep_their_configs(place):
    assert set(kept(ENTRIES[place])) <= set(tfds.builder_cls(place.split()[1]).builder_configs)


@each("configs ")
def test_configs_keep_their_options_and_keys(place):
    words = kept(ENTRIES[place])
    options = ["", *(word for word in words if word.startswith(":"))]
    for name in place.split()[1:]:
        loaded = [configs.load_config(f"configs/{name}.py{option}") for option in options]
        keys = {key for config in loaded for key in configs.dotted_keys(config)}
        assert set(words) - set(options) <= keys, name


@pytest.mark.parametrize("name", sorted(set(re.findall(r"![.:]?([\w.-]+)", LIST))))
def test_a_break_has_an_upgrade_step(name):
    code = re.findall(r"`([^`\n]+)`", (ROOT / "CHANGELOG.md").read_text())
    assert re.search(rf"(?<!\w){re.escape(name)}\b", " ".join(code))
