"""Every backend against float64 torch.nn, and against finite differences."""

import random
from functools import partial

import pytest
import torch
from torch import nn
from torch.autograd import gradcheck, gradgradcheck
from torch.func import functional_call

from seqwgan.models.rnn._backends.cpp.sweeps import CppSweeps
from seqwgan.models.rnn._backends.torch_sweeps import TorchSweeps
from tests.models.rnn.oracle import (
    KINDS,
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


@pytest.mark.parametrize("lengths", [None, [3, 1]])
@pytest.mark.parametrize("kind", KINDS)
def test_finite_differences(kind, lengths, backend):
    layer, _ = pair(kind, backend, 2, 3)
    states, names = random_states(layer, 2), [name for name, _ in layer.named_parameters()]

    def function(x, *rest):
        hx = rest[:2] if kind == "lstm" else rest[0]
        weights = dict(zip(names, rest[len(states) :], strict=True))
        y, final = functional_call(layer, weights, (x, hx), {"lengths": lengths})
        return (y, *final) if kind == "lstm" else (y, final)

    inputs = [t.detach().requires_grad_() for t in (randn(3, 2, 2), *states, *layer.parameters())]
    assert gradcheck(function, inputs, check_batched_grad=True)
    assert gradgradcheck(function, inputs, check_batched_grad=True)
    assert layer.last_backend == backend


@pytest.mark.parametrize("seed", range(96))
def test_random_options_and_awkward_sizes(seed, backend):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(draw.choice([1, 2, 3]))
    kind = ["lstm", "gru", "lstm", "gru", "tanh", "relu"][seed % 6]
    dtype = draw.choice(list(TOLERANCE))
    steps, batch = draw.choice([1, 2, 5, 9]), draw.choice([1, 2, 7, 13, 50, 101])
    features, hidden = draw.choice([1, 3, 17, 65]), draw.choice([1, 2, 7, 16, 33, 63, 64, 100])
    options = {name: draw.random() < 0.5 for name in ("bias", "batch_first", "bidirectional")}
    if kind == "lstm" and hidden > 1 and draw.random() < 0.3:
        options["proj_size"] = draw.randrange(1, hidden)
    ours, oracle = pair(kind, backend, features, hidden, draw.randint(1, 3), dtype=dtype, **options)

    x = randn(batch, steps, features) if ours.batch_first else randn(steps, batch, features)
    states, how = random_states(ours, batch), {"through": draw.choice([None, ["x"]])}
    form = draw.choice(["plain", "unbatched", "lengths", "lengths", "packed", "sorted"])
    if form == "unbatched":
        x, states = randn(steps, features), random_states(ours)
    elif form != "plain":
        lengths = [draw.randint(1, steps) for _ in range(batch)]
        how["lengths"] = sorted(lengths, reverse=True) if form == "sorted" else lengths
        how["packed"] = form != "lengths"
    states = draw.choice([states, []])

    actual = derivatives(ours, x, states, **how)
    assert_matches(actual, derivatives(oracle, x, states, **how), TOLERANCE[dtype])
    assert ours.last_backend == backend


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(
    "shape",
    [
        (64, 28, 28, 128, 2),
        (50, 24, 6, 100, 3),
        pytest.param((4, 784, 1, 64, 1), marks=pytest.mark.slow),
    ],
)
def test_float32_penalty_gradient_of_every_parameter(layer, shape, backend):
    batch, steps, features, hidden, layers = shape
    model = Critic(layer(features, hidden, layers, batch_first=True))
    ours, oracle = converted(model, backend, torch.float32)
    x = randn(batch, steps, features)
    actual = gradients(penalty(ours, x.float()), ours)
    assert_matches(actual, gradients(penalty(oracle, x), oracle), 1e-4)
    assert actual.keys() >= {f"rnn.{name}" for name, _ in ours.rnn.named_parameters()}
    assert ours.rnn.last_backend == backend


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("order", [3, pytest.param(4, marks=pytest.mark.slow)])
def test_higher_orders(kind, order, backend):
    ours, oracle = pair(kind, backend, 2, 5, 2, bidirectional=True)
    arguments = (randn(3, 3, 2), random_states(ours, 3), order)
    actual = derivatives(ours, *arguments, lengths=[2, 3, 1])
    assert_matches(actual, derivatives(oracle, *arguments, lengths=[2, 3, 1]))


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize(
    "name", ["h0", "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0", "weight_hh_l1"]
)
def test_second_order_through_one_gradient_alone(kind, name, backend):
    ours, oracle = pair(kind, backend, 3, 5, 2)
    x, states = randn(4, 3, 3), random_states(ours, 3)
    actual = derivatives(ours, x, states, through=[name])
    assert_matches(actual, derivatives(oracle, x, states, through=[name]))


@pytest.mark.parametrize("bias", [True, False])
def test_any_one_parameter_can_be_asked_for_alone(bias, backend):
    """The sweeps skip the gradients that the engine says nobody will read."""
    ours, oracle = converted(Critic(nn.LSTM(3, 5, 2, bias, batch_first=True)), backend)
    x = randn(2, 4, 3)
    for name, truth in gradients(penalty(oracle, x), oracle).items():
        parameter = ours.get_parameter(name)
        assert_matches(torch.autograd.grad(penalty(ours, x), parameter)[0], truth)
        ours.zero_grad()
        penalty(ours, x).backward(inputs=[parameter])
        assert_matches(parameter.grad, truth)


def test_a_penalty_runs_four_sweeps_of_the_whole_stack_on_its_own_backend(backend, monkeypatch):
    ran = []
    pair("lstm", backend, 1, 1)[0](randn(1, 1, 1))  # a fresh build first runs its own trial
    for cls in (CppSweeps, TorchSweeps):
        for sweep in ("forward", "reverse", "tangent"):
            original = getattr(cls, sweep)

            def spy(self, *args, sweep=sweep, original=original, **kwargs):
                ran.append((self.name, sweep, sweep != "forward" and args[-1].weights))
                return original(self, *args, **kwargs)

            monkeypatch.setattr(cls, sweep, spy)
    ours, _ = converted(Critic(nn.LSTM(3, 5, 3, batch_first=True)), backend)
    penalty(ours, randn(2, 4, 3)).backward()
    assert ran == [
        (backend, "forward", False),
        (backend, "reverse", False),  # the inner grad() computes no weight gradients
        (backend, "tangent", True),
        (backend, "reverse", True),
    ]


@pytest.mark.parametrize("frozen", ["weight_ih", "weight_hh", "weight", "bias", "_"])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_frozen_weights_in_eval_mode(kind, frozen, backend):
    layers = pair(kind, backend, 3, 5, 2, dropout=0.5)
    for layer in layers:
        for name, parameter in layer.eval().named_parameters():
            parameter.requires_grad_(frozen not in name)
    x = randn(4, 2, 3)
    assert_matches(*(derivatives(layer, x, through=["x"]) for layer in layers))


def test_nothing_is_kept_for_frozen_lower_layers(backend):
    def loss(layer):
        for name, parameter in layer.named_parameters():
            parameter.requires_grad_("l0" not in name)
        y = layer(x := start.clone())[0]
        x.zero_()
        return y.square().sum()

    start = randn(4, 2, 3)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair("lstm", backend, 3, 5, 2)))


def test_a_hook_on_the_final_state_always_gets_a_tensor(backend):
    def score(layer, x):
        _, h = layer(x)
        h.register_hook(lambda grad: grad.clamp(-9, 9))
        return h

    x, layers = randn(4, 2, 3), pair("gru", backend, 3, 5, 2)
    assert_matches(*(gradients(penalty(partial(score, each), x), each) for each in layers))


def test_a_layer_applied_twice_with_two_penalties_on_one_graph(backend):
    def loss(layer):
        x = start.clone().requires_grad_()
        y, state = layer(x)
        y, (_, c) = layer(y, state)
        (first,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        (second,) = torch.autograd.grad(c.sin().sum(), x, create_graph=True)
        return (first * second).sum() + y.mean()

    start = randn(4, 2, 5)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair("lstm", backend, 5, 5)))


def test_a_hook_on_the_output_sees_only_the_output_s_gradient(backend):
    def loss(layer):
        y, _ = layer(x)
        y.register_hook(lambda grad: None if grad is None else -grad)  # gradient reversal
        (grad,) = torch.autograd.grad(y.square().sum(), layer.weight_hh_l0, create_graph=True)
        return grad.square().sum()

    x = randn(4, 2, 3)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair("lstm", backend, 3, 5)))
