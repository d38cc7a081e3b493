"""Tries a user's networks and loss on a small batch, to name a mistake before training starts."""

import contextlib
import copy
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from seqwgan._errors import UserError
from seqwgan._runs.tags import SCALARS
from seqwgan.data.batches import BatchSource, EpochOrder
from seqwgan.data.spec import Batch
from seqwgan.losses import Loss
from seqwgan.models.family import Family
from seqwgan.models.objective import Conditioned, Objective

# Names in metrics.jsonl that are not a loss's to use.
_RESERVED_METRICS = {"step", *SCALARS} - {"wasserstein", "gradient_penalty", "gradient_norm"}


def check_own_code(
    family: Family,
    objective: Objective[Any],
    generator: nn.Module,
    critic: nn.Module,
    loss: Loss,
    device: torch.device,
) -> None:
    spec, (features, steps, _), rng = family.spec, family.critic_input, torch.Generator(device)
    # A batch size that is no other axis, so that a transposed output shows.
    size = min(set(range(3, 9)) - {spec.steps, spec.features, steps, features, family.noise.size})
    labels, lengths = spec.draw(size, rng)
    noise = family.noise.draw(size, spec.steps_for(lengths), rng)
    if family.config.model.generator._target_:
        _check_generator(generator, noise, labels, lengths, family.generated_features)
    source = BatchSource(size, slice(None), rng, EpochOrder(spec.sequences, 0, device))
    with torch.no_grad():
        real, _, labels, lengths = objective.pair(objective.batch(source, with_real=True))
    assert real is not None
    _check_critic(critic, Batch(real, labels, lengths), is_penalised=loss.penalty.weight > 0)
    _check_loss(loss, critic, Batch(real, labels, lengths))


def _check_generator(
    generator: nn.Module,
    noise: Tensor,
    labels: Tensor | None,
    lengths: Tensor | None,
    features: int,
) -> None:
    """Leaves it in eval mode. Lazy layers get their shapes here."""
    with _trying("generator", noise), torch.no_grad():
        fake = generator.eval()(noise, labels, lengths)
    shape = torch.Size((*noise.shape[:2], features))
    _check_output("generator", fake, shape, "(batch, steps, spec.features)")
    _check_trainable("generator", generator)


def _check_critic(critic: nn.Module, real: Batch, *, is_penalised: bool) -> None:
    """Leaves it in eval mode. Lazy layers get their shapes here."""
    for name, layer in critic.named_modules():
        if is_penalised and isinstance(layer, _BatchNorm):
            raise UserError(
                f"The critic has batch norm, in {name or 'itself'} ({type(layer).__name__}). That "
                "makes each score depend on the whole batch, so the gradient penalty would be "
                "wrong. Use LayerNorm or GroupNorm, or set loss.lambda_gp=0."
            )
    x = real.x.clone().requires_grad_()
    with _trying("critic", x):
        scores = critic.eval()(x.clone(), real.labels, real.lengths)
    _check_output("critic", scores, x.shape[:1], "one score for each sequence")
    _check_trainable("critic", critic)
    slope = None
    if scores.requires_grad:
        with _trying("critic", x), torch.backends.cudnn.flags(enabled=False):
            (slope,) = torch.autograd.grad(scores[-1], x, allow_unused=True)
    if slope is None:
        raise UserError("The critic's scores have no gradient in its input. Look for a detach().")
    if is_penalised and slope[:-1].any():
        warnings.warn(
            "The critic's score of one sequence depends on the others in its batch, so the "
            "gradient penalty is not exact. Its input is batch-first: a layer may lack "
            "batch_first=True.",
            stacklevel=1,
        )


def _check_loss(loss: Loss, critic: nn.Module, real: Batch) -> None:
    with torch.no_grad():  # some layers can be copied only after a call without a graph
        critic.eval()(real.x.clone(), real.labels, real.lengths)
    score = Conditioned(copy.deepcopy(critic).train(), real.labels, real.lengths)
    x, fake = real.x, torch.randn_like(real.x)
    with _trying("loss", x):
        results = {
            "critic_loss": loss.critic_loss(score, x, fake, torch.rand(len(x), device=x.device)),
            "generator_loss": loss.generator_loss(
                score, x if loss.generator_reads_real else None, fake.requires_grad_()
            ),
        }
    for method, result in results.items():
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise UserError(f"The loss's {method} must return the loss and a dict of metrics.")
        _check_output(f"loss's {method}", result[0], torch.Size(), "a single number")
        for name, value in result[1].items():
            if name in _RESERVED_METRICS:
                raise UserError(f"The trainer logs {name} itself. Give your metric another name.")
            if torch.as_tensor(value).numel() != 1:
                raise UserError(f"The metric {name} must be a single number. Take its mean.")


@contextlib.contextmanager
def _trying(role: str, x: Tensor) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's code can fail in any way
        raise UserError(
            f"The {role} failed on a trial batch of shape {tuple(x.shape)}, with "
            f"{type(error).__name__}: {error}"
        ) from error


def _check_output(role: str, output: object, shape: torch.Size, meaning: str) -> None:
    if not isinstance(output, Tensor):
        found = f"a {type(output).__name__}"
    elif output.shape != shape:
        found = f"shape {tuple(output.shape)}"
    elif not output.is_floating_point():
        found = str(output.dtype)
    else:
        return
    raise UserError(
        f"The {role} returned {found}, but must return a float tensor of shape {tuple(shape)}: "
        f"{meaning}."
    )


def _check_trainable(role: str, network: nn.Module) -> None:
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise UserError(f"The {role} has no parameter that requires a gradient, so cannot learn.")
