"""What the task's config files share: their options, and a schedule for each size."""

import copy
import dataclasses

from ml_collections import ConfigDict

from csmv_jax.models.base import CommentSettings
from videotext import settings
from videotext.comment_data.names import by_video_name
from videotext.pretrained.text import SCRATCH

FEATURE_OPTIONS = ("i3d", "r21d", "videomae", "identity")
DATA_OPTIONS = (*FEATURE_OPTIONS, "comments", "custom", "multiclimate", "mvsa")
OWN_TABLES = {"custom": "csmv_custom", "multiclimate": "multiclimate", "mvsa": "mvsa"}


@dataclasses.dataclass(frozen=True)
class Options:
    """The options that a config was given, as in `vc_csa.py:i3d,small`."""

    data: str  # one of DATA_OPTIONS, or "" for the demo set
    small: bool
    by_video: bool
    own: frozenset[str]  # those given of the config's own

    def config(self, model: str, sizes: CommentSettings) -> ConfigDict:
        """The config of `model`. If it reads no video, any CSMV features mean `comments`."""
        no_features = self.data in FEATURE_OPTIONS and not sizes.reads_video
        data, small = "comments" if no_features else self.data, self.small
        dataset = {"": "csmv_demo", "comments": "csmv"}.get(data, f"csmv/{data}")
        if data in OWN_TABLES:
            dataset = f"{OWN_TABLES[data]}/{'videos' if sizes.reads_video else 'comments'}"
        if self.by_video and data not in ("multiclimate", "mvsa"):  # which are split so already
            dataset = by_video_name(dataset)
        config = settings.base_config("csmv_jax", model, sizes, dataset)
        with config.unlocked():
            config.init_from = ""  # a workdir whose best weights the run starts from
            config.data.labels = ""  # a table's label columns, with commas; "": opinion and emotion
            config.data.encoding = ""  # a table's, such as cp1252; "": UTF-8
            config.data.columns = ""  # a table's headers, as comment=Text,video_id=Clip
            config.data.accept_predictions = False  # train on what `predict` wrote in the table too
            config.data.partial = False  # keep only the videos whose features the source has
            config.data.neighbours = True  # rows of one `source_video` help to label each other
            if data in OWN_TABLES:
                config.data.backbone = ""  # extracts the videos' features; "": SigLIP
                config.data.precision = ""  # the backbone's, such as int8; "": float32
            if data == "custom" and model in ("text_only", "context"):
                # Under so many rows get a linear head. 0 always trains the model as it is named.
                config.data.few_rows = 2000
        config.model.cuts = data in (*FEATURE_OPTIONS, "comments") and not small  # the paper's runs
        if not data:
            config.model.update(text_encoder=SCRATCH, dropout=0.0, loss="cross_entropy")
            config.train.update(batch_size=32, epochs=3, log_every=20)
            config.optimizer.update(learning_rate=1e-3, clip_norm=1.0, epsilon=1e-5)
        elif small or data == "multiclimate":
            config.model.update(text_encoder="all-MiniLM-L6-v2", max_tokens=256, dropout=0.1)
            config.model.update(text_encoder_rate=0.3, loss="cross_entropy")
            config.train.update(batch_size=32, epochs=1)
            config.optimizer.update(learning_rate=4e-4, clip_norm=1.0)
        else:
            config.train.update(batch_size=16, epochs=120)  # the authors', as is the optimiser
        if data in OWN_TABLES:  # which are far smaller than CSMV
            config.train.update(batch_size=16, epochs=0, log_every=10)
        if data == "multiclimate" and not small:
            config.model.update(text_encoder="sentence-transformers/all-distilroberta-v1")
            config.model.update(adapter_rank=16, text_encoder_rate=2.0)
            config.train.epochs = 2
        return config


def parse_options(options: str, *own: str) -> Options:
    """Reads the options that every config has, and the config's `own` switches."""
    switches = ([word] for word in ("small", "by_video", *own))
    data, small, by_video, *given = settings.parse_options(options, DATA_OPTIONS, *switches)
    return Options(data, bool(small), bool(by_video), frozenset(filter(None, given)))


def with_first_defaults(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    """`config` with the rules and defaults that the `stored` run began with."""
    config = copy.deepcopy(config)
    # A run without `columns` is split by rank, one without `neighbours` is of workdir format 1, and
    # one without `cuts` does cut. The key's absence marks the run next time too.
    with config.unlocked():
        added = ("data.columns", "data.neighbours", "data.few_rows", "model.cuts")
        for section, key in (name.split(".") for name in added):
            if key in config[section] and key not in stored[section]:
                del config[section][key]
    tokens = config.model.max_tokens, stored.model.get("max_tokens")
    if "cuts" not in stored.model and tokens == (256, 64):
        config.model.max_tokens = 64  # the default of `small` and of context.py in such a run
    if "neighbours" not in stored.data and (config.train.epochs, stored.train.epochs) == (0, 10):
        config.train.epochs = 10  # the default of `custom` in that format
    return config
