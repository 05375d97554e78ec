"""The command line: `python launch.py ...` in a checkout, `videotext ...` once installed."""

import atexit
import contextlib
import gc
import json
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from videotext import api, extras
from videotext.cli import flags, scores
from videotext.errors import InputError, Interrupted, RunError
from videotext.io import files, terminal

_log = logging.getLogger(__name__)
_PACKAGES = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders")
_OVERRIDE = "--config."
_HELP = ("-h", "--help")


def _take_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separates `--config.KEY=VALUE`, `--config.KEY VALUE` and a bare `--config.SWITCH`."""
    rest, overrides, queue = [], dict[str, str](), list(words)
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


def _about_configs(words: list[str], overrides: dict[str, str]) -> str:
    if not set(words) & set(_HELP):
        return ""
    from videotext.cli import reference

    spec = flags.named_config(words)
    return reference.keys_text(spec, overrides) if spec else reference.configs_text()


def _spare_the_collector() -> None:
    """Searching the libraries' objects for garbage would take a quarter of a small job's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _run(words: list[str]) -> None:
    words, overrides = _take_overrides(words)
    has_no_command = words and words[0].startswith("-")
    if has_no_command and (words[0] not in (*_HELP, "--version") or flags.named_config(words)):
        words.insert(0, "train")
    arguments = vars(flags.make_parser(_about_configs(words, overrides)).parse_args(words))
    command = arguments.pop("command")
    arguments.pop(flags.GIVEN, None)
    if command == "predict":
        _spare_the_collector()
    if command == "ask" and len(arguments["question"] or ()) == 1:
        [arguments["question"]] = arguments["question"]  # which gets an answer, and not a list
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
    try:
        with contextlib.redirect_stdout(sys.stderr):  # What a library prints would spoil the JSON.
            result = function(**{name: x for name, x in arguments.items() if x is not None})
    except InputError as error:
        if command == "search":
            _show_hits(getattr(error, "result", ()))
        raise
    if command == "train":
        splits = {x: result[x] for x in ("cross_validation", "validation", "test") if x in result}
        _show_scores(result, splits, arguments["workdir"])
    elif command == "eval":
        _show_scores(result, {arguments["split"]: result}, arguments["workdir"])
    elif command == "check":
        _show_check(result)
    elif command == "compile":
        _show_compiled(result)
    elif command == "search":
        _show_hits(result)
    elif isinstance(result, dict | list | str):
        print(result if isinstance(result, str) else json.dumps(result, indent=2))


def _show_hits(hits: Sequence[dict[str, Any]]) -> None:
    """A person sees the letters of any script. A program gets ASCII, whatever its code page."""
    try:
        for hit in hits:
            print(json.dumps(hit, ensure_ascii=not sys.stdout.isatty()), flush=True)
    except BrokenPipeError:  # `| head` has seen enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_scores(result: dict[str, Any], splits: dict[str, Any], workdir: str) -> None:
    """A person gets a table. A program that reads standard output gets the JSON there."""
    folder = files.absolute(workdir)
    summary = f"\n{scores.score_table(splits)}\n" if splits else ""
    for split in (
        ("validation", "test") if "data" in result and "cross_validation" not in result else ()
    ):
        if split not in splits:
            summary += f"\nNo row is in {split}. For its scores, label more videos or give a split."
    summary += f"\nAll scores: {folder / 'results.json'}\nReport: {folder / 'report.html'}"
    if sys.stdout.isatty():
        print(summary)
    else:
        print(json.dumps(result, indent=2), flush=True)
        _log.info("%s", summary)


def _show_check(report: dict[str, Any]) -> None:
    from videotext.checking import check

    print(check.as_text(report), flush=True)
    if not report["passed"]:
        raise RunError("The check failed. Give the lines above in a bug report.")


def _show_compiled(report: dict[str, Any]) -> None:
    from videotext.engine import compiling

    print(json.dumps(report, indent=2), flush=True)
    compiling.check_fit(report)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        import tqdm

        prefix = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        tqdm.tqdm.write(prefix + self.format(record), file=sys.stderr)


def _show_logs(level: int) -> None:
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_AboveProgressBars()], False
        logger.setLevel(level)
    # Orbax and gcsfs log the traceback of a failure that we retry, or report in a sentence.
    for library in ("absl", "asyncio", "gcsfs", "fsspec"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def _fail(message: str, status: int) -> NoReturn:
    with terminal.expendable_stderr():  # the status must tell what happened, even so
        print(message, file=sys.stderr, flush=True)
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized() and status < 128:
        os._exit(status)  # an ordinary exit would wait for the other processes
    sys.exit(status)


def main(words: Sequence[str] | None = None) -> None:
    """Runs the command in `words` or `sys.argv`. A foreseen error exits with no traceback."""
    extras.spare_arrows_thread()
    _show_logs(logging.INFO)
    try:
        _run(list(sys.argv[1:] if words is None else words))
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
