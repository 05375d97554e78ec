"""Finds words in the text of videos."""
