"""The update steps."""

import copy

import pytest
import torch
from torch import nn

from seqwgan._cli.overrides import compose
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data
from tests.models.rnn.oracle import assert_matches, gradients
from tests.training.batches import batch_of


def on_stock_layers(network):
    twin = copy.deepcopy(network).double()
    for rnn in (layer for layer in twin.modules() if isinstance(layer, nn.RNNBase)):
        rnn.__class__ = getattr(nn, rnn.mode)
    twin.hidden[1] = nn.LeakyReLU(0.2)
    return twin


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_critic_update_is_the_paper_s(make_trainer, cell, backend):
    trainer = make_trainer(f"model.cell={cell}", f"model.backend={backend}", "loss.lambda_gp=7")
    generator, critic = (
        on_stock_layers(trainer.wgan.generator),
        on_stock_layers(trainer.wgan.critic),
    )
    real, labels, _, noise = batch = batch_of(trainer, 6)
    metrics = trainer.wgan.update_critic(batch, epsilon := torch.rand(6))

    fake, epsilon = (
        generator(noise.double(), labels, None).detach(),
        epsilon.double()[:, None, None],
    )
    between = (epsilon * real + (1 - epsilon) * fake).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between, labels, None).sum(), between, create_graph=True)
    penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    loss = (
        critic(fake, labels, None).mean() - critic(real.double(), labels, None).mean() + 7 * penalty
    )

    assert_matches(metrics["critic_loss"], loss, 1e-5)
    actual = {name: parameter.grad for name, parameter in trainer.wgan.critic.named_parameters()}
    expected = gradients(loss, critic)
    for grads in (actual, expected):
        assert grads.pop("output.bias").abs() < 1e-6  # a constant added to every score cancels
    assert_matches(actual, expected, 1e-4)
    assert all(parameter.grad is None for parameter in trainer.wgan.generator.parameters())
    assert (
        trainer.wgan.critic.rnn.last_backend == trainer.wgan.generator.rnn.last_backend == backend
    )


def test_the_generator_update_raises_the_score_and_leaves_the_critic(make_trainer):
    trainer = make_trainer()
    batch = batch_of(trainer, 3, with_real=False)
    critic = copy.deepcopy(trainer.wgan.critic.state_dict())
    first, second = (trainer.wgan.update_generator(batch) for _ in range(2))
    assert second["generator_loss"] < first["generator_loss"]
    assert_matches(trainer.wgan.critic.state_dict(), critic, 0)


def test_each_critic_step_has_fresh_data_and_noise(make_trainer, monkeypatch):
    monkeypatch.setattr("seqwgan._training.trainer.Recorded", lambda f: f)  # a replay calls no hook
    trainer, noise, real = make_trainer("train.critic_iterations=3", "train.batch_size=2"), [], []
    trainer.wgan.generator.register_forward_pre_hook(
        lambda _, inputs: noise.append(inputs[0][:, 0])
    )
    trainer.wgan.critic.register_forward_pre_hook(
        lambda _, inputs: real.append(inputs[0][:2]) if len(inputs[0]) == 4 else None
    )
    trainer.train_step()
    trainer.train_step()
    assert len(torch.cat(noise).unique(dim=0)) == 2 * (3 + 1) * 2
    assert len(torch.cat(real).unique(dim=0)) == 2 * 3 * 2
    optimizers = (trainer.wgan.critic_optimizer, trainer.wgan.generator_optimizer)
    assert [int(o.state_dict()["state"][0]["step"]) for o in optimizers] == [6, 2]


def test_training_never_calls_torch_s_recurrent_kernels(make_trainer):
    trainer = make_trainer()
    with torch.profiler.profile() as profile:
        trainer.train_step()
    names = {event.name for event in profile.events()}
    assert "_ReverseBackward" in names
    assert not [name for name in names if "lstm" in name or "rnn" in name]


def test_the_moving_average(make_trainer):
    trainer = make_trainer("train.ema_decay=0.75", "train.steps=100")
    trainer.wgan.step, before = 50, trainer.wgan.generator_ema.output.weight.clone()
    trainer.train_step()
    assert not torch.equal(trainer.wgan.generator_ema.output.weight, before)
    torch.testing.assert_close(
        trainer.wgan.generator_ema.output.weight,
        0.75 * before + 0.25 * trainer.wgan.generator.output.weight,
    )


@pytest.mark.parametrize(
    ("fraction", "expected"), [(0, [1] * 8), (0.5, [1, 1, 1, 1, 1, 0.75, 0.5, 0.25])]
)
def test_the_learning_rate(make_trainer, fraction, expected):
    trainer, rates = (
        make_trainer("train.steps=8", "optim.lr=0.01", f"optim.decay_fraction={fraction}"),
        [],
    )
    for _ in range(8):
        trainer.train_step()
        rates.append(trainer.wgan.critic_optimizer.lr / 0.01)
    assert rates == pytest.approx(expected)


def test_each_network_may_have_its_own_rate(make_trainer):
    trainer = make_trainer("optim.lr=0.01", "optim.critic_lr=0.04", "train.steps=4")
    for _ in range(4):
        trainer.train_step()
    optimizers = trainer.wgan.generator_optimizer, trainer.wgan.critic_optimizer
    assert [each.lr for each in optimizers] == [0.005, 0.02]


@pytest.mark.parametrize("kind", ["wasserstein", "hinge", "relativistic"])
@pytest.mark.slow
def test_it_learns_what_each_label_looks_like(kind):
    small = [
        f"loss.kind={kind}",
        "data.keep_labels=[0,1]",
        "data.image_size=7",
        "data.pixels_per_step=7",
    ]
    config = compose(["experiment=smoke", "train.steps=200", "train.critic_iterations=3", *small])
    data = load_data(config)
    trainer = Trainer(config, data, torch.device("cpu"))
    for _ in range(200):
        trainer.train_step()
    real, labels, *_ = batch_of(trainer, len(data))
    fake = trainer.wgan.generator_ema(
        trainer.family.noise.draw(len(real), 7, torch.Generator()), labels, None
    )
    means = [torch.stack([x[labels == k].mean(0).flatten() for k in (0, 1)]) for x in (fake, real)]
    distances = torch.cdist(*means)
    assert (distances.diagonal() < distances.flip(1).diagonal()).all()
