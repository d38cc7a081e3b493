"""The generator for series that stored runs of formats 1 to 4 may have. No new run builds one."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan.data.spans import MIN_ENTITIES
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import Body, Conditions, at_steps, mean_over_steps
from seqwgan.models.clusters import pick_cluster
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise

_MAX_REACH = 32
_MAX_MIXED_COLUMNS = 512  # up to which shaping also gives the columns' correlations


class Anchors(nn.Module):
    """Clusters of the sequences' means. A generated mean is one's centre plus a learned offset."""

    centers: Tensor  # (classes, anchors, F)
    ends: Tensor  # (classes, anchors): their cumulative shares
    spread: Tensor  # (F, F): a root of the covariance within clusters

    def __init__(self, most: int, classes: int, features: int) -> None:
        super().__init__()
        shape = (classes or 1, max(1, most // (classes or 1)))
        self.register_buffer("centers", torch.zeros(*shape, features))
        self.register_buffer("ends", torch.ones(shape))
        self.register_buffer("spread", _identity(features))

    def pick(self, normal: Tensor, labels: Tensor | None) -> Tensor:
        """(B,) standard normal values to (B, F) centres, each as often as its share."""
        rows = torch.zeros_like(normal, dtype=torch.long) if labels is None else labels
        return self.centers[rows, pick_cluster(self.ends[rows], normal)]

    def offset(self, learned: Tensor) -> Tensor:
        """Scaled to how far, and in which directions, real means lie from their centres."""
        return _times(learned, self.spread)


class Shaper(nn.Module):
    """Filters white noise into movement as smooth as each column's, and as related between them."""

    taps: Tensor  # (F, 1, 2 * reach + 1)
    mixing: Tensor  # (F, F)

    def __init__(self, steps: int, features: int) -> None:
        super().__init__()
        self.reach = min(steps, _MAX_REACH)
        self.register_buffer("taps", torch.zeros(features, 1, 2 * self.reach + 1))
        self.register_buffer("mixing", _identity(features))
        self.taps[..., self.reach] = 1

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """(T, B, F)."""
        steps = torch.arange(-self.reach, len(x) + self.reach, device=x.device)[:, None]
        wide = _mirrored(_times(x, self.mixing), steps, lengths).permute(1, 2, 0)
        return functional.conv1d(wide, self.taps, groups=len(self.taps)).permute(2, 0, 1)


def _mirrored(x: Tensor, steps: Tensor, lengths: Tensor | None) -> Tensor:
    """These steps of (T, B, F), where each sequence turns back at both of its ends."""
    period = 2 * (len(x) if lengths is None else lengths)
    return at_steps(x, torch.minimum(steps % period, period - 1 - steps % period))


def _identity(features: int) -> Tensor:
    """(F, F), or where that would be too large, its diagonal."""
    return torch.eye(features) if features <= _MAX_MIXED_COLUMNS else torch.ones(features)


def _times(x: Tensor, matrix: Tensor) -> Tensor:
    return x @ matrix if matrix.dim() == 2 else x * matrix


def merge_small_clusters(centers: Tensor, ends: Tensor, spec: DatasetSpec) -> None:
    """In place. The centre of a cluster of one is that sequence's own mean."""
    for label, (points, shares) in enumerate(zip(centers, ends, strict=True)):
        members = spec.class_counts[label]
        sizes = (
            shares.diff(prepend=shares.new_zeros(1)) * members * spec.independent / spec.sequences
        )
        distances = torch.cdist(points, points).masked_fill(sizes <= 0, math.inf)
        order = distances.argsort(1)
        # Each takes in its nearest clusters until it has enough entities.
        nearest = sizes[order]
        taken = nearest * (nearest.cumsum(1) - nearest < MIN_ENTITIES - 0.5)
        points.copy_((taken[..., None] * points[order]).sum(1) / taken.sum(1, keepdim=True))


class GuidedGenerator(Generator):
    """A feed-forward network makes the mean, and the recurrent layers the movement about it.

    `anchors` guide the mean, and `shaper` the movement.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        noise: Noise,
        *,
        features: int,
        bounded: bool,
        anchors: Anchors | None,
        shaper: Shaper | None,
    ) -> None:
        size = conditions.embedding_size
        super().__init__(
            body, conditions, noise, features=features, bounded=bounded, extra_inputs=size
        )
        self._sequence_noise, center = noise.per_sequence, 0 if anchors is None else features
        self.level = body.level_network(noise.per_sequence + center + self.join.size, features)
        self.tell_level = nn.Linear(features, size)
        self.anchors, self.shaper = anchors, shaper

    def _values(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, *extra: Tensor
    ) -> Tensor:
        level = self._level(noise[0, :, : self._sequence_noise], labels, lengths)
        embedded = self.tell_level(level).expand(len(noise), -1, -1)
        x = super()._values(noise, labels, lengths, embedded)
        if self.shaper is not None:
            x = self.shaper(x, lengths)
        return x + (level - mean_over_steps(x, lengths))

    def _level(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        inputs = self.join([noise[None]], labels, lengths)[0]
        if self.anchors is None:
            return self.level(inputs)
        center = self.anchors.pick(noise[:, 0], labels)
        return center + self.anchors.offset(self.level(torch.cat((inputs, center), 1)))
