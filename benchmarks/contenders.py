"""The work that is measured, and each way of doing it in torch.

The critic is recurrent layers and a linear score of the last step, as most people write it.
"""

import contextlib
import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import seqwgan

WORKS = ("forward", "first_order", "critic_step")
Network = Callable[[Tensor], Tensor]


class Shape(NamedTuple):
    batch: int
    steps: int
    inputs: int
    hidden: int
    layers: int

    def __str__(self) -> str:
        return ", ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Shape":
        return cls(*map(int, text.split(",")))


SHAPES = (
    Shape(64, 28, 28, 128, 2),
    Shape(64, 28, 28, 64, 1),
    Shape(64, 300, 33, 64, 2),
    Shape(128, 24, 6, 32, 3),
    Shape(32, 784, 1, 64, 1),
    Shape(50, 28, 28, 100, 2),
)


class Critic(nn.Module):
    def __init__(self, cell: str, shape: Shape) -> None:
        super().__init__()
        layer = getattr(nn, cell.upper())
        self.rnn = layer(shape.inputs, shape.hidden, shape.layers, batch_first=True)
        self.head = nn.Linear(shape.hidden, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.rnn(x)[0][:, -1])


class Problem:
    def __init__(self, cell: str, shape: Shape, device: torch.device | str = "cpu") -> None:
        torch.manual_seed(0)
        self.cell, self.shape, self.critic = cell, shape, Critic(cell, shape).to(device)
        self.real, self.fake = torch.randn(2, shape.batch, shape.steps, shape.inputs).to(device)
        self.epsilon = torch.rand(shape.batch, 1, 1).to(device)

    def flops(self, work: str) -> int:
        """Of the layers' matrix products. A backward pass counts as two forward passes."""
        batch, steps, inputs, hidden, layers = self.shape
        depth = inputs + hidden + (layers - 1) * 2 * hidden
        forward = 2 * batch * steps * {"lstm": 4, "gru": 3}[self.cell] * hidden * depth
        return forward * {"forward": 1, "first_order": 3, "critic_step": 12}[work]


@dataclass
class Contender:
    """Each piece of work returns what it computed, so that the contenders can be compared."""

    problem: Problem
    owner: nn.Module
    score: Network
    penalised: Network

    def forward(self) -> list[Tensor]:
        with torch.no_grad():
            return [self.score(self.problem.real)]

    def first_order(self) -> list[Tensor]:
        return self._gradients(self.score(self.problem.real).mean())

    def critic_step(self) -> list[Tensor]:
        real, fake, epsilon = self.problem.real, self.problem.fake, self.problem.epsilon
        real_scores, fake_scores = self.score(torch.cat((real, fake))).chunk(2)
        x = torch.lerp(fake, real, epsilon).requires_grad_()
        (slope,) = torch.autograd.grad(self.penalised(x).sum(), x, create_graph=True)
        penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
        return self._gradients(fake_scores.mean() - real_scores.mean() + 10 * penalty)

    def _gradients(self, loss: Tensor) -> list[Tensor]:
        self.owner.zero_grad()
        torch.autograd.backward(loss)
        return [p.grad for p in self.owner.parameters() if p.grad is not None]


def contender(name: str, problem: Problem) -> Contender:
    critic, on_gpu = copy.deepcopy(problem.critic), problem.real.is_cuda
    critic.rnn.flatten_parameters()

    def plain(x: Tensor) -> Tensor:
        with torch.backends.cudnn.flags(enabled=False) if on_gpu else without_onednn():
            return critic(x)

    if name == "seqwgan":
        seqwgan.convert(critic, backend="triton" if on_gpu else "cpp")
    if name == "torch backend":
        seqwgan.convert(critic, backend="torch")
    if name == "TorchScript":
        scripted = _scripted(critic, problem.cell)
        return Contender(problem, critic, scripted, scripted)
    score = plain if name.endswith(" off") else critic
    return Contender(problem, critic, score, plain if name == "mix" else score)


def stock_names(cell: str, work: str, device: str = "cpu") -> list[str]:
    """The mix is oneDNN or cuDNN for real and fake, and not for the penalty."""
    names = ["cuDNN off"] if device == "cuda" else ["torch.nn", "oneDNN off"]
    if work == "critic_step" and (device == "cuda" or cell == "lstm"):  # oneDNN has no GRU
        names.append("mix")
    return names + (["TorchScript"] if hasattr(torch.jit, "script") else [])


def check_agreement(work: Mapping[str, Callable[[], Any]], tolerance: float = 1e-3) -> None:
    """Against the first contender."""

    def results(name: str) -> list[Any]:
        return [np.array(v.tolist() if isinstance(v, Tensor) else v) for v in work[name]()]

    first, *others = work
    expected = results(first)
    for name in others:
        for index, (value, truth) in enumerate(zip(results(name), expected, strict=True)):
            error = np.linalg.norm(value - truth)
            if not error <= tolerance * np.linalg.norm(truth) + 1e-6:
                raise SystemExit(f"{name} disagrees with {first} on result {index}, by {error}")


@contextlib.contextmanager
def without_onednn() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tf32 on Intel GPUs
        with torch.backends.mkldnn.flags(enabled=False):
            yield


def _lstm_loop(ax: Tensor, w_hh: Tensor, b_hh: Tensor) -> Tensor:
    h = c = ax.new_zeros([ax.size(1), w_hh.size(1)])
    y = []
    for ax_step in ax.unbind(0):
        i, f, g, o = (ax_step + torch.addmm(b_hh, h, w_hh.t())).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        y.append(h)
    return torch.stack(y)


def _gru_loop(ax: Tensor, w_hh: Tensor, b_hh: Tensor) -> Tensor:
    h = ax.new_zeros([ax.size(1), w_hh.size(1)])
    y = []
    for ax_step in ax.unbind(0):
        xr, xz, xn = ax_step.chunk(3, 1)
        hr, hz, hn = torch.addmm(b_hh, h, w_hh.t()).chunk(3, 1)
        n = (xn + (xr + hr).sigmoid() * hn).tanh()
        h = n + (xz + hz).sigmoid() * (h - n)
        y.append(h)
    return torch.stack(y)


def _scripted(critic: Critic, cell: str) -> Network:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated
        loop = torch.jit.script(_lstm_loop if cell == "lstm" else _gru_loop)

    def score(x: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        for w_ih, w_hh, b_ih, b_hh in critic.rnn.all_weights:
            x = loop(nn.functional.linear(x, w_ih, b_ih), w_hh, b_hh)
        return critic.head(x[-1])

    return score
