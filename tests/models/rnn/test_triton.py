"""The Triton kernels in Triton's interpreter, against float64 torch.nn."""

import random

import pytest
import torch
from torch import nn

import seqwgan
from benchmarks import gpu_checks
from seqwgan.models.rnn._backends import select
from seqwgan.models.rnn._backends.layered import Inputs, Layer
from seqwgan.models.rnn._backends.triton import choice
from tests.models.rnn.oracle import (
    TOLERANCE,
    Critic,
    assert_matches,
    converted,
    derivatives,
    gradients,
    pair,
    penalty,
    randn,
    random_states,
)

pytest.importorskip("triton")
# The warnings come from numpy, in the interpreter.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.* encountered in")]
CPU = torch.device("cpu")


@pytest.fixture(params=["lstm", "gru"])
def kind(request):
    return request.param


@pytest.mark.parametrize(("seed", "hidden"), list(enumerate([1, 7, 16, 33, 64, 65])))
def test_random_options_and_awkward_sizes(kind, seed, hidden):
    draw = random.Random(f"{kind} {seed}")
    dtype, steps = draw.choice(list(TOLERANCE)), draw.choice([1, 2, 3])
    batch, features = draw.choice([1, 2, 16, 17]), draw.choice([1, 3])
    options = {"bias": draw.random() < 0.7, "bidirectional": draw.random() < 0.3}
    ours, oracle = pair(kind, "triton", features, hidden, dtype=dtype, **options)
    x, states = randn(steps, batch, features), draw.choice([random_states(ours, batch), []])
    lengths = draw.choice([None, [draw.randint(1, steps) for _ in range(batch)]])
    how = {"through": draw.choice([None, ["x"]]), "lengths": lengths}
    actual = derivatives(ours, x, states, **how)
    assert_matches(actual, derivatives(oracle, x, states, **how), TOLERANCE[dtype])
    assert ours.last_backend == "triton"


def test_the_gpu_s_parity_check():
    """Both dtypes, both directions, states, lengths and two programs, each twice."""
    gpu_checks.parity(CPU, sizes=[5], steps=2)


@pytest.mark.parametrize(
    ("kind", "rows", "hidden"), [("lstm", 1, 3), ("gru", 2, 65), ("gru", 4, 3), ("lstm", 8, 3)]
)
def test_fewer_rows_for_each_program(kind, rows, hidden, monkeypatch):
    monkeypatch.setattr(choice, "_multiprocessors", lambda device: 2)
    batch = max(2, 2 * rows - 1)
    assert select("triton", kind, hidden, CPU, torch.float64, batch).rows == rows
    layers, x = pair(kind, "triton", 2, hidden), randn(2, batch, 2)
    states, lengths = random_states(layers[0], batch), [2 - row % 2 for row in range(batch)]
    assert_matches(*(derivatives(layer, x, states, lengths=lengths) for layer in layers))


def test_a_projection():
    layers, x = pair("lstm", "triton", 2, 5, proj_size=3), randn(2, 2, 2)
    states = random_states(layers[0], 2)
    assert_matches(*(derivatives(layer, x, states) for layer in layers))


def test_the_largest_layer_that_auto_takes():
    ours, oracle = pair("gru", "triton", 2, 512, dtype=torch.float32)
    x, (h0,) = randn(1, 1, 2), random_states(ours, 1)
    assert_matches(ours(x.float(), h0.float())[0], oracle(x, h0)[0], 1e-5)


def test_a_penalty_takes_four_launches_a_layer(kind, monkeypatch):
    sweeps, ran = type(select("triton", kind, 5, CPU, torch.float32)), []
    run = sweeps._run

    def spy(self, kernel, *args, **kwargs):
        ran.append(kernel.fn.__name__)
        run(self, kernel, *args, **kwargs)

    monkeypatch.setattr(sweeps, "_run", spy)
    model = Critic(getattr(nn, kind.upper())(3, 5, 2, batch_first=True))
    (ours, oracle), x = converted(model, "triton", torch.float32), randn(2, 3, 3)
    actual = gradients(penalty(ours, x.float()), ours)
    assert_matches(actual, gradients(penalty(oracle, x), oracle), 1e-4)
    assert ran == [name for name in ("forward", "reverse", "tangent", "reverse") for _ in range(2)]


