"""Answers questions about the text in a video file, with a trained run or with no training."""
