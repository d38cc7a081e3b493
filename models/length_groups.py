"""Makes sequences of very different lengths apart, so that short ones cost no padding."""

from collections.abc import Callable

import torch
from torch import Tensor

from seqwgan.data.spec import Batch

_MIN_STEPS, _RATIO = 64, 4  # of the shortest group; between one group's lengths and the next's


def by_length(make: Callable[[Batch], Batch], noise: Batch) -> Batch:
    """As `make(noise)`, where no step of the result depends on later noise."""
    (count, steps, _), lengths = noise.x.shape, noise.lengths
    if lengths is None or steps <= _MIN_STEPS or count * steps <= _RATIO * lengths.sum():
        return make(noise)
    groups = ((lengths / _MIN_STEPS).log() / torch.tensor(_RATIO).log()).ceil().clamp(min=0)
    wholes: dict[str, Tensor] = {}
    for group in groups.unique():
        rows = (groups == group).nonzero()[:, 0]
        cut = noise._replace(x=noise.x[:, : lengths[rows].max()])
        made = make(cut.select(rows))
        for name, part in (("x", made.x), ("ticks", made.ticks)):
            if part is not None:
                if name not in wholes:
                    wholes[name] = part.new_zeros(count, steps, *part.shape[2:])
                wholes[name][rows, : part.shape[1]] = part
    return noise._replace(**wholes)
