"""Moves any generator's output to nearby values that keep every rule."""

import math

import torch
from torch import Tensor

from seqwgan._padding import length_mask, zero_padded
from seqwgan.data.rules.group import Draft
from seqwgan.data.rules.groups.bounds import Bounds
from seqwgan.data.rules.registry import groups_of
from seqwgan.data.schema import Schema


def with_given(x: Tensor, given: Tensor | None) -> Tensor:
    return x if given is None else torch.where(given.isnan(), x, given)


class Projection:
    """Values that already keep the rules come out unchanged, apart from a float's last digit."""

    def __init__(self, schema: Schema) -> None:
        self.bounds = Bounds(schema)
        groups = sorted(groups_of(schema), key=lambda group: group.projection_rank)
        self._groups = groups[1:] if schema.rules else []
        self.computed = {position for group in groups for position in group.computed}

    def __call__(
        self,
        x: Tensor,
        lengths: Tensor | None = None,
        history: Tensor | None = None,
        given: Tensor | None = None,
    ) -> Tensor:
        """(B, T, F) in the data's units, with NaN for blanks, to float64. Padding becomes zero.

        Rules such as "never falls" go on from the rows of a `history`, (T, F). The values in
        `given`, (T, F), stay whatever the rules say, and other columns follow from them.
        """
        if history is not None:
            history = history.expand(len(x), -1, -1)
            lengths = None if lengths is None else lengths + 1
            x = torch.cat((history[:, -1:], x), 1)
            given = None if given is None else torch.cat((given[:1] * math.nan, given))
        raw, x = x, with_given(self.bounds.nearest(x.double()), given)
        if self._groups:
            live = None if lengths is None else length_mask(lengths, x.shape[1])
            x = x if live is None else torch.where(live[..., None], x, math.nan)
            draft = Draft(list(x.unbind(2)), raw, lengths, history, self.computed)
            for group in self._groups:
                before = list(draft.parts)
                group.project(draft)
                for f, part in enumerate(draft.parts):
                    if part is not before[f]:
                        part = part if given is None else with_given(part, given[:, f])
                        draft.parts[f] = part if live is None else torch.where(live, part, math.nan)
            x = torch.stack(draft.parts, 2)
        return zero_padded(x, lengths)[:, int(history is not None) :]
