"""The warm start for images, and the prior that it ends with."""

import copy
import math

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Normal, kl_divergence

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data
from seqwgan.models.variational.prior import Prior
from tests.commands import metrics, seqwgan_command, tiny
from tests.training.batches import batch_of

SMALL = {"experiment": "smoke", "model.generator.prior_components": 3, "data.image_size": 7}
SMALL |= {"data.pixels_per_step": 7, "data.keep_labels": [0, 1], "likelihood.warm_start": 0.5}


def trainer_of(changes=None, factories=None):
    config = load_config("mnist", SMALL | (changes or {}))
    return Trainer(config, load_data(config), torch.device("cpu"), factories=factories)


def state_after(trainer, steps):
    for _ in range(steps):
        trainer.train_step()
    return torch.cat([each.flatten() for each in trainer.wgan.generator_ema.state_dict().values()])


def test_the_prior_draws_each_class_s_clusters_as_often_as_they_occur():
    labels = (torch.arange(3000) < 1000).long()
    codes = torch.randn(3000, 2) @ torch.tensor([[1.0, 0.8], [0.0, 0.6]])
    codes[:, 0] += torch.where(torch.arange(3000) < 250, -20, 20)
    prior = Prior(classes=2, components=2, size=2)
    prior.fit(codes, torch.full_like(codes, math.log(0.5)), labels)
    drawn = [prior(torch.randn(20_000, 3), torch.full((20_000,), k)).detach() for k in (0, 1)]
    shares = [float((each[:, 0] < 0).float().mean()) for each in drawn]
    assert shares == pytest.approx([0, 0.25], abs=0.01)
    expected = torch.tensor([[1.25, 0.8], [0.8, 1.25]])  # with the codes' own variance of 0.25
    torch.testing.assert_close(drawn[1][drawn[1][:, 0] > 0].T.cov(), expected, atol=0.15, rtol=0)


@pytest.mark.parametrize("count", [1, 700])
def test_a_class_of_identical_codes_can_be_fitted(count):
    prior = Prior(classes=1, components=4, size=3)
    prior.fit(torch.ones(count, 3), torch.full((count, 3), -20.0), None)
    assert (prior(torch.randn(100, 4), None) - 1).abs().max() < 0.1


def test_the_evidence_is_that_of_torch_s_distributions():
    trainer = trainer_of()
    generator, (x, labels, noise) = trainer.wgan.generator, batch_of(trainer, 5)
    entropy, divergence, confusion = generator.evidence(x, labels, noise)

    mean, log_deviation = generator.encoder(x.transpose(0, 1))
    center = generator.prior.means(labels)
    expected = kl_divergence(Normal(mean, log_deviation.exp()), Normal(center, 1.0)).sum(1)
    torch.testing.assert_close(divergence, expected)
    offset = mean + log_deviation.exp() * noise[:, 0, 1:] - center  # the prior is still standard
    same_code = torch.cat((noise[:, 0, :1], offset), 1)[:, None].expand(-1, 7, -1)
    pixels = Bernoulli((generator(same_code, labels, None) + 1) / 2, validate_args=False)
    torch.testing.assert_close(entropy, -pixels.log_prob((x + 1) / 2).sum((1, 2)))
    each_class = Normal(generator.prior.means.weight, 1.0).log_prob((center + offset)[:, None])
    torch.testing.assert_close(confusion, -each_class.sum(2).log_softmax(1)[range(5), labels])


def test_the_warm_start_ends_with_a_fitted_prior_and_then_the_critic_joins_in():
    trainer, alone = trainer_of(), trainer_of({"likelihood.critic_weight": 0})
    state_after(trainer, 9)
    assert not trainer.wgan.generator_ema.prior.centers.any()
    assert torch.equal(state_after(trainer, 1), state_after(alone, 10))
    assert trainer.wgan.generator_ema.prior.centers.all()
    assert not trainer.wgan.critic_optimizer.state
    assert trainer.order.position == 10 * trainer.sequences_per_step
    assert trainer.learning_rates() == {"generator": 0.003, "critic": 0.003}
    assert {"nll", "wasserstein", "gradient_penalty"} <= trainer.train_step().keys()
    assert not torch.allclose(state_after(trainer, 0), state_after(alone, 1))
    state_after(trainer, 4)
    assert trainer.learning_rates() == {"generator": 0.0015, "critic": 0.003}


@pytest.mark.parametrize("stop", [9, 11])
def test_it_resumes_bit_for_bit(stop):
    whole, first, second = (trainer_of({"model.conditional": stop == 9}) for _ in range(3))
    state_after(first, stop)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert torch.equal(state_after(second, 12 - stop), state_after(whole, 12))


def test_a_run_that_is_cut_short_in_its_warm_start_still_gets_its_prior():
    long, short = trainer_of({"train.steps": 100}), trainer_of()
    state_after(long, 12)
    short.load_state_dict(long.state_dict())
    assert not short.wgan.generator_ema.prior.centers.any()
    assert "wasserstein" in short.train_step()
    assert short.wgan.generator_ema.prior.centers.all()


@pytest.mark.parametrize(
    "changes",
    [
        {"data.pixels_per_step": 1},
        {"data.pixels_per_step": 49, "model.cell": "gru"},
        {"model.step_noise_size": 2, "loss.kind": "relativistic"},
    ],
)
def test_it_trains_with_other_settings(changes):
    trainer = trainer_of(changes)
    assert state_after(trainer, 11).isfinite().all()
    assert trainer.wgan.generator.encoder.output.weight.grad.any()


def test_it_learns_what_each_label_looks_like():
    trainer = trainer_of({"train.steps": 200, "likelihood.warm_start": 0.95, "optim.lr": 0.01})
    state_after(trainer, 200)
    real, labels, noise = batch_of(trainer, 500)
    fake = trainer.wgan.generator_ema(noise, labels, None)
    means = torch.stack([real[labels == k].mean(0).flatten() for k in (0, 1)])
    assert (torch.cdist(fake.flatten(1), means).argmin(1) == labels).float().mean() > 0.9


def test_a_run_is_sampled_and_exported():
    settings = "model.generator.prior_components=3", "train.steps=12", "log.every=6"
    assert seqwgan_command(*tiny("run", *settings)).status == 0
    assert ["wasserstein" in row for row in metrics("run")] == [False, True]
    seqwgan.export("run", "model.pt")
    first, second = (seqwgan.load(path).sample(6, seed=1).x for path in ("run", "model.pt"))
    assert first.std() > 0
    np.testing.assert_array_equal(first, second)
    seqwgan.export("run", "model.onnx")  # which checks the graph against torch
