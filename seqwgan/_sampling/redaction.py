"""Takes the values of single records out of what a sampler needs.

It works from a checkpoint alone, so that runs of every format can be exported without their data.
"""

import dataclasses
import math

from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.data.schema import Column
from seqwgan.models.family import Family
from seqwgan.models.registry import family_class

_STEPS_PER_OCTAVE = 32  # of the grid on which a bound's distance from the mean is rounded


def redacted(checkpoint: Checkpoint) -> Checkpoint:
    """Only what sampling needs: no real sequences, critic, optimisers, paths or extremes."""
    if checkpoint.is_export:
        return checkpoint
    config, family = checkpoint.config, stored_family(checkpoint)
    data = dataclasses.replace(config.data, path=None, root=None, mirror=None)
    weights = {name: value.cpu().clone() for name, value in checkpoint.state["average"].items()}
    return Checkpoint(
        dataclasses.replace(config, data=data, resume=None),
        dataclasses.replace(family.spec, source="", fingerprint=""),  # a hash could confirm a guess
        family.redact(weights),
        examples=None,
        state={"step": checkpoint.step, "average": weights},
        is_export=True,
    )


def stored_family(checkpoint: Checkpoint) -> Family:
    """For sampling on any machine. The range that it may clip to holds no real extreme."""
    config, spec = checkpoint.config, checkpoint.spec
    config = dataclasses.replace(config, model=dataclasses.replace(config.model, backend="auto"))
    if not checkpoint.is_export:
        schema = dataclasses.replace(spec.schema, columns=list(map(_blurred, spec.columns)))
        spec = dataclasses.replace(spec, schema=schema)
    return family_class(config.model.generator.kind)(config, spec, checkpoint.measured)


def _blurred(column: Column) -> Column:
    """Moves its extremes inwards, unless they are natural bounds or values that many share."""
    if column.is_category:
        return column
    natural = (0, column.low, column.high, *column.masses)
    ends = column.least, column.greatest
    least, greatest = (end if end in natural else _towards(column.mean, end) for end in ends)
    return dataclasses.replace(column, least=least, greatest=greatest)


def _towards(center: float, value: float) -> float:
    """From 1 to 3% nearer to the centre, on a grid, so that the exact value is lost."""
    if not (distance := abs(value - center)):
        return value
    level = math.floor(_STEPS_PER_OCTAVE * math.log2(distance)) - 0.5
    return center + math.copysign(2 ** (level / _STEPS_PER_OCTAVE), value - center)
