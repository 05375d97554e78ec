import json
import math
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tokenizers

from tests.vitevqa.made_up_news import write_news
from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import Question
from tfds_builders.m4_vitevqa.storage.transcripts import Word
from videotext import api
from videotext.configs import load_config
from videotext.engine.task import NO_EXAMPLE
from videotext.errors import InputError
from videotext.pretrained.text import TextModel, Tokenizer
from videotext.pretrained.weights import with_weights
from vitevqa_jax.ask.span_reader import SpanReader
from vitevqa_jax.data import windows
from vitevqa_jax.data.passages import Passage
from vitevqa_jax.models import text_reader
from vitevqa_jax.task import Task

WORDS = ("who", "won", "red", "blue", "team", "cup", "yes", "no")
PAIRS = [("Who won?", "Red team won; cup x9"), ("who", "blue")]


def lines(*texts):
    return [[Word(word, word) for word in text.split()] for text in texts]


def cutter(length, read_all=False, definition=None):
    """For an encoder that reads 64 tokens at most."""
    tokenizer = SimpleNamespace(definition=definition or Tokenizer.from_texts(WORDS).definition)
    text = SimpleNamespace(tokenizer=tokenizer, settings=SimpleNamespace(max_tokens=64))
    return windows.Windows(text, length, True, read_all)


