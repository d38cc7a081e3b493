"""Measures the training part of the data, under one policy for what may be kept.

All that an export can reveal is what is measured here, and the weights. The names here need no
pandas. `table.py`, which makes the schema, does.
"""

from seqwgan.data.profile.policy import Policy
from seqwgan.data.profile.profile import Profile
from seqwgan.data.profile.quantiles import blurred_quantiles, quantiles_of

__all__ = ["Policy", "Profile", "blurred_quantiles", "quantiles_of"]
