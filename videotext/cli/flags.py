"""The commands and their flags."""

import argparse
import importlib.metadata
import shlex
import tomllib
from pathlib import Path
from typing import Any, NoReturn

from videotext.errors import InputError

_PROJECT = "videotext-jax"
_CONFIG = (
    "a config file and its options, as configs/NAME.py[:OPTION,...]; "
    "change any of its keys with --config.KEY=VALUE"
)
_RUN = "the folder of a run or of an export"
GIVEN = "given"
"""A parsed argument that is no command's: the flags that have been seen."""
_REPORT = "an .html file to write a report to"
# Two of any of these could mean both. A script may change any other flag by giving it again.
_ONCE = {"comments", "questions", "annotations", "predictions", "video", "videos", "features"}
_ONCE |= {"source", "dataset", "split", "table", "rows", "options"}
_ONCE |= {"text", "language", "region", "format", "channel"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


class _Store(argparse.Action):
    """Keeps a flag's last value, unless giving it twice could be meant as asking for both."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault(GIVEN, {})
        if given.setdefault(flag, value) != value and self.dest in _ONCE:
            raise InputError(f"{flag} is given twice. Give it once, or run the command for each.")
        setattr(namespace, self.dest, value)


def _version() -> str:
    try:
        return importlib.metadata.version(_PROJECT)
    except importlib.metadata.PackageNotFoundError:  # launch.py runs without being installed
        text = (Path(__file__).parents[2] / "pyproject.toml").read_text()
        return tomllib.loads(text)["project"]["version"]


def _commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _region(text: str) -> list[float]:
    try:
        left, top, right, bottom = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r:.40} is not four numbers, LEFT,TOP,RIGHT,BOTTOM, such as 0,0.75,1,1"
        ) from None
    return [left, top, right, bottom]


def command_parsers() -> dict[str, argparse.ArgumentParser]:
    """Each command's parser, by its name. `format_help()` gives its page of the manual."""
    (commands,) = (action for action in make_parser()._actions if action.dest == "command")
    return dict(commands.choices)  # type: ignore[arg-type]


def named_config(words: list[str]) -> str | None:
    """The value of `--config`, even where it follows `--help`, at which a parser would stop."""
    parser = _Parser(prog="videotext", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", nargs="?")
    return parser.parse_known_args(words)[0].config


def make_parser(about_configs: str = "") -> argparse.ArgumentParser:
    """`about_configs` ends the help of each command that takes a config."""
    parser = _Parser(
        prog="videotext",
        description="Trains, evaluates and applies models that read a video with a text.",
        epilog="Without a command, it trains. `videotext COMMAND --help` explains a command.",
    )
    parser.add_argument("--version", action="version", version=f"{_PROJECT} {_version()}")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )

    def command(name: str, summary: str, **required: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=about_configs if "config" in required else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.register("action", None, _Store)
        for flag, meaning in required.items():
            sub.add_argument(f"--{flag}", required=True, help=meaning)
        return sub

    train = command("train", "Train a model, or resume its run.", config=_CONFIG)
    train.add_argument(
        "--workdir",
        help="the folder for the run's checkpoints and results; default: workdirs/NAME-OPTIONS",
    )

    prepare = command(
        "prepare",
        "Convert a dataset to the form that training reads.",
        dataset="the dataset, as NAME[/CONFIG], such as csmv/i3d or m4_vitevqa/task1split1",
    )
    prepare.add_argument("--source", help="the folder that holds the dataset's own files")
    prepare.add_argument(
        "--data_dir",
        help="the folder to write to; default: TFDS_DATA_DIR, or else ~/tensorflow_datasets",
    )
    prepare.add_argument(
        "--partial",
        action="store_true",
        default=None,
        help="for csmv: keep only the videos whose features the source has, as a subset",
    )
    questions = prepare.add_argument_group("for m4_vitevqa only")
    questions.add_argument("--fasttext", help="a .bin or .vec file of fastText word vectors")
    questions.add_argument(
        "--workers", type=int, help="how many processes to use; default: one for each core"
    )
    questions.add_argument(
        "--beam_options",
        type=shlex.split,
        help="run on Apache Beam with these pipeline options, given as one quoted string",
    )

    evaluate = command("eval", "Score a run's best weights on a split.", workdir=_RUN)
    evaluate.add_argument(
        "--split", default="test", help="train, validation or test; default: test"
    )
    evaluate.add_argument(
        "--source", help="the folder of the data, if it has moved or is other data than the run's"
    )
    evaluate.add_argument(
        "--dataset", help="another dataset than the run's to score on, as NAME[/CONFIG]"
    )
    evaluate.add_argument("--fasttext", help="the run's fastText file, if it has moved")

    predict = command(
        "predict",
        "Label comments, with a model of yours or with the built-in one.",
        comments="a table with the columns video_id and comment",
        output="the .jsonl, .csv or .xlsx file to write the labelled table to",
    )
    predict.add_argument("--workdir", help=f"{_RUN}; default: the built-in model")
    seen = predict.add_mutually_exclusive_group()
    seen.add_argument("--features", help="a folder with one VIDEO_ID.npy for each video")
    seen.add_argument(
        "--videos", help="a video, or a folder of videos or pictures named by their ids"
    )
    for sub in (evaluate, predict):
        sub.add_argument("--backbone", help="the run's feature extractor, if it has moved")
    predict.add_argument("--report", help=_REPORT)

    command(
        "export",
        "Write a run's model for sharing.",
        workdir="the folder of the run",
        output="a new or empty folder to write the model to",
    )

    extract = command(
        "extract",
        "Write the features of videos, one VIDEO_ID.npy each.",
        videos="a video, or a folder of videos or pictures",
        output="the folder to write the features to",
    )
    extract.add_argument(
        "--backbone",
        help="the network that computes them: a name on the model hub, a folder, a PyTorch "
        "checkpoint or an .onnx file; default: that of --output, or else SigLIP",
    )

    read = command(
        "read",
        "Write the text in videos, as tracks, subtitles or a table.",
        output="a .json file for the tracks, or a .srt, .vtt, .csv or .txt file for the captions; "
        "with --videos, a folder",
    )
    search = command(
        "search",
        "Print every place where some words show or are said in videos, best first.",
        videos="a video, or a folder of videos or pictures",
        text="the words to find; case, accents, spaces, endings and small slips do not matter",
    )
    search.add_argument("--report", help=_REPORT)
    ask = command("ask", "Answer questions about the text in videos.")
    for sub in (read, ask):
        seen = sub.add_mutually_exclusive_group(required=True)
        seen.add_argument("--video", help="a video file, or a folder of its frames")
        seen.add_argument("--videos", help="a folder of videos or pictures named by their ids")
    read.add_argument(
        "--format",
        help="with --videos: json, srt, vtt, csv or txt, for one such file a video; "
        "default: M4-ViteVQA's OCR layout, for training",
    )
    for sub in (predict, read, search, ask):
        sub.add_argument(
            "--overwrite",
            action="store_true",
            help="replace files that this command did not write, or that were edited since",
        )
    several = "several with commas; default: all, but no speech where there is a track"
    for sub, more in ((read, "default: screen"), (search, several), (ask, several)):
        sub.add_argument("--channel", help=f"screen, speech, or the subtitles' track; {more}")
        sub.add_argument(
            "--language",
            help="the screen's language as an ISO 639-1 code, such as vi, ru or ko; English, "
            "Chinese and most languages in Latin letters need none; "
            "with a --channel that is not the screen, that channel's language",
        )
        sub.add_argument(
            "--whisper",
            help="the model for speech, by hub name or folder; default: openai/whisper-small",
        )
    for sub in (read, search):
        sub.add_argument(
            "--region",
            type=_region,
            metavar="L,T,R,B",
            help="read only this part of the frame: its left, top, right and bottom, in pixels "
            "or as fractions; the lowest quarter is 0,0.75,1,1",
        )
    ask.add_argument(
        "--question", action="append", help="with --video: a question; repeat it to ask several"
    )
    ask.add_argument(
        "--questions",
        help="a table of questions, or M4-ViteVQA's JSON; with --video, it needs no ids, "
        "and may be a .txt file with a question on each line",
    )
    ask.add_argument("--output", help="the .json file to write the answers to")
    reader = ask.add_mutually_exclusive_group()
    reader.add_argument("--workdir", help=f"{_RUN}; without one, pretrained models answer")
    reader.add_argument(
        "--model",
        help="default; quick, which is less accurate; another SmolVLM, by hub name or folder; "
        "or the name of a model on --server",
    )
    ask.add_argument(
        "--server",
        metavar="URL",
        help="send the evidence to this OpenAI-compatible server, such as "
        "http://localhost:8000/v1; any key is read from OPENAI_API_KEY",
    )
    ask.add_argument(
        "--guess",
        action="store_true",
        help='give the best guess, and not "", where the video seems not to show an answer',
    )
    ask.add_argument("--report", help=_REPORT)
    for sub, kinds, default in (
        (predict, ", int8 (on a CPU)", "float32"),
        (extract, ", int8 (on a CPU)", "float32"),
        (evaluate, ", int8 (on a CPU, for comments)", "the run's own"),
        (ask, ", int8 (on a CPU)", "int8 on a CPU with no --workdir, else float32"),
    ):
        sub.add_argument(
            "--precision",
            help=f"float32, or for speed bfloat16, float16{kinds} or auto; default: {default}",
        )

    command(
        "import",
        "Make a workdir from the authors' PyTorch VC-CSA.",
        state_dict="their checkpoint, or its weights as safetensors",
        text_encoder="the name on the model hub, or the folder, of the text encoder that they used",
        workdir="a new folder to write the model to",
    )
    score = command(
        "score",
        "Print the accuracy and ANLS of answers.",
        annotations="the questions and their right answers, as a table or M4-ViteVQA's JSON",
        predictions='the answers to score, as a JSON list of {"question_id", "answer"}',
    )
    tables = {predict: "comments", ask: "questions", score: "annotations", prepare: "source"}
    for sub, table in tables.items():
        sub.add_argument(
            "--encoding", help=f"the text encoding of --{table}, such as cp1252 or gbk"
        )
        sub.add_argument(
            "--column",
            action="append",
            metavar="NAME=HEADER",
            help=f"the header that --{table} has for a column; repeat it for others",
        )
    command(
        "compile",
        "Print the memory and the work that a config needs on each of many chips.",
        config=_CONFIG,
        topology="v100:N, t4:N, a100:N, h100:N or cpu:N for N chips; or a TPU slice, as v5e:2x4",
    )
    check = command("check", "Test and time this machine's devices, with no data and no network.")
    check.add_argument("--output", help="a .json file to write the report to")

    for sub in (train, evaluate, check):
        cluster = sub.add_argument_group("to run as one of several processes")
        cluster.add_argument(
            "--distributed",
            action="store_true",
            help="find the other processes of a TPU slice, or of a Slurm or Open MPI job",
        )
        cluster.add_argument(
            "--coordinator", help="the HOST:PORT of process 0, to join the others by hand"
        )
        cluster.add_argument(
            "--num_processes", type=int, help="with --coordinator: how many processes there are"
        )
        cluster.add_argument(
            "--process_id", type=int, help="with --coordinator: this process's number, from 0"
        )

    reproduce = command(
        "reproduce",
        "Train the models of a table in the papers, and write the table.",
        table="the table's name, such as csmv3 for Table 3 of the CSMV paper",
    )
    reproduce.add_argument(
        "--options", help="the configs' options, such as i3d,small; default: the demo set"
    )
    reproduce.add_argument(
        "--rows", type=_commas, help="the rows to run, separated by commas; default: all"
    )
    reproduce.add_argument("--baseline", help="the row that the others are compared with")
    controls = command(
        "controls",
        "Tell how much of a model's gain comes from the video's content.",
        config=_CONFIG,
    )
    for sub in (reproduce, controls):
        sub.add_argument("--seeds", type=int, help="how many times to train each row")
        sub.add_argument("--workdir", help="the folder for the runs and the tables")
    return parser
