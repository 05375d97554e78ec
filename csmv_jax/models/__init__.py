"""One module for each model, with its `Settings` and its `Model`; `model.name` picks it."""

PARTS = ("auxiliary", "base")
"""The modules that models share. Every other one is a `model.name`."""
