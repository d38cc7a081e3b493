"""The kernel that stands in for torch's products. Here it does so on any CPU."""

import pytest
import torch
from torch import nn

from seqwgan.models.products import binding, faster_products
from seqwgan.models.replay import Recorded
from tests.models.rnn.oracle import assert_matches, gradients, penalty

CPU = torch.device("cpu")


@pytest.fixture
def calls(monkeypatch):
    library, made, product = binding.load_kernel(), [], binding.product
    monkeypatch.setattr(binding, "_library", lambda: library)
    monkeypatch.setattr(binding, "_MIN_WORK", 1)
    monkeypatch.setattr(binding, "_SERVES_ALL", True)
    monkeypatch.setattr(binding, "product", lambda *x, **k: made.append(1) or product(*x, **k))
    return made


def strided(*shape):
    """As it is, transposed, with gaps, or with a repeated axis."""
    x = torch.randn(*shape[:-1], 2 * shape[-1])
    ways = (
        x[..., : shape[-1]],
        x[..., ::2].mT.contiguous().mT,
        x[..., ::2],
        x[..., :1].expand(shape),
    )
    return ways[torch.randint(4, ())]


@pytest.mark.parametrize("threads", [1, 3])
def test_products_of_any_size_and_stride_equal_float64(calls, threads):
    torch.set_num_threads(threads)
    for _ in range(40):
        batch, (m, k, n) = (
            [2] * torch.randint(2, ()),
            (2 + torch.rand(3) ** 3 * 450).long().tolist(),
        )
        a, b = strided(*batch, m, k), strided(*batch, k, n)
        c = (torch.randn(n), torch.randn(m, 1), strided(*batch, m, n))[torch.randint(3, ())]
        add = torch.baddbmm if batch else torch.addmm
        with faster_products(CPU, "cpp"):
            found = a @ b, add(c, a, b, beta=0.5, alpha=-2), add(c * torch.nan, a, b, beta=0)
        exact = a.double() @ b.double()
        for x, expected in zip(found, (exact, 0.5 * c - 2 * exact, exact), strict=True):
            assert_matches(x, expected, 1e-5)
    assert len(calls) > 90  # an addend with gaps is left to torch


def test_a_penalty_s_gradients_equal_float64(calls):
    critic = nn.Sequential(nn.Linear(20, 70), nn.Tanh(), nn.Linear(70, 9))
    x = torch.randn(30, 20)
    with faster_products(CPU, "auto"):
        found = {name: x.clone() for name, x in gradients(penalty(critic, x), critic).items()}
    assert len(calls) > 5
    assert_matches(found, gradients(penalty(critic.double(), x.double()), critic), 1e-4)


def test_all_else_is_left_to_torch_and_so_is_all_that_follows_the_block(calls):
    x = torch.randn(9, 9)
    with faster_products(CPU, "auto"), faster_products(CPU, "auto"):
        assert (x.double() @ x.double()).dtype is torch.float64
        assert (x[:0] @ x).shape == (0, 9)
        for a, b in ((x, x[:8]), (x, x.double()), (x[None], x[None])):
            with pytest.raises(RuntimeError):
                torch.mm(a, b)
    with faster_products(CPU, "torch"):
        x @ x
    x @ x
    assert not calls


def test_without_avx_512_it_serves_only_a_replay_s_small_products(calls, monkeypatch):
    monkeypatch.setattr(binding, "_SERVES_ALL", False)
    recorded = Recorded(torch.mm)
    with faster_products(CPU, "cpp"):
        for size, count in ((300, 0), (30, 1), (30, 1)):
            a, b = torch.randn(2, size, size)
            torch.testing.assert_close(recorded(a, b), a @ b)
            assert len(calls) == count
