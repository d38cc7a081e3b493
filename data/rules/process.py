"""Keeps the rules of a process, whose steps are the levels of one category.

A state is the last step, with the set of those that have happened and may not happen again. Lengths
are drawn first, so a step is only taken if the sequence can still end properly in the rows left.
"""

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan.data.rules.codes import nearest_best
from seqwgan.data.spans import Mask

_HORIZON = 256  # rows that are looked ahead


class Process(nn.Module):
    GOES_ON = 2  # the worth of a step after which there are enough moves; a proper end adds 1

    def __init__(
        self, position: int, moves: Mask, is_end: Mask, is_single: Mask, is_needed: Mask
    ) -> None:
        """`moves` says which steps may follow each one, and in its last row which may come first.

        The others say which steps may come last, may not be repeated, and must happen.
        """
        super().__init__()
        self.position, self._start = position, (count := len(is_end))
        bits = is_single * (1 << is_single.cumsum()) // 2
        seen, last = np.divmod(np.arange((count + 1) << is_single.sum())[:, None], count + 1)
        following = (seen | bits) * (count + 1) + np.arange(count)
        allowed = moves[last[:, 0]] & ((seen & bits) == 0)

        needed = bits[is_needed].sum()
        can_end = np.append(is_end, False)[last] & ((seen & needed) == needed)
        # For each number of rows left: whether a state can go on so long, and can end then.
        ahead = [np.stack((np.ones(len(seen), np.bool_), can_end[:, 0]))]
        while len(ahead) < _HORIZON and (len(ahead) < 2 or (ahead[-1] != ahead[-2]).any()):
            ahead.append((ahead[-1][:, following] & allowed).any(2))
        self.following = nn.Buffer(torch.from_numpy(following), persistent=False)
        self.allowed = nn.Buffer(torch.from_numpy(allowed).float(), persistent=False)
        self.ahead = nn.Buffer(torch.from_numpy(1 + np.sum(ahead, 1)).float(), persistent=False)

    def begin(self, left: Tensor, past: Tensor | None) -> Tensor:
        """A state for each of `left`, (B,): before any step, or after the steps (B, T)."""
        state = torch.full_like(left, self._start)
        for codes in () if past is None else past.long().unbind(1):
            state = self.after(state, codes)
        return state

    def after(self, state: Tensor, codes: Tensor) -> Tensor:
        return self.following.flatten()[state * self._start + codes]

    def worth(self, state: Tensor, left: Tensor, *, must_end: bool) -> Tensor:
        """(B, levels): the steps to choose from have the most. `left` rows come after this one."""
        row = left.clamp(0, len(self.ahead) - 1)[:, None] * self.ahead.shape[1]
        worth = self.allowed[state] * self.ahead.flatten()[row + self.following[state]]
        return worth if must_end else worth.clamp(max=self.GOES_ON)

    def forward(
        self, cells: Tensor, lengths: Tensor | None, past: Tensor | None, preferred: Tensor | None
    ) -> Tensor:
        """The nearest (B, T) steps that keep the rules. After a `past`, they need not end.

        Of the steps that do, it takes one that is `preferred`, (B, levels), if it can.
        """
        codes = torch.where(cells.isnan(), 0, cells).long()
        left = torch.full_like(codes[:, 0], cells.shape[1]) if lengths is None else lengths
        state, steps = self.begin(left, past), []
        for step in range(cells.shape[1]):
            worth = self.worth(state, left - step - 1, must_end=past is None)
            worth = worth if preferred is None else 2 * worth + preferred
            steps.append(nearest_best(worth, codes[:, step]))
            state = self.after(state, steps[-1])
        return torch.stack(steps, 1).double()
