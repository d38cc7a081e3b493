"""The built-in critic's views and scores, and the constraints that stand in for the penalty."""

import copy
import functools

import pytest
import torch
from torch import nn

from seqwgan._config.presets import load_config
from seqwgan.losses import gradient_penalty
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.critic import Critic
from tests.commands import assert_same_state, seqwgan_command, tiny
from tests.models.rnn.oracle import assert_matches

LABELS, LENGTHS = torch.tensor([0, 1, 1]), torch.tensor([6, 1, 4])


def critic_of(backend="cpp", longest=None, image_shape=(), **keys):
    config = load_config("mnist", {"model": {"critic": keys}}).model.critic
    body, conditions = Body("lstm", backend, 5, 1, 4, 0), Conditions(2, 3, longest, 0)
    return Critic(body, conditions, config, features=6, image_shape=image_shape).double()


@pytest.mark.parametrize("score", ["mean", "last", "joint", "running"])
def test_a_two_way_critic_reads_no_padding(score):
    critic = critic_of(longest=6, score=score, bidirectional=True)
    x = torch.randn(3, 6, 6, dtype=torch.float64)
    alone = [critic(x[[k], :n], LABELS[[k]], LENGTHS[[k]]) for k, n in enumerate(LENGTHS)]
    x[1, 1:], x[2, 4:] = torch.nan, torch.nan
    torch.testing.assert_close(critic(x, LABELS, LENGTHS), torch.cat(alone))


def test_a_running_score_reads_no_later_step():
    critic, x = critic_of(score="running"), torch.randn(3, 6, 6, dtype=torch.float64)
    whole, begun = (critic.running_scores(each, LABELS, None) for each in (x, x[:, :4]))
    torch.testing.assert_close(whole[:, :4], begun)
    assert critic.is_causal
    assert not critic_of(score="running", bidirectional=True).is_causal


def test_the_views_are_rows_and_columns_each_forwards_and_backwards():
    critic, seen = critic_of(image_shape=(6, 6), bidirectional=True), []
    for rnn in (critic.rnn, *critic.other_rnns):
        rnn.register_forward_pre_hook(lambda _, given: seen.append(given[0].transpose(0, 1)))
    critic(x := torch.randn(3, 6, 6, dtype=torch.float64), LABELS, None)
    torch.testing.assert_close(seen, [x, x.mT, x.flip(1), x.mT.flip(1)])


def test_the_penalty_s_gradient_is_stock_torch_s(backend):
    ours = critic_of(backend, image_shape=(6, 6), bidirectional=True)
    stock, batches, found = copy.deepcopy(ours), torch.randn(2, 3, 6, 6).double(), []
    for rnn in (stock.rnn, *stock.other_rnns):
        rnn.__class__ = nn.LSTM
    for critic in (ours, stock):
        score, rng = functools.partial(critic, labels=LABELS, lengths=None), torch.manual_seed(0)
        gradient_penalty(score, *batches, generator=rng).backward()
        found.append({name: p.grad for name, p in critic.named_parameters() if "rnn" in name})
    assert ours.rnn.last_backend == backend
    assert_matches(*found, 1e-9)


def test_clipping_bounds_every_weight(make_trainer):
    trainer = make_trainer("model.critic.constraint=clip", "model.critic.clip_at=0.02")
    trainer.train_step()
    largest = max(float(p.detach().abs().max()) for p in trainer.wgan.critic.parameters())
    assert largest == pytest.approx(0.02)


def test_spectral_normalisation_bounds_every_matrix(make_trainer):
    trainer = make_trainer("model.critic.constraint=spectral", "loss.lambda_gp=0")
    trainer.train_step()
    critic = trainer.wgan.critic
    for _ in range(30):  # each reading is a step of the power iteration
        matrices = (
            critic.rnn.weight_hh_l0,
            critic.other_rnns[0].weight_ih_l0,
            critic.hidden[0].weight,
        )
    norms = [float(torch.linalg.matrix_norm(each.detach(), 2)) for each in matrices]
    assert norms == pytest.approx([1, 1, 1], abs=0.05)


@pytest.mark.broad
@pytest.mark.parametrize("constraint", ["clip", "spectral"])
def test_a_constrained_run_resumes_exactly_whatever_it_logs(constraint):
    settings = f"model.critic.constraint={constraint}", "loss.lambda_gp=0", "optim.decay_fraction=0"
    assert seqwgan_command(*tiny("whole", *settings, "log.every=1")).status == 0
    assert seqwgan_command(*tiny("parts", *settings, "train.steps=2")).status == 0
    assert seqwgan_command("train", "resume=parts", "train.steps=4").status == 0
    assert_same_state("whole", "parts")
