"""One module for each model, with its `Settings` and its `Model`; `model.name` picks it."""

PARTS = ("base", "cued_words", "decoder", "embeddings", "video_encoder")
"""The modules that models share. Every other one is a `model.name`."""
