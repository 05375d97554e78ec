import json

import jax
import numpy as np
import pytest
from flax import nnx

from tests.vitevqa.reference import Reference, unit
from tests.vitevqa.tiny import TinyData, random_weights, tiny_task, training_pack
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.layers import ragged
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.transformer import Transformer, TransformerSettings
from vitevqa_jax.data import spelling
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.task import Task


def encode(task, pack):
    spec, weights = random_weights(task)
    encoded = jax.jit(lambda weights, pack: spec.bind(weights).encode(pack))(weights, pack)
    return jax.device_get(encoded), Reference(weights, heads=2)


def row_of(tokens, row):
    return tokens.values[tokens.slots[row][tokens.slots[row] >= 0]]


def word_terms(ref, name, texts):
    table = ref.w[f"{name}.ngrams.embedding"]
    hashes = [spelling.ngram_hashes(text) for text in texts]
    fasttext = np.stack([table[h[h >= 0] % len(table)].sum(0) for h in hashes])
    phoc = np.stack([spelling.phoc(text) for text in texts]).astype(float)
    return ref.linear(f"{name}.fasttext", unit(fasttext)) + ref.linear(f"{name}.phoc", unit(phoc))


def projected(ref, name, x):
    return ref.norm(f"{name}.norm", ref.linear(f"{name}.linear", x), 1e-5)


def test_question_and_equation_1_against_numpy():
    task = tiny_task(use_video=False)
    encoded, ref = encode(task, training_pack(task, [2, -1, 0, 3]))
    tracks = task.data.video("3").tracks
    words = ref.norm("ocr.text.norm", word_terms(ref, "ocr.text.words", tracks.texts), 1e-5)
    x = ref.bert("ocr.text.transformer", words + ref.w["ocr.text.order.embedding"][: len(words)])
    time = ref.w["ocr.time.embedding"]
    x += ref.linear("ocr.appearance", unit(tracks.appearance))
    x += np.hstack([time[tracks.first_frames], time[tracks.last_frames]])
    boxes = projected(ref, "ocr.boxes", np.hstack([tracks.first_boxes, tracks.last_boxes]))
    expected = ref.norm("ocr.norm", x, 1e-5) + boxes
    np.testing.assert_allclose(row_of(encoded.ocr, 3), expected, atol=2e-5)

    [ids] = task.model_assets.text.tokenizer.encode([task.data.questions("")[3].question], 20)
    table = {
        n: ref.w[f"question.bert.{n}.embedding"] for n in ("words", "positions", "token_types")
    }
    x = table["words"][ids] + table["positions"][: len(ids)] + table["token_types"][0]
    x = ref.bert("question.bert.transformer", ref.norm("question.bert.norm", x), heads=4)
    expected = ref.linear("question.adapter", x)
    np.testing.assert_allclose(row_of(encoded.context, 3), expected, atol=2e-5)


def test_m4c_against_numpy():
    task = tiny_task("m4c", objects=40)
    pack = training_pack(task, [0, 4])
    assert pack.frames is None
    encoded, ref = encode(task, pack)
    video = task.data.video("4")
    x = word_terms(ref, "ocr.words", video.middle.texts)
    x = ref.norm("ocr.norm", x + ref.linear("ocr.appearance", unit(video.middle.appearance)), 1e-5)
    expected = x + projected(ref, "ocr.boxes", video.middle.boxes)
    np.testing.assert_allclose(row_of(encoded.ocr, 1), expected, atol=2e-5)
    expected = projected(ref, "objects.appearance", unit(video.objects.features))
    expected += projected(ref, "objects.boxes", video.objects.boxes)
    np.testing.assert_allclose(row_of(encoded.context, 1)[-len(expected) :], expected, atol=2e-5)


def test_unpadded_layers_have_the_gradients_of_padded_ones():
    settings = TransformerSettings(width=8, layers=1, heads=2, mlp_width=8)
    structure, state = nnx.split(nnx.eval_shape(lambda: Transformer(settings, rngs=nnx.Rngs(0))))

    def total(state, x, mask, direction, unpadded):
        model, tokens = nnx.merge(structure, state), ragged.Ragged.from_rows(x, mask)
        y = (
            ragged.transform(model, tokens, NO_DROPOUT).padded()
            if unpadded
            else model(x, mask[:, None])
        )
        return (y * direction * mask[..., None]).sum()

    gradients = jax.jit(jax.grad(total, (0, 1)), static_argnums=4)
    for rng in map(np.random.default_rng, range(5)):
        weights = jax.tree.map(lambda x, rng=rng: rng.normal(0, 0.5, x.shape), state)
        x, direction = rng.normal(size=(2, 4, 5, 8))
        mask = rng.random((4, 5)) < [[0], [0.5], [0.5], [1]]
        ours, plain = (gradients(weights, x, mask, direction, way) for way in (True, False))
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, plain)


def stacked(packs):
    return jax.tree.map(lambda *parts: np.stack(parts), *packs)


