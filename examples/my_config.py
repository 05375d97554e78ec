"""The config of `my_model.py`, with the options that every config of the task has."""

import my_model
from ml_collections import ConfigDict

from csmv_jax import configs


def get_config(options: str = "") -> ConfigDict:
    return configs.parse_options(options).config("my_model", my_model.Settings())
