"""T5-ViteVQA. Options: task1split1, task1split2, task2 or custom for the data; small for a CPU."""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import t5_vitevqa


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_config("t5_vitevqa", t5_vitevqa.Settings(), options)
    if size != "paper":
        config.model.video_encoder = "scratch"
    return config
