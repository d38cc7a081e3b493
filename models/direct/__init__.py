"""The generator that makes a whole sequence in one pass, and trains by WGAN-GP alone."""

from seqwgan.models.direct.family import DirectFamily

__all__ = ["DirectFamily"]
