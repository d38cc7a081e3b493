"""What only a GPU can show about the triton backend and the trainer. Each check asserts."""

import contextlib
import dataclasses
import functools
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

import seqwgan
from benchmarks.oracle import (
    TOLERANCE,
    assert_matches,
    derivatives,
    pair,
    randn,
    random_states,
)
from seqwgan._config.presets import load_config
from seqwgan._config.schema import Config
from seqwgan._runs.resume import Plan
from seqwgan._training.private_run import begin_privately
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.models.rnn._backends.triton import choice

CELLS = ("lstm", "gru")
HIDDEN = (7, 32, 100, 128, 512)


def default_config(settings: Mapping[str, Any] = {}) -> Config:
    """The default run on the bundled digits, read without Hydra."""
    return load_config("mnist", {"data.bundled": True, **settings})


def default_trainer(device: torch.device, warm_start: float = 0, **train: Any) -> Trainer:
    """Unless it is given a warm start, the critic takes part from the first step."""
    config = default_config({"train": train, "likelihood.warm_start": warm_start})
    return Trainer(config, load_data(config), device)


def parity(device: torch.device, sizes: Sequence[int] = HIDDEN, steps: int = 12) -> None:
    """Every derivative up to the second matches float64 torch.nn, and is the same when repeated."""
    for cell, hidden in itertools.product(CELLS, sizes):
        for dtype in (torch.float32, torch.float64) if hidden == sizes[0] else (torch.float32,):
            first, expected = _derivatives(cell, hidden, steps, device, dtype)
            assert_matches(first, expected, TOLERANCE[dtype])
            assert_matches(_derivatives(cell, hidden, steps, device, dtype)[0], first, 0)


def rows(device: torch.device, hidden: int = 128, steps: int = 12) -> None:
    """Parity holds for every number of batch rows that a program can take."""
    for cell, count in itertools.product(CELLS, choice.ROWS):
        with rows_per_program(count):
            results = _derivatives(cell, hidden, steps, device, torch.float32)
        assert_matches(*results, TOLERANCE[torch.float32])


def torch_backend(device: torch.device) -> None:
    """The backend that larger layers and RNNs get matches float64 torch.nn too."""
    for cell in (*CELLS, "tanh", "relu"):
        results = _derivatives(cell, 33, 12, device, torch.float32, "torch")
        assert_matches(*results, TOLERANCE[torch.float32])


def tf32(device: torch.device) -> None:
    """Where the user allows tf32, the results stay within its precision."""
    with _allowing_tf32():
        for cell in CELLS:
            assert_matches(*_derivatives(cell, 128, 12, device, torch.float32), 2e-2)


def no_race(device: torch.device) -> None:
    """A long sweep gives the same bits twenty times, with few rows for each program and many."""
    for cell, hidden, batch in itertools.product(CELLS, (32, 128), (64, 2500)):
        layer = pair(cell, "triton", 5, hidden, dtype=torch.float32)[0].to(device)
        x = torch.randn(100, batch, 5, device=device)
        first = derivatives(layer, x)
        for _ in range(20):
            assert_matches(derivatives(layer, x), first, 0)


