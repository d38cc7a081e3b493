"""Fills the gaps in a sequence, from what is known on both sides and in its other columns."""

from seqwgan.models.infilling.family import InfillingFamily

__all__ = ["InfillingFamily"]
