"""The layers under torch.func, forward mode, checkpointing, autocast and compilation."""

import copy

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

from tests.models.rnn.oracle import Critic, assert_matches, converted, gradients, penalty, randn


@pytest.fixture(params=[nn.LSTM, nn.GRU])
def models(request, backend):
    return converted(Critic(request.param(2, 4, 2, batch_first=True)), backend)


@pytest.fixture
def x():
    return randn(3, 4, 2)


def test_maml_through_functional_call(models, x, backend):
    def meta_loss(model):
        weights = dict(model.named_parameters())
        for _ in range(2):
            loss = func.functional_call(model, weights, x).square().mean()
            grads = torch.autograd.grad(loss, list(weights.values()), create_graph=True)
            weights = {n: w - 0.5 * g for (n, w), g in zip(weights.items(), grads, strict=True)}
        return func.functional_call(model, weights, x.flip(1)).square().mean()

    assert_matches(*(gradients(meta_loss(model), model) for model in models))
    assert_matches(copy.deepcopy(models[0])(x), models[1](x))
    assert_matches(*(model(x) for model in models))  # the adapted weights did not stick
    assert models[0].rnn.last_backend == backend


def test_per_sample_gradients(models, x):
    ours, oracle = models
    grad = func.grad(lambda weights, one: func.functional_call(ours, weights, one[None]).sum())
    batched = func.vmap(grad, (None, 0))(dict(ours.named_parameters()), x)
    for row in range(len(x)):
        expected = gradients(oracle(x[row : row + 1]).sum(), oracle)
        assert_matches({name: value[row] for name, value in batched.items()}, expected)
    assert ours.rnn.last_backend == "torch"


def test_jacobians(models, x):
    ours, oracle = models
    expected = torch.autograd.functional.jacobian(oracle, x)
    assert_matches(func.jacrev(ours)(x), expected)
    assert_matches(func.jacfwd(ours)(x), expected)
    assert_matches(torch.autograd.functional.jacobian(ours, x, vectorize=True), expected)

    y = ours(x.requires_grad_())  # only the backward pass is batched
    pull = func.vmap(lambda v: torch.autograd.grad(y, x, v, retain_graph=True)[0])
    assert_matches(pull(torch.eye(3).double()[..., None]), expected[:, 0])


def test_forward_mode(models, x):
    (ours, oracle), v = models, randn(3, 4, 2)
    _, expected = torch.autograd.functional.jvp(oracle, x, v)
    assert_matches(func.jvp(ours, (x,), (v,))[1], expected)
    assert_matches(torch.autograd.functional.jvp(ours, x, v)[1], expected)
    with forward_ad.dual_level():
        assert_matches(forward_ad.unpack_dual(ours(forward_ad.make_dual(x, v))).tangent, expected)


def test_forward_mode_that_enters_after_the_layer(models, x):
    def tangent(model):
        with forward_ad.dual_level():
            scale = forward_ad.make_dual(torch.ones(3, 1).double(), v)
            (grad,) = torch.autograd.grad((scale * model(x)).square().sum(), x)
            return forward_ad.unpack_dual(grad).tangent

    v = randn(3, 1)
    x.requires_grad_()
    assert_matches(*map(tangent, models))


def test_hessians(models, x):
    ours, oracle = ((lambda x, model=model: model(x).square().sum()) for model in models)
    expected, v = torch.autograd.functional.hessian(oracle, x), randn(3, 4, 2)
    product = torch.tensordot(expected, v, 3)
    assert_matches(func.hessian(ours)(x), expected)
    assert_matches(torch.autograd.functional.hessian(ours, x, vectorize=True), expected)
    assert_matches(torch.autograd.functional.hvp(ours, x, v)[1], product)
    assert_matches(torch.autograd.functional.vhp(ours, x, v)[1], product)
    assert_matches(func.jvp(func.grad(ours), (x,), (v,))[1], product)


def func_penalty(model, x):
    gradient = func.grad(lambda x: model(x).sum())(x)
    return (gradient.flatten(1).norm(dim=1) - 1).square().mean()


@pytest.mark.parametrize(
    "variant",
    [
        func_penalty,
        lambda model, x: penalty(lambda x: checkpoint(model, x, use_reentrant=False), x),
    ],
    ids=["func.grad", "checkpoint"],
)
def test_other_ways_to_a_penalty(models, x, variant):
    ours, oracle = models
    assert_matches(gradients(variant(ours, x), ours), gradients(penalty(oracle, x), oracle))


def test_reentrant_checkpointing(models, x):
    ours, oracle = models
    loss = checkpoint(ours, x.requires_grad_(), use_reentrant=True).sum()
    assert_matches(gradients(loss, ours), gradients(oracle(x).sum(), oracle))


@pytest.mark.filterwarnings("ignore:Anomaly Detection")
def test_anomaly_mode_finds_nothing(models, x):
    ours, oracle = models
    with torch.autograd.detect_anomaly():
        actual = gradients(penalty(ours, x), ours)
    assert_matches(actual, gradients(penalty(oracle, x), oracle))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_keeps_the_layer_in_float32(dtype, backend):
    ours, oracle = converted(nn.LSTM(2, 8, batch_first=True), backend, torch.float32)
    x = randn(3, 4, 2).bfloat16()
    expected = gradients(penalty(lambda x: oracle(x)[0], x.double()), oracle)
    with torch.autocast("cpu", torch.bfloat16):
        actual = gradients(penalty(lambda x: ours(x)[0], x.to(dtype)), ours)
    assert_matches(actual, expected, 1e-4 if dtype == torch.float32 else 0.05)
    assert ours.last_backend == backend


@pytest.mark.parametrize("compiler", ["eager", pytest.param("aot_eager", marks=pytest.mark.slow)])
@pytest.mark.parametrize("what", ["model", "penalty", "func_penalty"])
def test_compiled_is_eager_s_result_or_an_error(what, compiler, x, backend):
    ours, oracle = converted(Critic(nn.LSTM(2, 4, batch_first=True)), backend)
    torch.compiler.reset()
    try:
        if what == "model":
            loss = penalty(torch.compile(ours, backend=compiler), x)
        else:
            function = penalty if what == "penalty" else func_penalty
            loss = torch.compile(function, backend=compiler)(ours, x)
        actual = gradients(loss, ours)
    except Exception:
        if compiler == "eager" and what != "func_penalty":  # torch supports these, so we must
            raise
    else:
        assert_matches(actual, gradients(penalty(oracle, x), oracle))


def test_a_traced_graph_computes_new_inputs(models):
    ours, oracle = models
    graph = make_fx(ours)(randn(3, 2, 2))
    x = randn(3, 2, 2)
    assert_matches(graph(x), oracle(x))
