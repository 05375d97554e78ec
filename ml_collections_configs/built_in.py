"""The model that `predict` uses without a workdir: context.py's, over multilingual MiniLM.

It has no options. `scripts/make_built_in.py` trains it on CSMV and more.
"""

from ml_collections import ConfigDict

from ml_collections_configs import context
from videotext.pretrained.text import MULTILINGUAL

ENCODER = f"{MULTILINGUAL}@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"


def get_config() -> ConfigDict:
    config = context.get_config("comments,small,by_video")
    config.model.update(text_encoder=ENCODER, text_encoder_rate=1.0)
    config.model.update(adapter_rank=24, frozen_layers=4)
    config.model.absence = 0.15  # people's tables often lack the hashtag, or other comments
    config.train.update(checkpoint_every=200, dropout=False)  # no row is seen twice
    return config
