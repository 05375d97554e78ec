"""Reads the files of CSMV's release, or a user's labelled table."""
