"""Programs written against the release keep working: all that it offered is still there."""

import importlib
import json
import logging

import pytest
import tensorflow_datasets as tfds

import tfds_builders  # noqa: F401  (registers the datasets)
from tests.release import surface
from videotext import cli

OFFERED = json.loads(surface.OFFERED.read_text())


@pytest.fixture
def own_loggers(monkeypatch):
    """`cli.main` takes the loggers over, which would hide their records from later tests."""
    loggers = [logging.getLogger(name) for name in (*surface.PACKAGES, "absl")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        monkeypatch.setattr(logger, "handlers", list(logger.handlers))
        monkeypatch.setattr(logger, "propagate", logger.propagate)
    yield
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


@pytest.mark.parametrize("package", surface.PACKAGES)
def test_names_and_arguments(package):
    faults = []
    for name, described in OFFERED["modules"].items():
        if name.partition(".")[0] == package:
            try:
                faults += surface.module_faults(described, importlib.import_module(name))
            except ImportError as error:
                faults.append(f"{name}: {error}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("command", OFFERED["commands"])
def test_commands_and_flags(command, own_loggers):
    parser = surface.parser_of(cli.main, command)
    assert not list(surface.parser_faults(OFFERED["commands"][command], parser))


@pytest.mark.parametrize("name", OFFERED["configs"])
def test_configs_options_and_keys(name):
    faults = list(surface.config_faults(OFFERED["configs"][name], f"configs/{name}.py"))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", OFFERED["datasets"])
def test_datasets_and_their_default_configs(name):
    was, now = OFFERED["datasets"][name].split(), list(tfds.builder_cls(name).builder_configs)
    assert set(was) <= set(now) and was[:1] == now[:1]
