"""The data, sizes and schedules that the task's configs share, so that models compare fairly."""

from ml_collections import ConfigDict

from videotext.pretrained.text import SCRATCH
from videotext.settings import base_config, parse_options
from vitevqa_jax.models.base import AnsweringSettings, ClassifierSettings, ModelSettings

DEMO = "m4_vitevqa_demo"
NEWS = "newsvideoqa"
REAL_DATA = ("task1split1", "task1split2", "task2", NEWS, "custom")


def paper_config(model: str, settings: AnsweringSettings, options: str) -> tuple[ConfigDict, str]:
    """The paper's schedule on the data that `options` names, and the size that they ask for."""
    split, small = parse_options(options, REAL_DATA, ("small",))
    name = {"": DEMO, NEWS: NEWS}.get(split, f"m4_vitevqa/{split}")
    config = base_config("vitevqa_jax", model, settings, name)
    with config.data.unlocked():
        config.data.fasttext = ""  # a .bin or .vec file of word vectors; "": learned n-grams
        config.data.encoding = ""  # of your table of questions, such as cp1252; "": UTF-8
        config.data.columns = ""  # your table's headers, as in question=Frage,video_id=Clip
    if "read_all" in config.model:  # only the paper's own runs, and their demo, keep its cuts
        config.model.read_all |= bool(small) or split in (NEWS, "custom")

    # Section 5.1; the length of the run, its drops and the clipping are M4C's.
    config.seed = 13
    config.train.update(batch_size=64, steps=24_000, eval_every=1_000, eval_batch_size=32)
    config.optimizer.update(
        learning_rate=1e-4,
        warmup=1_000 / 24_000,
        warmup_from=0.2,
        decay="steps",
        drops=(14_000 / 24_000, 19_000 / 24_000),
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
    return _fitted_to_news(config), size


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
    return _fitted_to_news(config), size


def _fitted_to_news(config: ConfigDict) -> ConfigDict:
    """NewsVideoQA has only text, and far too few questions for the paper's schedule."""
    if config.data.name == NEWS:
        unread = ("use_appearance", "use_boxes", "use_time", "use_video")
        config.model.update({key: False for key in unread if key in config.model})
        config.train.update(steps=0, epochs=8, eval_every=0)
    return config
