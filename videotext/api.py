"""Every command as a function. Each imports what it needs, so that light ones start quickly."""

import contextlib
import copy
import functools
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from videotext.errors import InputError
from videotext.io import files
from videotext.io.files import PathLike

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_log = logging.getLogger(__name__)


def _resolved(config: "ConfigDict") -> "ConfigDict":
    """A checked copy whose paths hold from any folder."""
    from videotext import settings

    config = copy.deepcopy(config)
    settings.require(0 <= config.seed < 2**31, "seed", config.seed, "from 0 to 2147483647")
    settings.settings_from(settings.TrainSettings, config.train)
    settings.settings_from(settings.OptimizerSettings, config.optimizer)
    settings.settings_from(settings.MeshSettings, config.mesh)
    for key in ("source", "fasttext"):
        if config.data.get(key):
            config.data[key] = str(files.absolute(config.data[key]))
    backbone = config.data.get("backbone")  # a path, or a name on the hub
    if backbone and files.absolute(backbone).exists():
        config.data.backbone = str(files.absolute(backbone))
    return config


def load(workdir: PathLike | None = None, precision: str = "float32") -> Any:
    """The same as `videotext.load`."""
    task, folder = _open_run(workdir)
    return task.open_model(folder, precision)


def _open_run(workdir: PathLike | None) -> tuple[Any, Any]:
    from csmv_jax.predict import BUILT_IN
    from videotext import loading

    return loading.open_run(BUILT_IN if workdir is None else workdir)


def train(config: "ConfigDict", workdir: PathLike) -> dict[str, Any]:
    """Trains or resumes, evaluates the best weights, and returns what `results.json` holds."""
    from videotext import loading
    from videotext.engine import hosts, runtime
    from videotext.engine.fitting import Fitter
    from videotext.engine.loop import Trainer
    from videotext.engine.workdir import Workdir, results, user_model
    from videotext.io import locks

    config, folder = _resolved(config), Workdir(workdir)
    runtime.configure()
    hosts.check_joined()
    task = loading.make_task(config)
    with contextlib.ExitStack() as stack:
        if not folder.has_run():
            task = task.suited_to_data()
            task.assets  # noqa: B018  (bad data or a bad encoder is found before a folder is made)
        if hosts.is_writer():
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locks.exclusive(folder.path))
        hosts.check_shared(folder.path)
        resumes = hosts.on_any_host(hosts.is_writer() and folder.has_run())
        if resumes:
            user_model.check_unchanged(folder.path, config.model.name)
            task = loading.open_task(folder, task.config_to_resume(config, folder.config()))
            folder.check_same_run(task)
        elif hosts.is_writer():
            folder.create(task, task.data_fingerprint())
            user_model.keep(folder.path, config.model.name)
        runtime.share_compilations(folder.path)
        _log.info("Training %s on %s in %s.", task.config.model.name, config.data.name, folder.path)
        if config.data.name.endswith("_demo"):
            _log.info("This is the generated demo set. An option of the config names real data.")
        trainer = Fitter(task, folder) if task.fits_at_once else Trainer(task, folder)
        trainer.run()
        weights, step = folder.checkpoints.best_weights(trainer.spec.shapes)
        task.calibration = folder.checkpoints.calibration(step)
        predictor = trainer.inference.predictor(weights)
        evaluations = {split: task.evaluate(predictor, split) for split in task.scored_splits()}
        return results.record(folder, evaluations, step, config.data.name, task.subset())


def evaluate(
    workdir: PathLike,
    split: str = "test",
    source: PathLike | None = None,
    dataset: str | None = None,
    fasttext: PathLike | None = None,
    precision: str | None = None,
    backbone: PathLike | None = None,
) -> dict[str, Any]:
    """Scores the best weights on a split, adds it to `results.json`, and returns its metrics.

    The other arguments say where the data is now, or name other data. Scores on other data
    than the run's are kept beside its own, as `SPLIT@FINGERPRINT`, and those in another
    `precision` than the run's as `SPLIT@PRECISION`.
    """
    from videotext import loading
    from videotext.engine import prediction, runtime
    from videotext.engine.workdir import Workdir, results

    runtime.configure()
    runtime.share_compilations(None)
    folder = Workdir(workdir)
    config = folder.config()
    moved = {"fasttext": fasttext, "backbone": backbone}
    config.data.update({key: str(path) for key, path in moved.items() if path})
    if source or dataset:
        config.data.update(name=dataset or config.data.name, source=str(source or ""))
    if not config.data.name:
        raise InputError(f"{folder.path} names no dataset. Give --dataset and --source.")
    opening = loading.open_task if source or dataset else loading.open_with_own_data
    task = opening(folder, _resolved(config))
    fingerprint = task.data_fingerprint()
    same_data = folder.is_its_data(config.data.name, fingerprint)
    if not len(task.examples(split := task.split_for(split))):
        raise InputError(f"The {split} split of {config.data.name} is empty.")
    model = prediction.TrainedModel(task, folder, precision)
    name = split if same_data else f"{split}@{fingerprint[:8]}"
    name += "" if model.has_own_precision else f"@{model.precision}"
    evaluation = task.evaluate(model.predictor, split)
    found = results.record(folder, {name: evaluation}, model.step, config.data.name, task.subset())
    return found[name]


