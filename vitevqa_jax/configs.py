"""The data, sizes and schedules that the task's configs share, so that models compare fairly."""

import copy
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from videotext.pretrained.text import SCRATCH
from videotext.settings import base_config, parse_options
from vitevqa_jax.models.base import AnsweringSettings, ClassifierSettings, ModelSettings

DEMO = "m4_vitevqa_demo"
NEWS = "newsvideoqa"
SROIE = "sroie"
FEW_QUESTIONS = (NEWS, SROIE, "custom")
REAL_DATA = ("task1split1", "task1split2", "task2", *FEW_QUESTIONS)

_DROPS = (14_000 / 24_000, 19_000 / 24_000)


class _Values(NamedTuple):
    usual: Any
    small: Any
    former: tuple[Any, ...] = ()  # in the stored runs that lack `copies_runs`


# How a model that points learns from few questions.
_RECIPE = {
    ("model", "copies_runs"): _Values(True, True),
    ("model", "word_cues"): _Values(True, True),
    ("model", "answer_steps"): _Values(24, 24, former=(12,)),
    ("model", "least_word_videos"): _Values(5, 5, former=(1,)),
    ("model", "encoder_rate"): _Values(0.1, 0.0, former=(0.1,)),
    ("model", "width"): _Values(768, 96, former=(192,)),
    ("model", "heads"): _Values(12, 2, former=(3,)),
    ("model", "question_layers"): _Values(3, 2, former=(3,)),
    ("model", "context_layers"): _Values(2, 1, former=(2,)),
    ("model", "fusion_layers"): _Values(4, 2, former=(3,)),
    ("model", "dropout"): _Values(0.1, 0.0, former=(0.1,)),
    ("train", "batch_size"): _Values(16, 16, former=(32, 64)),
    ("train", "steps"): _Values(0, 0, former=(8_000, 24_000)),
    ("train", "epochs"): _Values(4, 4, former=(1, 8)),
    ("train", "eval_every"): _Values(0, 0, former=(500, 1_000)),
    ("optimizer", "learning_rate"): _Values(1e-4, 2e-3, former=(5e-4,)),
    ("optimizer", "warmup"): _Values(0.1, 0.1, former=(1_000 / 24_000,)),
    ("optimizer", "decay"): _Values("linear", "linear", former=("steps",)),
    ("optimizer", "clip_norm"): _Values(1.0, 1.0, former=(0.25,)),
}


def paper_config(model: str, settings: AnsweringSettings, options: str) -> tuple[ConfigDict, str]:
    """The paper's schedule on the data that `options` names, and the size that they ask for."""
    split, small = parse_options(options, REAL_DATA, ("small",))
    name = {"": DEMO, NEWS: NEWS, SROIE: SROIE}.get(split, f"m4_vitevqa/{split}")
    config = base_config("vitevqa_jax", model, settings, name)
    with config.data.unlocked():
        config.data.fasttext = ""  # a .bin or .vec file of word vectors; "": learned n-grams
        config.data.encoding = ""  # of your table of questions, such as cp1252; "": UTF-8
        config.data.columns = ""  # your table's headers, as in question=Frage,video_id=Clip
    if "read_all" in config.model:  # only the paper's own runs, and their demo, keep its cuts
        config.model.read_all |= bool(small) or split in FEW_QUESTIONS

    # Section 5.1; the length of the run, its drops and the clipping are M4C's.
    config.seed = 13
    config.train.update(batch_size=64, steps=24_000, eval_every=1_000, eval_batch_size=32)
    config.optimizer.update(
        learning_rate=1e-4,
        warmup=1_000 / 24_000,
        warmup_from=0.2,
        decay="steps",
        drops=_DROPS,
        clip_norm=0.25,
    )
    return config, small or ("paper" if split else "demo")


def make_config(model: str, settings: ModelSettings, options: str) -> tuple[ConfigDict, str]:
    """The config for `options`, and its size: "paper", "small" or "demo"."""
    config, size = paper_config(model, settings, options)
    real = config.data.name != DEMO
    if not real:
        # The demo's made-up words hardly recur, and a head over all of them slows the pointer.
        config.model.least_word_videos = 5
    if size == "small":
        config.model.update(
            text_encoder="all-MiniLM-L6-v2", width=192, heads=3, fusion_layers=3, ngram_width=64
        )
        config.train.update(batch_size=32, steps=8_000 if real else 1_000, eval_every=500)
        config.optimizer.learning_rate = 5e-4
    elif size == "demo":
        config.model.update(
            text_encoder=SCRATCH,
            question_layers=1,
            width=64,
            heads=4,
            fusion_layers=2,
            ngram_buckets=1024,
            ngram_width=16,
        )
        config.train.update(batch_size=32, steps=1_500, eval_every=250, eval_batch_size=64)
        config.optimizer.update(learning_rate=2e-3, decay="linear", drops=())
    if has_few_questions(config):
        for (section, key), (usual, small, _) in _RECIPE.items():
            if key in config[section]:
                config[section][key] = small if size == "small" else usual
        config.optimizer.drops = ()
    return _fitted_to_news(config), size


def has_few_questions(config: ConfigDict) -> bool:
    return config.data.name.rpartition("/")[2] in FEW_QUESTIONS


def with_first_defaults(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    """`config` with the defaults that the `stored` run began with. It lacks the same keys."""
    config = copy.deepcopy(config)
    if has_few_questions(config) and "copies_runs" in set(config.model) - set(stored.model):
        for (section, key), (usual, small, former) in _RECIPE.items():
            began = stored.get(section, {}).get(key)
            if config[section].get(key) in (usual, small) and began in former:
                config[section][key] = began
        if stored.get("optimizer", {}).get("decay") == "steps" and not config.optimizer.drops:
            config.optimizer.drops = _DROPS
    with config.model.unlocked():
        for key in {"read_all", "copies_runs", "word_cues"} & set(config.model) - set(stored.model):
            del config.model[key]
    return config


def make_classifier_config(
    model: str, settings: ClassifierSettings, options: str
) -> tuple[ConfigDict, str]:
    """`make_config` for a model that chooses from a list of answers."""
    config, size = paper_config(model, settings, options)
    real = config.data.name != DEMO
    if not real:
        # The demo's answers hardly recur, and a longer list would only add ones to guess among.
        config.model.most_answers = 64
    if size == "small":
        config.model.text_encoder = "all-MiniLM-L6-v2"
        config.train.update(batch_size=32, steps=4_000 if real else 500, eval_every=500)
        config.optimizer.learning_rate = 5e-4
    elif size == "demo":
        config.model.update(text_encoder=SCRATCH, encoder_rate=1.0)
        config.train.update(batch_size=32, steps=300, eval_every=100, log_every=10)
        config.train.eval_batch_size = 64
        config.optimizer.update(learning_rate=3e-3, decay="linear", drops=())
    if config.data.name in (NEWS, SROIE):  # SROIE has only twelve wordings to learn.
        config.train.update(steps=0, epochs=8 if config.data.name == NEWS else 2, eval_every=0)
    return _fitted_to_news(config), size


def _fitted_to_news(config: ConfigDict) -> ConfigDict:
    """NewsVideoQA has only text."""
    if config.data.name == NEWS:
        unread = ("use_appearance", "use_boxes", "use_time", "use_video")
        config.model.update({key: False for key in unread if key in config.model})
    return config
