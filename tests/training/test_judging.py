"""A critic judges whole roll-outs, and has as much say as it has a lead on held-out data."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from seqwgan._config.presets import load_config
from seqwgan._training.factories import Factories
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.models.objective import Pair
from tests.training.batches import batch_of, source_of

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"id": np.arange(800) // 4, "v": RNG.normal(size=800), "kind": RNG.choice(["a", "b"], 800)}
)


def trainer_of(data=TABLE, critic=None, **changes):
    settings = {"experiment": "smoke", "likelihood.warm_start": 0, "train.steps": 100}
    settings |= {"model.critic._target_": "mine.Critic"} if critic else {}
    config = load_config("file", settings | changes)
    sequences = load_data(config, InMemory(data))
    return Trainer(config, sequences, torch.device("cpu"), factories=Factories(critic=critic))


def generator_batch(trainer, size):
    return next(trainer.wgan.objective.batches(source_of(trainer, size), 0, with_real=True))


class Liking(nn.Module):
    """Scores the sum of one input."""

    def __init__(self, place):
        super().__init__()
        self.place, self.weight = place, nn.Parameter(torch.tensor(0.1))

    def forward(self, x, *_):
        return self.weight * x[..., self.place].sum(1)


@pytest.mark.parametrize("place", [0, -1], ids=["number", "level"])
@pytest.mark.parametrize("way", ["own critic", "running critic", "own term"])
def test_a_step_along_the_gradient_gives_more_of_what_is_liked(place, way, monkeypatch):
    trainer = trainer_of(critic=(lambda _: Liking(place)) if way == "own critic" else None)
    wgan, objective = trainer.wgan, trainer.wgan.objective
    if way == "running critic":
        monkeypatch.setattr(wgan.critic, "running_scores", lambda x, *_: x[..., place].cumsum(1))

    def liked():
        return objective.pair(batch_of(trainer, 3000)).fake[..., place].mean()

    before, batch = liked(), generator_batch(trainer, 2000)
    pair = objective.pair(batch)
    critic, fake = objective.linked(batch, pair, wgan.critic)
    assert torch.equal(fake, pair.fake)
    gain = (fake[..., place] if way == "own term" else critic(fake)).mean()
    weights = list(wgan.generator.parameters())
    slopes = torch.autograd.grad(gain, weights, materialize_grads=True)
    size = nn.utils.get_total_norm(slopes)
    with torch.no_grad():
        for weight, slope in zip(weights, slopes, strict=True):
            weight += 0.3 * slope / size
    assert liked() > before + 0.05


def test_scores_keep_their_values_and_those_of_real_sequences_have_no_gradient():
    trainer = trainer_of()
    objective, critic = trainer.wgan.objective, trainer.wgan.critic
    pair = objective.pair(batch := generator_batch(trainer, 8))
    score, fake = objective.linked(batch, pair, critic)
    both = torch.cat((pair.real, fake))
    torch.testing.assert_close(score(both), critic(both, None, None))
    weight = trainer.wgan.generator.first.numbers.bias
    assert torch.autograd.grad(score(fake).sum(), weight, retain_graph=True)[0].any()
    assert not torch.autograd.grad(score(pair.real).sum(), weight)[0].any()


@pytest.mark.parametrize("holdout", [0, 0.1])
def test_a_critic_that_is_wrong_on_held_out_data_loses_its_say(holdout):
    def lead_after_reviews(sign):
        trainer = trainer_of(critic=lambda _: Liking(0), **{"data.holdout": holdout})
        wgan = trainer.wgan
        wgan.generator.next.numbers.bias.detach()[:, -16:-8] -= 1  # all means
        wgan.critic.weight.data *= sign
        for step in range(5, 20, 5):
            wgan.objective.end_step(step, wgan.critic)
        batch = generator_batch(trainer, 8)
        pair = wgan.objective.pair(batch)
        critic, fake = wgan.objective.linked(batch, pair, wgan.critic)
        bias = wgan.generator.next.numbers.bias
        (slope,) = torch.autograd.grad(critic(fake).sum(), bias, retain_graph=True)
        assert torch.autograd.grad(fake.sum(), bias)[0].any()  # a user's own term always counts
        return wgan.objective._feedback.lead, slope.abs().sum()

    assert min(lead_after_reviews(1)) > 0.05
    assert lead_after_reviews(-1) == (0, 0)


@pytest.mark.parametrize(("lead", "taken"), [(0, 1), (0.02, 2), (0.4, 4)])
def test_the_generator_takes_more_roll_outs_the_more_the_critic_weighs(lead, taken):
    trainer = trainer_of()
    trainer.wgan.objective._feedback.mean_lead.fill_(lead)
    *shown, last = trainer.wgan.objective.batches(source_of(trainer, 8), 3, with_real=True)
    assert [len(batch.fake.x) for batch in (*shown, last)] == [8, 8, 8, 8 * taken]
    assert len(torch.cat([batch.fake.x for batch in shown]).unique(dim=0)) == 24


@pytest.mark.parametrize(("independent", "has_say"), [(10, False), (200, True)])
def test_a_small_lead_counts_only_on_enough_held_out_data(independent, has_say):
    feedback = trainer_of().wgan.objective._feedback
    fake = torch.arange(100.0).view(-1, 1, 1)
    for _ in range(20):
        feedback.review(Liking(0), Pair(fake + 3, fake, None, None), independent, torch.tensor(1.0))
    assert (feedback.weight > 1) if has_say else (feedback.weight == 0)


def test_a_critic_that_cannot_be_tested_has_no_say():
    assert trainer_of(RNG.normal(size=(8, 5, 2))).train_step()["critic_lead"] == 0


def test_the_critic_falls_silent_while_the_likelihood_is_below_the_warm_start_s():
    wgan = trainer_of(critic=lambda _: Liking(0)).wgan
    feedback, says = wgan.objective._feedback, []
    for step, shift in ((5, -1), (10, -1), (15, 1)):
        wgan.generator.next.numbers.bias.detach()[:, -16:-8] += shift
        wgan.objective.end_step(step, wgan.critic)
        says.append(feedback.weight / feedback.lead ** (1 / 3))
    assert says == pytest.approx([7, 0, 7])


def test_with_no_holdout_the_critic_is_tested_on_rows_that_it_never_sees():
    series = pd.DataFrame({"v": RNG.normal(size=2000).cumsum()})
    cut = {"data.holdout": 0, "data.window": 10, "data.stride": 2}
    objective = trainer_of(series, **cut).wgan.objective
    assert not (torch.cat((objective._shown.starts, objective._unseen.starts)) % 2).any()
    shown, unseen = objective._shown.covered(), objective._unseen.covered()
    assert not (shown & unseen).any()
    assert unseen.mean() == pytest.approx(0.1, abs=0.02)
    assert objective._data.covered().all()


def test_a_segment_of_a_long_sequence_goes_on_from_its_real_first_row():
    trainer = trainer_of(RNG.normal(size=(20, 12, 2)), **{"model.segment_length": 4})
    real, fake, *_ = trainer.wgan.objective.pair(batch_of(trainer, 50))
    assert torch.equal(real[:, 0], fake[:, 0])
    assert (real[:, 1:] != fake[:, 1:]).any(2).all()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("relativistic", 0.1)),
        ({"model.generator.kind": "direct"}, ("wasserstein", 10)),
        ({"loss.kind": "wasserstein"}, ("wasserstein", 10)),
        ({"loss.kind": "hinge", "loss.lambda_gp": 0}, ("hinge", 0)),
    ],
)
def test_the_loss_suits_the_generator_unless_it_is_named(changes, expected):
    loss = trainer_of(**changes).config.loss
    assert (loss.kind, loss.lambda_gp) == expected
