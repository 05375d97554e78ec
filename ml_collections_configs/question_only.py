"""The control that reads no video. With no option it trains a tiny model on the demo set.

Options, as in t5_vitevqa.py: task1split1, task1split2, task2, newsvideoqa, sroie or custom; small.
"""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import question_only


def get_config(options: str = "") -> ConfigDict:
    settings = question_only.Settings()
    config, size = configs.make_classifier_config("question_only", settings, options)
    if size == "demo":
        config.model.question_layers = 1
    return config
