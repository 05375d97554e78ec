"""All-in-one. With no option it trains a tiny model on the demo set.

Options, as in t5_vitevqa.py: task1split1, task1split2, task2 or custom; small.
"""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import all_in_one


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_classifier_config("all_in_one", all_in_one.Settings(), options)
    if size != "paper":
        config.model.update(video_encoder="scratch", head_width=64, dropout=0.1)
    return config
