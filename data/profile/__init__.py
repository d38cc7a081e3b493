"""Measures the training part of the data, under one policy for what may be kept.

All that an export can reveal is what is measured here, and the weights. The names here need no
pandas. `table.py`, which makes the schema, does.
"""
# ruff: noqa: F401 (these are the names for other packages)

from seqwgan.data.profile.inherited import moved_codec, with_schema_of
from seqwgan.data.profile.policy import Policy
from seqwgan.data.profile.profile import Profile
from seqwgan.data.profile.quantiles import blurred_quantiles, quantiles_of
from seqwgan.data.profile.signals import (
    SignalSet,
    by_class,
    inner_lengths,
    some_signals,
    why_signals,
)
