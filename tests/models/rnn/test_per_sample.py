"""Per-sample gradients by torch's ExpandedWeights and by Opacus, against a loop over the batch."""

import pytest
import torch
from torch import func, nn
from torch.nn.utils._per_sample_grad import call_for_per_sample_grads

import seqwgan
from tests.models.rnn.oracle import (
    KINDS,
    Critic,
    assert_matches,
    call,
    converted,
    gradients,
    pair,
    penalty,
    randn,
    random_states,
)

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook", "ignore:Secure RNG")


class Loss(nn.Module):
    def __init__(self, rnn):
        super().__init__()
        self.rnn = rnn

    def forward(self, *args, **kwargs):
        return sum(value.sin().sum() for value in call(self.rnn, *args, **kwargs).values())


def assert_equals_a_loop(ours, oracle, losses):
    for row, loss in enumerate(losses):
        actual = {n: p.grad_sample[row] for n, p in ours.named_parameters() if p.requires_grad}
        assert_matches(actual, gradients(loss, oracle))


@pytest.mark.parametrize("form", ["plain", "lengths", "packed"])
@pytest.mark.parametrize(("batch_first", "steps"), [(True, 3), (False, 3), (True, 4)])
@pytest.mark.parametrize("kind", [*KINDS, "projected"])
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_expanded_weights(kind, batch_first, steps, form):
    options = {"batch_first": batch_first, "bidirectional": True, "bias": steps == 3}
    if kind == "projected":
        kind, options["proj_size"] = "lstm", 2
    ours, oracle = map(Loss, pair(kind, "cpp", 2, 4, 2, **options))
    for model in (ours, oracle):
        model.rnn.weight_hh_l1.requires_grad_(batch_first)
    x = randn(3, steps, 2) if batch_first else randn(steps, 3, 2)
    states, lengths = random_states(ours.rnn, 3), None if form == "plain" else [2, 1, 3]
    expanded = call_for_per_sample_grads(ours, batch_size=3)
    expanded(x, states, lengths, packed=form == "packed").backward()

    def alone(row):
        one, its_states = x.narrow(1 - batch_first, row, 1), [s[:, [row]] for s in states]
        return oracle(one, its_states, lengths and [lengths[row]])

    assert_equals_a_loop(ours, oracle, map(alone, range(3)))
    assert ours.rnn.last_backend == "torch"


def test_a_penalty_is_refused_and_the_remedy_is_right():
    ours, oracle = converted(Critic(nn.LSTM(2, 4, batch_first=True)), "cpp")
    x = randn(3, 3, 2)
    with pytest.raises(RuntimeError, match=r"Use torch\.func\.vmap over"):
        penalty(call_for_per_sample_grads(ours), x)

    def penalty_of_one(weights, one):
        slope = func.grad(lambda one: func.functional_call(ours, weights, one[None]).sum())(one)
        return (slope.norm() - 1).square()

    batched = func.vmap(func.grad(penalty_of_one), (None, 0))(dict(ours.named_parameters()), x)
    expected = gradients(penalty(oracle, x[1:2]), oracle)
    assert_matches({name: batched[name][1] for name in expected}, expected)


def test_a_layer_that_opacus_has_prepared_is_refused_only_while_it_trains():
    layer, x = seqwgan.GRU(2, 4, backend="torch"), torch.zeros(3, 3, 2)
    layer.ft_compute_sample_grad = None
    with pytest.raises(RuntimeError, match='grad_sample_mode="ew"'):
        layer(x)
    assert layer.eval()(x)[0].shape == (3, 3, 4)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["ew", "hooks", "functorch", "ghost"])
@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_opacus(layer, mode):
    import opacus  # noqa: PLC0415 (slow to import)

    ours, oracle = converted(Critic(layer(2, 4, 2, batch_first=True)), "cpp")
    x = randn(3, 3, 2)
    private, *_ = opacus.PrivacyEngine().make_private(
        module=ours,
        optimizer=torch.optim.SGD(ours.parameters(), 0.1),
        data_loader=torch.utils.data.DataLoader(x, 3),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
        grad_sample_mode=mode,
    )
    if mode == "ew":
        private(x).mean().backward()
        assert_equals_a_loop(ours, oracle, (oracle(one[None]).sum() for one in x))
    else:
        with pytest.raises(RuntimeError, match='grad_sample_mode="ew"'):
            private(x)
        assert_matches(private.to_standard_module()(x), oracle(x))
