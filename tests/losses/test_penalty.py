import pytest
import torch
from torch import nn

import seqwgan
from seqwgan import GradientPenalty, gradient_penalty
from tests.models.rnn.oracle import Critic, assert_matches, converted, gradients, randn


def linear_critic(norm, shape=(5, 3)):
    critic = nn.Sequential(nn.Flatten(), nn.Linear(torch.Size(shape).numel(), 1))
    critic[1].weight.data *= norm / critic[1].weight.norm()
    return critic


def batches(*shape):
    return torch.randn(shape), torch.randn(shape)


@pytest.mark.parametrize("batch", [1, 64])
@pytest.mark.parametrize("shape", [(5, 3), (7,), (2, 4, 3)])
def test_the_norm_is_per_sample_over_all_other_axes(batch, shape):
    real, fake = batches(batch, *shape)
    assert gradient_penalty(linear_critic(3, shape), real, fake).item() == pytest.approx(4, 1e-5)
    assert GradientPenalty()(linear_critic(3, shape), real, fake).item() == pytest.approx(40, 1e-5)


@pytest.mark.parametrize(
    ("kind", "norm", "expected"),
    [("two_sided", 0.5, 0.25), ("one_sided", 0.5, 0), ("one_sided", 3, 4), ("r1", 3, 9)],
)
def test_kinds(kind, norm, expected):
    value = GradientPenalty(1.0, kind=kind)(linear_critic(norm), *batches(4, 5, 3))
    assert value.item() == pytest.approx(expected, 1e-5)


def points_seen(**options):
    seen = []

    def critic(x):
        seen.append(x.detach())
        return x.sum((1, 2))

    gradient_penalty(critic, torch.ones(500, 5, 3), torch.zeros(500, 5, 3), **options)
    return seen[0].flatten(1)


def test_each_sample_has_one_uniform_point_between_real_and_fake():
    points = points_seen()
    assert (points == points[:, :1]).all()
    assert 0 <= points.min() <= points.max() <= 1
    assert (points[:, 0].sort().values - torch.linspace(0, 1, 500)).abs().max() < 0.08


def test_r1_is_taken_at_the_real_data():
    assert (points_seen(kind="r1") == 1).all()


def test_a_generator_replaces_the_global_one():
    state = torch.get_rng_state()
    first, second = (points_seen(generator=torch.Generator().manual_seed(3)) for _ in range(2))
    assert torch.equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("how", ["zero weights", "ignores its input", "recurrent"])
def test_a_zero_gradient_gives_one_and_finite_gradients(how):
    model = Critic(seqwgan.LSTM(3, 4, batch_first=True)) if how == "recurrent" else linear_critic(0)
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    critic = (lambda x: model(x.detach())) if how == "ignores its input" else model
    value = gradient_penalty(critic, *batches(4, 5, 3))
    grads = gradients(value, model)
    assert value.item() == 1
    assert grads
    assert all(grad.isfinite().all() for grad in grads.values())


def test_a_constant_critic():
    assert gradient_penalty(lambda x: torch.zeros(len(x)), *batches(4, 5, 3)).item() == 1


def test_the_weight_reaches_the_critic_s_gradients_and_nothing_reaches_the_data(backend):
    critic = Critic(seqwgan.LSTM(3, 4, batch_first=True, backend=backend))
    real, fake = (batch.requires_grad_() for batch in batches(4, 5, 3))
    without, with_it = (
        gradients(critic(real.detach()).mean() + GradientPenalty(w)(critic, real, fake), critic)
        for w in (0, 10)
    )
    assert not torch.allclose(without["rnn.weight_hh_l0"], with_it["rnn.weight_hh_l0"], atol=1e-3)
    assert real.grad is None
    assert fake.grad is None


