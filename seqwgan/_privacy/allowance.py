"""The Gaussian mechanism: sums over entities, with noise. Nothing else measures private data.

Each method cuts what one entity adds to a length of 1, whatever it is given. Such sums, with noise
of sizes s1, s2, ..., reveal as much as one sum whose noise has 1/s^2 = 1/s1^2 + 1/s2^2 + ... That
holds even if each size is chosen after the earlier results (Smith and Thakurta 2022). So the
accountant is charged once, and an allowance is that precision, 1/s^2, in parts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from seqwgan._privacy import entropy

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
MAX_KEYS = 256  # that one entity may put forward in `common`


class Allowance:
    """It serves for one sum. `entity` counts from 0, and says whose each row is."""

    def __init__(self, precision: float, delta: float) -> None:
        """`delta` is the chance that `common` returns a key that only one given entity has."""
        self._precision, self._delta = precision, delta

    @property
    def noise(self) -> float:
        """The standard deviation that a sum would get."""
        if self._precision <= 0:
            raise RuntimeError("This allowance has been spent.")
        return self._precision**-0.5

    def part(self, share: float) -> "Allowance":
        """Takes that share of what is left."""
        taken = Allowance(share * self._precision, share * self._delta)
        self._precision -= taken._precision
        self._delta -= taken._delta
        return taken

    def parts(self, weights: Sequence[float]) -> list["Allowance"]:
        return [self.part(weight / sum(weights[k:])) for k, weight in enumerate(weights)]

    def sums(self, vectors: Floats, groups: Indices | None = None, count: int = 1) -> Floats:
        """(count, D), from one vector for each entity, which is in one of so many groups."""
        totals = np.zeros((count, vectors.shape[1]))
        groups = np.zeros(len(vectors), np.intp) if groups is None else groups
        np.add.at(totals, groups, _cut(vectors))
        return self._noised(totals)

    def products(
        self, vectors: Floats, entity: Indices, groups: Indices | None = None, count: int = 1
    ) -> Floats:
        """(count, D, D): each entity's mean of its rows' outer products, summed in their groups."""
        x = _cut(vectors) / np.sqrt(np.bincount(entity)[entity, None])
        own = [x] if groups is None else [x[groups == k] for k in range(count)]
        noisy = self._noised(np.stack([each.T @ each for each in own]))
        return (noisy + noisy.transpose(0, 2, 1)) / 2

    def histogram(self, bins: Indices, entity: Indices, count: int) -> Floats:
        """(count,). A row whose bin is -1 is left out."""
        return self._noised(_weights(bins, entity, count, len(bins)))

    def common(self, keys: NDArray[Any], entity: Indices, most: int) -> NDArray[Any]:
        """Up to so many of the keys that many entities have, sorted.

        The keys are not known beforehand, so even to name one reveals something. The threshold is
        so high that noise all but never lifts a key of one entity's own above it.
        """
        distinct, bins = np.unique(keys, return_inverse=True)
        chance = torch.tensor(self._delta / MAX_KEYS, dtype=torch.float64)
        threshold = 1 - self.noise * float(torch.special.ndtri(chance))
        true = _weights(bins, entity, len(distinct), MAX_KEYS)
        noisy = np.where(true > 0, self._noised(true), 0)
        best = np.argsort(-noisy, kind="stable")[:most]
        return distinct[np.sort(best[noisy[best] > threshold])]

    def _noised(self, totals: Floats) -> Floats:
        """Rounded, since the last bits of a float can show what its noise was added to."""
        noise, self._precision = self.noise, 0.0
        grid = noise / 1024
        return ((totals + noise * entropy.normal(*totals.shape).numpy()) / grid).round() * grid


def _cut(vectors: Floats) -> Floats:
    x = np.nan_to_num(vectors.astype(np.float64), posinf=0, neginf=0).clip(-1e100, 1e100)
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1)


def _weights(bins: Indices, entity: Indices, count: int, most: int) -> Floats:
    """The sum of each entity's own histogram at length 1, unless it has over `most` bins."""
    pairs, sizes = np.unique((entity * count + bins)[bins >= 0], return_counts=True)
    whose, which = np.divmod(pairs, max(count, 1))
    weights = sizes / np.sqrt(np.bincount(whose, sizes**2.0))[whose]
    return np.bincount(which, weights * (np.bincount(whose)[whose] <= most), count).astype(float)
