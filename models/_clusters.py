"""Clusters of points, by k-means and by a Gaussian mixture."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_ROUNDS = 10


class Gaussians(NamedTuple):
    shares: Tensor  # (K,)
    centers: Tensor  # (K, D)
    roots: Tensor  # (K, D, D): the Cholesky factors of the covariances


def k_means(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The centres, and which one each point belongs to."""
    centers = points[torch.arange(count) * len(points) // count]
    for _ in range(_ROUNDS):
        owners = torch.addmm(centers.square().sum(1), points, centers.T, alpha=-2).argmin(1)
        sizes = owners.bincount(minlength=count)[:, None]
        centers = torch.zeros_like(centers).index_add_(0, owners, points) / sizes.clamp(min=1)
    return centers, owners


def gaussian_mixture(means: Tensor, variances: Tensor, count: int) -> Gaussians:
    """By expectation maximisation, for points (N, D) that each have variances of their own."""
    weights = nn.functional.one_hot(k_means(means, count)[1], count).T.to(means)
    for _ in range(_ROUNDS):
        weights = weights + 1e-6  # an empty cluster becomes all the points, with no share
        sizes = weights.sum(1, keepdim=True)
        weights = weights / sizes
        centers = weights @ means
        offsets = means - centers[:, None]
        covariances = (weights[..., None] * offsets).mT @ offsets
        roots = torch.linalg.cholesky(covariances + (weights @ variances + 1e-4).diag_embed())
        whitened = torch.linalg.solve_triangular(roots, offsets.mT, upper=False)
        volumes = roots.diagonal(dim1=1, dim2=2).log().sum(1, keepdim=True)
        weights = (sizes.log() - volumes - whitened.square().sum(1) / 2).softmax(0)
        weights = weights * (weights > 1e-9)  # denormal numbers are very slow on a CPU
    return Gaussians(sizes[:, 0] / sizes.sum(), centers, roots)


def pick_cluster(ends: Tensor, normal: Tensor) -> Tensor:
    """From cumulative shares (B, K) and standard normal values (B,), each as often as its share."""
    share = torch.special.ndtr(normal).clamp(max=1 - 2**-20)
    return (ends <= share[:, None]).sum(1)
