"""Turns a video's sound, and its subtitle tracks, into timed lines."""