def with_junk_in_padding(pack, rng):
    def fill(x, used):
        junk = rng.integers(2, size=x[used:].shape).astype(x.dtype)
        return np.concatenate([x[:used], junk])

    words, tokens = (int((part.slots >= 0).sum()) for part in (pack.question, pack.ocr))
    return pack._replace(
        question=pack.question._replace(ids=fill(pack.question.ids, words)),
        ocr=pack.ocr._replace(features=jax.tree.map(lambda x: fill(x, tokens), pack.ocr.features)),
    )


def test_loss_is_the_same_however_a_batch_is_dealt_and_padded():
    task = tiny_task(context_layers=1, fusion_layers=1)
    spec, weights = random_weights(task)

    @jax.jit
    def loss(weights, packs):
        sums = task.loss_sums(spec.bind(weights), packs, NO_DROPOUT)
        return sums["answer"] / task.loss_counts(packs)["answer"]

    roomy = Shape(
        question_slots=64, ocr_slots=56, question_length=19, ocr_length=15, answer_steps=5
    )
    for rng in map(np.random.default_rng, range(6)):
        batch = rng.choice(24, 5, replace=False)
        dealt = [*rng.permutation([*batch, -1, -1, -1, -1]).reshape(3, 3), [-1, -1, -1]]
        packs = [with_junk_in_padding(training_pack(task, rows, roomy), rng) for rows in dealt]
        whole = float(loss(weights, stacked([training_pack(task, batch)])))
        assert float(loss(weights, stacked(packs))) == pytest.approx(whole, rel=1e-5)


@pytest.mark.parametrize(
    ("switch", "features"),
    [
        ("use_text", {"fasttext", "phoc"}),
        ("use_appearance", {"appearance"}),
        ("use_boxes", {"boxes"}),
        ("use_time", {"times"}),
    ],
)
def test_a_switch_takes_out_its_features_and_no_others(switch, features):
    task = tiny_task(context_layers=0, **{switch: False})
    spec, weights = random_weights(task)
    embed = jax.jit(lambda weights, ocr: spec.bind(weights).ocr(ocr, None, NO_DROPOUT).values)
    ocr = training_pack(task, [3, 4]).ocr
    given = {name: x for name, x in ocr.features._asdict().items() if x is not None}
    for name, x in given.items():
        shifted = ocr._replace(features=ocr.features._replace(**{name: np.roll(x, 1, axis=0)}))
        same = np.array_equal(embed(weights, ocr), embed(weights, shifted))
        assert same == (name in features), name


def test_without_ocr_and_video_only_the_question_is_left():
    off = dict.fromkeys(["use_text", "use_appearance", "use_boxes", "use_time", "use_video"], False)
    task = tiny_task(**off)
    pack, (spec, weights) = training_pack(task, [3, 5]), random_weights(task)
    assert pack.frames is None and not any(name.startswith("video") for name in weights)
    answers = jax.jit(lambda weights: spec.bind(weights).answer(pack))(weights)
    assert answers.classes.max() < len(task.model_assets.vocabulary)


def test_learning_rates():
    paper = Task(load_config("configs/t5_vitevqa.py:task1split1"))
    paths = [
        "question.bert.norm.bias",
        "video.vit.norm.bias",
        "video_adapter.bias",
        "ocr.norm.bias",
    ]
    assert [paper.learning_rate_factor(path) for path in paths] == [0.1, 0.1, 1, 1]
    frozen = random_weights(tiny_task(freeze_video_encoder=True))[0]
    untrained = {name.split(".")[0] for name in set(frozen.shapes) - set(frozen.trained)}
    assert untrained == {"video"} and not any(name.startswith("video.") for name in frozen.trained)


def test_the_model_is_built_again_from_its_assets_alone():
    task = tiny_task()
    again = Task(task.config, json.loads(json.dumps(task.assets)))
    assert random_weights(again)[0].shapes == random_weights(task)[0].shapes
    assert "data" not in vars(again)


def test_bad_settings_and_data_are_named():
    with pytest.raises(InputError, match=r"model\.heads is 3"):
        tiny_task(heads=3)
    with pytest.raises(InputError, match="no split 'valid'"):
        tiny_task().examples("valid")
    other = TinyData()
    other.object_width, other.appearance_width = 0, 7
    with pytest.raises(InputError, match=r"no object features.*model\.objects=0"):
        tiny_task("m4c", other).make_assets()
    trained = tiny_task()
    moved = Task(trained.config, trained.assets)
    moved.data = other
    with pytest.raises(InputError, match="appearance_width is 7, and the model's is 6"):
        moved.examples("test")


@pytest.mark.slow
def test_float16_with_remat_and_dropout_gives_every_weight_a_finite_gradient():
    task = tiny_task(context_layers=1)
    spec, weights = random_weights(task, precision="float16", remat=True)
    pack = training_pack(task, [0, 3, -1, 5])

    def loss(weights):
        return spec.bind(weights).loss(pack, Dropout(jax.random.key(0)))

    for name, gradient in jax.jit(jax.grad(loss))(weights).items():
        assert np.isfinite(gradient).all(), name
        assert gradient.any() or name.endswith("key.bias"), name  # softmax ignores a shift
    answers = jax.jit(lambda weights: spec.bind(weights).answer(pack))(weights)
    assert ((answers.confidence > 0) & (answers.confidence <= 1)).all()