@pytest.mark.parametrize("output", [0, 1])
def test_a_gradient_from_one_output_alone(kind, output):
    def loss(layer):
        result = layer(x)[output]
        return (result[-1] if isinstance(result, tuple) else result).sin().sum()

    x = randn(3, 2, 3)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair(kind, "triton", 3, 5)))


def test_padding_and_fresh_buffers_are_never_read(kind, monkeypatch):
    layers, x, empty = pair(kind, "triton", 2, 3), randn(3, 3, 2), torch.empty
    expected = derivatives(layers[1], x, lengths=[3, 1, 2])
    x[1:, 1] = x[2:, 2] = torch.nan

    def poisoned(*args, **kwargs):
        tensor = empty(*args, **kwargs)
        return tensor.fill_(torch.nan if tensor.is_floating_point() else -1)

    monkeypatch.setattr(torch, "empty", poisoned)
    assert_matches(derivatives(layers[0], x, lengths=[3, 1, 2]), expected)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_nan_and_infinity_spread_as_in_torch(kind, value):
    x = randn(3, 2, 3)
    x[1, 0, 1] = value
    with torch.no_grad():
        ours, oracle = (layer(x) for layer in pair(kind, "triton", 3, 5))
    torch.testing.assert_close(ours, oracle, equal_nan=True)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 5e-7), (torch.float64, 2e-15)])
def test_tanh_is_accurate_from_tiny_to_huge(dtype, error):
    size = torch.cat([torch.logspace(-30, 30, 32), torch.linspace(0.05, 1.6, 32)]).to(dtype)
    a, zeros = torch.cat([size, -size]), torch.zeros(1, 128, dtype=dtype)
    w_hh, x = zeros.expand(512, -1), torch.ones(1, 1, 1, dtype=dtype)
    inputs = Inputs(x, a.repeat(4)[:, None], w_hh, None, None, zeros, zeros)
    backend = select("triton", "lstm", 128, CPU, dtype)
    _, saved = backend.forward_layer(Layer("lstm", inputs, None), keep=True)
    torch.testing.assert_close(saved[0, 0, 256:384].double(), a.double().tanh(), rtol=error, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_float32_rounded_once(dtype):
    half, x = seqwgan.LSTM(3, 5, backend="triton", dtype=dtype), torch.randn(4, 2, 3).to(dtype)
    y, _ = half(x)
    assert torch.equal(y, half.float()(x.float())[0].to(dtype))


def test_autocast_changes_nothing():
    layer, x = seqwgan.GRU(3, 5, backend="triton"), randn(2, 2, 3)
    expected = derivatives(layer, x, through=["x"])
    with torch.autocast("cpu", torch.bfloat16):
        assert_matches(derivatives(layer, x, through=["x"]), expected, 0)


def test_an_empty_batch(kind):
    results = derivatives(pair(kind, "triton", 3, 5)[0], randn(2, 0, 3), order=1)
    assert results["y"].shape == (2, 0, 5)
    assert not results["order 1: weight_hh_l0"].any()


def test_strided_and_unaligned_weights(kind):
    layers, x = pair(kind, "triton", 3, 5), randn(2, 2, 3)
    weight, bias = layers[0].weight_hh_l0, layers[0].bias_hh_l0
    weight.data, bias.data = weight.data.t().contiguous().t(), torch.cat((bias[:1], bias)).data[1:]
    assert_matches(*(derivatives(layer, x) for layer in layers))


@pytest.mark.parametrize("name", ["w_hh", "b_hh", "h0", "c0"])
@pytest.mark.parametrize(
    "spoil", [lambda t: t[..., :-1], lambda t: t.half(), lambda t: t.to("meta")]
)
def test_each_tensor_is_checked(name, spoil):
    shapes = Inputs((4, 2, 3), (20, 3), (20, 5), (20,), (20,), (2, 5), (2, 5))
    inputs = Inputs(*map(torch.zeros, shapes))
    layer = Layer("lstm", inputs._replace(**{name: spoil(getattr(inputs, name))}), None)
    with pytest.raises(ValueError, match="the triton kernel needs"):
        select("triton", "lstm", 5, CPU, torch.float32).forward_layer(layer, keep=True)
