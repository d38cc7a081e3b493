"""Draws a row whose categories follow a given number, though they are drawn before it.

Several rows are drawn, and one is kept by how likely it makes the given numbers. This is sampling
importance resampling (Rubin 1987).
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan.models.autoregressive.mixture import pick
from seqwgan.models.autoregressive.regression import Row
from seqwgan.models.autoregressive.row import RowModel

_CANDIDATES = 48


def needs_candidates(model: RowModel, forced: Tensor | None) -> bool:
    """`forced` is (F,), in the order of drawing, with NaN for what is drawn."""
    if forced is None:
        return False
    codes, numbers = forced.isnan().tensor_split([len(model.categories)])
    is_drawn = codes & model.is_drawn[: len(codes), 0].to(codes.device)
    given = zip(model.numbers.codecs, numbers, strict=True)
    return bool(is_drawn.any()) and any(c.column.known and not is_free for c, is_free in given)


def draw_given(
    model: RowModel,
    context: Tensor,
    noise: Tensor,
    label: Tensor,
    last: Row | None,
    before: Tensor | None,
    forced: Tensor | None,
    steps: Mapping[int, Tensor] | None,
    *,
    is_new: bool = True,
) -> tuple[Row, Tensor]:
    """As `model.draw`."""
    if forced is None or not needs_candidates(model, forced):
        return model.draw(context, noise, label, last, before, forced, steps, is_new=is_new)
    count, categories = noise.shape[-1], len(model.categories)
    is_given = ~forced.isnan() & (torch.arange(len(forced), device=forced.device) >= categories)
    spare = noise[is_given][:1, :1]  # a given number needs no noise
    context, noise, label, last, before, steps = pytree.tree_map_only(
        Tensor, lambda x: x.tile(_CANDIDATES), (context, noise, label, last, before, steps)
    )
    # Each category's candidates are evenly spread over its levels, in an order of their own.
    rng = torch.Generator().manual_seed(0)
    shifts = torch.rand(categories, _CANDIDATES, generator=rng).argsort().to(noise) / _CANDIDATES
    shares = noise[:categories, 0].sigmoid() + shifts.repeat_interleave(count, 1)
    noise[:categories, 0] = (shares % 1).logit(1e-6)
    row, features = model.draw(context, noise, label, last, before, forced, steps, is_new=is_new)
    fits = model.log_prob(row, model.predict(context, row, features, last, before))[is_given].sum(0)
    chosen = pick(fits.view(1, _CANDIDATES, count), spare).flatten()
    chosen = chosen * count + torch.arange(count, device=chosen.device)
    return Row._make(part[..., chosen] for part in row), features[:, chosen]
