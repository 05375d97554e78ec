"""The command line: `python launch.py ...` in a checkout, `videotext ...` once installed."""

import argparse
import json
import logging
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from videotext import api
from videotext.engine import heap
from videotext.errors import InputError, Interrupted, RunError

_PACKAGES = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders")
_OVERRIDE = "--config."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="videotext", description="Without a command, it trains.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, **required: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for flag, meaning in required.items():
            sub.add_argument(f"--{flag}", required=True, help=meaning)
        return sub

    config = "configs/NAME.py[:OPTION,...]; change a key with --config.KEY=VALUE"
    workdir = "the folder of a run"
    train = command("train", "Train a model, or resume its run.", config=config)
    train.add_argument("--workdir", help="default: workdirs/NAME-OPTIONS")

    prepare = command("prepare", "Prepare a dataset.", dataset="NAME[/CONFIG]")
    prepare.add_argument("--source", help="the folder of the release's files")
    prepare.add_argument("--data_dir", help="default: TFDS_DATA_DIR, or ~/tensorflow_datasets")
    prepare.add_argument("--fasttext", help="m4_vitevqa: a .bin or .vec file of fastText vectors")
    prepare.add_argument("--workers", type=int, help="m4_vitevqa: processes; default: all cores")
    prepare.add_argument("--beam_options", type=shlex.split, help="m4_vitevqa: run on Apache Beam")

    evaluate = command("eval", "Score a run's best weights on a split.", workdir=workdir)
    evaluate.add_argument("--split", default="test")
    evaluate.add_argument("--source", help="where the data is, if not where the run found it")
    evaluate.add_argument("--dataset", help="NAME[/CONFIG], if not the run's")
    evaluate.add_argument("--fasttext", help="where the run's fastText file is now")

    for sub in (train, evaluate):
        sub.add_argument("--distributed", action="store_true", help="join a TPU slice or Slurm job")
        sub.add_argument("--coordinator", help="HOST:PORT of process 0, to join a cluster by hand")
        sub.add_argument("--num_processes", type=int)
        sub.add_argument("--process_id", type=int)

    predict = command(
        "predict",
        "Label comments, with a model of yours or with the built-in one.",
        comments="a table with the columns video_id and comment",
        output="a .jsonl, .csv or .xlsx file",
    )
    predict.add_argument("--workdir", help="a run or an export; default: the built-in model")
    seen = predict.add_mutually_exclusive_group()
    seen.add_argument("--features", help="a folder with one VIDEO_ID.npy for each video")
    seen.add_argument(
        "--videos", help="a video, or a folder of videos or pictures named by their ids"
    )
    predict.add_argument("--backbone", help="where the run's feature extractor is now")
    predict.add_argument("--report", help="an .html file to write too")

    command("export", "Write a run's model for sharing.", workdir=workdir, output="a new folder")

    extract = command(
        "extract",
        "Write the features of videos, one VIDEO_ID.npy each.",
        videos="a video, or a folder of videos or pictures",
        output="a folder",
    )
    extract.add_argument(
        "--backbone", help="a hub name, a folder, a PyTorch checkpoint or an .onnx file"
    )

    read = command(
        "read",
        "Find the text in videos.",
        output="a .json file; with --videos, a folder to hold M4-ViteVQA's OCR layout",
    )
    ask = command("ask", "Answer questions about the text in videos.")
    for sub in (read, ask):
        seen = sub.add_mutually_exclusive_group(required=True)
        seen.add_argument("--video", help="a video file, or a folder of its frames")
        seen.add_argument("--videos", help="a folder of videos named by their ids")
    ask.add_argument("--question", help="with --video")
    ask.add_argument("--questions", help="with --videos: a file in M4-ViteVQA's layout")
    ask.add_argument("--output", help="a .json file of the answers")
    reader = ask.add_mutually_exclusive_group()
    reader.add_argument("--workdir", help="a trained run; without one, SmolVLM answers")
    reader.add_argument("--model", help="the hub name or folder of another SmolVLM")
    ask.add_argument("--report", help="an .html file to write too")

    command(
        "import",
        "Make a workdir from the authors' PyTorch VC-CSA.",
        state_dict="their checkpoint, or its weights as safetensors",
        text_encoder="the hub name or folder that gives the tokenizer and the architecture",
        workdir="a new folder",
    )
    command(
        "score",
        "Print the accuracy and ANLS of answers.",
        annotations="questions in M4-ViteVQA's layout",
        predictions='a JSON list of {"question_id", "answer"}',
    )
    command(
        "compile",
        "Print the memory and FLOPs that a config needs on a TPU slice.",
        config=config,
        topology="a slice such as v5e:2x4, or cuda to lower the steps for a GPU",
    )

    reproduce = command("reproduce", "Run a table of the papers.", table="such as csmv3")
    reproduce.add_argument("--options", help="config options that name real data; else the demo")
    reproduce.add_argument("--rows", type=_commas, help="only these, separated by commas")
    reproduce.add_argument("--baseline", help="the row that the others are compared with")
    controls = command("controls", "Tell how much of a gain is the video's content.", config=config)
    for sub in (reproduce, controls):
        sub.add_argument("--seeds", type=int, help="how many runs of each row")
        sub.add_argument("--workdir", help="a folder for the runs and the tables")
    return parser


