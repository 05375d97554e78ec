"""Finds the text in a video file. Importing this package loads neither the OCR nor JAX."""

from vitevqa_jax.ocr.reader import read_video
from vitevqa_jax.ocr.tracks import Box, Reading, Sighting, Track

__all__ = ["Box", "Reading", "Sighting", "Track", "read_video"]
