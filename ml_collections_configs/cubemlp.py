"""CubeMLP, a baseline of CSMV. With no option it trains a tiny model on the demo set.

Options, as in vc_csa.py: i3d, r21d, videomae, identity, custom, multiclimate or mvsa;
by_video; small.
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import cubemlp


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options)
    config = chosen.config("cubemlp", cubemlp.Settings())
    if chosen.data == "videomae":
        config.model.max_steps = 720
    if not chosen.data:
        config.model.update(length=8, width=32, max_steps=32)
        config.model.update(block_lengths=(4, 2), block_widths=(64, 64))
        config.optimizer.learning_rate = 3e-3
    elif chosen.small:
        config.model.update(length=24, width=64, max_steps=48)
        config.model.update(block_lengths=(12, 4), block_widths=(64, 32))
    return config
