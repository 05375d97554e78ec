"""M4C on one frame. With no option it trains a tiny model on the demo set.

Options, as in t5_vitevqa.py: task1split1, task1split2, task2, newsvideoqa, sroie or custom; small.
"""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import m4c


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_config("m4c", m4c.Settings(), options)
    if config.data.name in (configs.NEWS, configs.SROIE):
        config.model.objects = 0
    elif size != "paper":
        config.model.objects = 8 if config.data.name == configs.DEMO else 36
    return config
