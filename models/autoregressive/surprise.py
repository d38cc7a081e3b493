"""How surprising each real value is, given the rows before it and the columns drawn before it."""

import torch
from torch import Tensor

from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.regression import Row
from seqwgan.models.autoregressive.row import Prediction, RowModel

_MAX_NATS = 30.0


def surprises(generator: AutoregressiveGenerator, segments: Segments) -> Tensor:
    """(B, T, F), in nats."""
    count, steps, _ = segments.x.shape
    parts = [_of_rows(generator.first, *generator.first_forced(segments))]
    parts += [_of_rows(generator.next, *generator.teacher_forced(segments))] if steps > 1 else []
    return torch.cat(parts, 1)[generator.places].unflatten(1, (steps, count)).permute(2, 1, 0)


def _of_rows(model: RowModel, row: Row, predicted: Prediction) -> Tensor:
    """(columns, N). A number's is that of the tail beyond it, since a density and the chance of a
    point mass do not compare."""
    nats = -model.log_prob(row, predicted)
    if (mixture := predicted.mixture) is not None:
        shares, x, own = mixture.logits[:, :-1].softmax(1), row.values, nats[len(row.codes) :]
        edges = model.numbers.grid.cells(x, mixture.margin)
        low, high = ((edge - mixture.means) * (-mixture.log_scales).exp() for edge in edges)
        below = torch.cat((high.sigmoid(), mixture.masses <= x + mixture.margin), 1)
        above = torch.cat(((-low).sigmoid(), mixture.masses >= x - mixture.margin), 1)
        tail = (shares * below).sum(1).minimum((shares * above).sum(1))
        own[:] = torch.where(row.blank[:, 0], own, -tail.log())
    return nats.clamp(0, _MAX_NATS) * model.is_drawn
