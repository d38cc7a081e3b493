"""Batches as a trainer's objective draws them."""

import torch

from seqwgan.data.batches import BatchSource


def source_of(trainer, size):
    return BatchSource(size, slice(None), torch.Generator().manual_seed(0), trainer.order)


def batch_of(trainer, size, *, with_real=True):
    return trainer.wgan.objective.batch(source_of(trainer, size), with_real=with_real)
