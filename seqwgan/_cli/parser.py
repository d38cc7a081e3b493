"""The arguments of every command. It imports nothing slow, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import seqwgan


def _add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a .pt file")
    add("--generator", metavar="MODULE.NAME", help="the factory, if the generator is your own")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def _sample(parser: argparse.ArgumentParser) -> None:
    """Write generated sequences to a file."""
    _add_run(parser)
    add = parser.add_argument
    add("-n", type=int, default=100, help="how many sequences (default: 100)")
    formats = ".npz, .csv, .parquet or .png; .txt, .fasta or .wav; for pictures or sounds, a folder"
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=formats)
    add("--like-input", action="store_true", help="give a .csv the input's own columns and times")
    static = "the samples' static values, such as sex=f age=40..60 site=a,b"
    add("--where", action="extend", nargs="+", default=[], metavar="COLUMN=VALUE", help=static)
    add("--history", type=Path, metavar="FILE", help="real rows that every sample continues")
    add("--start", metavar="TIME", help="the first time, such as 2025-01-01")
    add("--given", type=Path, metavar="FILE", help="the future of the run's known columns")
    add("--label", metavar="L", help="the samples' class (default: the training data's shares)")
    add("--length", type=int, metavar="T", help="steps in each (default: as in the training data)")
    add("--seed", type=int, metavar="S", help="for repeatable samples (default: a new one)")
    add("--force", action="store_true", help="replace FILE if it exists")


def _fill(parser: argparse.ArgumentParser) -> None:
    """Fill the gaps in a file, with an infilling run or by training on the file itself."""
    add = parser.add_argument
    add("inputs", nargs="+", metavar="RUN FILE | FILE KEY=VALUE", help="the keys are training's")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="the filled file")
    add("-n", type=int, help="so many random draws (default: the best estimate)")
    add("--add-rows", action="store_true", help="add the rows that an even grid of times lacks")
    add("--seed", type=int, metavar="S", help="for repeatable draws (default: a new one)")
    add("--force", action="store_true", help="replace OUT if it exists")


def _score(parser: argparse.ArgumentParser) -> None:
    """Find anomalies: score each row or sequence of a file against what a run has learned."""
    _add_run(parser)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="data with the run's columns, or a folder")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="the scored table")
    add("--false-alarms", type=float, default=0.01, metavar="SHARE", help="(default: 0.01)")
    add("--plot", type=Path, metavar="PNG", help="a picture that marks what was flagged")
    add("--force", action="store_true", help="replace OUT and PNG if they exist")


def _inspect(parser: argparse.ArgumentParser) -> None:
    """Show how a data file is read, and train nothing."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table, an array or a .ts or .tsf file")
    add("overrides", nargs="*", default=[], metavar="data.KEY=VALUE", help="as for training")
    _add_json(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    """Score a run's samples, beside real data and baselines, and write a report."""
    _add_run(parser)
    add = parser.add_argument
    add("--samples", type=Path, metavar="FILE", help="score these instead, against RUN's data")
    add("--test", type=Path, metavar="FILE", help="unseen real data (default: the run's own)")
    add("--data", type=Path, metavar="PATH", help="the run's data.path or data.root, if it moved")
    add("--judges", type=int, default=5, metavar="N", help="for TimeGAN's scores (default: 5)")
    add("-o", "--output", type=Path, metavar="DIR", help="for the report (default: RUN/evaluation)")
    add("--share", action="store_true", help="leave every real row and extreme out of the report")
    _add_json(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    """Rank a sweep's trials by their score."""
    parser.add_argument("sweep", type=Path, metavar="SWEEP_DIR", help="any folder that holds runs")
    _add_json(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    """Write a run's generator to a file, without its data."""
    _add_run(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=".pt or .onnx")
    add("--force", action="store_true", help="replace FILE if it exists")


# Each has a module of its name, with a function `run(args)`.
COMMANDS = {
    each.__name__[1:]: each
    for each in (_sample, _fill, _score, _inspect, _evaluate, _report, _export)
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("seqwgan", description="A recurrent WGAN-GP for sequences.")
    parser.add_argument("--version", action="version", version=f"seqwgan {seqwgan.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    commands.add_parser("train", help="Train a generator, or sweep over settings.")
    for name, add_arguments in COMMANDS.items():
        text = add_arguments.__doc__
        add_arguments(commands.add_parser(name, help=text, description=text))
    if argv and argv[0] in ("inspect", "fill"):  # whose settings may follow a flag
        named = argparse.Namespace(command=argv[0])
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], named)
    return parser.parse_args(argv)
