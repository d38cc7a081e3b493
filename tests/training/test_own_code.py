"""A user's own generator, critic and loss."""

import functools
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import seqwgan
from tests.commands import (
    assert_refused,
    assert_same_state,
    checkpoint,
    logged,
    metrics,
    seqwgan_command,
    summary,
    tiny,
)
from tests.own_code import WALKS, Critic, Generator, LeastSquares, fit

OWN = {"generator": Generator, "critic": Critic, "loss": LeastSquares}


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "run"
    return fit(config={"optim.decay_fraction": 0}, run_dir=folder, **OWN).run_dir


def test_buffers_are_copied_and_only_used_parameters_move(own_run):
    state = checkpoint(own_run)["state"]
    for name in ("norm.running_mean", "norm.running_var", "norm.num_batches_tracked"):
        assert torch.equal(state["average"][name], state["generator"][name])
    assert state["average"]["norm.num_batches_tracked"] == 4 * 3
    assert state["generator"]["frozen"] == state["generator"]["unused"] == 1
    assert not torch.equal(state["average"]["output.weight"], state["generator"]["output.weight"])
    assert summary(own_run)["backend"] == "cpp"  # the stock layers were converted


def test_sampling_is_in_eval_mode(own_run):
    made = []
    sampler = seqwgan.load(own_run, generator=lambda spec: made.append(spec) or Generator(spec))
    assert (made[0].features, made[0].steps, made[0].classes) == (2, 6, 0)
    assert not any(module.training for module in sampler._synthesizer.generator.modules())
    assert np.array_equal(sampler.sample(5, seed=1).x, sampler.sample(5, seed=1).x)


def test_dropout_does_not_spoil_resuming(own_run):
    torch.manual_seed(99)
    fit(config={"train.steps": 2, "optim.decay_fraction": 0}, run_dir="run", **OWN)
    seqwgan.fit(WALKS, {"resume": "run", "train.steps": 4}, **OWN)
    assert_same_state("run", own_run)


def test_a_loss_s_own_metrics_are_logged(own_run):
    row = metrics(own_run)[-1]
    assert (row["plain"], "odd" in row) == (7, False)
    assert logged(own_run, "custom/gap")[row["step"]] == pytest.approx(row["gap"])


def test_a_loss_with_its_own_penalty_is_recorded_as_it_ran():
    loss = LeastSquares(seqwgan.GradientPenalty(2, kind="r1"))
    stored = checkpoint(fit(loss=loss).run_dir)["config"]["loss"]
    assert (stored["lambda_gp"], stored["penalty"]) == (2, "r1")
    with pytest.raises(ValueError, match="its own penalty"):
        fit(config={"loss.lambda_gp": 5}, loss=loss)


def test_a_user_s_networks_never_see_or_write_padding():
    seen = []

    class Watching(Critic):
        def forward(self, x, labels, lengths):
            seen.append(x[torch.arange(x.shape[1]) >= lengths[:, None]].detach())
            return super().forward(x, labels, lengths)

    samples = fit(lengths=[3, 6] * 12, generator=Generator, critic=Watching).sample(20)
    assert torch.cat(seen).numel() > 0
    assert not torch.cat(seen).any()
    assert not samples.x[samples.lengths == 3, 3:].any()


def test_the_commands_import_only_what_the_user_names(monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    Path("my_networks.py").write_text("from tests.own_code import Critic, Generator")
    names = [
        f"+model.{role}._target_=my_networks.{role.title()}" for role in ("generator", "critic")
    ]
    result = seqwgan_command(*tiny("run", *names))
    assert result.status == 0, result.err

    del sys.modules["my_networks"]
    assert_refused(seqwgan_command("sample", "run", "-o", "x.npz"), "--generator", "my_networks")
    assert_refused(seqwgan_command("train", "resume=run", names[0]), "+model.critic._target_")
    sys.modules.pop("my_networks")
    assert_refused(seqwgan_command("train", "resume=run"), "+model.generator._target_")
    with pytest.raises(ValueError, match="generator="):
        seqwgan.load("run")
    assert "my_networks" not in sys.modules

    advice = shlex.split(result.out.splitlines()[-1])
    assert seqwgan_command(*advice[advice.index("sample") :]).status == 0
    assert seqwgan_command("train", "resume=run", "train.steps=5", *names).status == 0
    assert_refused(seqwgan_command(*tiny("new", "+loss._target_=no.Such")), "Cannot import no.Such")


def returning(network, change):
    class Changed(network):
        def forward(self, *inputs):
            return change(super().forward(*inputs))

    return Changed


def with_batch_norm(spec):
    critic = Critic(spec)
    critic.head.insert(0, nn.BatchNorm1d(spec.steps))
    return critic


class Clashing(seqwgan.WassersteinLoss):
    def generator_loss(self, critic, real, fake):
        return critic(fake).mean(), {"score": 1}


@pytest.mark.parametrize(
    ("role", "factory", "words"),
    [
        ("critic", returning(Critic, lambda s: s[:, None]), r"critic returned shape \(3, 1\)"),
        ("critic", returning(Critic, lambda s: (s, s)), "critic returned a tuple"),
        ("critic", returning(Critic, torch.Tensor.detach), "no gradient in its input"),
        ("critic", with_batch_norm, r"batch norm, in head.0 \(BatchNorm1d\)"),
        ("critic", lambda spec: Critic(spec).requires_grad_(False), "no parameter"),
        ("critic", lambda spec: nn.Linear(2, 1), "critic failed on a trial batch"),
        ("critic", nn.Linear(2, 1), "lambda spec: module"),
        ("generator", returning(Generator, lambda x: x.transpose(0, 1)), r"shape \(6, 3, 2\)"),
        ("generator", lambda spec: None, "made a NoneType"),
        ("loss", Clashing, "logs score itself"),
        ("loss", seqwgan.Loss, "must define critic_term"),
        ("loss", lambda penalty: penalty, "subclass of seqwgan.Loss"),
    ],
)
def test_a_mistake_is_named_before_training_starts(role, factory, words):
    with pytest.raises(ValueError, match=words):
        fit(**{"generator": Generator, role: factory})
    assert list(Path().iterdir()) == []


def test_batch_norm_is_allowed_without_a_penalty():
    sampler = fit(config={"loss.lambda_gp": 0}, critic=with_batch_norm, loss="hinge")
    assert summary(sampler.run_dir)["status"] == "finished"


def test_a_critic_that_mixes_its_batch_draws_a_warning():
    with pytest.warns(UserWarning, match="batch_first"):
        fit(critic=functools.partial(Critic, batch_first=False))


def test_a_generator_that_does_not_fit_the_checkpoint(own_run):
    with pytest.raises(ValueError, match="stored generator does not fit"):
        seqwgan.load(own_run, generator=lambda spec: nn.Linear(1, 1))
