"""The `seqwgan` command."""

import argparse
import logging
import secrets
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import seqwgan
from seqwgan._errors import USER_ERRORS, describe, plain_memory_errors
from seqwgan._export import check_target, export

log = logging.getLogger("seqwgan")


def main(argv: Sequence[str] | None = None, program: str = "seqwgan train") -> int:
    """`program` is how the user starts a training, for the advice that ends one."""
    argv = sys.argv[1:] if argv is None else argv
    _log_to_console()
    try:
        with warnings.catch_warnings(), plain_memory_errors():
            warnings.showwarning = lambda message, *_: log.warning("Warning: %s", message)
            if argv and argv[0] == "train":
                from seqwgan._hydra import run_hydra  # noqa: PLC0415 (sampling needs no Hydra)

                return run_hydra(argv[1:], program)
            _sample(_parser().parse_args(argv))
    except USER_ERRORS as error:
        log.error("Error: %s", describe(error))
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("seqwgan", description="A recurrent WGAN-GP for sequences.")
    parser.add_argument("--version", action="version", version=f"seqwgan {seqwgan.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    commands.add_parser("train", help="train; `seqwgan train --help` lists the settings")
    about = "write generated sequences to a file"
    add = commands.add_parser("sample", help=about, description=about).add_argument
    add("run", metavar="RUN", help="a run's folder, or a checkpoint file")
    add("-n", type=int, default=100, help="how many sequences (default: 100)")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=".npz, .csv or .png")
    add("--label", metavar="L", help="their class (default: the training data's shares)")
    add("--length", type=int, metavar="T", help="their steps (default: as in the training data)")
    add("--seed", type=int, metavar="S", help="makes them repeatable (default: a new one)")
    add("--force", action="store_true", help="replace FILE if it exists")
    return parser


def _sample(args: argparse.Namespace) -> None:
    check_target(args.output, overwrite=args.force)
    sampler = seqwgan.load(args.run)
    seed = secrets.randbits(31) if args.seed is None else args.seed
    samples = sampler.sample(args.n, args.label, length=args.length, seed=seed)
    export(args.output, samples, sampler._data)
    log.info("Wrote %d sequences to %s (--seed %d).", args.n, args.output, seed)


def _log_to_console() -> None:
    """News goes to standard output, and warnings and errors to standard error."""
    news, trouble = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    trouble.setLevel(logging.WARNING)
    log.handlers, log.propagate = [news, trouble], False
    log.setLevel(logging.INFO)
