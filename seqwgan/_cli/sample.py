"""`seqwgan sample`: writes generated sequences to a file."""

import argparse
import logging
import secrets

from seqwgan._errors import UserError
from seqwgan._sampling.sampler import Sampler
from seqwgan._sampling.writers import check_output, write_samples

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    check_output(args.output, overwrite=args.force, like_input=args.like_input)
    seed = secrets.randbits(31) if args.seed is None else args.seed
    sampler = Sampler(args.run, args.generator)
    scenario = _conditions(args.where), args.history, args.start, args.given
    stream = sampler._stream(args.n, args.label, args.length, seed, *scenario)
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
