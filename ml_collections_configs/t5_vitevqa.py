"""T5-ViteVQA. With no option it trains a tiny model on the demo set.

task1split1, task1split2, task2   these splits of M4-ViteVQA, at the paper's size and settings
newsvideoqa                       NewsVideoQA's text, with no pictures, boxes or times
sroie                             questions on SROIE's receipts, whose clone data.source names
custom                            your own questions and videos, named by data.source
small                             MiniLM and narrow layers, for a CPU
"""

from ml_collections import ConfigDict

from vitevqa_jax import configs
from vitevqa_jax.models import t5_vitevqa


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.make_config("t5_vitevqa", t5_vitevqa.Settings(), options)
    if size != "paper":
        config.model.video_encoder = "scratch"
    return config
