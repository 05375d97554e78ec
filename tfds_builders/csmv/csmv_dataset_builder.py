"""What `tfds build` looks for in this folder: a file of this name, with one builder in it."""

from tfds_builders.csmv import builder


class Builder(builder.Csmv, skip_registration=True):
    """TFDS names it after this file."""
