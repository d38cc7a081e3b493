"""The two scores of Yoon et al. 2019, "Time-series Generative Adversarial Networks".

The sequences must be scaled to between 0 and 1.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from seqwgan._evaluation.fitting import batch_of, fit
from seqwgan._evaluation.sets import Set, joined, shuffled
from seqwgan.models.rnn import GRU

RECIPE = 1  # a part of a cached score's name: raise it with any change here
DISCRIMINATIVE_STEPS, PREDICTIVE_STEPS = 2000, 5000
_AT_ONCE = 1024


class _Judge(nn.Module):
    """One GRU layer and one output for each step, initialised as TensorFlow does."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.rnn, self.output = GRU(inputs, units, batch_first=True), nn.Linear(units, 1)
        w_ih, w_hh, b_ih, b_hh = (parameter.data for parameter in self.rnn.parameters())
        for rows in (slice(0, 2 * units), slice(2 * units, 3 * units)):
            limit = math.sqrt(6 / (inputs + units + rows.stop - rows.start))
            w_ih[rows].uniform_(-limit, limit)
            w_hh[rows].uniform_(-limit, limit)
        b_ih.zero_()[: 2 * units] = 1
        b_hh.zero_()
        self.rnn.get_parameter("bias_hh_l0").requires_grad_(False)  # TensorFlow has just one
        nn.init.xavier_uniform_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def verdicts(self, sequences: Set) -> Tensor:
        states = self.rnn(sequences.x)[0]
        return self.output(states[torch.arange(len(states)), sequences.lengths - 1])[:, 0]

    def predictions(self, sequences: Set) -> Tensor:
        x = sequences.x[:, :-1]
        return self.output(self.rnn(x[..., : self.rnn.input_size])[0])[..., 0].sigmoid()


def usual_units(sequences: Set) -> int:
    return max(1, sequences.x.shape[2] // 2)


def discriminative(real: Set, fake: Set, units: int, seed: int) -> float:
    """How far from chance a judge tells the two apart, on the fifth that it was not trained on."""
    count = min(len(real), len(fake))
    both = joined(real[shuffled(len(real), seed)[:count]], fake[shuffled(len(fake), seed)[:count]])
    known = min(int(0.8 * count), count - 1)

    def loss(judge: _Judge) -> Tensor:
        rows = torch.cat((batch_of(known), count + batch_of(known)))
        on_real, on_fake = judge.verdicts(both[rows]).chunk(2)
        return softplus(-on_real).mean() + softplus(on_fake).mean()

    name, inputs = "discriminative judge", real.x.shape[2]
    judge = fit(name, lambda: _Judge(inputs, units), loss, DISCRIMINATIVE_STEPS, seed)
    unseen = torch.cat((torch.arange(known, count), count + torch.arange(known, count)))
    said_real = torch.cat([judge.verdicts(both[rows]) > 0 for rows in unseen.split(_AT_ONCE)])
    return abs(float((said_real == (unseen < count)).float().mean()) - 0.5)


def predictive(teaching: Set, real: Set, seed: int) -> float:
    """The error on real data in the last channel's next step, given the other channels.

    A single channel is predicted from its own past.
    """
    teaching, real = (part[part.lengths > 1] for part in (teaching, real))
    inputs, units = max(1, real.x.shape[2] - 1), usual_units(real)

    def loss(judge: _Judge) -> Tensor:
        batch = teaching[batch_of(len(teaching))]
        return _errors(judge.predictions(batch), batch).mean()

    judge = fit("predictive judge", lambda: _Judge(inputs, units), loss, PREDICTIVE_STEPS, seed)
    parts = [real[rows] for rows in torch.arange(len(real)).split(_AT_ONCE)]
    return float(torch.cat([_errors(judge.predictions(part), part) for part in parts]).mean())


def constant_predictive(real: Set) -> float:
    """What `predictive` is for the best constant."""
    real = real[real.lengths > 1]
    return float(_errors(real.x[:, 1:, -1][real.live()[:, 1:]].median(), real).mean())


def _errors(predictions: Tensor, truth: Set) -> Tensor:
    """The mean absolute error of each sequence."""
    errors = (predictions - truth.x[:, 1:, -1]).abs() * truth.live()[:, 1:]
    return errors.sum(1) / (truth.lengths - 1)
