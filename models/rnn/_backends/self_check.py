"""Tries a backend's three sweeps on a small input, against the reference sweeps in float64."""

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.interface import (
    CELLS,
    Backend,
    InputDeltas,
    Inputs,
    Layer,
    OutputDeltas,
    Trace,
    Wanted,
)
from seqwgan.models.rnn._backends.reference_sweeps import ReferenceSweeps
from seqwgan.models.rnn._context import in_new_thread

_STEPS, _BATCH, _FEATURES = 3, 19, 3  # more rows than one GPU program takes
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

    width, state = CELLS[cell].gates * hidden, (_BATCH, hidden)
    weights = [(width, _FEATURES), (width, hidden), (width,), (width,)]
    shapes = [(_STEPS, _BATCH, _FEATURES), *weights, state, state]
    lengths = torch.arange(_BATCH, device=device) % _STEPS + 1
    layer = Layer(cell, Inputs(*(draw(*shape) for shape in shapes)), lengths)
    t = InputDeltas(*(draw(*shape) for shape in shapes))
    d = OutputDeltas(draw(_STEPS, *state), draw(*state), draw(*state))
    everything = Wanted(x=True, weights=True, states=True)

    outputs, saved = backend.forward(layer, keep=True)
    assert saved is not None
    trace = Trace(outputs.y, saved)
    first, adjoints = backend.reverse(layer, trace, d, None, everything, keep=True)
    assert adjoints is not None
    tangents = backend.tangent(layer, trace, adjoints, t, everything)
    d = OutputDeltas(tangents.y)
    second, _ = backend.reverse(layer, trace, d, tangents.injection, everything, keep=False)
    groups = {
        "output": outputs._asdict(),
        "gradient of": first._asdict(),
        "tangent of": tangents.outputs._asdict(),
        "direct term for": tangents.inputs._asdict(),
        "second gradient of": second._asdict(),
    }
    return {
        f"{group} {name}": value.cpu().double()
        for group, values in groups.items()
        for name, value in values.items()
        if value is not None
    }
