"""What a run has to beat: a Gaussian copula or a Markov chain, and its untrained generator."""

import copy

from seqwgan._evaluation.copula import sample_copula
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.ngrams import markov_samples
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan._seeding import Purpose, seeded_globally
from seqwgan.data.sequences import Sequences
from seqwgan.models.networks import build_generator
from seqwgan.models.own_networks import NetworkFactory
from seqwgan.models.synthesizer import Synthesizer

MAX_FITTED = 4000  # sequences that the copula is fitted to
MAX_COUNTED = 1 << 23  # tokens, likewise for the Markov chain


def simple_baseline(data: Reference, count: int) -> dict[str, SequenceSet]:
    if data.schema.tokens:
        real = SequenceSet.drawn_from(data.training, len(data.training), MAX_COUNTED)
        return {"markov": markov_samples(real, count)}
    real = SequenceSet.drawn_from(data.training.learnable(), MAX_FITTED)
    return {"copula": sample_copula(real, count)}


def untrained_synthesizer(
    checkpoint: Checkpoint, training: Sequences, factory: NetworkFactory | None
) -> Synthesizer:
    """With all that the run measured on the data before its first step."""
    family = checkpoint.family()
    with seeded_globally(checkpoint.config.seed, Purpose.WEIGHTS):
        generator = build_generator(family, factory)
        if factory is not None:  # it may have handed out the module that was trained
            generator = copy.deepcopy(generator).cpu()
            for module in generator.modules():
                getattr(module, "reset_parameters", lambda: None)()
        family.fit_generator(generator, training.learnable())
    return family.synthesizer(generator.eval())
