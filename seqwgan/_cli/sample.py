"""`seqwgan sample`: writes generated sequences to a file."""

import argparse
import logging
import secrets
from pathlib import Path

from seqwgan._api import load
from seqwgan._cli.arguments import add_run, generator_factory
from seqwgan._errors import UserError
from seqwgan._sampling.writers import check_output, write_samples

HELP = "write generated sequences to a file"
log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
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


def run(args: argparse.Namespace) -> None:
    check_output(args.output, overwrite=args.force, like_input=args.like_input)
    seed = secrets.randbits(31) if args.seed is None else args.seed
    sampler = load(args.run, generator=generator_factory(args))
    scenario = {"history": args.history, "start": args.start, "given": args.given}
    stream = sampler._stream(
        args.n, args.label, args.length, seed, where=_conditions(args.where), **scenario
    )
    write_samples(args.output, stream, overwrite=args.force, like_input=args.like_input)
    log.info("Wrote %d sequences to %s (--seed %d).", args.n, args.output, seed)


def _conditions(entries: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals:
            raise UserError(f"--where takes COLUMN=VALUE, such as sex=f, not {entry}.")
        if conditions.setdefault(name, value) != value:
            raise UserError(
                f"--where gives {name} two values. For either of them, write {name}=a,b."
            )
    return conditions
