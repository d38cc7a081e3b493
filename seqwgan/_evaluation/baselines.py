"""What a run has to beat: a Gaussian copula, and its own generator before any training."""

import copy
import dataclasses

import torch

from seqwgan._config.factories import NetworkFactory
from seqwgan._config.networks import build_generator, build_noise, fit_guides
from seqwgan._config.seeding import Purpose, seeded_globally
from seqwgan._evaluation.copula import sample_copula
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import Set
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan._sampling.sampler import Sampler
from seqwgan.data._sequences import Sequences

MAX_FITTED = 4000  # sequences that the copula is fitted to


def copula_samples(data: Reference, count: int) -> Set:
    real = Set.drawn_from(data.training, MAX_FITTED)
    given = None if real.labels is None else real.labels.numpy()
    x, lengths, labels = sample_copula(real.x.numpy(), real.lengths.numpy(), given, count)
    found = None if labels is None else torch.from_numpy(labels)
    return Set(torch.from_numpy(x), found, torch.from_numpy(lengths))


def untrained_sampler(
    checkpoint: Checkpoint, training: Sequences, factory: NetworkFactory | None
) -> Sampler:
    """With all that the run measured on the data before its first step."""
    config, spec = checkpoint.config, checkpoint.data
    model = dataclasses.replace(config.model, backend="auto")  # this may be another machine
    with seeded_globally(config.seed, Purpose.WEIGHTS):
        generator = build_generator(dataclasses.replace(config, model=model), spec, factory)
        if factory is not None:  # it may have handed out the module that was trained
            generator = copy.deepcopy(generator).cpu()
            for module in generator.modules():
                getattr(module, "reset_parameters", lambda: None)()
        fit_guides(generator, training)
    return Sampler(generator.eval(), build_noise(config, spec), spec, None, checkpoint.quantiles)
