"""The `seqwgan` command: a module for each subcommand. Only this package imports Hydra."""

from seqwgan._cli.program import main

__all__ = ["main"]
