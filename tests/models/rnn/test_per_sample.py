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


class Scorer(nn.Module):
    """With a layer of every kind that has per-sample gradients. The wide one stays in factors."""

    def __init__(self, rnn):
        super().__init__()
        width = rnn.hidden_size * (1 + rnn.bidirectional)
        self.rnn, self.label = rnn, nn.Embedding(3, rnn.input_size, padding_idx=0)
        self.state, self.norm = nn.Linear(rnn.input_size, rnn.hidden_size), nn.LayerNorm(width)
        self.wide, self.wider = nn.Linear(width, 40), nn.Linear(40, 30, bias=False)

    def forward(self, x, labels, lengths):
        layers = self.rnn.num_layers * (1 + self.rnn.bidirectional)
        h = self.state(x[:, 0]).expand(layers, -1, -1).contiguous()
        x = x + self.label(labels)[:, None]
        y = call(self.rnn, x, (h, h.sin()), lengths.tolist())["y"]
        return self.wider(self.wide(self.norm(y)).tanh().sum(1)).sin().sum(1)


def critic_losses(model, real, fake, labels, lengths):
    scores = model(torch.cat((real, fake)), labels.repeat(2), lengths.repeat(2)).chunk(2)
    penalties = seqwgan.gradient_penalty(
        lambda x: model(x, labels, lengths), real, fake, kind="r1", per_sample=True
    )
    return scores[1] - scores[0] + penalties


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"num_layers": 2, "bidirectional": True, "bias": False}])
def test_penalised_gradients_equal_a_loop_over_stock_layers(kind, options, backend):
    ours, oracle = converted(
        Scorer(pair(kind, backend, 3, 5, batch_first=True, **options)[1]), backend
    )
    parts = randn(4, 6, 3), randn(4, 6, 3), torch.tensor([0, 1, 2, 1]), torch.tensor([6, 2, 1, 4])
    found = seqwgan.per_sample_gradients(ours, lambda: critic_losses(ours, *parts), 4)
    assert ours.rnn.last_backend == backend
    each = [
        torch.autograd.grad(critic_losses(oracle, *(x[[k]] for x in parts)), oracle.parameters())
        for k in range(4)
    ]
    norms = torch.stack([torch.cat([x.flatten() for x in own]).norm() for own in each])
    torch.testing.assert_close(found.norms, norms)
    weights = (norms.median() / norms).clamp(max=1)
    expected = [
        sum(w * x for w, x in zip(weights, xs, strict=True)) for xs in zip(*each, strict=True)
    ]
    torch.testing.assert_close(found.clipped_sum(float(norms.median())), expected)


def test_a_sample_that_overflows_adds_nothing_and_spoils_nothing():
    model = nn.Sequential(nn.Linear(30, 30), nn.Linear(30, 1))
    x = torch.randn(3, 30)
    sums = [
        seqwgan.per_sample_gradients(
            model, lambda x=x: model(x)[:, 0] ** 2, len(x), check=False
        ).clipped_sum(1)
        for x in (x, torch.cat((x, torch.full((1, 30), torch.inf))))
    ]
    torch.testing.assert_close(*sums)


def test_terms_that_cancel_never_make_a_norm_too_small():
    layer, x = nn.Linear(200, 50, bias=False), 1000 * torch.randn(64, 200)
    near = x + 0.01 * torch.randn(64, 200)
    found = seqwgan.per_sample_gradients(layer, lambda: (layer(x) - layer(near)).sum(1), 64)
    assert (found.norms >= 50**0.5 * (x - near).norm(dim=1)).all()


@pytest.mark.parametrize(
    ("layers", "run", "message"),
    [
        ([nn.Conv1d(4, 1, 1)], lambda m, x: m(x).sum((1, 2)), "0.weight has no per-sample"),
        ([nn.Linear(4, 1)], lambda m, x: m(x.transpose(0, 1)).sum((0, 2)), "rows of another"),
        ([nn.Linear(4, 1)], lambda m, x: m(x.flatten(0, 1)).view(4, 4).sum(1), "rows of another"),
        (
            [nn.Linear(4, 4), nn.BatchNorm1d(4, affine=False)],
            lambda m, x: m(x).sin().sum((1, 2)),
            "rows of another",
        ),
        ([nn.Linear(4, 1)], lambda m, x: m(x).sum((1, 2)) + m[0].bias, "0.bias has no per-sample"),
        ([seqwgan.LSTM(4, 3, proj_size=2)], lambda m, x: m(x)[0].sum((0, 2)), "has no per-sample"),
        ([nn.LSTM(4, 3)], lambda m, x: m(x)[0].sum((0, 2)), "has no per-sample"),
        ([nn.Linear(4, 1)], lambda m, x: m(x).mean(), "must return shape"),
    ],
)
def test_what_would_give_wrong_gradients_is_refused(layers, run, message):
    model, x = nn.Sequential(*layers), torch.randn(4, 4, 4)
    with pytest.raises(ValueError, match=message):
        seqwgan.per_sample_gradients(model, lambda: run(model, x), 4)
