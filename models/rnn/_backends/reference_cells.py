"""One step of each cell, with its first and second derivatives, in plain torch.

A prefix `d` marks an adjoint, `t` a tangent and `j` an injection; `_p` means the previous step.
cpp/cells.h and triton/cells.py hold the same arithmetic under the same names.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Slots = Sequence[Tensor]


class Step(NamedTuple):
    """The values of one step that its derivatives need."""

    gates: Slots
    c: Tensor
    c_p: Tensor


class StepTangents(NamedTuple):
    th: Tensor
    tc: Tensor
    ja: Slots
    jc_p: Tensor


class Cell(ABC):
    def combine(self, ax: Tensor, ah: Tensor) -> Tensor:
        """Make the pre-activations from the input's and the hidden state's projections."""
        return ax + ah

    def input_part(self, da: Tensor) -> Tensor:
        """The adjoint of `combine` for ax."""
        return da

    def hidden_part(self, da: Tensor) -> Tensor:
        """The adjoint of `combine` for ah."""
        return da

    @abstractmethod
    def forward(self, a: Slots, c_p: Tensor) -> tuple[Slots, Tensor, Tensor]:
        """Return the gates, h and c."""

    @abstractmethod
    def reverse(self, step: Step, dh: Tensor, dc: Tensor) -> tuple[Slots, Tensor]:
        """Return da and dc_p."""

    @abstractmethod
    def tangent(self, step: Step, dh: Tensor, dc: Tensor, ta: Slots, tc_p: Tensor) -> StepTangents:
        """Differentiate `forward` and `reverse` along (ta, tc_p), with dh and dc held fixed."""


class _LSTM(Cell):
    def forward(self, a: Slots, c_p: Tensor) -> tuple[Slots, Tensor, Tensor]:
        i, f, g, o = a[0].sigmoid(), a[1].sigmoid(), a[2].tanh(), a[3].sigmoid()
        c = f * c_p + i * g
        return (i, f, g, o), o * c.tanh(), c

    def reverse(self, step: Step, dh: Tensor, dc: Tensor) -> tuple[Slots, Tensor]:
        (i, f, g, o), c_p, u = step.gates, step.c_p, step.c.tanh()
        dc = dc + dh * o * (1 - u * u)
        da = (
            dc * g * i * (1 - i),
            dc * c_p * f * (1 - f),
            dc * i * (1 - g * g),
            dh * u * o * (1 - o),
        )
        return da, dc * f

    def tangent(self, step: Step, dh: Tensor, dc: Tensor, ta: Slots, tc_p: Tensor) -> StepTangents:
        (i, f, g, o), c_p, u = step.gates, step.c_p, step.c.tanh()
        si, sf, sg, so, su = i * (1 - i), f * (1 - f), 1 - g * g, o * (1 - o), 1 - u * u  # slopes
        ti, tf, tg, to = si * ta[0], sf * ta[1], sg * ta[2], so * ta[3]
        tc = f * tc_p + tf * c_p + ti * g + i * tg
        dc = dc + dh * o * su
        jc = dh * su * (to - 2 * o * u * tc)
        ja = (
            dc * ((1 - 2 * i) * ti * g + si * tg) + jc * g * si,
            dc * ((1 - 2 * f) * tf * c_p + sf * tc_p) + jc * c_p * sf,
            dc * (sg * ti - 2 * i * g * tg) + jc * i * sg,
            dh * ((1 - 2 * o) * to * u + so * su * tc),
        )
        return StepTangents(to * u + o * su * tc, tc, ja, dc * tf + jc * f)


class _GRU(Cell):
    """Slots r, z, n, m: the reset gate scales m, the hidden part of n, so the two stay apart."""

    def combine(self, ax: Tensor, ah: Tensor) -> Tensor:
        (xr, xz, xn), (hr, hz, hn) = ax.chunk(3, -1), ah.chunk(3, -1)
        return torch.cat((xr + hr, xz + hz, xn, hn), -1)

    def input_part(self, da: Tensor) -> Tensor:
        return da.narrow(-1, 0, da.shape[-1] // 4 * 3)

    def hidden_part(self, da: Tensor) -> Tensor:
        r, z, _, m = da.chunk(4, -1)
        return torch.cat((r, z, m), -1)

    def forward(self, a: Slots, c_p: Tensor) -> tuple[Slots, Tensor, Tensor]:
        r, z, m = a[0].sigmoid(), a[1].sigmoid(), a[3]
        n = (a[2] + r * m).tanh()
        h = n + z * (c_p - n)
        return (r, z, n, m), h, h

    def reverse(self, step: Step, dh: Tensor, dc: Tensor) -> tuple[Slots, Tensor]:
        (r, z, n, m), d = step.gates, dh + dc
        dn = d * (1 - z) * (1 - n * n)
        return (dn * m * r * (1 - r), d * (step.c_p - n) * z * (1 - z), dn, dn * r), d * z

    def tangent(self, step: Step, dh: Tensor, dc: Tensor, ta: Slots, tc_p: Tensor) -> StepTangents:
        (r, z, n, m), d = step.gates, dh + dc
        sr, sz, sn, gap = r * (1 - r), z * (1 - z), 1 - n * n, step.c_p - n
        tr, tz, tm = sr * ta[0], sz * ta[1], ta[3]
        tn = sn * (ta[2] + tr * m + r * tm)
        th = tn + z * (tc_p - tn) + tz * gap
        dn = d * (1 - z) * sn
        jn = -d * (tz * sn + 2 * (1 - z) * n * tn)
        ja = (
            jn * m * sr + dn * (tm * sr + m * (1 - 2 * r) * tr),
            d * ((tc_p - tn) * sz + gap * (1 - 2 * z) * tz),
            jn,
            jn * r + dn * tr,
        )
        return StepTangents(th, th, ja, d * tz)


class _Tanh(Cell):
    def forward(self, a: Slots, c_p: Tensor) -> tuple[Slots, Tensor, Tensor]:
        h = a[0].tanh()
        return (h,), h, h

    def reverse(self, step: Step, dh: Tensor, dc: Tensor) -> tuple[Slots, Tensor]:
        return ((dh + dc) * (1 - step.c * step.c),), torch.zeros_like(dc)

    def tangent(self, step: Step, dh: Tensor, dc: Tensor, ta: Slots, tc_p: Tensor) -> StepTangents:
        th = (1 - step.c * step.c) * ta[0]
        return StepTangents(th, th, (-2 * (dh + dc) * step.c * th,), torch.zeros_like(th))


class _ReLU(Cell):
    def forward(self, a: Slots, c_p: Tensor) -> tuple[Slots, Tensor, Tensor]:
        h = a[0].relu()
        return (h,), h, h

    def reverse(self, step: Step, dh: Tensor, dc: Tensor) -> tuple[Slots, Tensor]:
        return (torch.where(step.c <= 0, 0, dh + dc),), torch.zeros_like(dc)

    def tangent(self, step: Step, dh: Tensor, dc: Tensor, ta: Slots, tc_p: Tensor) -> StepTangents:
        th = torch.where(step.c <= 0, 0, ta[0])
        return StepTangents(th, th, (torch.zeros_like(th),), torch.zeros_like(th))


REFERENCE_CELLS: Mapping[str, Cell] = {
    "lstm": _LSTM(),
    "gru": _GRU(),
    "rnn_tanh": _Tanh(),
    "rnn_relu": _ReLU(),
}
