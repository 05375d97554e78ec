"""What `tfds build` looks for in this folder: a file of this name, with one builder in it."""

from tfds_builders.m4_vitevqa import builder


class Builder(builder.M4Vitevqa, skip_registration=True):
    """TFDS names it after this file."""
