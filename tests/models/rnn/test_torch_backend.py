"""What is particular to the torch backend: its number of operations, and untried devices."""

import functools

import pytest
import torch

import seqwgan
from benchmarks.contenders import Shape
from benchmarks.operations import count_operations, critic_steps
from seqwgan.models.rnn import _backends
from tests.models.rnn.oracle import assert_matches, derivatives, pair, randn


def test_only_outermost_operations_are_counted():
    x = torch.ones(2, 2)
    assert count_operations(lambda: torch.nn.functional.linear(x, x, x[0]).tanh()) == 3


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_it_issues_at_most_70_percent_of_stock_s_operations(cell):
    stock, ours = map(count_operations, critic_steps(cell, Shape(2, 24, 3, 4, 1)).values())
    assert ours <= 0.7 * stock


@pytest.fixture
def untried_device(monkeypatch):
    """Treats the CPU as it would Apple's GPU. Returns a way to spoil a backend there."""
    monkeypatch.setattr(_backends, "_TRUSTED_DEVICES", ())
    monkeypatch.setattr(_backends, "_torch", functools.cache(_backends._torch.__wrapped__))

    def spoil(sweeps):
        project = sweeps.project
        monkeypatch.setitem(vars(sweeps), "project", lambda layer: project(layer).mul_(1.1))

    return spoil


@pytest.mark.parametrize("spoiled", [False, True])
def test_an_untried_device_gets_the_first_sweeps_that_are_right(spoiled, untried_device):
    if spoiled:
        untried_device(_backends.TORCH)
    chosen = _backends.select("torch", "lstm", 5, torch.device("cpu"), torch.float64)
    assert chosen is (_backends.REFERENCE if spoiled else _backends.TORCH)
    x = randn(3, 2, 3)
    assert_matches(*(derivatives(layer, x) for layer in pair("lstm", "torch", 3, 5)))


def test_a_device_that_computes_wrongly_is_refused(untried_device):
    untried_device(_backends.TORCH)
    untried_device(_backends.REFERENCE)
    with pytest.raises(seqwgan.BackendUnavailableError, match=r"differs.*Use the CPU"):
        seqwgan.GRU(3, 5, backend="torch")(torch.zeros(2, 2, 3))
