"""One step of each cell, on a tile. reference_cells.py has the same arithmetic and names.

A record is five tiles: the four slots, then a carry. `saved` holds the gates and c.
"""

import triton
import triton.language as tl


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    return 1 / (1 + tl.exp(-x))


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    """Near zero 1 - e cancels, so there it is a Padé approximant, which is exact to float64."""
    near_zero, e = tl.abs(x) < 0.5, tl.exp(-2 * tl.abs(x))
    s = x * x
    top = x * (135135 + s * (17325 + s * (378 + s)))
    bottom = 135135 + s * (62370 + s * (3150 + s * 28))
    top = tl.where(near_zero, top, tl.where(x < 0, e - 1, 1 - e))
    return top / tl.where(near_zero, bottom, 1 + e)


@triton.jit
def lstm_forward(a: tl.tuple, c_p: tl.tensor) -> tl.tuple:
    """Return h and the record to save."""
    i, f, g, o = sigmoid(a[0]), sigmoid(a[1]), tanh(a[2]), sigmoid(a[3])
    c = f * c_p + i * g
    return o * tanh(c), (i, f, g, o, c)


@triton.jit
def lstm_reverse(saved: tl.tuple, c_p: tl.tensor, dh: tl.tensor, dc: tl.tensor) -> tl.tuple:
    """Return the record of da and dc_p."""
    i, f, g, o, c = saved
    u = tanh(c)
    dc = dc + dh * o * (1 - u * u)
    return (
        dc * g * i * (1 - i),
        dc * c_p * f * (1 - f),
        dc * i * (1 - g * g),
        dh * u * o * (1 - o),
        dc * f,
    )


@triton.jit
def lstm_tangent(
    saved: tl.tuple, c_p: tl.tensor, dh: tl.tensor, dc: tl.tensor, ta: tl.tuple, tc_p: tl.tensor
) -> tl.tuple:
    """Return th, tc and the record of ja and jc_p."""
    i, f, g, o, c = saved
    u = tanh(c)
    si, sf, sg, so, su = i * (1 - i), f * (1 - f), 1 - g * g, o * (1 - o), 1 - u * u  # slopes
    ti, tf, tg, to = si * ta[0], sf * ta[1], sg * ta[2], so * ta[3]
    tc = f * tc_p + tf * c_p + ti * g + i * tg
    dc = dc + dh * o * su
    jc = dh * su * (to - 2 * o * u * tc)
    injection = (
        dc * ((1 - 2 * i) * ti * g + si * tg) + jc * g * si,
        dc * ((1 - 2 * f) * tf * c_p + sf * tc_p) + jc * c_p * sf,
        dc * (sg * ti - 2 * i * g * tg) + jc * i * sg,
        dh * ((1 - 2 * o) * to * u + so * su * tc),
        dc * tf + jc * f,
    )
    return to * u + o * su * tc, tc, injection


@triton.jit
def gru_forward(a: tl.tuple, c_p: tl.tensor) -> tl.tuple:
    r, z, m = sigmoid(a[0]), sigmoid(a[1]), a[3]
    n = tanh(a[2] + r * m)
    h = n + z * (c_p - n)
    return h, (r, z, n, m, h)


@triton.jit
def gru_reverse(saved: tl.tuple, c_p: tl.tensor, dh: tl.tensor, dc: tl.tensor) -> tl.tuple:
    r, z, n, m, _ = saved
    d = dh + dc
    dn = d * (1 - z) * (1 - n * n)
    return dn * m * r * (1 - r), d * (c_p - n) * z * (1 - z), dn, dn * r, d * z


@triton.jit
def gru_tangent(
    saved: tl.tuple, c_p: tl.tensor, dh: tl.tensor, dc: tl.tensor, ta: tl.tuple, tc_p: tl.tensor
) -> tl.tuple:
    r, z, n, m, _ = saved
    d = dh + dc
    sr, sz, sn, gap = r * (1 - r), z * (1 - z), 1 - n * n, c_p - n
    tr, tz, tm = sr * ta[0], sz * ta[1], ta[3]
    tn = sn * (ta[2] + tr * m + r * tm)
    th = tn + z * (tc_p - tn) + tz * gap
    dn = d * (1 - z) * sn
    jn = -d * (tz * sn + 2 * (1 - z) * n * tn)
    injection = (
        jn * m * sr + dn * (tm * sr + m * (1 - 2 * r) * tr),
        d * ((tc_p - tn) * sz + gap * (1 - 2 * z) * tz),
        jn,
        jn * r + dn * tr,
        d * tz,
    )
    return th, th, injection


TRITON_CELLS = {
    "lstm": {"FORWARD": lstm_forward, "REVERSE": lstm_reverse, "TANGENT": lstm_tangent},
    "gru": {"FORWARD": gru_forward, "REVERSE": gru_reverse, "TANGENT": gru_tangent},
}