def save_tiny(folder, family, head=True):
    import torch
    import transformers

    ids = json.loads(Tokenizer.from_texts(WORDS).definition)["model"]["vocab"]
    tokenizer = getattr(transformers, f"{family}Tokenizer")(vocab=ids | {"[MASK]": len(ids)})
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size" if family == "Bert" else "hidden_dim": 24}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(ids) + 1, initializer_range=0.4, **sizes
    )
    torch.manual_seed(0)
    model = getattr(transformers, family + ("ForQuestionAnswering" if head else "Model"))(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


@pytest.mark.parametrize("family", ["Bert", "DistilBert"])
def test_logits_and_loss_are_those_of_transformers(family, tmp_path):
    torch = pytest.importorskip("torch")
    theirs, tokenizer = save_tiny(tmp_path, family)
    text = TextModel.load(str(tmp_path))
    ours = with_weights(
        lambda r: text_reader.Reader(text.settings, rngs=r), text_reader.read_weights(text), ""
    )
    rows = [windows.Windows(text, 64, False, False)(*pair)[0] for pair in PAIRS]
    pack = windows.packed([rows[0], None, rows[1]], 24, 16)
    spans = np.array([[[5, 6], [-1, -1]], [[-1, -1]] * 2, [[3, 3], [-1, -1]]])
    logits, loss = np.asarray(ours.logits(pack)), 0.0
    for row, pair in zip((0, 2), PAIRS, strict=True):
        start, end = torch.tensor(spans[row, :1]).T
        with torch.no_grad():
            out = theirs(
                **tokenizer(*pair, return_tensors="pt"), start_positions=start, end_positions=end
            )
        expected = np.stack([out.start_logits[0], out.end_logits[0]], -1)
        np.testing.assert_allclose(logits[row, : len(expected)], expected, atol=1e-4)
        loss += 2 * float(out.loss)  # theirs is the mean of the start's and the end's
    assert ours.loss(pack._replace(spans=spans)) == pytest.approx(loss, rel=1e-4)


def test_a_reader_with_no_training_needs_a_span_head(tmp_path):
    pytest.importorskip("torch")
    save_tiny(tmp_path, "DistilBert", head=False)
    with pytest.raises(InputError, match="has no span head"):
        SpanReader(str(tmp_path))


def test_the_span_reader_multiplies_in_full_float32_on_a_gpu(tmp_path):
    save_tiny(tmp_path, "DistilBert")
    reader = SpanReader(str(tmp_path), window=64)
    traced = reader._logits.trace(reader._weights, windows.packed([None], 64, 64))
    lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
    products = [line for line in lines if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in product for product in products)


@pytest.mark.slow
def test_the_pretrained_reader_agrees_with_transformers_and_reads_long_texts():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    name, question = text_reader.Settings.text_encoder, "Who won the cup?"
    text = "Final; Argentina win the cup on penalties"
    reader = SpanReader(window=64, lowercase=False)
    inputs = transformers.AutoTokenizer.from_pretrained(name)(question, text, return_tensors="pt")
    with torch.no_grad():
        out = transformers.AutoModelForQuestionAnswering.from_pretrained(name)(**inputs)
    best = reader(question, text)[0]
    assert (best.text, text[best.start : best.end]) == ("Argentina", "Argentina")
    assert best.logit == pytest.approx(
        float(out.start_logits.max() + out.end_logits.max()), abs=1e-3
    )
    assert reader(question, "Rain is due on Monday; " * 20 + text)[0].text == "Argentina"
    assert reader(question, " ") == []


@pytest.mark.parametrize("seed", range(8))
def test_windows_fit_and_hold_every_short_run_of_the_text(seed):
    rng, length = random.Random(seed), 32
    question, text = (" ".join(rng.choices(WORDS, k=rng.randint(1, most))) for most in (20, 90))
    cut = cutter(length)(question, text)
    starts = [0] + [at + 1 for at, letter in enumerate(text) if letter == " "]
    held = [set(one.offsets[one.edges[:, 0], 0]) for one in cut]
    assert all(len(one) <= length for one in cut)
    assert all(any({*starts[at : at + 9]} <= some for some in held) for at in range(len(starts)))


def test_a_long_question_is_read_whole_or_refused_or_its_cut_is_counted():
    definition, question = Tokenizer.from_texts(WORDS).definition, "who " * 20 + "won"
    whole, cutting = (cutter(32, read_all) for read_all in (True, False))
    won = json.loads(definition)["model"]["vocab"]["won"]
    assert all(won in one.ids and len(one) <= 64 for one in whole(question, "red " * 90))
    assert not any(won in one.ids for one in cutting(question, "red " * 90))
    assert (whole.questions_cut, cutting.questions_cut) == (0, 1)
    with pytest.raises(InputError, match="over 32 tokens"):
        whole("who " * 33, "red")


def test_spans_are_whole_words_and_equal_answers_add_up():
    text = "red \ud83d [SEP] blue x9 RED"
    [window] = cutter(32)("who", text)
    assert window.ids.tolist().count(window.ids[-1]) == 2
    token = {text[slice(*place)]: at for at, place in enumerate(window.offsets)}
    logits = np.full((len(window), 2), -50.0)
    logits[[1, token["9"]], 0] = 9  # the question, and the middle of a word
    logits[[token["red"], token["blue"], token["RED"]]] = np.log([[2], [1.5], [1]]) / 2
    spans = windows.best_spans(text, [window], [logits], 1)
    assert [(one.text, one.start) for one in spans[:2]] == [("red", 0), ("blue", 12)]
    assert [one.probability for one in spans[:2]] == pytest.approx([3 / 4.5, 1.5 / 4.5])
    logits[0] = math.log(9)
    assert windows.best_spans(text, [window], [logits], 1, may_be_empty=True)[0].text == ""


def test_a_byte_level_tokenizers_spans_may_end_between_two_marks_and_are_never_empty():
    text = "72%; it's  (4%)."
    tokenizer = tokenizers.ByteLevelBPETokenizer(trim_offsets=True)
    tokenizer.train_from_iterator([text], min_frequency=1, show_progress=False)
    assert "%;" in tokenizer.encode(text).tokens
    [window] = cutter(64, definition=tokenizer.to_str())("who", text)
    starts, ends = (window.offsets[window.edges[:, end], end] for end in (0, 1))
    words = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert words == ["72", "%", ";", "it", "'s", "(", "4", "%", ")", "."]


@pytest.mark.parametrize(("join_lines", "longest"), [(True, "red team; won"), (False, "red team")])
def test_an_answer_joins_lines_only_if_it_may_and_never_joins_a_choice(join_lines, longest):
    passage = Passage(lines("red team", "won"), ("yes", "no"))
    [window] = cutter(32)("who", passage.text)
    logits, breaks = np.zeros((len(window), 2)), passage.breaks(join_lines)
    spans = windows.best_spans(passage.text, [window], [logits], 24, breaks=breaks)
    assert max((one.text for one in spans), key=len) == longest


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("No", ["no"]),
        ("first aid", ["FIRST; AID", "first aid"]),
        ("$4.50", ["$4.50"]),
        ("floods", ["fioods"]),
        ("44", ["44"]),
        ("4", []),
        ("$4.51", []),
        ("五十元", ["五十元"]),
        ("aide memoire", []),
        ("", []),
    ],
)
def test_where_a_passage_has_an_answer(answer, found):
    passage = Passage(
        lines("no FIRST", "AID $4.50 44", "fioods, first aid 票价是五十元"), ("yes", "no")
    )
    assert [passage.text[start:end] for start, end in passage.places([answer])] == found


