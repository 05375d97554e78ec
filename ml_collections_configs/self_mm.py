"""Self-MM, a baseline of CSMV. With no option it trains a tiny model on the demo set.

Options, as in vc_csa.py: i3d, r21d, videomae, identity, custom, multiclimate or mvsa;
by_video; small.
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import self_mm


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options)
    config = chosen.config("self_mm", self_mm.Settings())
    if chosen.data == "videomae":
        config.model.max_steps = 720
    if not chosen.data:
        config.model.update(lstm_width=64, video_width=64, max_steps=32)
        config.optimizer.learning_rate = 3e-3
    elif chosen.small:
        config.model.max_steps = 48
        config.train.epochs = max(config.train.epochs, 3)  # the generated labels act from the third
    return config
