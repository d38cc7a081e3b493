"""The distribution of each class's codes, from which samples draw theirs."""

import torch
from torch import Tensor, nn

from seqwgan.models.clusters import gaussian_mixture, pick_cluster

_CODES_PER_COMPONENT = 300  # or more; fewer could not fix a covariance


class Prior(nn.Module):
    """For each class, a mixture of Gaussians about a learned mean. It is standard until `fit`."""

    ends: Tensor  # (classes, K): the components' cumulative shares
    centers: Tensor  # (classes, K, size)
    roots: Tensor  # (classes, K, size, size)

    def __init__(self, classes: int, components: int, size: int) -> None:
        super().__init__()
        self.components, shape = components, (classes, components)
        self.means = nn.Embedding.from_pretrained(torch.randn(classes, size) / 4, freeze=False)
        self.register_buffer("ends", torch.ones(shape))
        self.register_buffer("centers", torch.zeros(*shape, size))
        self.register_buffer("roots", torch.eye(size).repeat(*shape, 1, 1))

    def forward(self, noise: Tensor, labels: Tensor | None) -> Tensor:
        """Standard normal (B, 1 + size) to codes (B, size)."""
        labels = labels_or_zeros(labels, noise)
        which = labels * self.components + pick_cluster(self.ends[labels], noise[:, 0])
        spread = (self.roots.flatten(0, 1)[which] @ noise[:, 1:, None])[..., 0]
        return self.means(labels) + self.centers.flatten(0, 1)[which] + spread

    @torch.no_grad()
    def fit(self, means: Tensor, log_deviations: Tensor, labels: Tensor | None) -> None:
        """To the encoder's outputs, each (N, size)."""
        labels = labels_or_zeros(labels, means)
        means, deviations = (means - self.means(labels)).cpu(), log_deviations.exp().cpu()
        for label in labels.unique().tolist():
            own = labels.cpu() == label
            count = min(max(int(own.sum()) // _CODES_PER_COMPONENT, 1), self.components)
            shares, centers, roots = _gaussians(means[own], deviations[own], count)
            self.ends[label] = 1
            self.ends[label, : count - 1] = shares.cumsum(0)[:-1]
            self.centers[label, :count], self.roots[label, :count] = centers, roots


def _gaussians(means: Tensor, deviations: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The shares, centres and Cholesky factors of a mixture, for codes that are uncertain.

    A draw of each code finds the clusters. Their moments then come from the codes exactly.
    """
    means, deviations = means.double(), deviations.double()
    noise = torch.randn(means.shape, generator=torch.Generator().manual_seed(0))
    # An empty cluster becomes all the codes, with no share.
    weights = gaussian_mixture(means + deviations * noise, count).T + 1e-6
    sizes = weights.sum(1)
    weights = weights / sizes[:, None]
    centers = weights @ means
    offsets = means - centers[:, None]
    covariances = (weights[..., None] * offsets).mT @ offsets
    covariances += (weights @ deviations.square() + 1e-4).diag_embed()
    roots = torch.linalg.cholesky(covariances)
    return (sizes / sizes.sum()).float(), centers.float(), roots.float()


def labels_or_zeros(labels: Tensor | None, rows: Tensor) -> Tensor:
    return torch.zeros_like(rows[:, 0], dtype=torch.long) if labels is None else labels
