"""What only the C++ backend can get wrong: pointers, arithmetic, threads and memory."""

import pytest
import torch

import seqwgan
from seqwgan.models.rnn._backends import select
from seqwgan.models.rnn._backends.cpp import binding, memory
from seqwgan.models.rnn._backends.interface import Stack
from seqwgan.models.rnn._backends.layered import Inputs
from seqwgan.models.rnn._context import has_fast_bfloat16
from tests.models.rnn.oracle import assert_matches, derivatives, pair, randn

SHAPES = Inputs((4, 2, 3), (20, 3), (20, 5), (20,), (20,), (1, 2, 5), (1, 2, 5))


def run_kernel(lengths=None, cell="lstm", **changes):
    inputs = Inputs(*map(torch.zeros, SHAPES))._replace(**changes)
    kernel = select("cpp", "lstm", 5, torch.device("cpu"), torch.float32)
    return kernel.forward(
        Stack(cell, inputs.x, inputs[1:5], inputs.h0, inputs.c0, lengths), keep=True
    )


@pytest.mark.parametrize("name", Inputs._fields)
@pytest.mark.parametrize(
    "spoil", [lambda t: t[..., :-1], lambda t: t[None], lambda t: t.half(), lambda t: t.to("meta")]
)
def test_each_tensor_is_checked(name, spoil):
    with pytest.raises(ValueError, match=r"kernel needs|cannot run"):
        run_kernel(**{name: spoil(torch.zeros(getattr(SHAPES, name)))})


@pytest.mark.parametrize("lengths", [[5, 1], [-1, 1], [1], [1.0, 1.0]])
def test_lengths_are_checked(lengths):
    with pytest.raises(ValueError, match="lengths"):
        run_kernel(torch.tensor(lengths))


@pytest.mark.parametrize("part", [slice(0, 5), slice(2, 7)])
@pytest.mark.parametrize("left", [0, 4 * (19 * 7 + 4)])
def test_a_freed_or_shrunk_storage_is_refused(part, left):
    weight = torch.zeros(20, 7)[:, part]
    run_kernel(w_hh=weight)
    weight.untyped_storage().resize_(left)
    with pytest.raises(ValueError, match="storage"):
        run_kernel(w_hh=weight)


def test_another_cell_is_refused():
    with pytest.raises(ValueError, match="cannot run a gru"):
        run_kernel(cell="gru")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_activations_are_accurate_from_tiny_to_huge(dtype):
    size = torch.cat([torch.logspace(-30, 1.8, 2000), torch.linspace(0, 20, 2000)]).to(dtype)
    a = torch.cat([size, -size])
    ones = torch.ones(4, 1, dtype=dtype)
    stack = Stack("lstm", a.view(1, -1, 1), [ones, ones, None, None], None, None, None)
    (saved,) = select("cpp", "lstm", 1, a.device, dtype).forward(stack, keep=True)[1].saved
    close = {"rtol": 4 * torch.finfo(dtype).eps, "atol": 0, "check_dtype": False}
    torch.testing.assert_close(saved[0, :, 0], a.double().sigmoid(), **close)
    torch.testing.assert_close(saved[0, :, 2], a.double().tanh(), **close)


@pytest.mark.parametrize("own_threads", [False, True])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_give_the_right_result_and_the_same_one_twice(threads, own_threads, monkeypatch):
    if own_threads:
        monkeypatch.setattr(binding, "torch_parallel_for", lambda: 0)
    (ours, oracle), x = pair("lstm", "cpp", 9, 40), randn(7, 211, 9)
    expected = derivatives(oracle, x)
    torch.set_num_threads(threads)
    actual = derivatives(ours, x)
    assert_matches(actual, expected)
    assert_matches(derivatives(ours, x), actual, 0)


@pytest.mark.parametrize("lengths", [None, [3, 1, 5]])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_nothing_depends_on_what_a_buffer_held_before(kind, lengths, monkeypatch):
    def dirty(shape, dtype):
        return torch.full(shape, 255 if dtype == torch.uint8 else torch.nan, dtype=dtype)

    monkeypatch.setattr(memory, "empty", dirty)
    monkeypatch.setattr(memory, "return_workspace", lambda _: None)
    seqwgan.empty_cache()
    layers, x = pair(kind, "cpp", 3, 21, 2), randn(6, 3, 3)
    assert_matches(*(derivatives(layer, x, lengths=lengths) for layer in layers))


@pytest.fixture
def medium_precision():
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(not has_fast_bfloat16(), reason="needs AVX512-BF16 without AMX")
@pytest.mark.usefixtures("medium_precision")
@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize(("batch", "features", "hidden"), [(3, 2, 7), (101, 301, 67)])
def test_medium_precision_rounds_the_factors_and_no_other_does(kind, batch, features, hidden):
    ours, oracle = pair(kind, "cpp", features, hidden, 2, dtype=torch.float32)
    x, lengths = randn(5, batch, features), [1 + row % 5 for row in range(batch)]
    expected, rounded = (derivatives(layer, x, lengths=lengths) for layer in (oracle, ours))
    assert_matches(rounded, expected, 2e-2)
    with pytest.raises(AssertionError):
        assert_matches(rounded, expected, 1e-4)
    torch.set_float32_matmul_precision("high")
    assert_matches(derivatives(ours, x, lengths=lengths), expected, 1e-4)
    assert ours.last_backend == "cpp"


@pytest.mark.usefixtures("medium_precision")
def test_medium_precision_leaves_float64_exact():
    layers, x = pair("lstm", "cpp", 3, 5, 2), randn(4, 2, 3)
    assert_matches(*(derivatives(layer, x) for layer in layers))


def test_the_caller_s_denormals_survive():
    derivatives(pair("lstm", "cpp", 8, 64)[0], randn(20, 32, 8))
    assert (torch.full((1 << 17,), 1e-30) * 1e-10).view(torch.int32).all()  # on every thread


def test_a_buffer_is_reused_only_when_nothing_refers_to_it():
    seqwgan.empty_cache()
    first = memory.empty((300, 1000), torch.float32)
    address, part = first.data_ptr(), first[5].detach()
    del first
    second = memory.empty((300, 1000), torch.float32)
    assert second.data_ptr() != address
    del part
    assert memory.empty((290, 1000), torch.float32).data_ptr() == address


def test_idle_buffers_are_bounded_and_can_be_released():
    pool = memory._Pool()
    for megabytes in range(1, 40):
        pool.lend(megabytes << 20)
    pool._collect()
    assert 0 < sum(map(len, pool._idle)) <= 1.5 * (39 << 20)
    pool.clear()
    assert not pool._idle
    assert not pool._leases
