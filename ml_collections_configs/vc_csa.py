"""VC-CSA. With no option it trains a tiny model on the demo set.

i3d, r21d, videomae   CSMV with these features, at the authors' size and settings
identity              CSMV's comments with a control in place of features
custom                your own labelled table and videos, named by data.source
multiclimate          MultiClimate's frames and transcript lines, labelled by stance
mvsa                  MVSA-Single's tweets and their pictures, labelled by sentiment
by_video              a split in which no video is in two parts
small                 MiniLM and narrow video layers, for a CPU
paper                 the paper's reading, where it differs from the authors' code
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import vc_csa


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options, "paper")
    config = chosen.config("vc_csa", vc_csa.Settings())
    if chosen.data == "videomae":
        config.model.max_steps = 720
    if "paper" in chosen.own:
        config.model.update(consensus_layer="block", consensus_tokens=4, consensus_width=768)
        config.model.loss = "cross_entropy"
    if not chosen.data:
        config.model.update(video_width=64, consensus_width=32, fusion_width=128, max_steps=32)
    elif chosen.small or chosen.data == "multiclimate":
        config.model.update(video_width=128, consensus_width=128, max_steps=48)
    return config
