"""Situations from people who trained recurrent critics, each with its right result."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import seqwgan
from tests.models.rnn.oracle import (
    Critic,
    assert_matches,
    converted,
    derivatives,
    gradients,
    pair,
    penalty,
    randn,
)


class Conditioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.label, self.critic = nn.Embedding(10, 4), Critic(nn.LSTM(32, 16, batch_first=True))

    def forward(self, x, labels):
        return self.critic(torch.cat((x, self.label(labels)[:, None].expand(-1, 28, -1)), -1))


def test_a_conditioned_critic_trains_with_a_short_last_batch_and_cudnn_left_on(backend):
    models = converted(Conditioned(), backend)
    images, labels = randn(21, 28, 28), torch.arange(21) % 10
    before = models[0].critic.rnn.weight_hh_l0.clone()
    for model in models:
        torch.manual_seed(1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for real, y in zip(images.split(8), labels.split(8), strict=True):
            fake = torch.rand_like(real)
            loss = (model(fake, y) - model(real, y)).mean()
            loss += seqwgan.GradientPenalty()(lambda x, m=model, y=y: m(x, y), real, fake)
            gradients(loss, model)
            optimizer.step()
    assert_matches(*(model.state_dict() for model in models))
    assert not torch.equal(before, models[0].critic.rnn.weight_hh_l0)
    assert torch.backends.cudnn.enabled


@pytest.mark.parametrize("backend", ["cpp", pytest.param("torch", marks=pytest.mark.slow)])
def test_two_layers_over_300_steps_with_a_recurrent_generator(backend):
    def results(networks):
        generator, critic = networks
        fake = generator(noise)[0]
        loss = critic(fake).mean() + penalty(critic, fake)
        grads = torch.autograd.grad(critic(fake).mean(), critic.parameters(), create_graph=True)
        return gradients(loss + sum(grad.square().sum() for grad in grads), networks)

    generator = nn.LSTM(128, 33, batch_first=True)
    networks = nn.ModuleList([generator, Critic(nn.LSTM(33, 16, 2, batch_first=True))])
    noise = randn(2, 300, 128)
    assert_matches(*map(results, converted(networks, backend)))


def test_three_backward_calls_on_shards_equal_one_summed_backward(backend):
    def terms(model, rows):
        def critic(x):
            return model(torch.cat((x, context[rows]), -1))

        yield -critic(real[rows]).mean()
        yield critic(fake[rows]).mean()
        yield 10 * penalty(critic, (real[rows] + fake[rows]) / 2)

    ours, oracle = converted(Critic(nn.LSTM(5, 8, batch_first=True)), backend)
    real, fake, context = randn(6, 4, 3), randn(6, 4, 3), randn(6, 4, 2)
    for shard in (slice(0, 3), slice(3, 6)):
        for term in terms(ours, shard):
            (term / 2).backward()
    actual = {name: parameter.grad for name, parameter in ours.named_parameters()}
    assert_matches(actual, gradients(sum(terms(oracle, slice(None))), oracle))


@pytest.mark.parametrize("name", ["weight_ih_l0", "weight_hh_l0", "bias_hh_l0"])
@pytest.mark.parametrize("order", [1, 2])
def test_backward_after_an_optimiser_step_raises(name, order, backend):
    (layer, _), x = pair("lstm", backend, 3, 5), randn(4, 2, 3).requires_grad_()
    loss = layer(x)[0].sum() if order == 1 else penalty(lambda x: layer(x)[0], x)
    with torch.no_grad():
        layer.get_parameter(name).add_(0.1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("shape", [(4, 2, 3), (80, 60, 3)])
def test_an_in_place_relu_on_an_lstm_s_output_raises(shape, backend):
    layer, _ = pair("lstm", backend, 3, 8)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        penalty(lambda x: layer(x)[0].relu_(), randn(*shape))


@pytest.mark.parametrize("kind", ["gru", "tanh"])
@pytest.mark.parametrize("shape", [(4, 2, 3), (80, 60, 3)])
def test_an_in_place_relu_on_another_cell_s_output_is_right(kind, shape, backend):
    def loss(layer):
        y = layer(x)[0].relu_()
        (grad,) = torch.autograd.grad(y.square().sum(), layer.weight_hh_l0, create_graph=True)
        return grad.square().sum() + penalty(lambda x: layer(x)[0].relu_(), x)

    x = randn(*shape)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair(kind, backend, 3, 8)))


def test_a_state_buffer_may_be_overwritten_and_an_output_detached_in_place(backend):
    (ours, oracle), x, start = pair("gru", backend, 3, 8), randn(4, 2, 3), randn(1, 2, 8)
    buffer = start.clone()
    y, h = ours(x, buffer)
    loss = y.sum()
    buffer.copy_(h.detach())
    assert not y.detach_().requires_grad
    assert_matches(gradients(loss, ours), gradients(oracle(x, start)[0].sum(), oracle))


def test_rebinding_a_weight_s_data_leaves_the_graph_its_old_values(backend):
    ours, oracle = converted(Critic(nn.LSTM(3, 5, batch_first=True)), backend)
    x = randn(2, 4, 3)
    loss = penalty(ours, x)
    for parameter in ours.rnn.parameters():
        parameter.data = parameter.data.clamp(-0.01, 0.01)
    assert_matches(gradients(loss, ours), gradients(penalty(oracle, x), oracle))


def test_a_weight_that_is_clipped_behind_autograd_s_back_counts_at_once(backend):
    layers, x = pair("lstm", backend, 3, 5, 2), randn(4, 2, 3)
    for layer in layers:
        derivatives(layer, x)
        layer.weight_hh_l1.data.clamp_(-0.01, 0.01)
    assert_matches(*(derivatives(layer, x) for layer in layers))


def test_in_place_changes_to_the_final_state_are_right(backend):
    def loss(layer):
        return penalty(lambda x: layer(x)[1][0].relu_(), x)

    x = randn(4, 2, 3)
    assert_matches(*(gradients(loss(layer), layer) for layer in pair("lstm", backend, 3, 8)))


def test_repeated_backward(backend):
    ours, _ = converted(Critic(nn.LSTM(3, 40, batch_first=True)), backend)
    loss = penalty(ours, randn(30, 20, 3))
    first = torch.autograd.grad(loss, ours.rnn.weight_hh_l0, retain_graph=True)[0]
    penalty(ours, randn(30, 20, 3)).backward()  # must not reuse the retained graph's buffers
    assert_matches(torch.autograd.grad(loss, ours.rnn.weight_hh_l0)[0], first, 0)
    with pytest.raises(RuntimeError, match="a second time"):
        loss.backward()


def test_several_python_threads_share_a_layer(backend):
    layer, _ = pair("lstm", backend, 3, 40)
    inputs = [randn(12, 30, 3) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: derivatives(layer, x), inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_matches(result, derivatives(layer, x))
