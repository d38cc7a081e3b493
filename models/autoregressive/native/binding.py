"""Builds the kernel, and calls it. No pointer reaches it unchecked."""

import ctypes
import functools
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan._seeding import Purpose, seeded_globally
from seqwgan.data.schema import Codec, Column, calendar
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator
from seqwgan.models.autoregressive.native.clock import ticks_in_a_day, written
from seqwgan.models.autoregressive.native.program import Program
from seqwgan.models.autoregressive.roll_out import RollOut, RollOutInputs, State
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.rnn import GRU, LSTM, BackendUnavailableError, load_library, torch_parallel_for

_CLOCK_FIELDS = 10
_ARGUMENTS = struct.Struct(f"{15 + _CLOCK_FIELDS}q")  # mirrors `RollOut` in kernel.cpp
_MARGIN, _MAX_DAYS = 15, 1 << 20  # days
_TRIAL_AGREEMENT = 0.9  # the share of values; rounding may tip a choice, and what follows it


class NativeRollOut:
    """It has the weights that the generator had when it was made."""

    def __init__(self, generator: AutoregressiveGenerator, library: ctypes.CDLL) -> None:
        self._program, self._library = Program(generator, library.seqwgan_panel()), library
        self._order, self._sizes = generator.order, generator.next.sizes
        self._classes = max(generator.conditions.classes, 1)
        self._join = generator.join

    def __call__(self, state: State, inputs: RollOutInputs) -> Tensor:
        self._check(state, inputs)
        if (clock := inputs.clock) is None or not inputs.noise.numel():
            return self._run(state, inputs, [0] * _CLOCK_FIELDS)
        # The kernel is told of the wall clock's changes ahead. If it gets further, it starts again.
        source, day = clock.rng.bit_generator, ticks_in_a_day(clock)
        saved, first = source.state, clock.ticks.min() - _MARGIN * day
        days = 2 * (clock.ticks.max() - first) / day + 365
        before = self._join([state.row])[:, 0, clock.gap].contiguous()
        ends, calls = np.ascontiguousarray(clock.ends, np.int64), source.ctypes
        while True:
            timeline = written(clock, first, int(min(days, _MAX_DAYS)))
            fields = [timeline.ctypes.data, clock.ticks.ctypes.data, clock.ticks.shape[1]]
            fields += [clock.step, clock.fixed, clock.gap, ends.ctypes.data, before.data_ptr()]
            fields += [ctypes.cast(calls.next_double, ctypes.c_void_p).value, calls.state_address]
            out = self._run(state, inputs, fields)
            if days >= _MAX_DAYS or not clock.ticks.max() > first + (days - _MARGIN) * day:
                return out
            source.state, days = saved, 8 * days

    def _run(self, state: State, inputs: RollOutInputs, clock: list[Any]) -> Tensor:
        (count, steps, _), program = inputs.noise.shape, self._program
        out = torch.zeros(count, steps, program.columns, dtype=program.data.dtype)
        given = out.new_empty(steps, count, program.given_size).copy_(inputs.given.permute(1, 2, 0))
        noise = inputs.noise[..., : 2 * program.columns].to(out).contiguous()
        forced = (
            None if inputs.forced is None else inputs.forced[:, self._order].to(out).contiguous()
        )
        lengths = torch.full((count,), steps) if inputs.lengths is None else inputs.lengths
        order, live = lengths.argsort(descending=True, stable=True), lengths.clamp(0, steps).long()
        states = program.states_of(state)
        tensors = program.code, program.data, order, live, states, given, noise, forced, out
        code, data, *rest = (0 if x is None else x.data_ptr() for x in tensors)
        sizes = steps, count, inputs.is_new, inputs.must_end, torch.get_num_threads()
        arguments = _ARGUMENTS.pack(code, data, *sizes, torch_parallel_for(), *rest, *clock)
        if count and self._library.seqwgan_roll_out(arguments):
            raise MemoryError("the roll-out ran out of memory or threads")
        return out

    def _check(self, state: State, inputs: RollOutInputs) -> None:
        """The kernel uses codes and labels as indices."""
        (count, steps, width), program = inputs.noise.shape, self._program
        fits = (
            inputs.given.shape == (program.given_size, steps, count)
            and width >= 2 * program.columns
        )
        fits &= state.features.shape[1] == count and (
            inputs.lengths is None or inputs.lengths.shape == (count,)
        )
        if clock := inputs.clock:
            ticks, drivers = clock.ticks, calendar.width_of(clock.timeline.cycles)
            fits &= ticks.flags.carray and ticks.dtype == np.float64
            fits &= len(ticks) == len(clock.ends) == count and 0 <= clock.gap < program.columns
            fits &= 0 < clock.step <= ticks.shape[1] - steps and drivers <= program.given_size
        codes = state.row.codes[:, 0].T
        if inputs.forced is not None:
            fits &= inputs.forced.shape == (steps, program.columns)
            forced = inputs.forced[:, self._order[: len(self._sizes)]]
            codes = torch.cat((codes, forced.nan_to_num(0).clamp(-1, 1e6).floor().long()))
        for indices, ends in ((codes, torch.tensor(self._sizes)), (state.row.label, self._classes)):
            fits &= bool(((indices >= 0) & (indices < ends)).all())
        if not fits:
            raise ValueError("The roll-out's inputs do not fit its generator")


def fastest_roll_out(generator: AutoregressiveGenerator) -> RollOut:
    """The kernel, where the generator's layers would use theirs."""
    weight, rnn = generator.next.to_levels, generator.rnn
    if not (isinstance(rnn, (LSTM, GRU)) and rnn.backend in ("auto", "cpp") and weight.is_cpu):
        return generator.roll_out
    if not isinstance(library := _library(weight.dtype), str):
        return NativeRollOut(generator, library)
    if rnn.backend == "cpp":
        raise BackendUnavailableError(f"The cpp backend cannot run: {library}")
    warnings.warn(
        f"seqwgan samples more slowly, since cpp cannot run: {library}",
        RuntimeWarning,
        stacklevel=1,
    )
    return generator.roll_out


@functools.cache
def _library(dtype: torch.dtype) -> ctypes.CDLL | str:
    """Or why it cannot be had: a failed build is not tried again."""
    try:
        return load_library(
            "roll_out",
            Path(__file__).with_name("kernel.cpp"),
            dtype,
            functools.partial(_fault, dtype),
        )
    except BackendUnavailableError as error:
        return str(error)


@torch.no_grad()
def _fault(dtype: torch.dtype, library: ctypes.CDLL) -> str | None:
    if not hasattr(library, "seqwgan_roll_out"):
        return "it was not built whole"
    with seeded_globally(0, Purpose.WEIGHTS), torch.device("cpu"):
        columns = Column("", step=0.1, blanks=True), Column("", levels=list("abc")), Column("")
        codecs = list(map(Codec, columns))
        generator = AutoregressiveGenerator(
            Body("lstm", "torch", 37, 1, 8, 0), Conditions(0, 0, None, 0), codecs
        ).to(dtype)
        noise = torch.randn(20, 4, 6, dtype=dtype)
        native = generator(noise, None, None, roll_out=NativeRollOut(generator, library))
        agree = torch.isclose(native, generator(noise, None, None), atol=1e-3, equal_nan=True)
    return None if agree.double().mean() > _TRIAL_AGREEMENT else "its roll-out differs from torch's"