def prepare(
    dataset: str, source: PathLike | None = None, data_dir: PathLike | None = None, **options: Any
) -> str:
    """Prepares `NAME[/CONFIG]` if need be, and returns its folder. `options` go to its builder."""
    import tfds_builders

    if column := options.pop("column", None):
        options["columns"] = ",".join(column)
    return str(tfds_builders.prepare(dataset, source, data_dir, **options).data_dir)


def predict(
    workdir: PathLike | None = None,
    comments: PathLike | None = None,
    output: PathLike | None = None,
    features: PathLike | None = None,
    videos: PathLike | None = None,
    backbone: PathLike | None = None,
    report: PathLike | None = None,
    encoding: str | None = None,
    precision: str = "float32",
    column: Sequence[str] | Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> int:
    """Writes the table of `comments` to `output` with their labels added, and returns its length.

    With no `workdir`, the built-in model labels them, and a report is written beside the output.
    `encoding` names the text encoding of `comments`, such as `cp1252`.
    `column` says which header is which column, as `{"comment": "Text"}` or `["comment=Text"]`.
    `precision` is as in `videotext.load`. A file that `predict` did not write, or that was edited
    since, is replaced only with `overwrite`.
    """
    from csmv_jax.predict import table_files
    from csmv_jax.predict.model import CommentModel
    from videotext.engine import runtime

    if comments is None or output is None:
        raise TypeError("predict() needs comments and output.")
    if workdir is None:
        report = report or table_files.report_beside(output)
    table_files.check_targets(comments, output, report, overwrite)
    runtime.configure()
    model = CommentModel(*_open_run(workdir), precision)
    return table_files.predict(
        model, comments, output, features, videos, backbone, report, encoding, column
    )


def export(workdir: PathLike, output: PathLike) -> None:
    """Writes the best weights and what else predicting needs to a new folder, for sharing."""
    from videotext.engine.workdir import export as exporting

    exporting.export(*_open_run(workdir), output)


def extract(
    videos: PathLike, output: PathLike, backbone: PathLike | None = None, precision: str = "float32"
) -> int:
    """Writes one `VIDEO_ID.npy` of features for each video; returns how many there are."""
    from videotext.engine import runtime
    from videotext.features import extracting

    runtime.configure()
    return extracting.extract(videos, output, backbone, precision)


def read(
    video: PathLike | None = None,
    output: PathLike | None = None,
    videos: PathLike | None = None,
    language: str | None = None,
    region: Sequence[float] | None = None,
    format: str | None = None,
    overwrite: bool = False,
    channel: str = "screen",
    whisper: str | None = None,
) -> Any:
    """Writes the text of a `video`, or of a folder of `videos`. With no `output`, returns it.

    For one video, `output` is a .json file for its tracks, or a .srt, .vtt, .csv or .txt file for
    its captions. For a folder, it is a folder that gets a file in `format` for each video, or else
    M4-ViteVQA's OCR layout. `language` and `region` are as in `vitevqa_jax.ocr.read_video`.
    `channel` is "screen", "speech" or "track", and `whisper` names the model that hears speech.
    A file that `read` did not write is replaced only with `overwrite`.
    """
    from vitevqa_jax.reading.read import read

    return read(video, output, videos, language, region, format, overwrite, channel, whisper)


def search(
    videos: PathLike,
    text: str,
    language: str | None = None,
    region: Sequence[float] | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    channel: str | Sequence[str] | None = None,
    whisper: str | None = None,
) -> list[dict[str, Any]]:
    """Every place where `text` shows or is said in a video or a folder of them, best first.

    `channel` limits it to some of "screen", "speech" and "track".
    If some videos cannot be read, it raises an InputError whose `result` has the others' places.
    A `report` that `search` did not write is replaced only with `overwrite`.
    """
    from vitevqa_jax.search.search import search

    return search(videos, text, language, region, report, overwrite, channel, whisper)


def ask(
    video: PathLike | None = None,
    question: str | Sequence[str] | None = None,
    videos: PathLike | None = None,
    questions: PathLike | None = None,
    output: PathLike | None = None,
    workdir: PathLike | None = None,
    model: str | None = None,
    report: PathLike | None = None,
    precision: str | None = None,
    encoding: str | None = None,
    guess: bool = False,
    column: Sequence[str] | Mapping[str, str] | None = None,
    language: str | None = None,
    channel: str | Sequence[str] | None = None,
    whisper: str | None = None,
    overwrite: bool = False,
    server: str | None = None,
) -> Any:
    """Answers questions about a `video`, or a file of `questions` about a folder of `videos`.

    One `question` gives its answer. A list of them, or a file of `questions` about one `video`,
    gives a list with each question beside its answer. `encoding` and `column` describe the file.
    Without a `workdir`, the answer is "" where the video seems not to show one, unless `guess`.
    With the URL of a `server`, its `model` reads the evidence, which is sent there.
    `language`, `channel`, `whisper` and `overwrite` are as in `search`.
    """
    from vitevqa_jax.ask import ask as asking
    from vitevqa_jax.reading.channels import Channels

    def open_model() -> asking.Answerer:
        from videotext.engine import runtime
        from vitevqa_jax.ask.zero_shot.model import Answerer

        runtime.configure()
        if workdir is None:
            return Answerer(model, precision, guess, server, transcripts, sees)
        from vitevqa_jax.ask.model import QuestionModel

        trained = QuestionModel(*_open_run(workdir), precision or "float32")
        trained.check_usable()
        return trained

    if workdir is not None and model is not None:
        raise InputError("Give --workdir for a trained run or --model for a SmolVLM, not both.")
    if server is not None and (not server or not model or precision):
        raise InputError("Give --server=URL with its --model=NAME, and with no --precision.")
    channels = Channels(channel or ("screen" if workdir else None), language, whisper=whisper)
    if workdir is not None and channels.names != {"screen"}:
        raise InputError("A trained run reads only the screen. Leave --channel or --workdir out.")
    transcripts: Any = functools.lru_cache(1)(channels.transcripts)
    sees = bool(channels.screen)
    sources = asking.Sources(open_model, transcripts, sees, language)
    return asking.ask(
        sources, video, question, videos, questions, output, report, encoding, column, overwrite
    )


def import_weights(state_dict: PathLike, text_encoder: str, workdir: PathLike) -> None:
    """Makes a workdir from a checkpoint of the authors' PyTorch VC-CSA."""
    from csmv_jax import importing

    importing.import_checkpoint(state_dict, text_encoder, workdir)


def score(
    annotations: PathLike,
    predictions: PathLike,
    encoding: str | None = None,
    column: Sequence[str] | Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Accuracy and ANLS of a file of answers, overall and by subset. It does not load JAX.

    `encoding` and `column` describe `annotations`, as they do `predict`'s comments.
    """
    from vitevqa_jax.evaluation import scoring

    return scoring.score(annotations, predictions, encoding, column)


def compile_steps(config: "ConfigDict", topology: str) -> dict[str, Any]:
    """The cost per chip on GPUs such as `v100:8`, a TPU slice such as `v5e:2x4`, or `cpu:N`.

    It needs no such devices and no data. If `data.source` is here, the plan is of that data.
    """
    from videotext import loading
    from videotext.engine import compiling

    config = _resolved(config)
    compiling.devices_of(topology)  # first, since JAX cannot add CPU devices once it has started
    source = config.data.source
    real = bool(source) and not files.is_remote(source) and files.absolute(source).exists()
    kind = loading.task_class(config)
    task = kind(config) if real else kind.with_synthetic_data(config)
    return {"data": config.data.name if real else "synthetic"} | compiling.compile_steps(
        task, topology
    )


def check(output: PathLike | None = None) -> dict[str, Any]:
    """Tests and times this machine's devices. The report's `passed` says whether all is well."""
    from csmv_jax.checked_model import VC_CSA
    from videotext.checking.check import check
    from vitevqa_jax.checked_model import T5_VITEVQA

    return check([VC_CSA, T5_VITEVQA], output)


def reproduce(
    table: str,
    workdir: PathLike | None = None,
    options: str = "",
    seeds: int | None = None,
    rows: Sequence[str] | None = None,
    baseline: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Runs what a table of the papers still lacks, writes the table, and returns its Markdown."""
    from csmv_jax.evaluation import paper_tables as of_comments
    from videotext.studies import reproducing
    from vitevqa_jax.evaluation import paper_tables as of_questions
    from vitevqa_jax.evaluation import receipts

    known = of_comments.TABLES | of_questions.TABLES | {"sroie": receipts.table}
    if table not in known:
        raise InputError(f"There is no table {table!r}. Choose from: {', '.join(known)}.")
    whole = known[table](options or "")
    return reproducing.run_table(train, whole, workdir, options, seeds, rows, baseline, overrides)


def controls(
    config: str,
    workdir: PathLike | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Runs CSMV's controls for `FILE.py[:OPTION,...]`, and returns their verdict as Markdown."""
    from csmv_jax.evaluation import attribution

    return attribution.run_study(train, config, workdir, seeds, overrides)
