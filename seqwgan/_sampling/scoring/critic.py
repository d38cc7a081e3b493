"""The critic's own score of real data."""

from typing import Any

import torch
from torch import Tensor

from seqwgan._runs.checkpoint import Checkpoint, restore
from seqwgan._seeding import Purpose, seeded_globally
from seqwgan.data.sequences import Sequences
from seqwgan.models.constraints import normalise_spectrally
from seqwgan.models.networks import build_critic
from seqwgan.models.objective import Conditioned, Objective
from seqwgan.models.synthesizer import Synthesizer


@torch.no_grad()
def critic_scores(
    checkpoint: Checkpoint, synthesizer: Synthesizer, data: Sequences
) -> Tensor | None:
    """(R,): that of each row's window. None for an export, a critic of the user's own, one that
    reads gaps too, and one that has not been trained."""
    state, config, family = checkpoint.state, checkpoint.config, checkpoint.family()
    is_trained = state.get("critic") and state["critic_optimizer"]["state"]
    if not is_trained or config.model.critic._target_ or config.fills:
        return None
    with seeded_globally(0, Purpose.WEIGHTS):
        critic = build_critic(family)
    if config.model.critic.constraint == "spectral":
        normalise_spectrally(critic)
    restore(critic.eval(), state["critic"], "critic")
    objectives: list[Objective[Any]] = []

    def of_windows(windows: Sequences, which: Tensor, _: Tensor) -> Tensor:
        if not objectives:
            objectives.append(family.objective(synthesizer.generator, windows, torch.device("cpu")))
            objectives[0].state.load_state_dict(state["objective"], strict=False)
        real, _, labels, lengths = objectives[0].shown(which)
        assert real is not None
        return Conditioned(critic, labels, lengths)(real)[:, None].expand(-1, steps)

    steps = data.spec.steps
    steps = min(steps, family.critic_input.steps) if synthesizer.is_stepwise else steps
    return data.by_row(steps, steps, of_windows)
