"""The model that `predict` uses without a workdir: context.py's, over MiniLM. It has no options."""

from ml_collections import ConfigDict

from ml_collections_configs import context

ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


def get_config() -> ConfigDict:
    config = context.get_config("comments,small,by_video")
    config.model.update(text_encoder=ENCODER, adapter_rank=32, text_encoder_rate=1.0)
    config.model.absence = 0.15  # people's tables often lack the hashtag, or other comments
    config.train.update(eval_every=400, checkpoint_every=200)
    return config
