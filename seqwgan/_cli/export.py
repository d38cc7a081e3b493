"""`seqwgan export`: writes a run's generator to a file that can be handed on."""

import argparse
import logging

from seqwgan._sampling.export import export_run

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    privacy = export_run(args.run.expanduser(), args.output, args.generator, overwrite=args.force)
    size = args.output.stat().st_size
    log.info("Wrote %s (%s kB).", args.output, f"{size / 1000:,.0f}")
    plain = "It holds no real rows, but gives no differential privacy: evaluate the run first."
    log.info("%s", f"It is {privacy}." if privacy else plain)
