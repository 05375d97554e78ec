"""The text encoder alone. With no option it trains a tiny model on the demo set.

comments       CSMV's comments. i3d, r21d, videomae and identity mean the same here
custom         your own labelled table, named by data.source
multiclimate   MultiClimate's transcript lines, labelled by stance
mvsa           MVSA-Single's tweets, labelled by sentiment
by_video       a split in which no video is in two parts
small          MiniLM, for a CPU
"""

from ml_collections import ConfigDict

from csmv_jax import configs
from csmv_jax.models import text_only


def get_config(options: str = "") -> ConfigDict:
    chosen = configs.parse_options(options)
    embeds_sentences = chosen.small or chosen.data == "multiclimate"
    sizes = text_only.Settings(pooling="mean" if embeds_sentences else "first")
    return chosen.config("text_only", sizes)