def test_an_answer_drops_the_mark_between_lines_and_names_its_words():
    passage = Passage(lines("a FIRST", "AID, kit"), ("yes",))
    said, words = passage.read(*passage.places(["first aid"])[0])
    assert (said, [word.track for word in words]) == ("FIRST AID", ["FIRST", "AID,"])
    assert passage.read(0, 3) == ("yes", [])


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    return {"data.source": str(write_news(tmp_path_factory.mktemp("news")))}


def test_targets_are_the_answer_or_none_and_answers_come_back_from_any_window(news):
    overrides = news | {"model.text_encoder": "scratch", "model.window": 20}
    task = Task(load_config("configs/text_reader.py:newsvideoqa", overrides))
    asked = task.data.questions("train")
    absent, empty = (Question("0", asked[0].video_id, "Who?", (one,)) for one in ("nobody", ""))
    examples = task.asking([*asked, absent, empty], task.data, to_train_on=True)
    assert examples.asked == [*asked, empty] and len(examples) > 2 * len(asked)
    rows = np.append(np.arange(len(examples)), NO_EXAMPLE)
    pack = examples.pack(rows, examples.shapes_that_fit(rows[None, None])[-1][0], (0, 0))
    assert task.loss_counts(pack) == {"answer": len(examples)}
    sure = 20.0 * (np.arange(20)[:, None] == pack.spans[:-1, :1])
    found = examples.answers(lambda _: [(rows[:-1], {"ends": sure})])
    assert [answer for answer, *_ in found] == [one.answers[0] for one in examples.asked]
    with pytest.raises(InputError, match="nothing to learn"):
        task.asking([absent], task.data, to_train_on=True)


@pytest.mark.parametrize(
    ("config", "key", "message"),
    [("m4c", "use_appearance", "use_appearance=False"), ("t5_vitevqa", "use_video", "no pictures")],
)
def test_models_ask_only_for_what_they_read(news, config, key, message):
    spec, overrides = f"configs/{config}.py:newsvideoqa", news | {"model.text_encoder": "scratch"}
    examples = Task(load_config(spec, overrides)).examples("train")
    rows = np.arange(2)
    pack = examples.pack(rows, examples.shapes_that_fit(rows[None, None])[-1][0], (0, 0))
    assert pack.ocr.features.appearance.size == 0 and pack.frames is None
    with pytest.raises(InputError, match=message):
        Task(load_config(spec, overrides | {f"model.{key}": True})).make_assets()


@pytest.mark.slow
def test_it_learns_a_users_questions_and_answers_about_a_new_video(tmp_path):
    from benchmarks.text_videos import Caption, render

    source, places = tmp_path / "source", ("garden", "museum", "school", "market", "island")
    m4_vitevqa.write_demo(source, videos=30, appearance_width=4)
    for folder in ("Annotations", "Feature"):
        shutil.rmtree(source / folder)
    rows, rng = [], random.Random(0)
    for path in sorted((source / "OCR").iterdir()):
        place = rng.choice(places)
        words = rng.sample(["open", "today", place], 3)
        shown = [{"points": [9, 20 * n] * 4, "ID": n, "ocr": one} for n, one in enumerate(words)]
        path.write_text(json.dumps({"12": shown}))
        rows.append(
            {
                "question_id": len(rows),
                "video_id": path.stem,
                "question": "Where?",
                "answers": [place],
            }
        )
    (source / "questions.json").write_text(json.dumps(rows))
    overrides = {"data.source": source, "model.text_encoder": "scratch", "train.steps": 40}
    overrides |= {"train.eval_every": 40, "optimizer.learning_rate": 3e-3}
    api.train(load_config("configs/text_reader.py:custom", overrides), tmp_path / "run")
    assert json.loads((tmp_path / "run" / "results.json").read_text())["test"]["accuracy"] == 1
    captions = [Caption("OPEN", 0, 1, (20, 15), 20), Caption("MUSEUM", 0, 1, (20, 60), 20)]
    path = render(tmp_path / "new.mp4", captions, 0.2, (160, 96))
    answer = api.ask(path, "Where?", workdir=tmp_path / "run")
    assert answer["answer"] == "MUSEUM" and answer["evidence"]["box"][1] > 48
    [first, _] = api.ask(path, ["Where?", "What?"], workdir=tmp_path / "run")
    assert first["answer"] == "MUSEUM"
