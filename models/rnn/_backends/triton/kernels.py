"""The three loops over time, each one kernel. Dimensions are named in interface.py.

A program takes ROWS batch rows through all steps, so programs share nothing. Within a step it goes
over the hidden units, UNITS at a time. A step hands its state to the next through the kernel's own
outputs, in which every address is written once.

All tensors are contiguous. One that is absent comes as any pointer with its `has_` flag at 0, so
that a single binary serves every use of a sweep.

The loops over time set num_stages=1: pipelining them would move a load ahead of its barrier.
"""

import triton
import triton.language as tl

from seqwgan.models.rnn._backends.triton.tiles import (
    load,
    load_record,
    preactivations,
    pull,
    slab,
    store_record,
    store_slots,
)

_ANY_VALUE = ["steps", "batch", "has_lengths"]


@triton.jit(do_not_specialize=[*_ANY_VALUE, "has_b_hh", "keep"])
def forward(
    ax: tl.tensor,
    w_t: tl.tensor,
    b_hh: tl.tensor,
    h0: tl.tensor,
    c0: tl.tensor,
    y: tl.tensor,
    h_n: tl.tensor,
    c_n: tl.tensor,
    saved: tl.tensor,  # without `keep`, (T, B, H): the carry alone
    lengths: tl.tensor,
    has_b_hh: tl.tensor,
    keep: tl.tensor,
    has_lengths: tl.tensor,
    steps: tl.tensor,
    batch: tl.tensor,
    hidden: tl.tensor,
    FORWARD: tl.constexpr,
    GATES: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    row, length = slab(lengths, has_lengths, steps, batch, ROWS)
    carry, width = 4 * keep * hidden, (4 * keep + 1) * hidden
    at, h_p, c_p = row, h0 + row * hidden, c0 + row * hidden
    for step in tl.range(0, steps, num_stages=1):
        ax_now, bias, running = ax + at * GATES * hidden, b_hh + 0 * row, step < length
        for first in range(0, hidden, UNITS):
            unit = first + tl.arange(0, UNITS)[None, :]
            inside = (row < batch) & (unit < hidden)
            live, last = inside & running, inside & (step == length - 1)
            a = preactivations(
                ax_now, bias, has_b_hh, h_p, w_t, hidden, unit, running, GATES, DEPTH, PRECISION
            )
            h, record = FORWARD(a, load(c_p + unit, live))
            tl.store(y + at * hidden + unit, tl.where(live, h, 0), inside)
            store_slots(saved + at * width + unit, hidden, record, live, inside & (keep != 0))
            tl.store(saved + at * width + carry + unit, tl.where(live, record[4], 0), inside)
            tl.store(h_n + row * hidden + unit, h, last)
            tl.store(c_n + row * hidden + unit, record[4], last)
        at, h_p, c_p = at + batch, y + at * hidden, saved + at * width + carry
        # The next step reads this one's h and c, which other threads have just written.
        tl.debug_barrier()


@triton.jit(
    do_not_specialize=[*_ANY_VALUE, "has_dy", "has_dh_n", "has_dc_n", "has_injection", "keep"]
)
def reverse(
    w_hh: tl.tensor,
    c0: tl.tensor,
    saved: tl.tensor,
    dy: tl.tensor,
    dh_n: tl.tensor,
    dc_n: tl.tensor,
    injection: tl.tensor,
    da: tl.tensor,  # records: da, then dc_p
    adjoints: tl.tensor,
    lengths: tl.tensor,
    has_dy: tl.tensor,
    has_dh_n: tl.tensor,
    has_dc_n: tl.tensor,
    has_injection: tl.tensor,
    keep: tl.tensor,
    has_lengths: tl.tensor,
    steps: tl.tensor,
    batch: tl.tensor,
    hidden: tl.tensor,
    REVERSE: tl.constexpr,
    GATES: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    row, length = slab(lengths, has_lengths, steps, batch, ROWS)
    width = 5 * hidden
    for back in tl.range(0, steps, num_stages=1):
        step = steps - 1 - back
        at = step.to(tl.int64) * batch + row
        c_p = tl.where(step == 0, c0 + row * hidden, saved + (at - batch) * width + 4 * hidden)
        da_next, continues = da + (at + batch) * width, step + 1 < length
        for first in range(0, hidden, UNITS):
            unit = first + tl.arange(0, UNITS)[None, :]
            inside = (row < batch) & (unit < hidden)
            live, last = inside & (step < length), inside & (step == length - 1)
            dh = load(dy + at * hidden + unit, live & (has_dy != 0))
            dh += load(dh_n + row * hidden + unit, last & (has_dh_n != 0))
            dh = pull(dh, da_next, w_hh, hidden, unit, continues, GATES, DEPTH, PRECISION)
            dc = load(da_next + 4 * hidden + unit, inside & continues)
            dc += load(dc_n + row * hidden + unit, last & (has_dc_n != 0))
            tl.store(adjoints + at * 2 * hidden + unit, dh, inside & (keep != 0))
            tl.store(adjoints + at * 2 * hidden + hidden + unit, dc, inside & (keep != 0))

            here = at * width + unit
            d = REVERSE(load_record(saved + here, hidden, live), load(c_p + unit, live), dh, dc)
            j = load_record(injection + here, hidden, live & (has_injection != 0))
            record = (d[0] + j[0], d[1] + j[1], d[2] + j[2], d[3] + j[3], d[4] + j[4])
            store_record(da + here, hidden, record, live, inside)
        # The step before reads this one's da and dc_p, which other threads have just written.
        tl.debug_barrier()


@triton.jit(do_not_specialize=[*_ANY_VALUE, "has_tah"])
def tangent(
    tax: tl.tensor,
    tah: tl.tensor,
    th0: tl.tensor,
    tc0: tl.tensor,
    w_t: tl.tensor,
    c0: tl.tensor,
    saved: tl.tensor,
    adjoints: tl.tensor,
    ty: tl.tensor,
    th_n: tl.tensor,
    tc_n: tl.tensor,
    injection: tl.tensor,
    da: tl.tensor,  # records: da, then tc
    lengths: tl.tensor,
    has_tah: tl.tensor,
    has_lengths: tl.tensor,
    steps: tl.tensor,
    batch: tl.tensor,
    hidden: tl.tensor,
    REVERSE: tl.constexpr,
    TANGENT: tl.constexpr,
    GATES: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    row, length = slab(lengths, has_lengths, steps, batch, ROWS)
    width = 5 * hidden
    at, th_p, tc_p, c_p = row, th0 + row * hidden, tc0 + row * hidden, c0 + row * hidden
    for step in tl.range(0, steps, num_stages=1):
        tax_now, tah_now = tax + at * GATES * hidden, tah + at * GATES * hidden
        running = step < length
        for first in range(0, hidden, UNITS):
            unit = first + tl.arange(0, UNITS)[None, :]
            inside = (row < batch) & (unit < hidden)
            live, last = inside & running, inside & (step == length - 1)
            ta = preactivations(
                tax_now, tah_now, has_tah, th_p, w_t, hidden, unit, running, GATES, DEPTH, PRECISION
            )
            here = at * width + unit
            values, c_before = load_record(saved + here, hidden, live), load(c_p + unit, live)
            dh = load(adjoints + at * 2 * hidden + unit, live)
            dc = load(adjoints + at * 2 * hidden + hidden + unit, live)
            th, tc, j = TANGENT(values, c_before, dh, dc, ta, load(tc_p + unit, live))
            d = REVERSE(values, c_before, dh, dc)
            tl.store(ty + at * hidden + unit, tl.where(live, th, 0), inside)
            store_record(injection + here, hidden, j, live, inside)
            store_record(da + here, hidden, (d[0], d[1], d[2], d[3], tc), live, inside)
            tl.store(th_n + row * hidden + unit, th, last)
            tl.store(tc_n + row * hidden + unit, tc, last)
        carry = at * width + 4 * hidden
        at, th_p, tc_p, c_p = at + batch, ty + at * hidden, da + carry, saved + carry
        # The next step reads this one's th and tc, which other threads have just written.
        tl.debug_barrier()
