"""A generator for images that gets a warm start as a variational autoencoder."""

from seqwgan.models.variational.family import VariationalFamily

__all__ = ["VariationalFamily"]
