"""Arguments that several commands take."""

import argparse
import sys
from pathlib import Path

from seqwgan._config.targets import import_target
from seqwgan.models.own_networks import NetworkFactory


def add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a .pt file")
    add("--generator", metavar="MODULE.NAME", help="the factory, if the generator is your own")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def generator_factory(args: argparse.Namespace) -> NetworkFactory | None:
    if args.generator is not None:
        allow_imports_from_here()
    return import_target(args.generator, "--generator")


def allow_imports_from_here() -> None:
    """Python looks for modules beside the script, but a user's are in the current folder."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