@pytest.mark.parametrize("kind", ["two_sided", "r1"])
def test_padding_changes_nothing_and_gets_no_gradient(kind, backend):
    ours, oracle = converted(Critic(nn.LSTM(3, 4, batch_first=True)), backend)
    lengths, x = [5, 1, 3], randn(3, 6, 3)

    def alone(sequence):
        return gradient_penalty(
            lambda x: oracle.head(oracle.rnn(x)[1][0]), sequence, sequence, kind=kind
        )

    expected = sum(alone(x[row : row + 1, :n]) for row, n in enumerate(lengths)) / 3
    x = x.masked_fill((torch.arange(6) >= torch.tensor(lengths)[:, None])[..., None], torch.nan)
    actual = gradient_penalty(
        lambda x: ours.head(ours.rnn(x, lengths=lengths)[1][0]), x, x, kind=kind, lengths=lengths
    )
    assert_matches(actual, expected)
    assert_matches(gradients(actual, ours), gradients(expected, oracle))


def test_padding_is_left_out_even_if_the_critic_reads_it():
    critic, (real, fake) = linear_critic(3), batches(2, 5, 3)
    real[:, 2:] = torch.nan
    value = gradient_penalty(critic, real, fake, lengths=torch.tensor([2, 2]))
    torch.testing.assert_close(value, (critic[1].weight[0, :6].norm() - 1) ** 2)
    assert not gradients(value, critic)["1.weight"][0, 6:].any()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(dtype, backend):
    critic = Critic(seqwgan.LSTM(3, 16, batch_first=True, backend=backend))
    (real, fake), results = batches(8, 5, 3), []
    for enabled in (True, False):
        torch.manual_seed(1)
        with torch.autocast("cpu", dtype, enabled):
            value = gradient_penalty(critic, real, fake.to(dtype) if enabled else fake)
        results.append({"value": value, **gradients(value, critic)})
    assert_matches(*results, 0.03)


def test_half_precision_squares_do_not_overflow():
    x = torch.ones(2, 100, 1, dtype=torch.float16)
    assert gradient_penalty(lambda x: (300 * x).mean(2), x, x).item() == pytest.approx(2999**2)


def test_under_no_grad_it_gives_the_value_alone():
    with torch.no_grad():
        value = gradient_penalty(linear_critic(3), *batches(4, 5, 3))
    assert value.item() == pytest.approx(4, 1e-5)
    assert not value.requires_grad


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"fake": torch.zeros(1, 5, 3)}, "same shape"),
        ({"real": torch.zeros(4, 5, 3, dtype=torch.uint8)}, "real must be a floating-point"),
        ({"real": torch.zeros(0, 5, 3), "fake": torch.zeros(0, 5, 3)}, "values in it"),
        ({"critic": lambda x: x.mean()}, "each of the 4 samples"),
        ({"critic": lambda x: (x, x)}, "not tuple"),
        ({"kind": "r2"}, "two_sided, one_sided, r1"),
        ({"lengths": [5, 5]}, "one integer for each"),
        ({"lengths": [5, 5, 6, 1]}, "between 1 and 5"),
    ],
)
def test_mistakes_are_named(changes, words):
    real, fake = batches(4, 5, 3)
    with pytest.raises((TypeError, ValueError), match=words):
        gradient_penalty(**{"critic": linear_critic(1), "real": real, "fake": fake, **changes})


@pytest.mark.parametrize("weight", [-1, torch.nan, torch.inf])
def test_a_bad_weight(weight):
    with pytest.raises(ValueError, match="weight must be"):
        GradientPenalty(weight)


@pytest.mark.parametrize("kind", ["two_sided", "r1"])
def test_a_critic_may_change_its_input_and_the_data_may_come_from_inference_mode(kind):
    with torch.inference_mode():
        real, fake = torch.ones(2, 3, 1, 1)
    penalty = seqwgan.gradient_penalty(lambda x: x.mul_(3).sum((1, 2)), real, fake, kind=kind)
    assert penalty == (9 if kind == "r1" else 4)
    assert real.eq(1).all()
