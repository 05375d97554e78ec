"""TBJE, a baseline of CSMV. With no option it trains a tiny model on the demo set.

Options, as in vc_csa.py: i3d, r21d, videomae, identity, custom, multiclimate or mvsa;
by_video; small.
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import tbje


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options)
    config = chosen.config("tbje", tbje.Settings())
    if chosen.data == "videomae":
        config.model.max_steps = 720
    if not chosen.data:
        config.model.update(blocks=2, width=32, heads=2, mlp_width=64, max_steps=32)
        config.optimizer.learning_rate = 3e-3
    elif chosen.small:
        config.model.update(blocks=2, width=128, heads=4, mlp_width=256, max_steps=48)
    return config
