"""The `seqwgan` command."""

import argparse
import dataclasses
import json
import logging
import secrets
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import seqwgan
from seqwgan._cli import inspect as _inspecting
from seqwgan._cli import report as _ranking
from seqwgan._cli.console import log_to_console
from seqwgan._errors import USER_ERRORS, UserError, describe, plain_memory_errors
from seqwgan._evaluation import evaluate as _evaluating
from seqwgan._sampling.writers import check_target, export

log = logging.getLogger("seqwgan")
_JSON = "print JSON and nothing else"


def main(argv: Sequence[str] | None = None, program: str = "seqwgan train") -> int:
    """`program` is how the user starts a training, for the advice that ends one."""
    argv = sys.argv[1:] if argv is None else argv
    log_to_console(is_json="--json" in argv)
    try:
        with warnings.catch_warnings(), plain_memory_errors():
            warnings.showwarning = lambda message, *_: log.warning("Warning: %s", message)
            if argv and argv[0] == "train":
                from seqwgan._cli.train import run_hydra  # noqa: PLC0415 (sampling needs no Hydra)

                return run_hydra(argv[1:], program)
            args = _parse(argv)
            _COMMANDS[args.command](args)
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
    commands.add_parser("train", help="train a generator, or sweep over settings")
    about = "write generated sequences to a file"
    add = commands.add_parser("sample", help=about, description=about).add_argument
    add("run", metavar="RUN", help="a run's folder, or a checkpoint file")
    add("-n", type=int, default=100, help="how many sequences (default: 100)")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=".npz, .csv or .png")
    add("--label", metavar="L", help="their class (default: the training data's shares)")
    add("--length", type=int, metavar="T", help="their steps (default: as in the training data)")
    add("--seed", type=int, metavar="S", help="makes them repeatable (default: a new one)")
    add("--force", action="store_true", help="replace FILE if it exists")
    about = "show how a data file is read, and train nothing"
    add = commands.add_parser("inspect", help=about, description=about).add_argument
    add("file", type=Path, metavar="FILE", help="a table, .npy, .npz or .ts")
    add("overrides", nargs="*", default=[], metavar="data.KEY=VALUE", help="as for training")
    add("--json", action="store_true", help=_JSON)
    about = "score a run's samples, each score beside what real data gets"
    add = commands.add_parser("evaluate", help=about, description=about).add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a checkpoint file")
    add("--samples", type=Path, metavar="FILE", help="score these instead, against RUN's data")
    add("--test", type=Path, metavar="FILE", help="unseen real data (default: the run's own)")
    add("--data", type=Path, metavar="PATH", help="the run's data.path or data.root, if it moved")
    add("--judges", type=int, default=5, metavar="N", help="for each score of series (default: 5)")
    add("-o", "--output", type=Path, metavar="DIR", help="for plots (default: RUN/evaluation)")
    add("--json", action="store_true", help=_JSON)
    about = "rank a sweep's trials by their score"
    add = commands.add_parser("report", help=about, description=about).add_argument
    add("sweep", type=Path, metavar="SWEEP_DIR", help="any folder that holds runs")
    add("--json", action="store_true", help=_JSON)
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """argparse takes no more positional arguments once it has seen a flag."""
    if argv and argv[0] == "inspect":
        argv = sorted(argv, key=lambda argument: argument == "--json")
    return _parser().parse_args(argv)


def _inspect(args: argparse.Namespace) -> None:
    from seqwgan._cli.overrides import compose  # noqa: PLC0415 (sampling needs no Hydra)

    for override in args.overrides:
        if not override.startswith("data.") and override != "data=file":
            raise UserError(f"inspect takes settings such as data.window=24, not {override}.")
    data = compose(["data=file", *args.overrides]).data
    facts = _inspecting.inspect(dataclasses.replace(data, path=str(args.file.expanduser())))
    print(json.dumps(facts) if args.json else _inspecting.as_text(facts))


def _evaluate(args: argparse.Namespace) -> None:
    asked = (args.run, args.samples, args.test, args.data, args.output, args.judges)
    result = _evaluating.evaluate(_evaluating.Request(*asked))
    print(json.dumps(result) if args.json else _evaluating.as_text(result))


def _report(args: argparse.Namespace) -> None:
    rows = _ranking.rank(args.sweep)
    print(json.dumps(rows) if args.json else _ranking.as_text(rows))


def _sample(args: argparse.Namespace) -> None:
    check_target(args.output, overwrite=args.force)
    seed = secrets.randbits(31) if args.seed is None else args.seed
    draw = seqwgan.load(args.run)._draw(args.n, args.label, args.length, seed)
    export(args.output, draw, overwrite=args.force)
    log.info("Wrote %d sequences to %s (--seed %d).", args.n, args.output, seed)


_COMMANDS = {"sample": _sample, "inspect": _inspect, "evaluate": _evaluate, "report": _report}