def large_offsets(device: torch.device) -> None:
    """With over 2^31 saved values, the last rows get what they get alone. Needs 64 GB."""
    layer, oracle = pair("lstm", "triton", 2, 128, dtype=torch.float32)
    x = torch.randn(420, 8192, 2, device=device)

    def second_order(layer: torch.nn.Module, x: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        (slope,) = torch.autograd.grad(layer(x)[0].sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)[0][:, -3:].cpu()

    actual = second_order(layer.to(device), x)
    assert_matches(actual, second_order(oracle, x[:, -3:].cpu().double()), 1e-4)


def auto(device: torch.device) -> None:
    """`auto` picks triton, in half precision too, and leaves the random state and cuDNN alone."""
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        layer = seqwgan.LSTM(3, 32, device=device, dtype=dtype)
        x = torch.randn(5, 2, 3, device=device, dtype=dtype)
        before = torch.get_rng_state(), torch.cuda.get_rng_state(device)
        assert layer(x)[0].dtype == dtype
        assert layer.last_backend == "triton"
        assert all(
            map(torch.equal, before, (torch.get_rng_state(), torch.cuda.get_rng_state(device)))
        )
        assert torch.backends.cudnn.enabled


def no_waiting(device: torch.device) -> None:
    """Training steps never wait for the GPU, even where an epoch ends."""
    trainer = default_trainer(device)
    trainer.train_step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        while trainer.order.position <= trainer.spec.sequences:
            trainer.train_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.wgan.critic.rnn.last_backend == "triton"


def graphs(device: torch.device) -> None:
    """Replayed updates give the weights that plain ones do, under a falling learning rate."""
    weights = []
    for replayed in (False, True):
        trainer = default_trainer(device, 0.7, steps=16, cuda_graphs=replayed)
        optim = dataclasses.replace(trainer.config.optim, lr=2**-9)  # a graph holds it as a float32
        trainer.config = dataclasses.replace(trainer.config, optim=optim)
        for _ in range(16):
            trainer.train_step()
        weights.append(trainer.wgan.generator.state_dict())
    assert_matches(*weights, 1e-4)


def captured_lengths(device: torch.device) -> None:
    """A penalty with lengths can be captured in a graph, which then follows new lengths."""
    layer, x = seqwgan.LSTM(3, 32, batch_first=True, device=device), torch.randn(4, 6, 3).to(device)
    lengths = torch.tensor([6, 1, 3, 2], device=device)

    def gradient() -> Tensor:
        penalty = seqwgan.gradient_penalty(
            lambda x: layer(x, lengths=lengths)[1][0], x, x, kind="r1", lengths=lengths
        )
        return torch.autograd.grad(penalty, layer.weight_hh_l0)[0]

    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        gradient()
    with torch.cuda.graph(graph, stream=stream):
        replayed = gradient()
    lengths.copy_(lengths.flip(0))
    graph.replay()
    assert_matches(replayed, gradient(), 1e-5)


def repeatable_series(device: torch.device) -> None:
    """Training on series gives the same bits twice, as resuming requires."""
    config, weights = load_config("file", {"data.name": "sines"}), []
    data = load_data(config)
    for _ in range(2):
        trainer = Trainer(config, data, device)
        for _ in range(2):
            trainer.train_step()
        weights.append(trainer.wgan.generator.state_dict())
    assert all(map(torch.equal, *(state.values() for state in weights)))


def moving(device: torch.device) -> None:
    """A graphed run goes on without graphs on the CPU, and then back on the GPU."""
    state, devices = None, (device, torch.device("cpu"), device)
    for index, where in enumerate(devices):
        trainer = default_trainer(where, cuda_graphs=True)
        if state is not None:
            state.seek(0)
            trainer.load_state_dict(torch.load(state, map_location="cpu", weights_only=True))
        for _ in range(5):
            trainer.train_step()
        assert trainer.is_finite()
        updates = trainer.wgan.critic_optimizer.state_dict()["state"][0]["step"]
        assert int(updates) == 25 * (index + 1)
        torch.save(trainer.state_dict(), state := io.BytesIO())


def per_sample(device: torch.device) -> None:
    """Each sample's gradient of its penalty has the norm that a loop over torch.nn gives."""
    for cell in CELLS:
        ours, oracle = pair(cell, "triton", 5, 32, 2, batch_first=True, dtype=torch.float32)

        def penalties(layer: torch.nn.Module, x: Tensor) -> Tensor:
            return seqwgan.gradient_penalty(lambda x: layer(x)[0].sin(), x, x, per_sample=True)

        x = randn(6, 12, 5)
        losses = functools.partial(penalties, ours.to(device), x.float().to(device))
        found = seqwgan.per_sample_gradients(ours, losses, len(x)).norms
        grads = (
            torch.autograd.grad(penalties(oracle, one[None]), oracle.parameters()) for one in x
        )
        expected = torch.stack([torch.nn.utils.get_total_norm(each) for each in grads])
        assert ours.last_backend == "triton"
        assert_matches(found.cpu(), expected, TOLERANCE[torch.float32])


def family_trainers(device: torch.device) -> Iterator[tuple[str, Trainer]]:
    """One for each way of training other than MNIST's, past its warm start."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.linspace(0, rng.uniform(5, 9, (200, 2)), 100)).transpose(1, 0, 2)
    lines = ["".join(rng.choice([*"acgt"], 32)) for _ in range(200)]
    cases = {"waveforms": (waves, "direct"), "series": (waves, "autoregressive")}
    cases |= {
        "filling": (waves, "infilling"),
        "text": (lines, "auto"),
        "direct text": (lines, "direct"),
    }
    for name, (given, kind) in cases.items():
        keys = {
            "model.generator.kind": kind,
            "likelihood.warm_start": None if name == "text" else 0,
        }
        config = load_config("file", keys)
        yield name, Trainer(config, load_data(config, InMemory(given)), device)
    private = {"privacy.epsilon": 10, "privacy.warm_steps": 0}
    for name, config, memory in (
        ("private images", default_config(private), None),
        ("private series", load_config("file", private), InMemory(waves[:, :12].repeat(10, 0))),
    ):
        planned, stand_in, real = begin_privately(Plan(config, Path()), memory, 1)
        trainer = Trainer(planned, stand_in, device, private=real)
        trainer.wgan.plan()
        yield name, trainer


def families(device: torch.device) -> None:
    """Each family trains, and its weights stay finite."""
    for name, trainer in family_trainers(device):
        for _ in range(3):
            trainer.train_step()
        assert trainer.is_finite(), name


CHECKS = (
    *(parity, rows, torch_backend, tf32, no_race, auto, per_sample, families),
    *(no_waiting, graphs, captured_lengths, repeatable_series, moving, large_offsets),
)


def rows_per_program(count: int) -> Any:
    """Forces the choice, as a context manager or a decorator."""
    return mock.patch.object(choice, "rows_per_program", return_value=count)


def _derivatives(
    cell: str,
    hidden: int,
    steps: int,
    device: torch.device,
    dtype: torch.dtype,
    backend: str = "triton",
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    torch.manual_seed(0)
    ours, oracle = pair(cell, backend, 5, hidden, bidirectional=True, dtype=dtype)
    x, states = randn(steps, 19, 5), random_states(ours, 19)
    lengths = torch.randint(1, steps + 1, (19,)).tolist()
    moved = [state.to(dtype).to(device) for state in states]
    actual = derivatives(ours.to(device), x.to(dtype).to(device), moved, lengths=lengths)
    assert ours.last_backend == backend
    on_cpu = {name: value.cpu() for name, value in actual.items()}
    return on_cpu, derivatives(oracle, x, states, lengths=lengths)


@contextlib.contextmanager
def _allowing_tf32() -> Iterator[None]:
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")
