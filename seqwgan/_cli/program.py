"""Parses the command line, runs the subcommand, and prints a user's mistake without a traceback."""

import argparse
import io
import logging
import signal
import sys
import warnings
from collections.abc import Sequence

import seqwgan
from seqwgan._cli import evaluate, export, fill, inspect, report, sample, score
from seqwgan._cli.errors import USER_ERRORS
from seqwgan._console import discard_output, log_to_console
from seqwgan._errors import describe, plain_memory_errors

log = logging.getLogger("seqwgan")
_BROKEN_PIPE = 141  # the status of a program that SIGPIPE has ended
# Each has a line of HELP, `add_arguments(parser)` and `run(args)`.
_COMMANDS = {
    "sample": sample,
    "fill": fill,
    "score": score,
    "inspect": inspect,
    "evaluate": evaluate,
    "report": report,
    "export": export,
}


def main(argv: Sequence[str] | None = None, program: str = "seqwgan train") -> int:
    """`program` is how the user starts a training, for the advice that ends one."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a column's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(argv, program)
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        discard_output(sys.stdout)
        return _BROKEN_PIPE


def _run(argv: Sequence[str], program: str) -> int:
    log_to_console(is_json="--json" in argv)
    logging.getLogger("matplotlib").setLevel(logging.WARNING)  # or Hydra prints its messages
    try:
        with warnings.catch_warnings(), plain_memory_errors():
            warnings.showwarning = lambda message, *_: log.warning("Warning: %s", message)
            if argv and argv[0] == "train":
                from seqwgan._cli.train import run_hydra  # noqa: PLC0415 (sampling needs no Hydra)

                return run_hydra(argv[1:], program)
            args = _parse(argv)
            _COMMANDS[args.command].run(args)
    except BrokenPipeError:
        raise
    except USER_ERRORS as error:
        log.error("Error: %s", describe(error))
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 128 + signal.SIGINT
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("seqwgan", description="A recurrent WGAN-GP for sequences.")
    parser.add_argument("--version", action="version", version=f"seqwgan {seqwgan.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    commands.add_parser("train", help="train a generator, or sweep over settings")
    for name, command in _COMMANDS.items():
        own = commands.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(own)
    if argv and argv[0] in ("inspect", "fill"):  # whose settings may follow a flag
        named = argparse.Namespace(command=argv[0])
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], named)
    return parser.parse_args(argv)
