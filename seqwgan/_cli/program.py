"""Parses the command line, runs the subcommand, and prints a user's mistake without a traceback."""

import gc
import importlib
import io
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from seqwgan._cli.parser import parse
from seqwgan._console import discard_output, log_to_console
from seqwgan._errors import describe, plain_memory_errors

log = logging.getLogger("seqwgan")
_BROKEN_PIPE = 141  # the status of a program that SIGPIPE has ended


def main(argv: Sequence[str] | None = None, program: str = "seqwgan train") -> int:
    """`program` is how the user starts a training, for the advice that ends one."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a column's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv, program)
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        discard_output(sys.stdout)
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 128 + signal.SIGINT


def _run(argv: Sequence[str], program: str) -> int:
    args = None if argv and argv[0] == "train" else parse(argv)
    command = _imported(f"seqwgan._cli.{args.command if args else 'train'}")
    from seqwgan._cli.errors import USER_ERRORS  # noqa: PLC0415 (--help needs no torch)
    from seqwgan._config.targets import import_target  # noqa: PLC0415

    log_to_console(is_json="--json" in argv)
    logging.getLogger("matplotlib").setLevel(logging.WARNING)  # or Hydra prints its messages
    try:
        with warnings.catch_warnings(), plain_memory_errors():
            warnings.showwarning = lambda message, *_: log.warning("Warning: %s", message)
            if args is None:
                return command.run_hydra(argv[1:], program)
            if "generator" in args:
                args.generator = import_target(args.generator, "--generator")
            command.run(args)
    except BrokenPipeError:
        raise
    except USER_ERRORS as error:
        log.error("Error: %s", describe(error))
        return 1
    return 0


def _imported(name: str) -> ModuleType:
    """The garbage collector would take a second to walk through torch, now and again at exit."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
