"""The gradient penalty, for any critic."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from seqwgan._padding import length_mask

ScoreFunction = Callable[[Tensor], Tensor]
Lengths = Tensor | Sequence[int]

PENALTIES: Mapping[str, Callable[[Tensor], Tensor]] = {
    "two_sided": lambda norms: (norms - 1).square(),
    "one_sided": lambda norms: (norms - 1).relu().square(),
    "r1": lambda norms: norms.square(),
}


def gradient_penalty(
    critic: ScoreFunction,
    real: Tensor,
    fake: Tensor,
    *,
    kind: str = "two_sided",
    lengths: Lengths | None = None,
    generator: torch.Generator | None = None,
    per_sample: bool = False,
) -> Tensor:
    """The unweighted penalty on the norm of the critic's gradient, averaged over the batch.

    Args:
        critic: Scores a batch-first tensor. Each sample's score must depend on that sample alone,
            which rules out batch normalisation.
        real: A batch of data, (B, ...). It gets no gradient.
        fake: A generated batch of the same shape. It gets no gradient.
        kind: "two_sided" is (norm - 1)^2 and "one_sided" is max(norm - 1, 0)^2, both at a random
            point between each real and fake sample. "r1" is norm^2 at the real samples.
        lengths: How many steps of each sequence count, along axis 1. The critic sees zeros beyond
            them, and its gradient there is left out of the norm.
        generator: The source of the random points; torch's global one by default.
        per_sample: Return each sample's penalty, (B,), and not their mean.
    """
    each = PENALTIES[_checked(kind)](_norms(critic, real, fake, kind, lengths, generator, None))
    return each if per_sample else each.mean()


class GradientPenalty(nn.Module):
    """`weight` times `gradient_penalty`."""

    def __init__(self, weight: float = 10.0, *, kind: str = "two_sided") -> None:
        super().__init__()
        if not 0 <= weight < math.inf:
            raise ValueError(f"weight must be finite and not negative, not {weight}")
        self.weight, self.kind = weight, _checked(kind)

    def forward(
        self,
        critic: ScoreFunction,
        real: Tensor,
        fake: Tensor,
        *,
        lengths: Lengths | None = None,
        generator: torch.Generator | None = None,
        epsilon: Tensor | None = None,
        metrics: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """Takes the arguments of `gradient_penalty`, and two more.

        Args:
            epsilon: The real sample's share in each point, (B,), in place of a random one.
            metrics: A dict that receives the unweighted `gradient_penalty` and the mean
                `gradient_norm`, detached, for logging.
        """
        norms = _norms(critic, real, fake, self.kind, lengths, generator, epsilon)
        penalty = PENALTIES[self.kind](norms).mean()
        if metrics is not None:
            metrics.update(gradient_penalty=penalty.detach(), gradient_norm=norms.detach().mean())
        return self.weight * penalty

    def extra_repr(self) -> str:
        return f"weight={self.weight}, kind={self.kind!r}"


def gradient_norms(critic: ScoreFunction, points: Tensor, lengths: Lengths | None = None) -> Tensor:
    """The norm of each sample's gradient, (B,), differentiable in the critic's parameters."""
    points = points.detach()
    live = None if lengths is None else _live_steps(lengths, points)
    if live is not None:
        points = torch.where(live, points, 0)
    gradient = _input_gradient(critic, points)
    if live is not None:
        gradient = torch.where(live, gradient, 0)
    # Squares overflow in half precision. vector_norm, unlike sqrt, has a finite gradient at zero.
    dtype = torch.promote_types(gradient.dtype, torch.float32)
    return torch.linalg.vector_norm(gradient.reshape(len(points), -1), dim=1, dtype=dtype)


def _norms(
    critic: ScoreFunction,
    real: Tensor,
    fake: Tensor,
    kind: str,
    lengths: Lengths | None,
    generator: torch.Generator | None,
    epsilon: Tensor | None,
) -> Tensor:
    """The gradient norms at the points where this kind of penalty takes them."""
    _check_batches(real, fake)
    if kind == "r1":
        return gradient_norms(critic, real, lengths)
    dtype = torch.promote_types(real.dtype, fake.dtype)
    if epsilon is None:
        device = real.device if generator is None else generator.device
        epsilon = torch.rand(len(real), dtype=dtype, device=device, generator=generator)
    epsilon = epsilon.to(real.device, dtype).view((len(real),) + (1,) * (real.dim() - 1))
    points = torch.lerp(fake.detach().to(dtype), real.detach().to(dtype), epsilon)
    return gradient_norms(critic, points, lengths)


def _input_gradient(critic: ScoreFunction, points: Tensor) -> Tensor:
    if torch.is_inference_mode_enabled():
        raise RuntimeError("The penalty needs autograd: use torch.no_grad(), not inference_mode()")
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        points = (points.clone() if points.is_inference() else points).requires_grad_()
        scores = critic(points.clone())  # which the critic may change in place
        _check_scores(scores, len(points))
        if not scores.requires_grad:
            return torch.zeros_like(points)
        total = scores.sum()
        (gradient,) = torch.autograd.grad(
            total, points, create_graph=differentiable, allow_unused=True
        )
    if gradient is None:
        gradient = torch.zeros_like(points)
    # A constant gradient has no graph, and backward() on its penalty would raise.
    return gradient if gradient.requires_grad else gradient + 0 * total


def _live_steps(lengths: Lengths, batch: Tensor) -> Tensor:
    lengths = torch.as_tensor(lengths)
    if batch.dim() < 2 or lengths.shape != batch.shape[:1] or lengths.is_floating_point():
        raise ValueError(
            f"lengths must hold one integer for each sequence of the batch {tuple(batch.shape)}, "
            f"but is {tuple(lengths.shape)} of {lengths.dtype}"
        )
    steps = batch.shape[1]
    outside = ((lengths < 1) | (lengths > steps)).any()
    if batch.is_cuda and torch.cuda.is_current_stream_capturing():
        if not lengths.is_cuda:
            raise ValueError("To capture a CUDA graph, pass lengths as a tensor on the GPU")
        torch._assert_async(~outside)  # a graph cannot wait for the answer
    elif outside:
        raise ValueError(f"lengths must lie between 1 and {steps}")
    live = length_mask(lengths.to(batch.device), steps)
    return live.view(live.shape + (1,) * (batch.dim() - 2))


def _checked(kind: str) -> str:
    if kind not in PENALTIES:
        raise ValueError(f"kind must be one of {', '.join(PENALTIES)}, not {kind!r}")
    return kind


def _check_batches(real: Tensor, fake: Tensor) -> None:
    for name, batch in (("real", real), ("fake", fake)):
        if not isinstance(batch, Tensor) or not batch.is_floating_point():
            got = batch.dtype if isinstance(batch, Tensor) else type(batch).__name__
            raise TypeError(f"{name} must be a floating-point tensor, not {got}")
    if real.shape != fake.shape:
        raise ValueError(
            f"real and fake must have the same shape, not {tuple(real.shape)} and "
            f"{tuple(fake.shape)}. For a short last batch, generate len(real) samples."
        )
    if real.dim() == 0 or real.numel() == 0:
        raise ValueError(f"The penalty needs a batch with values in it, not {tuple(real.shape)}")


def _check_scores(scores: object, batch: int) -> None:
    if not isinstance(scores, Tensor):
        raise TypeError(f"The critic must return a tensor of scores, not {type(scores).__name__}")
    if scores.numel() % batch:
        raise ValueError(
            f"The critic must score each of the {batch} samples, but returned shape "
            f"{tuple(scores.shape)}. A mean over the batch would shrink every gradient."
        )
