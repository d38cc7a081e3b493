"""A mixture of Gaussians for each class, from noisy sums. Each entity is one vector."""

import math
from typing import Any

import numpy as np
import torch

from seqwgan._privacy.allowance import Allowance
from seqwgan.data.spans import Floats, Indices

_MAX_DIRECTIONS, _MAX_CLUSTERS, _ROUNDS = 64, 10, 3
_MEMBERS = 400  # for each cluster, in units of the allowance's noise
_COUNTED = 0.3  # the entry of a vector that counts it


def fit_mixture(
    x: Floats, labels: Indices, classes: int, bound: float, count: int, allowance: Allowance
) -> dict[str, Any]:
    """No row of `x` is longer than `bound`. Clusters are by k-means, in the main directions."""
    rng, everyone, size = np.random.default_rng(0), np.arange(len(x)), count / allowance.noise
    clusters = int(np.clip(size / classes / _MEMBERS, 1, _MAX_CLUSTERS))
    directions = int(np.clip(math.sqrt(size / classes) * 1.5, 4, _MAX_DIRECTIONS))
    for_mean, for_radius, for_basis, for_centers, for_spreads = allowance.parts([4, 1, 15, 30, 50])

    mean = for_mean.sums(x / bound)[0] * bound / count
    lengths = np.linalg.norm(x := x - mean, axis=1, keepdims=True)
    radius = bound * float(np.clip(for_radius.sums(lengths / bound)[0, 0] / count, 0.05, 1))
    variances, basis = np.linalg.eigh(for_basis.products(x / radius, everyone)[0] / count)
    variances, basis = variances[-directions:].clip(min=0), basis[:, -directions:]
    x = x @ basis / radius

    centers, rounds = np.zeros((classes, 1, x.shape[1])), _ROUNDS * (clusters > 1)
    for done, part in enumerate(for_centers.parts([1] * (1 + rounds))):
        if done == 1:
            centers = centers + rng.normal(0, 0.1 * variances**0.5, (classes, clusters, x.shape[1]))
        own = centers[labels]
        groups = labels * own.shape[1] + ((own - x[:, None]) ** 2).sum(2).argmin(1)
        flat, least = centers.reshape(-1, x.shape[1]), 10 * part.noise
        sums = part.sums(np.c_[x - flat[groups], np.full(len(x), _COUNTED)], groups, len(flat))
        sizes = (sums[:, -1] / _COUNTED).clip(min=1)
        centers = (flat + sums[:, :-1] / sizes.clip(min=least)[:, None]).reshape(centers.shape)

    flat, least = centers.reshape(-1, x.shape[1]), 30 * for_spreads.noise
    products = for_spreads.products((x - flat[groups]) / 0.8, everyone, groups, len(flat))
    variances, axes = np.linalg.eigh(0.8**2 * products / sizes.clip(min=least)[:, None, None])
    found = {"mean": mean, "basis": basis.T * radius, "centers": flat, "sizes": sizes}
    found["roots"] = axes * variances.clip(min=0)[:, None] ** 0.5
    return {name: torch.tensor(each, dtype=torch.float32) for name, each in found.items()}


def draw_mixture(mixture: dict[str, Any], counts: list[int]) -> torch.Tensor:
    """So many vectors of each class in turn."""
    rng, parts = torch.Generator().manual_seed(0), []
    for label, sizes in enumerate(mixture["sizes"].view(len(counts), -1)):
        drawn = torch.multinomial(sizes, counts[label], True, generator=rng)
        for k, count in enumerate(drawn.bincount().tolist(), label * len(sizes)):
            noise = torch.randn(count, len(mixture["basis"]), generator=rng)
            parts.append(mixture["centers"][k] + noise @ mixture["roots"][k].T)
    return torch.cat(parts) @ mixture["basis"] + mixture["mean"]
