"""The interpreter runs a program as one thread, so it cannot show a race. These tests watch its
addresses instead, and take any two accesses between barriers to come from different threads."""

import numpy as np
import pytest
import torch

from seqwgan.models.rnn._backends import select
from seqwgan.models.rnn._backends.triton import choice
from tests.models.rnn.oracle import derivatives, pair, randn, random_states

interpreter = pytest.importorskip("triton.runtime.interpreter")
# The warnings come from numpy, in the interpreter.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.* encountered in")]
BUILDER, CPU = interpreter.interpreter_builder, torch.device("cpu")


class Watcher:
    """Notes each access of one launch as (program, barriers passed, addresses)."""

    def __init__(self, monkeypatch, touch=True):
        self.loads, self.stores, self.barriers = [], [], 0
        load, store = BUILDER.create_masked_load, BUILDER.create_masked_store

        def note(accesses, pointers, mask):
            accesses.append((BUILDER.grid_idx[0], self.barriers, pointers.data[mask.data != 0]))
            return mask if touch else type(mask)(np.zeros_like(mask.data), mask.dtype)

        def barrier():
            self.barriers += 1

        patches = {
            "create_masked_load": lambda p, m, *rest: load(p, note(self.loads, p, m), *rest),
            "create_masked_store": lambda p, v, m, *rest: store(
                p, v, note(self.stores, p, m), *rest
            ),
            "create_barrier": barrier,
        }
        for name, patch in patches.items():
            monkeypatch.setattr(BUILDER, name, patch)

    def faults(self, tensors):
        """Of the launch that has just ended, which was given these tensors."""
        spans = [(t.data_ptr(), t.data_ptr() + t.nbytes) for t in tensors]
        faults, written = set(), {}
        for _, _, found in self.loads + self.stores:
            if found.size and not any(a <= found.min() and found.max() < b for a, b in spans):
                faults.add("out of bounds")
        for program, barriers, found in self.stores:
            for address in found.tolist():
                if address in written:
                    faults.add("written twice")
                written[address] = (program, barriers)
        for program, barriers, found in self.loads:
            for writer, then in {written[a] for a in found.tolist() if a in written}:
                if writer != program or then >= barriers:
                    faults.add("race")
        self.loads, self.stores = [], []
        return faults


def faults_by_kernel(kind, hidden, monkeypatch, barriers=True, batch=17):
    watcher, found = Watcher(monkeypatch), {}
    if not barriers:
        monkeypatch.setattr(BUILDER, "create_barrier", lambda: None)
    sweeps = type(select("triton", kind, hidden, CPU, torch.float64))
    run = sweeps._run

    def watched(self, kernel, launch, **flags):
        run(self, kernel, launch, **flags)
        faults = watcher.faults(filter(torch.is_tensor, launch.arguments.values()))
        found.setdefault(kernel.fn.__name__, set()).update(faults)

    monkeypatch.setattr(sweeps, "_run", watched)
    layer, x = pair(kind, "triton", 2, hidden)[0], randn(2, batch, 2)
    derivatives(layer, x, random_states(layer, batch), lengths=[2, 1] * (batch // 2) + [2])
    with torch.no_grad():
        layer(x)
    return found


@pytest.mark.parametrize(("kind", "hidden"), [("lstm", 65), ("gru", 3)])
def test_no_access_races_or_strays(kind, hidden, monkeypatch):
    found = faults_by_kernel(kind, hidden, monkeypatch)
    assert found == {"forward": set(), "reverse": set(), "tangent": set()}


def test_no_access_races_or_strays_with_one_row_for_each_program(monkeypatch):
    monkeypatch.setattr(choice, "_multiprocessors", lambda device: 132)
    found = faults_by_kernel("lstm", 3, monkeypatch, batch=3)
    assert found == {"forward": set(), "reverse": set(), "tangent": set()}


def test_without_its_barrier_each_kernel_is_caught(monkeypatch):
    found = faults_by_kernel("lstm", 3, monkeypatch, barriers=False)
    assert found == {"forward": {"race"}, "reverse": {"race"}, "tangent": {"race"}}


@pytest.mark.parametrize("name", ["forward", "reverse", "tangent"])
def test_offsets_beyond_32_bits(name, monkeypatch):
    """The first program of a huge batch, with its addresses noted but never touched."""
    from seqwgan.models.rnn._backends.triton import kernels  # noqa: PLC0415 (imports Triton)

    steps, batch, hidden = 3, 2**30 + 16, 16
    watcher, kernel, base = (
        Watcher(monkeypatch, touch=False),
        getattr(kernels, name),
        torch.zeros(1),
    )
    known = select("triton", "lstm", hidden, CPU, torch.float32)._constants
    known = known | {"steps": steps, "batch": batch, "hidden": hidden, "has_lengths": 0, "keep": 1}
    known |= {flag: 1 for flag in kernel.arg_names if flag.startswith("has_") and flag not in known}
    known["lengths"] = base.long()
    kernel[(1,)](**{argument: known.get(argument, base) for argument in kernel.arg_names})

    widths = np.array([1, 2, 4, 5]) * hidden  # of a row, in each kind of sequence
    starts = (np.arange(steps)[:, None] * batch * widths).flatten()
    for accesses in (watcher.loads, watcher.stores):
        offsets = np.concatenate([found for *_, found in accesses]).astype(np.int64)
        offsets = np.unique(offsets - base.data_ptr()) // 4
        into_a_step = offsets[:, None] - starts
        assert ((into_a_step >= 0) & (into_a_step < 16 * widths[-1])).any(1).all()
        assert offsets.max() >= (steps - 1) * batch * 4 * hidden
