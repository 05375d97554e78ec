"""An extractive reader of the video's text. With no option it trains a tiny model on the demo set.

Options, as in t5_vitevqa.py: task1split1, task1split2, task2, newsvideoqa, sroie or custom.
small   trains only the last four of DistilBERT's six layers, for a CPU
"""

from ml_collections import ConfigDict

from videotext.pretrained.text import SCRATCH
from vitevqa_jax import configs
from vitevqa_jax.models import text_reader


def get_config(options: str = "") -> ConfigDict:
    config, size = configs.paper_config("text_reader", text_reader.Settings(), options)
    config.train.update(batch_size=16, steps=0, epochs=2, eval_every=0, eval_batch_size=16)
    config.train.log_every = 10
    config.optimizer.update(
        learning_rate=5e-5, warmup=0.1, warmup_from=0.0, decay="linear", drops=(), clip_norm=1.0
    )
    config.model.read_all = True
    # None of NewsVideoQA's training answers leaves its line.
    config.model.join_lines = config.data.name != configs.NEWS
    if size == "small":
        config.model.frozen_layers = 2
        config.optimizer.learning_rate = 7e-5
    elif size == "demo":
        config.model.text_encoder = SCRATCH
        config.train.update(batch_size=32, steps=600, eval_every=200, eval_batch_size=64)
        config.optimizer.learning_rate = 2e-3
    return config
