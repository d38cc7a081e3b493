"""The three loops on the Triton kernels. No pointer reaches a kernel unchecked."""

import contextlib
from typing import Any

import torch
import triton
from torch import Tensor

from seqwgan.models.rnn._backends.hoisted import Drive, HoistedSweeps
from seqwgan.models.rnn._backends.interface import CELLS, OutputDeltas, Outputs, checked
from seqwgan.models.rnn._backends.layered import Layer, Trace
from seqwgan.models.rnn._backends.triton import kernels
from seqwgan.models.rnn._backends.triton.cells import TRITON_CELLS

INTERPRETED = not isinstance(kernels.forward, triton.JITFunction)
_ALIGNMENT = 16  # Triton compiles another binary for a pointer that is not a multiple of this


def load_driver() -> None:
    """Triton compiles its link to the GPU's driver on first use. This raises if it cannot."""
    if not INTERPRETED:
        triton.runtime.driver.active.get_current_target()


class TritonSweeps(HoistedSweeps):
    """One instance is one configuration: it launches the same three binaries for any input."""

    name = "triton"

    def __init__(
        self, cell: str, hidden: int, dtype: torch.dtype, precision: str, rows: int
    ) -> None:
        self.cell, self.hidden, self.dtype, self.precision = cell, hidden, dtype, precision
        self.rows, self._gates = rows, CELLS[cell].gates
        # With few rows, only a wide tile gives every thread a value of its own. In float64, a wide
        # tile's weights would not fit the shared memory of a small GPU.
        max_units = 128 if rows <= 2 and dtype is torch.float32 else 64
        units = min(max(triton.next_power_of_2(hidden), 16), max_units)
        self._constants = {
            **TRITON_CELLS[cell],
            **{"GATES": self._gates, "PRECISION": precision},
            **{"ROWS": rows, "UNITS": units, "DEPTH": 16},
        }
        self._options = {"num_warps": min(max(rows * units // 32, 1), 8), "num_stages": 3}
        if torch.version.hip is None:  # or ptxas spills, to make room for programs that never come
            self._options["maxnreg"] = 255

    def forward_loop(self, layer: Layer, ax: Tensor, keep: bool) -> tuple[Outputs, Tensor | None]:
        launch, inputs = _Launch(self, layer), layer.inputs
        launch.read(launch.sequence(self._gates), ax=ax)
        launch.read((self.hidden, self._gates * self.hidden), w_t=inputs.w_hh.t())
        launch.read((self._gates * self.hidden,), b_hh=inputs.b_hh)
        launch.read(launch.state, h0=inputs.h0, c0=inputs.c0)
        outputs = launch.make_outputs("y", "h_n", "c_n")
        saved = launch.make("saved", launch.sequence(5 if keep else 1))
        self._run(kernels.forward, launch, keep=int(keep))
        return outputs, saved if keep else None

    def reverse_loop(
        self, layer: Layer, trace: Trace, d: OutputDeltas, injection: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        launch = _Launch(self, layer)
        launch.read((self._gates * self.hidden, self.hidden), w_hh=layer.inputs.w_hh)
        launch.read(launch.state, c0=layer.inputs.c0, dh_n=d.h, dc_n=d.c)
        launch.read(launch.sequence(1), dy=d.y)
        launch.read(launch.sequence(5), saved=trace.saved, injection=injection)
        records = launch.make("da", launch.sequence(5))
        adjoints = launch.make("adjoints", launch.sequence(2) if keep else (1,))
        self._run(kernels.reverse, launch, keep=int(keep))
        da, dc_p = records.split(4 * self.hidden, -1)
        return da, dc_p[0].clone(), adjoints if keep else None

    def tangent_loop(
        self, layer: Layer, trace: Trace, adjoints: Tensor, drive: Drive
    ) -> tuple[Outputs, Tensor, Tensor]:
        launch = _Launch(self, layer)
        launch.read(launch.sequence(self._gates), tax=drive.tax, tah=drive.tah)
        launch.read((self.hidden, self._gates * self.hidden), w_t=layer.inputs.w_hh.t())
        launch.read(launch.state, th0=drive.th0, tc0=drive.tc0, c0=layer.inputs.c0)
        launch.read(launch.sequence(5), saved=trace.saved)
        launch.read(launch.sequence(2), adjoints=adjoints)
        outputs = launch.make_outputs("ty", "th_n", "tc_n")
        injection, records = (launch.make(name, launch.sequence(5)) for name in ("injection", "da"))
        self._run(kernels.tangent, launch)
        return outputs, injection, records[..., : 4 * self.hidden]

    def _run(self, kernel: Any, launch: "_Launch", **flags: int) -> None:
        batch, device = launch.state[0], launch.device
        if batch == 0:
            return
        known = launch.arguments | flags | self._constants
        arguments = {name: known[name] for name in kernel.arg_names}
        with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
            kernel[(triton.cdiv(batch, self.rows),)](**arguments, **self._options)


class _Launch:
    """Gathers a kernel's arguments by name."""

    def __init__(self, sweeps: TritonSweeps, layer: Layer) -> None:
        if layer.cell != sweeps.cell:
            raise ValueError(f"the {sweeps.cell} kernel cannot run a {layer.cell} layer")
        self._steps, batch, _ = layer.inputs.x.shape
        self._dtype, self.device = sweeps.dtype, layer.inputs.x.device
        self.state = (batch, sweeps.hidden)
        self.arguments: dict[str, Any] = {
            "steps": self._steps,
            "batch": batch,
            "hidden": sweeps.hidden,
        }
        # The lengths' values stay unread, as that would wait for the GPU. They only form masks.
        self._read("lengths", layer.lengths, (batch,), torch.int64)

    def sequence(self, blocks: int) -> tuple[int, ...]:
        return (self._steps, self.state[0], blocks * self.state[1])

    def read(self, shape: tuple[int, ...], **tensors: Tensor | None) -> None:
        for name, tensor in tensors.items():
            self._read(name, tensor, shape, self._dtype)

    def make(self, name: str, shape: tuple[int, ...]) -> Tensor:
        self.arguments[name] = tensor = torch.empty(shape, dtype=self._dtype, device=self.device)
        return tensor

    def make_outputs(self, y: str, h: str, c: str) -> Outputs:
        return Outputs(
            self.make(y, self.sequence(1)), self.make(h, self.state), self.make(c, self.state)
        )

    def _read(
        self, name: str, tensor: Tensor | None, shape: tuple[int, ...], dtype: torch.dtype
    ) -> None:
        self.arguments[f"has_{name}"] = int(tensor is not None)
        if tensor is None:
            self.arguments[name] = torch.empty(1, dtype=dtype, device=self.device)
            return
        tensor = checked("triton", name, tensor, shape, dtype, self.device).detach()
        if not tensor.is_contiguous() or tensor.data_ptr() % _ALIGNMENT or tensor.is_neg():
            tensor = tensor.clone(memory_format=torch.contiguous_format)
        self.arguments[name] = tensor