def _commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _take_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separates `--config.KEY=VALUE`, `--config.KEY VALUE` and a bare `--config.SWITCH`."""
    rest, overrides, queue = [], {}, list(words)
    while queue:
        word = queue.pop(0)
        if not word.startswith(_OVERRIDE):
            rest.append(word)
            continue
        key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
        if not equals:
            value = queue.pop(0) if queue and not queue[0].startswith("--") else "True"
        overrides[key] = value
    return rest, overrides


def _join_cluster(arguments: dict[str, Any]) -> None:
    cluster = [arguments.pop(name, None) for name in ("coordinator", "num_processes", "process_id")]
    if arguments.pop("distributed", False) or any(value is not None for value in cluster):
        from videotext.engine import hosts

        hosts.join(*cluster)
        if not hosts.is_writer():
            _show_logs(logging.ERROR)


def _run(words: list[str]) -> Any:
    words, overrides = _take_overrides(words)
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help"):
        words.insert(0, "train")
    arguments = vars(_parser().parse_args(words))
    command = arguments.pop("command")
    if command == "compile":
        os.environ.setdefault("JAX_PLATFORMS", "cpu")  # else JAX would look for a real TPU
    if command in ("reproduce", "controls"):  # each makes several configs
        arguments["overrides"] = overrides
    elif "config" in arguments:
        from videotext import configs

        if command == "train" and not arguments["workdir"]:
            arguments["workdir"] = f"workdirs/{configs.run_name(arguments['config'])}"
        arguments["config"] = configs.load_config(arguments["config"], overrides)
    elif overrides:
        raise InputError(f"`{command}` takes no config, so no {_OVERRIDE}{next(iter(overrides))}.")
    _join_cluster(arguments)
    names = {"eval": "evaluate", "import": "import_weights", "compile": "compile_steps"}
    function = getattr(api, names.get(command, command))
    return function(**{name: value for name, value in arguments.items() if value is not None})


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        import tqdm

        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.tqdm.write(prefix + self.format(record), file=sys.stderr)


def _show_logs(level: int) -> None:
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_AboveProgressBars()], False
        logger.setLevel(level)
    # Orbax logs the traceback of a failure that we report in a sentence.
    logging.getLogger("absl").setLevel(logging.CRITICAL)


def _fail(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized() and status < 128:
        os._exit(status)  # an ordinary exit would wait for the other processes
    sys.exit(status)


def main(words: Sequence[str] | None = None) -> None:
    heap.avoid_second_arena()  # now, before a command imports Arrow
    _show_logs(logging.INFO)
    try:
        result = _run(list(sys.argv[1:] if words is None else words))
    except Interrupted as stop:
        _fail(str(stop), 128 + stop.signal)
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    except (InputError, RunError, OSError) as error:
        _fail(f"Error: {error}", 1)
    except Exception as error:
        jax = sys.modules.get("jax")
        if not (jax and jax.distributed.is_initialized()):
            raise
        logging.getLogger("videotext").exception("This process failed, or lost another.")
        _fail(f"Error: {error}\nStart all processes again to resume.", 1)
    if isinstance(result, dict | str):
        print(result if isinstance(result, str) else json.dumps(result, indent=2))
