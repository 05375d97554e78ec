"""A comment with its comment section. With no option it trains a tiny model on the demo set.

comments                        CSMV's annotations alone
i3d, r21d, videomae, identity   CSMV with these features as well
custom                          your own labelled table, named by data.source
multiclimate                    MultiClimate's transcript lines, labelled by stance
mvsa                            MVSA-Single's tweets, labelled by sentiment
videos                          with one of those three: the videos or their features as well
by_video                        a split in which no video is in two parts
small                           MiniLM in place of distilroberta-base
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import context
from videotext.errors import InputError


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options, "videos")
    if "videos" in chosen.own and chosen.data not in configs.OWN_TABLES:
        raise InputError("The option videos goes with custom. For CSMV, name features such as i3d.")
    use_video = "videos" in chosen.own or chosen.data not in ("comments", *configs.OWN_TABLES)
    config = chosen.config("context", context.Settings(use_video=use_video))
    if not chosen.data:
        config.model.update(width=128, gist_width=32, lstm_width=32, max_steps=32)
        config.model.update(context_size=8, context_tokens=8)
        config.optimizer.learning_rate = 3e-3
        return config
    if chosen.data == "videomae":
        config.model.max_steps = 720
    config.model.update(cuts=False, max_tokens=256)
    config.model.update(text_encoder_rate=0.15 if chosen.small else 0.07)
    if config.model.adapter_rank:
        config.model.text_encoder_rate = 0.8
    config.optimizer.update(learning_rate=1e-3, clip_norm=1.0)
    if chosen.data not in configs.OWN_TABLES:
        config.train.update(batch_size=64, epochs=1)
    return config
