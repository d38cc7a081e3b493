"""Finds a user's own code by the name on a command line."""

import argparse
import sys
from pathlib import Path

from seqwgan._config.targets import import_target
from seqwgan.models.own_networks import NetworkFactory


def generator_factory(args: argparse.Namespace) -> NetworkFactory | None:
    if args.generator is not None:
        allow_imports_from_here()
    return import_target(args.generator, "--generator")


def allow_imports_from_here() -> None:
    """Python looks for modules beside the script, but a user's are in the current folder."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
