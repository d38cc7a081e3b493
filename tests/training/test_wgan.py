"""The update steps."""

import copy

import pytest
import torch
from torch import nn

from seqwgan._cli.overrides import compose
from seqwgan._config.data import load_data
from seqwgan._training.wgan import GAN
from tests.models.rnn.oracle import assert_matches, gradients


def on_stock_layers(network):
    twin = copy.deepcopy(network).double()
    twin.rnn.__class__ = getattr(nn, twin.rnn.mode)
    twin.hidden[1] = nn.LeakyReLU(0.2)
    return twin


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_critic_update_is_the_paper_s(make_gan, cell, backend):
    gan = make_gan(f"model.cell={cell}", f"model.backend={backend}", "loss.lambda_gp=7")
    generator, critic = on_stock_layers(gan.generator), on_stock_layers(gan.critic)
    real, labels, _ = gan.batches.next(6)
    noise, epsilon = generator.draw_noise(6, 28, torch.Generator()), torch.rand(6, 1, 1)
    metrics = gan.update_critic(real, labels, None, noise, epsilon)

    fake, epsilon = generator(noise.double(), labels, None).detach(), epsilon.double()
    between = (epsilon * real + (1 - epsilon) * fake).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between, labels, None).sum(), between, create_graph=True)
    penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    loss = critic(fake, labels, None).mean() - critic(real, labels, None).mean() + 7 * penalty

    assert_matches(metrics["critic_loss"], loss, 1e-5)
    actual = {name: parameter.grad for name, parameter in gan.critic.named_parameters()}
    expected = gradients(loss, critic)
    for grads in (actual, expected):
        assert grads.pop("output.bias").abs() < 1e-6  # a constant added to every score cancels
    assert_matches(actual, expected, 1e-4)
    assert all(parameter.grad is None for parameter in gan.generator.parameters())
    assert gan.critic.rnn.last_backend == gan.generator.rnn.last_backend == backend


def test_the_generator_update_raises_the_score_and_leaves_the_critic(make_gan):
    gan = make_gan()
    labels, noise = torch.arange(3), gan.generator.draw_noise(3, 28, torch.Generator())
    critic = copy.deepcopy(gan.critic.state_dict())
    first, second = (gan.update_generator(noise, labels, None) for _ in range(2))
    assert second["generator_loss"] < first["generator_loss"]
    assert_matches(gan.critic.state_dict(), critic, 0)


def test_each_critic_step_has_fresh_data_and_noise(make_gan):
    gan, noise, real = make_gan("train.critic_iterations=3", "train.batch_size=2"), [], []
    gan.generator.register_forward_pre_hook(lambda _, inputs: noise.append(inputs[0][:, 0]))
    gan.critic.register_forward_pre_hook(
        lambda _, inputs: real.append(inputs[0][:2]) if len(inputs[0]) == 4 else None
    )
    gan.train_step()
    gan.train_step()
    assert len(torch.cat(noise).unique(dim=0)) == 2 * (3 + 1) * 2
    assert len(torch.cat(real).unique(dim=0)) == 2 * 3 * 2
    optimizers = (gan.critic_optimizer, gan.generator_optimizer)
    assert [int(o.state_dict()["state"][0]["step"]) for o in optimizers] == [6, 2]


def test_training_never_calls_torch_s_recurrent_kernels(make_gan):
    gan = make_gan()
    with torch.profiler.profile() as profile:
        gan.train_step()
    names = {event.name for event in profile.events()}
    assert "_ReverseBackward" in names
    assert not [name for name in names if "lstm" in name or "rnn" in name]


def test_the_moving_average(make_gan):
    gan = make_gan("train.ema_decay=0.75", "train.steps=100")
    gan.step, before = 50, gan.average.join.position.clone()
    gan.train_step()
    assert not torch.equal(gan.average.join.position, before)
    torch.testing.assert_close(
        gan.average.join.position, 0.75 * before + 0.25 * gan.generator.join.position
    )


@pytest.mark.parametrize(
    ("fraction", "expected"), [(0, [1] * 8), (0.5, [1, 1, 1, 1, 1, 0.75, 0.5, 0.25])]
)
def test_the_learning_rate(make_gan, fraction, expected):
    gan, rates = make_gan("train.steps=8", "optim.lr=0.01", f"optim.decay_fraction={fraction}"), []
    for _ in range(8):
        gan.train_step()
        rates.append(gan.critic_optimizer.param_groups[0]["lr"] / 0.01)
    assert rates == pytest.approx(expected)


def test_it_learns_what_each_label_looks_like():
    small = ["data.keep_labels=[0,1]", "data.image_size=7", "data.pixels_per_step=7"]
    config = compose(["experiment=smoke", "train.steps=200", "train.critic_iterations=3", *small])
    data = load_data(config)
    gan = GAN(config, data, torch.device("cpu"))
    for _ in range(200):
        gan.train_step()
    real, labels, _ = data.take(torch.arange(len(data)))
    fake = gan.average(gan.average.draw_noise(len(real), 7, torch.Generator()), labels, None)
    means = [torch.stack([x[labels == k].mean(0).flatten() for k in (0, 1)]) for x in (fake, real)]
    distances = torch.cdist(*means)
    assert (distances.diagonal() < distances.flip(1).diagonal()).all()
