"""Tries a backend's three sweeps on a small input, against the reference sweeps in float64."""

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.interface import (
    CELLS,
    Backend,
    OutputDeltas,
    Stack,
    StackDeltas,
    Wanted,
    no_injections,
)
from seqwgan.models.rnn._backends.reference_sweeps import ReferenceSweeps
from seqwgan.models.rnn._context import in_new_thread

_DEPTH, _STEPS, _BATCH, _FEATURES = 2, 3, 19, 3  # more rows than one GPU program takes
TOLERANCE = {torch.float32: 1e-4, torch.float64: 1e-10}


def find_fault(
    backend: Backend,
    cell: str,
    hidden: int,
    device: torch.device,
    dtype: torch.dtype,
    tolerance: float,
) -> str | None:
    """What the backend gets wrong, or why it cannot run. None if all is well."""

    def compare() -> str | None:
        try:
            actual = _results(backend, cell, hidden, device, dtype)
        except torch.OutOfMemoryError:  # says nothing about the backend
            raise
        except Exception as error:  # a compiler or a driver can fail in any way
            return f"its trial failed with {type(error).__name__}: {error}"
        expected = _results(ReferenceSweeps(), cell, hidden, torch.device("cpu"), torch.float64)
        for name, truth in expected.items():
            if not (actual[name] - truth).norm() <= tolerance * truth.norm():
                return f"on a trial input, its {name} differs from the reference"
        return None

    # A new thread is outside the caller's autocast, transforms, tracing and checkpointing.
    return in_new_thread(compare)


def _results(
    backend: Backend, cell: str, hidden: int, device: torch.device, dtype: torch.dtype
) -> dict[str, Tensor]:
    rng = torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        values = torch.randn(shape, generator=rng, dtype=torch.float32, device="cpu")
        return (values / shape[-1] ** 0.5).to(device, dtype)

    def draw_inputs() -> tuple[Tensor, list[Tensor], Tensor, Tensor]:
        shapes = [(width, hidden), (width, hidden), (width,), (width,)] * _DEPTH
        weights = [draw(*shape) for shape in [(width, _FEATURES), *shapes[1:]]]
        return draw(_STEPS, _BATCH, _FEATURES), weights, draw(*states), draw(*states)

    width, states = CELLS[cell].gates * hidden, (_DEPTH, _BATCH, hidden)
    stack = Stack(cell, *draw_inputs(), torch.arange(_BATCH, device=device) % _STEPS + 1)
    t = StackDeltas(*draw_inputs())
    d = OutputDeltas(draw(_STEPS, _BATCH, hidden), draw(*states), draw(*states))
    everything = Wanted(x=True, weights=True, states=True)

    outputs, traces = backend.forward(stack, keep=True)
    first, adjoints = backend.reverse(stack, traces, d, no_injections(stack), everything, keep=True)
    tangents, injections, direct = backend.tangent(stack, traces, adjoints, t, everything)
    second, _ = backend.reverse(stack, traces, OutputDeltas(), injections, everything, keep=False)
    groups = {
        "output": outputs._asdict(),
        "gradient of": _by_name(first),
        "tangent of": tangents._asdict(),
        "direct term for": _by_name(direct),
        "second gradient of": _by_name(second),
    }
    return {
        f"{group} {name}": value.cpu().double()
        for group, values in groups.items()
        for name, value in values.items()
        if value is not None
    }


def _by_name(deltas: StackDeltas) -> dict[str, Tensor | None]:
    weights = {f"weight {index}": weight for index, weight in enumerate(deltas.weights)}
    return {"x": deltas.x, **weights, "h0": deltas.h0, "c0": deltas.c0}
