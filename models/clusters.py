"""Clusters of points, by scikit-learn. The same points always give the same clusters."""

import contextlib
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor


def gaussian_mixture(points: Tensor, count: int) -> Tensor:
    """(N, count): how much each of the points (N, D) belongs to each Gaussian."""
    from sklearn.mixture import GaussianMixture  # noqa: PLC0415 (slow to import)

    if count == 1:
        return points.new_ones(len(points), 1)
    with _repeatable():
        mixture = GaussianMixture(count, reg_covar=1e-4, max_iter=10, random_state=0)
        return torch.from_numpy(mixture.fit(points.numpy()).predict_proba(points.numpy()))


@contextlib.contextmanager
def _repeatable() -> Iterator[None]:
    from sklearn.exceptions import ConvergenceWarning  # noqa: PLC0415
    from threadpoolctl import threadpool_limits  # noqa: PLC0415

    with threadpool_limits(1), warnings.catch_warnings():  # threads add up in any order
        warnings.simplefilter("ignore", ConvergenceWarning)  # rough clusters serve as well
        yield


def pick_cluster(ends: Tensor, normal: Tensor) -> Tensor:
    """From cumulative shares (B, K) and standard normal values (B,), each as often as its share."""
    share = torch.special.ndtr(normal).clamp(max=1 - 2**-20)
    return (ends <= share[:, None]).sum(1)
