"""Reads the files of M4-ViteVQA's release, or a user's in its layout."""
