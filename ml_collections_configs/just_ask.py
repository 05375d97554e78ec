"""JustAsk. With no option it trains a tiny model on the demo set.

Options, as in t5_vitevqa.py: task1split1, task1split2, task2 or custom; small.
"""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import just_ask


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_classifier_config("just_ask", just_ask.Settings(), options)
    config.train.eval_batch_size = 256  # every batch encodes the whole list of answers
    if size == "small":
        config.model.update(question_layers=2, width=192, heads=3)
        config.model.most_answers = min(config.model.most_answers, 1000)
    elif size == "demo":
        config.model.update(question_layers=1, width=64, heads=4, fusion_layers=1, clips=2)
    return config
