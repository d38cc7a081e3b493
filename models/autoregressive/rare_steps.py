"""The steps of a process that too few entities take. They are no rule, but are never drawn.

There is too little to learn them from, so a network would spread their share over all the moves
that never happen. And a step that one entity took is that entity's.
"""

import numpy as np

from seqwgan.data.sharing import are_shared
from seqwgan.data.spans import Floats, Indices, Rows

_MAX_RARE_SHARE = (
    0.03  # of the moves, starts or ends. If more are rare, they are part of the process.
)


def rare_steps(
    cells: Floats, count: int, rows: Rows, *, is_whole: bool
) -> dict[str, list[list[float]]]:
    """For a category of `count` levels. Windows have no start or end."""
    codes, is_first = cells.astype(np.intp), rows.step == 0
    cases: dict[str, tuple[Indices, tuple[int, ...]]] = {
        "moves": (np.where(is_first, -1, np.roll(codes, 1) * count + codes), (count, count))
    }
    if is_whole:
        cases["never_first"] = np.where(is_first, codes, -1), (count,)
        cases["never_last"] = np.where(np.roll(is_first, -1), codes, -1), (count,)
    found = {}
    for kind, (taken, shape) in cases.items():
        is_rare = ~are_shared(taken, int(np.prod(shape)), rows)
        if is_rare.any() and is_rare[taken[taken >= 0]].mean() <= _MAX_RARE_SHARE:
            found[kind] = np.argwhere(is_rare.reshape(shape)).astype(float).tolist()
    return found
