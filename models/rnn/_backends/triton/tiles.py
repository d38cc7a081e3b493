"""Loads, stores and matrix products of tiles: ROWS batch rows by UNITS hidden units.

A column of pointers, (ROWS, 1), says where each row starts. Whatever a mask leaves out reads as 0.
The hidden state's projection of the last gate goes to the last slot, and every other projection to
its gate's own: that keeps the two halves of a GRU's n apart, and is no matter to an LSTM.
"""

import triton
import triton.language as tl


@triton.jit
def slab(
    lengths: tl.tensor,
    has_lengths: tl.tensor,
    steps: tl.tensor,
    batch: tl.tensor,
    ROWS: tl.constexpr,
) -> tl.tuple:
    """This program's rows, and their lengths: 0 for those beyond the batch.

    Every offset into a sequence derives from these 64-bit rows, so none can overflow.
    """
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    given = tl.load(lengths + row, (row < batch) & (has_lengths != 0), other=0).to(tl.int32)
    return row, tl.where((row < batch) & (has_lengths == 0), steps, given)


@triton.jit
def load(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointers, mask, other=0)


@triton.jit
def load_record(pointers: tl.tensor, hidden: tl.tensor, mask: tl.tensor) -> tl.tuple:
    return (
        load(pointers, mask),
        load(pointers + hidden, mask),
        load(pointers + 2 * hidden, mask),
        load(pointers + 3 * hidden, mask),
        load(pointers + 4 * hidden, mask),
    )


@triton.jit
def store_slots(
    pointers: tl.tensor, hidden: tl.tensor, record: tl.tuple, live: tl.tensor, mask: tl.tensor
) -> None:
    for slot in tl.static_range(4):
        tl.store(pointers + slot * hidden, tl.where(live, record[slot], 0), mask)


@triton.jit
def store_record(
    pointers: tl.tensor, hidden: tl.tensor, record: tl.tuple, live: tl.tensor, mask: tl.tensor
) -> None:
    """Rows that have ended get zeros."""
    store_slots(pointers, hidden, record, live, mask)
    tl.store(pointers + 4 * hidden, tl.where(live, record[4], 0), mask)


@triton.jit
def _add_product(
    total: tl.tensor, a: tl.tensor, b: tl.tensor, PRECISION: tl.constexpr
) -> tl.tensor:
    return tl.dot(a, b, total, input_precision=PRECISION, out_dtype=total.dtype)


@triton.jit
def preactivations(
    ax: tl.tensor,
    ah: tl.tensor,
    has_ah: tl.tensor,
    h_p: tl.tensor,
    w_t: tl.tensor,
    hidden: tl.tensor,
    unit: tl.tensor,
    running: tl.tensor,
    GATES: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tuple:
    """The four slots of ax combined with ah + h_p w_t. w_t is the recurrent weight, transposed."""
    live = running & (unit < hidden)
    ax, ah, added = ax + unit, ah + unit, live & (has_ah != 0)
    a0 = load(ax, live) + load(ah, added)
    a1 = load(ax + hidden, live) + load(ah + hidden, added)
    a2, a3 = load(ax + 2 * hidden, live), load(ah + (GATES - 1) * hidden, added)
    if GATES == 4:
        a2 += load(ah + 2 * hidden, added)
        a3 += load(ax + 3 * hidden, live)
    for first in range(0, hidden, DEPTH):
        k = first + tl.arange(0, DEPTH)
        h = load(h_p + k[None, :], running & (k[None, :] < hidden))
        w = w_t + k[:, None] * (GATES * hidden) + unit
        inside = (k[:, None] < hidden) & (unit < hidden)
        a0 = _add_product(a0, h, load(w, inside), PRECISION)
        a1 = _add_product(a1, h, load(w + hidden, inside), PRECISION)
        if GATES == 4:
            a2 = _add_product(a2, h, load(w + 2 * hidden, inside), PRECISION)
        a3 = _add_product(a3, h, load(w + (GATES - 1) * hidden, inside), PRECISION)
    return a0, a1, a2, a3


@triton.jit
def pull(
    dh: tl.tensor,
    da: tl.tensor,
    w_hh: tl.tensor,
    hidden: tl.tensor,
    unit: tl.tensor,
    running: tl.tensor,
    GATES: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """dh + dah w_hh, where dah is the hidden state's part of da. Rows not running keep their dh."""
    total = dh
    for first in range(0, hidden, DEPTH):
        k = first + tl.arange(0, DEPTH)
        inside = (k[:, None] < hidden) & (unit < hidden)
        for gate in tl.static_range(GATES):
            slot = 3 if gate == GATES - 1 else gate
            dah = load(da + slot * hidden + k[None, :], running & (k[None, :] < hidden))
            w = load(w_hh + (gate * hidden + k[:, None]) * hidden + unit, inside)
            total = _add_product(total, dah, w, PRECISION)
    return tl.where(running, total, dh)  # or 0 times an infinite weight would be NaN
