"""Cuts a checkpoint down to what a sampler needs.

It works from a checkpoint alone, so that runs of every format can be exported without their data.
"""

import dataclasses

from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.models.family import Family
from seqwgan.models.registry import family_of


def redacted(checkpoint: Checkpoint) -> Checkpoint:
    """Only what sampling needs: no critic, optimisers or paths, and no hash to confirm a guess."""
    if checkpoint.is_export:
        return checkpoint
    config, family = checkpoint.config, stored_family(checkpoint)
    data = dataclasses.replace(config.data, path=None, root=None, mirror=None)
    weights = {name: value.cpu().clone() for name, value in checkpoint.state["average"].items()}
    return Checkpoint(
        dataclasses.replace(config, data=data, resume=None, init=config.init and "another run"),
        dataclasses.replace(family.spec, source="", fingerprint="", held_out=0, noisy=None),
        family.redact(weights),
        state={
            "step": checkpoint.step,
            "average": weights,
            "normal": checkpoint.state.get("normal"),
        },
        is_export=True,
        privacy=checkpoint.privacy,
    )


def stored_family(checkpoint: Checkpoint) -> Family:
    """For sampling on any machine."""
    config, spec = checkpoint.config, checkpoint.spec
    config = dataclasses.replace(config, model=dataclasses.replace(config.model, backend="auto"))
    return family_of(config, spec, checkpoint.measured)(config, spec, checkpoint.measured)
