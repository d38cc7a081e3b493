"""The generator for series, which draws each row given the rows before it."""

from seqwgan.models.autoregressive.family import AutoregressiveFamily

__all__ = ["AutoregressiveFamily"]
