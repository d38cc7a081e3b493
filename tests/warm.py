"""Imported by the process that `processes` forks from, to do once what every command would."""

import gc

import pandas  # noqa: F401
import torch._dynamo  # noqa: F401

import tests.processes  # noqa: F401
from seqwgan._cli import train as _hydra  # noqa: F401
from seqwgan._cli.overrides import compose

compose(["seed=0"])
gc.freeze()
