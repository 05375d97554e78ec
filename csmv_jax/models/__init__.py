"""One model a file. Each has `Settings` and `Model`, and `model.name` chooses the file."""

PARTS = ("auxiliary", "base")
"""The modules that models share. Every other one is a `model.name`."""
