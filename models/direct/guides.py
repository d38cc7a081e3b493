"""Parts of the generator that are measured on the data before training, and then stay fixed.

They give it the data's broad shape, which a critic would take very long to teach.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan.data.spans import MIN_ENTITIES
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import at_steps
from seqwgan.models.clusters import k_means, pick_cluster

_SEQUENCES_PER_ANCHOR = 4  # a cluster with one member would reveal that sequence's mean
_MAX_REACH = 32
_MAX_MIXED_COLUMNS = 512  # up to which shaping also gives the columns' correlations
_MIN_GAIN = 1e-3
_SHAPING = 0.8  # below 1, so that a sudden jump stays within reach of the network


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

    def fit(self, means: Tensor, labels: Tensor | None, separate: int) -> None:
        """`separate` is how many sequences the data holds that do not overlap."""
        labels = torch.zeros(len(means), dtype=torch.long) if labels is None else labels
        offsets = []
        for label in labels.unique():
            points = means[labels == label]
            wanted = len(points) * min(separate / len(means), 1) // _SEQUENCES_PER_ANCHOR
            count = min(max(int(wanted), 1), self.ends.shape[1])
            owners = k_means(points, count)
            sizes = owners.bincount(minlength=count)
            sums = points.new_zeros(count, points.shape[1]).index_add_(0, owners, points)
            centers = sums / sizes.clamp(min=1)[:, None]
            self.centers[label, :count] = centers
            self.ends[label, :count] = sizes.cumsum(0) / len(points)
            offsets.append(points - centers[owners])
        self.spread.copy_(_root_of_covariance(torch.cat(offsets)))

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

    def fit(self, x: Tensor, lengths: Tensor) -> None:
        """From the cosine spectrum of sequences, (T, B, F), in stretches that just overlap."""
        if (reach := self.reach) == 1:
            return
        starts = torch.arange(0, max(len(x) - 1, 1), reach - 1)
        last = (lengths - reach).clamp(min=0)
        steps = starts[:, None, None].minimum(last) + torch.arange(reach)[:, None]
        stretches = _mirrored(x, steps.flatten(0, 1), lengths).unflatten(0, (-1, reach))
        stretches = stretches.transpose(0, 1)[:, starts[:, None] < last + reach - 1]
        waves = math.pi / reach * torch.arange(1, reach, dtype=x.dtype)[:, None]
        cosines = (waves * (torch.arange(reach) + 0.5)).cos()
        spectra = torch.einsum("kt,tbf->kbf", cosines, stretches - stretches[:1])
        sizes = spectra.square().mean(1).sqrt().clamp(min=1e-20)
        gains = (sizes / sizes.square().mean(0).sqrt()).clamp(min=_MIN_GAIN) ** _SHAPING
        gains = gains / gains.square().mean(0).sqrt()
        taps = gains.T @ (waves * torch.arange(-reach, reach + 1)).cos() / reach
        self.taps.copy_((taps - taps[:, :1])[:, None])  # a constant only moves the mean
        mixing = _root_of_covariance((spectra / sizes[:, None]).flatten(0, 1))
        is_flat = (spectra == 0).all(0).all(0)  # here; it may move in other sequences
        self.mixing.copy_(mixing + _identity(len(is_flat)) * is_flat)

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


def _root_of_covariance(rows: Tensor) -> Tensor:
    """The symmetric one, about zero, in the shape of `_identity`."""
    if rows.shape[1] > _MAX_MIXED_COLUMNS:
        return rows.square().mean(0).sqrt()
    squares, axes = torch.linalg.eigh(rows.T @ rows)
    return (axes * squares.clamp(min=0).sqrt()) @ axes.T / math.sqrt(len(rows))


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
