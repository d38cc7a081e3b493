"""A small convolutional classifier, for images or series."""

import torch
from torch import Tensor, nn

from seqwgan._evaluation.scores.fitting import BATCH, batch_of, fit
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.spec import DatasetSpec

MIN_STEPS, MAX_STEPS = 400, 1500
_EPOCHS, _FEATURES, MAX_SERIES_STEPS = 10, 64, 128


class Classifier(nn.Module):
    def __init__(self, spec: DatasetSpec, channels: int) -> None:
        """`channels` are those of a standardised series."""
        super().__init__()
        self._spec, shape = spec, spec.image_shape
        if shape:
            halving = [nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]
            layers = [nn.Conv2d([*shape, 1][2], 16, 5, padding=2), *halving]
            layers += [nn.Conv2d(16, 32, 3, padding=1), *halving]
        else:
            layers = [nn.Conv1d(channels, 32, 5, padding=2), nn.ReLU()]
            layers += [nn.Conv1d(32, 32, 5, padding=2), nn.ReLU(), nn.AdaptiveAvgPool1d(4)]
        width = 32 * (-shape[0] // 4) * (-shape[1] // 4) if shape else 32 * 4
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, _FEATURES), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(_FEATURES, len(spec.classes)))

    def features_of(self, sequences: SequenceSet) -> Tensor:
        if self._spec.image_shape:
            return self.body(self._spec.as_images(sequences.x))
        return self.body(sequences.stretched(min(self._spec.steps, MAX_SERIES_STEPS)).mT)

    def all_features(self, sequences: SequenceSet) -> Tensor:
        parts = torch.arange(len(sequences)).split(4 * BATCH)
        return torch.cat([self.features_of(sequences[rows]) for rows in parts])

    def accuracy(self, sequences: SequenceSet) -> float:
        said = self.head(self.all_features(sequences)).argmax(1)
        return float((said == sequences.labels).double().mean())


def trained(spec: DatasetSpec, teaching: SequenceSet, seed: int = 0) -> Classifier:
    def loss(network: Classifier) -> Tensor:
        batch = teaching[batch_of(len(teaching))]
        assert batch.labels is not None
        return nn.functional.cross_entropy(network.head(network.features_of(batch)), batch.labels)

    steps = min(max(_EPOCHS * len(teaching) // BATCH, MIN_STEPS), MAX_STEPS)
    channels = teaching.x.shape[2]
    return fit("classifier", lambda: Classifier(spec, channels), loss, steps, seed, peak_rate=5e-3)


def frechet(first: Tensor, second: Tensor) -> float:
    """The squared Fréchet distance between Gaussians fitted to two sets of features, (N, D)."""
    first, second = first.double(), second.double()
    a, b = (torch.atleast_2d(x.T.cov(correction=min(1, len(x) - 1))) for x in (first, second))
    shared = torch.linalg.eigvals(a @ b).real.clamp(min=0).sqrt().sum()
    gap = (first.mean(0) - second.mean(0)).square().sum()
    return max(0.0, float(gap + a.trace() + b.trace() - 2 * shared))
