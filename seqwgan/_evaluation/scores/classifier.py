"""A small convolutional classifier, for images or series."""

import abc
import contextlib
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from seqwgan._evaluation.scores.fitting import BATCH, batch_of, fit
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.files import replacing

RECIPE = 1  # a part of a cached classifier's name: raise it with any change here
MIN_STEPS, MAX_STEPS = 400, 1500
_EPOCHS, _FEATURES, MAX_SERIES_STEPS = 10, 64, 128


class Classifier(nn.Module, abc.ABC):
    def __init__(self, layers: list[nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, _FEATURES), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(_FEATURES, classes))

    @abc.abstractmethod
    def features_of(self, sequences: SequenceSet) -> Tensor: ...

    def all_features(self, sequences: SequenceSet) -> Tensor:
        parts = torch.arange(len(sequences)).split(4 * BATCH)
        return torch.cat([self.features_of(sequences[rows]) for rows in parts])

    def accuracy(self, sequences: SequenceSet) -> float:
        said = self.head(self.all_features(sequences)).argmax(1)
        return float((said == sequences.labels).double().mean())


class SeriesClassifier(Classifier):
    def __init__(self, steps: int, channels: int, classes: int) -> None:
        layers = [nn.Conv1d(channels, 32, 5, padding=2), nn.ReLU()]
        layers += [nn.Conv1d(32, 32, 5, padding=2), nn.ReLU(), nn.AdaptiveAvgPool1d(4)]
        super().__init__(layers, 32 * 4, classes)
        self._steps = min(steps, MAX_SERIES_STEPS)

    def features_of(self, sequences: SequenceSet) -> Tensor:
        return self.body(sequences.stretched(self._steps).transpose(1, 2))


class ImageClassifier(Classifier):
    def __init__(self, shape: list[int], classes: int) -> None:
        layers = [
            nn.Conv2d([*shape, 1][2], 16, 5, padding=2),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(),
        ]
        layers += [nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]
        super().__init__(layers, 32 * (-shape[0] // 4) * (-shape[1] // 4), classes)
        self._shape = shape

    def features_of(self, sequences: SequenceSet) -> Tensor:
        images = sequences.x.reshape(len(sequences), *self._shape[:2], -1)
        return self.body(images.permute(0, 3, 1, 2))  # channels last, which a CPU does faster


def trained(build: Callable[[], Classifier], teaching: SequenceSet, seed: int = 0) -> Classifier:
    def loss(network: Classifier) -> Tensor:
        batch = teaching[batch_of(len(teaching))]
        assert batch.labels is not None
        return nn.functional.cross_entropy(network.head(network.features_of(batch)), batch.labels)

    steps = min(max(_EPOCHS * len(teaching) // BATCH, MIN_STEPS), MAX_STEPS)
    return fit("classifier", build, loss, steps, seed, peak_rate=5e-3)


def cached(build: Callable[[], Classifier], teaching: SequenceSet, path: Path) -> Classifier:
    """`trained`, from `path` if that holds one. A cache that fails only costs time."""
    with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
        classifier = build()
        classifier.load_state_dict(torch.load(path, weights_only=True))
        return classifier.eval().requires_grad_(False)
    classifier = trained(build, teaching)
    with contextlib.suppress(OSError, RuntimeError), replacing(path) as file:
        torch.save(classifier.state_dict(), file)
    return classifier


def frechet(first: Tensor, second: Tensor) -> float:
    """The squared Fréchet distance between Gaussians fitted to two sets of features, (N, D)."""
    first, second = first.double(), second.double()
    a, b = (torch.atleast_2d(x.T.cov(correction=min(1, len(x) - 1))) for x in (first, second))
    shared = torch.linalg.eigvals(a @ b).real.clamp(min=0).sqrt().sum()
    gap = (first.mean(0) - second.mean(0)).square().sum()
    return max(0.0, float(gap + a.trace() + b.trace() - 2 * shared))
