"""M4C on one frame. The options are those of t5_vitevqa.py."""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import m4c


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_config("m4c", m4c.Settings(), options)
    if size != "paper":
        config.model.objects = 8 if config.data.name == configs.DEMO else 36
    return config
