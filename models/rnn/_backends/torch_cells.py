"""Each cell's three loops over time, in few torch operations.

Every operation in a loop costs a dispatch, and on a GPU a launch. So whatever does not depend on
the recurrence is computed for all steps at once, and the loops update their buffers in place.
reference_cells.py holds the same arithmetic one step at a time, under the same names.

`slopes` are the derivatives of a step's result in its pre-activations. Multiplied by the adjoints,
they are da, so one buffer holds first the one and then the other.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, addcmul, mul

from seqwgan.models.rnn._backends.cpp import memory

# Given v and an activation's output s, these are v s (1 - s) and v (1 - s²), in one operation.
_through_sigmoid = torch.ops.aten.sigmoid_backward
_through_tanh = torch.ops.aten.tanh_backward


class Values(NamedTuple):
    """What the forward loop read and wrote. Sequences are (T, B, ...)."""

    w_hh: Tensor
    c0: Tensor
    y: Tensor
    saved: Tensor

    def blocks(self) -> tuple[Tensor, ...]:
        """The gates, then the carry."""
        return self.saved.split(self.c0.shape[-1], -1)


class Loops(Protocol):
    @property
    def states(self) -> int:
        """2 where the carry is not h, and otherwise 1."""

    def forward(self, saved: Tensor, w_hh: Tensor, h: Tensor, c: Tensor) -> Tensor:
        """Complete `saved`, whose slots hold the projected input and the biases. Return y."""

    def reverse(self, values: Values, adjoints: Tensor, ja: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return da and the gradient of c0.

        `adjoints` is (states, T, B, H). It holds what reaches each step's state from outside the
        recurrence, and what comes through the recurrence is added to it.
        """

    def tangent(
        self,
        values: Values,
        adjoints: Tensor,
        tax: Tensor,
        tah: Tensor | None,
        th: Tensor,
        tc: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return th and tc of every step, the injection and da. `tax` is overwritten."""


def new_buffer(like: Tensor, *shape: int) -> Tensor:
    """On a CPU it comes from the pool, which saves faulting in fresh pages at every call."""
    return memory.empty(shape, like.dtype) if like.is_cpu else like.new_empty(shape)


def _steps(*sequences: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(sequence.unbind() for sequence in sequences), strict=True)


def _bend(gate: Tensor, ta: Tensor, out: Tensor | None = None) -> Tensor:
    """The relative change in a sigmoid's slope along ta, which is (1 - 2 gate) ta."""
    return addcmul(ta, gate, ta, value=-2, out=out)


def _slots(sequence: Tensor, count: int) -> Tensor:
    """(T, B, count H) as (T, count, B, H), so that a step's state broadcasts over the slots."""
    return sequence.unflatten(-1, (count, sequence.shape[-1] // count)).transpose(1, 2)


class _LSTM:
    states = 2

    def forward(self, saved: Tensor, w_hh: Tensor, h: Tensor, c: Tensor) -> Tensor:
        hidden, w_t = h.shape[-1], w_hh.t()
        y, pre = h.new_empty(len(saved), *h.shape), saved[..., : 4 * hidden]
        along = _steps(pre, saved[..., : 2 * hidden], *saved.split(hidden, -1), y)
        for a, i_and_f, i, f, g, o, c_new, h_new in along:
            a.addmm_(h, w_t)
            i_and_f.sigmoid_()
            o.sigmoid_()
            g.copy_(h_new.copy_(g).tanh_())  # tanh is much faster on contiguous values
            c = c_new.copy_(mul(f, c, out=h_new).addcmul_(i, g))
            h = h_new.tanh_().mul_(o)
        return y

    def _slopes(self, values: Values) -> tuple[Tensor, Tensor]:
        """Those of c in i, f and g and of h in o; and s, where tanh's slope at c is 4 s (1 - s)."""
        (i, f, g, o, c), y = values.blocks(), values.y
        slopes = new_buffer(y, *y.shape[:2], 4 * y.shape[2])
        in_i, in_f, in_g, in_o = slopes.chunk(4, -1)
        _through_sigmoid(g, i, grad_input=in_i)
        _through_sigmoid(values.c0, f[0], grad_input=in_f[0])
        _through_sigmoid(c[:-1], f[1:], grad_input=in_f[1:])
        _through_tanh(i, g, grad_input=in_g)
        addcmul(y, y, o, value=-1, out=in_o)
        return slopes, (2 * c).sigmoid_()

    def reverse(self, values: Values, adjoints: Tensor, ja: Tensor | None) -> tuple[Tensor, Tensor]:
        (_, f, _, o, _), (da, s) = values.blocks(), self._slopes(values)
        slots, in_c = _slots(da, 4), _through_sigmoid(o, s, grad_input=s)
        steps = list(_steps(*adjoints, in_c, f, da, slots[:, :3], slots[:, 3]))
        injected = None if ja is None else ja.unbind()
        for step in reversed(range(len(steps))):
            dh, dc, slope, forget, da_step, da_ifg, da_o = steps[step]
            da_ifg.mul_(dc.addcmul_(dh, slope, value=4))
            da_o.mul_(dh)
            if injected is not None:
                da_step.add_(injected[step])
            if step:
                dh_p, dc_p = steps[step - 1][:2]
                dh_p.addmm_(da_step, values.w_hh)
                dc_p.addcmul_(dc, forget)
        return da, adjoints[1, 0] * f[0]

    def tangent(
        self,
        values: Values,
        adjoints: Tensor,
        tax: Tensor,
        tah: Tensor | None,
        th: Tensor,
        tc: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        (i, f, g, o, _), (da, s), w_t = values.blocks(), self._slopes(values), values.w_hh.t()
        ta, (dh, dc) = tax if tah is None else tax.add_(tah), adjoints
        ty, carries = s.new_empty(s.shape), s.new_empty(len(s) + 1, *tc.shape)
        carries[0] = tc
        along = _steps(
            ta, ty, carries[1:], f, _through_sigmoid(o, s), *da.chunk(4, -1), *ta.chunk(4, -1)
        )
        for a, th_new, tc_new, forget, in_c, in_i, in_f, in_g, in_o, a_i, a_f, a_g, a_o in along:
            a.addmm_(th, w_t)
            tc = mul(forget, tc, out=tc_new).addcmul_(in_i, a_i).addcmul_(in_f, a_f)
            tc.addcmul_(in_g, a_g)
            th = mul(in_o, a_o, out=th_new).addcmul_(in_c, tc, value=4)

        tc, tc_p, injection = carries[1:], carries[:-1], new_buffer(ty, *values.saved.shape)
        (a_i, a_f, a_g, a_o) = ta.chunk(4, -1)
        (ja_i, ja_f, ja_g, ja_o, jc_p) = injection.chunk(5, -1)
        in_i, in_f, in_g, in_o = da.chunk(4, -1)
        du = _through_sigmoid(dh, s, grad_input=s).mul_(4)
        both = _through_sigmoid(du, o)  # the second derivative in o and c
        _bend(o, a_o, ja_o).mul_(in_o.mul_(dh)).addcmul_(both, tc)
        jc = du.mul_(values.y).mul_(tc).mul_(-2).addcmul_(both, a_o)
        _through_sigmoid(dc, f, grad_input=both)  # in f and c_p
        addcmul(jc, dc, _bend(f, a_f, ja_f), out=ja_f).mul_(in_f).addcmul_(both, tc_p)
        mul(jc, f, out=jc_p).addcmul_(both, a_f)
        _through_tanh(_through_sigmoid(dc, i, grad_input=both), g, grad_input=both)  # in i and g
        addcmul(jc, dc, _bend(i, a_i, ja_i), out=ja_i).mul_(in_i).addcmul_(both, a_g)
        addcmul(jc, dc, mul(g, a_g, out=ja_g), value=-2, out=ja_g).mul_(in_g).addcmul_(both, a_i)
        _slots(da, 4)[:, :3].mul_(dc.unsqueeze(1))
        return ty, tc, injection, da


class _GRU:
    """Slots r, z, n, m: the reset gate scales m, the hidden part of n, so the two stay apart."""

    states = 1

    def forward(self, saved: Tensor, w_hh: Tensor, h: Tensor, c: Tensor) -> Tensor:
        hidden, y = h.shape[-1], h.new_empty(len(saved), *h.shape)
        (w_rz, w_m), rz = w_hh.t().split(2 * hidden, -1), saved[..., : 2 * hidden]
        *gates, carry = saved.split(hidden, -1)
        for r_and_z, r, z, n, m, h_new in _steps(rz, *gates, y):
            r_and_z.addmm_(h, w_rz).sigmoid_()
            n.copy_(addcmul(n, r, m.addmm_(h, w_m), out=h_new).tanh_())
            h = c = h_new.lerp_(c, z)
        carry.copy_(y)
        return y

    def _slopes(self, values: Values) -> Tensor:
        r, z, n, m, c = values.blocks()
        slopes = new_buffer(c, *c.shape[:2], 4 * c.shape[2])
        in_r, in_z, in_n, in_m = slopes.chunk(4, -1)
        torch.sub(values.c0, n[0], out=in_z[0])
        torch.sub(c[:-1], n[1:], out=in_z[1:])
        _through_sigmoid(in_z, z, grad_input=in_z)
        _through_tanh(1 - z, n, grad_input=in_n)
        _through_sigmoid(mul(in_n, m, out=in_r), r, grad_input=in_r)
        mul(in_n, r, out=in_m)
        return slopes

    def reverse(self, values: Values, adjoints: Tensor, ja: Tensor | None) -> tuple[Tensor, Tensor]:
        z, da, hidden = values.blocks()[1], self._slopes(values), values.c0.shape[-1]
        w_rz, w_m = values.w_hh.split(2 * hidden)
        hidden_parts = da[..., : 2 * hidden], da[..., 3 * hidden :]
        steps = list(_steps(adjoints[0], z, _slots(da, 4), *hidden_parts))
        injected = None if ja is None else _slots(ja, 4).unbind()
        for step in reversed(range(len(steps))):
            d, update, da_step, da_rz, da_m = steps[step]
            da_step.mul_(d)
            if injected is not None:
                da_step.add_(injected[step])
            if step:
                steps[step - 1][0].addcmul_(d, update).addmm_(da_rz, w_rz).addmm_(da_m, w_m)
        return da, adjoints[0, 0] * z[0]

    def tangent(
        self,
        values: Values,
        adjoints: Tensor,
        tax: Tensor,
        tah: Tensor | None,
        th: Tensor,
        tc: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        (r, z, n, m, _), da, (d,) = values.blocks(), self._slopes(values), adjoints
        hidden, ty, tc0 = d.shape[-1], torch.empty_like(d), tc
        (w_rz, w_m), ta_rz = values.w_hh.t().split(2 * hidden, -1), tax[..., : 2 * hidden]
        if tah is None:
            tm = torch.zeros_like(d)
        else:
            ta_rz += tah[..., : 2 * hidden]
            tm = tah[..., 2 * hidden :].clone()
        along = _steps(ta_rz, ty, z, *da.chunk(4, -1), *tax.chunk(3, -1), tm)
        for a_rz, th_new, update, in_r, in_z, in_n, in_m, a_r, a_z, a_n, a_m in along:
            a_rz.addmm_(th, w_rz)
            a_m.addmm_(th, w_m)
            mul(update, tc, out=th_new).addcmul_(in_r, a_r).addcmul_(in_z, a_z)
            th = tc = th_new.addcmul_(in_n, a_n).addcmul_(in_m, a_m)

        _slots(da, 4).mul_(d.unsqueeze(1))
        injection, (a_r, a_z, a_n) = new_buffer(ty, *values.saved.shape), tax.chunk(3, -1)
        (da_r, da_z, dn, _), (ja_r, ja_z, jn, ja_m, jc_p) = da.chunk(4, -1), injection.chunk(5, -1)
        tr, by_z = _through_sigmoid(a_r, r), _through_sigmoid(d, z)
        inner = a_n.addcmul_(tr, m).addcmul_(r, tm)  # the tangent of tanh's argument
        _through_tanh(mul(by_z, a_z, out=jc_p), n, grad_input=jn)
        jn.neg_().addcmul_(mul(dn, n, out=ja_m), inner, value=-2)
        mul(jn, r, out=ja_m).addcmul_(dn, tr)
        _through_sigmoid(tm.mul_(dn).addcmul_(jn, m), r, grad_input=ja_r)
        ja_r.addcmul_(da_r, _bend(r, a_r, tr))
        tn = _through_tanh(inner, n, grad_input=tr)
        torch.sub(tc0, tn[0], out=ja_z[0])
        torch.sub(ty[:-1], tn[1:], out=ja_z[1:])
        ja_z.mul_(by_z).addcmul_(da_z, _bend(z, a_z, tr))
        return ty, ty, injection, da


class _Plain(NamedTuple):
    """An RNN's cell, which is an activation alone."""

    activate: Callable[[Tensor], Tensor]  # in place
    through: Callable[[Tensor, Tensor, Tensor], Tensor]  # v times the slope at h, into a third
    curvature: float  # the slope's derivative in h, over h
    states: int = 1

    def forward(self, saved: Tensor, w_hh: Tensor, h: Tensor, c: Tensor) -> Tensor:
        y, w_t = saved[..., : h.shape[-1]].clone(), w_hh.t()
        for h_new in y:
            h = self.activate(h_new.addmm_(h, w_t))
        _slots(saved, 2).copy_(y.unsqueeze(1))
        return y

    def reverse(self, values: Values, adjoints: Tensor, ja: Tensor | None) -> tuple[Tensor, Tensor]:
        da = torch.empty_like(adjoints[0])
        steps = list(_steps(adjoints[0], values.y, da))
        injected = None if ja is None else ja.unbind()
        for step in reversed(range(len(steps))):
            da_step = self.through(*steps[step])
            if injected is not None:
                da_step.add_(injected[step])
            if step:
                steps[step - 1][0].addmm_(da_step, values.w_hh)
        return da, torch.zeros_like(values.c0)

    def tangent(
        self,
        values: Values,
        adjoints: Tensor,
        tax: Tensor,
        tah: Tensor | None,
        th: Tensor,
        tc: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        ty, w_t, (d,) = tax if tah is None else tax.add_(tah), values.w_hh.t(), adjoints
        for ta, h in _steps(ty, values.y):
            th = self.through(ta.addmm_(th, w_t), h, ta)
        injection = torch.zeros_like(values.saved)
        if self.curvature:
            injection[..., : d.shape[-1]].addcmul_(d * values.y, ty, value=self.curvature)
        return ty, ty, injection, self.through(d, values.y, torch.empty_like(d))


TORCH_CELLS: Mapping[str, Loops] = {
    "lstm": _LSTM(),
    "gru": _GRU(),
    "rnn_tanh": _Plain(torch.tanh_, lambda v, h, out: _through_tanh(v, h, grad_input=out), -2),
    "rnn_relu": _Plain(
        torch.relu_, lambda v, h, out: torch.ops.aten.threshold_backward(v, h, 0, grad_input=out), 0
    ),
}
