"""Which family a run has, and that each trains with any loss and any critic."""

from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch import nn

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._config.targets import TARGET_KEYS
from seqwgan._evaluation import baselines
from seqwgan._runs import checkpoint as checkpoints
from seqwgan._training.factories import Factories
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.models.registry import FAMILIES
from tests.commands import assert_refused, assert_same_state, seqwgan_command, summary, tiny
from tests.models.toy_family import ToyFamily
from tests.own_code import QUICK, WALKS, Critic, Generator, LeastSquares, fit

WIDE = np.random.default_rng(0).normal(size=(24, 6, 258))
IMAGES = {"data.image_size": 7, "data.pixels_per_step": 7, "data.keep_labels": [0, 1]}


def trainer_of(kind, changes=None, data=WALKS, **own):
    """On images for the variational family, and else on series."""
    settings = QUICK | {"model.generator.kind": kind, "likelihood.warm_start": 0} | (changes or {})
    settings |= {TARGET_KEYS[role]: "mine.Own" for role in own}
    is_images = kind == "variational" or data is None
    config = load_config(*(("mnist", settings | IMAGES) if is_images else ("file", settings)))
    sequences = load_data(config, None if is_images else InMemory(data))
    return Trainer(config, sequences, torch.device("cpu"), factories=Factories(**own))


def weights_after_two_steps(trainer):
    for _ in range(2):
        trainer.train_step()
    return nn.utils.parameters_to_vector(trainer.wgan.generator.parameters())


@pytest.mark.parametrize(
    ("changes", "data", "own", "kind"),
    [
        ({}, WALKS, {}, "autoregressive"),
        ({}, WALKS, {"loss": LeastSquares, "critic": Critic}, "autoregressive"),
        ({}, WALKS, {"generator": Generator}, "direct"),
        ({}, WIDE, {}, "direct"),
        ({}, None, {}, "direct"),
        ({"model.generator.prior_components": 2}, None, {"loss": LeastSquares}, "variational"),
    ],
)
def test_the_family_follows_from_the_data_and_the_generator_alone(changes, data, own, kind):
    trainer = trainer_of("auto", changes, data, **own)
    assert trainer.config.model.generator.kind == kind
    assert isinstance(trainer.family, FAMILIES[kind])


@pytest.mark.parametrize(
    ("kind", "data", "own", "cause"),
    [
        ("autoregressive", None, {}, "is for series"),
        ("autoregressive", WALKS, {"generator": Generator}, "takes no generator of yours"),
        ("autoregressive", WIDE, {}, "takes up to 256 columns"),
        ("diffusion", WALKS, {}, "must be one of auto, direct, autoregressive, variational"),
    ],
)
def test_a_family_that_was_asked_for_is_never_swapped(kind, data, own, cause):
    with pytest.raises(ValueError, match=cause):
        trainer_of(kind, data=data, **own)


def test_the_variational_family_refuses_series():
    with pytest.raises(ValueError, match="variational is for images"):
        fit(config={"model.generator.kind": "variational"})


@pytest.mark.broad
@pytest.mark.parametrize("kind", FAMILIES)
def test_a_loss_gives_the_same_run_by_its_name_its_class_or_an_override(kind):
    class Overriding(seqwgan.HingeLoss):
        def critic_loss(self, *arguments):
            return super().critic_loss(*arguments)

    data = None if kind == "direct" else WALKS  # on series, an own loss is handed other features
    named = weights_after_two_steps(trainer_of(kind, {"loss.kind": "hinge"}, data))
    for loss in (seqwgan.HingeLoss, Overriding):  # a replay's products may round differently
        own = trainer_of(kind, {"train.replay": True}, data, loss=loss)
        assert torch.equal(weights_after_two_steps(own), named)


@pytest.mark.parametrize("kind", FAMILIES)
def test_an_own_critic_and_loss_reach_the_generator(kind):
    def flat(spec):
        critic = nn.Linear(spec.steps * spec.features, 1)
        critic.forward = lambda x, *_: nn.Linear.forward(critic, x.flatten(1))[:, 0]
        return critic

    first, second = (trainer_of(kind, critic=each, loss=LeastSquares) for each in (Critic, flat))
    before = first.wgan.critic.rnn.weight_hh_l0.clone()
    assert not torch.equal(weights_after_two_steps(first), weights_after_two_steps(second))
    assert not torch.equal(first.wgan.critic.rnn.weight_hh_l0, before)


@pytest.mark.parametrize("kind", ["autoregressive", "variational"])
def test_a_step_needs_no_foreach_kernels(kind, monkeypatch):
    """Some devices, such as mps, have none."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(nn.utils.clip_grad, name, lambda *_: False)
    assert weights_after_two_steps(trainer_of(kind)).isfinite().all()


@pytest.mark.parametrize("kind", FAMILIES)
def test_no_float64_goes_to_the_device(kind):
    """mps has no such type."""
    wgan = trainer_of(kind).wgan
    data = vars(wgan.objective._data).values()
    tensors = [*wgan.generator.buffers(), *filter(torch.is_tensor, data)]
    assert torch.float64 not in {tensor.dtype for tensor in tensors}


def test_a_run_names_its_family_and_keeps_it_when_it_is_resumed_with_an_own_loss():
    assert seqwgan_command(*tiny("run", "model.generator.prior_components=2")).status == 0
    more = "resume=run", "train.steps=6", "+loss._target_=seqwgan.HingeLoss"
    assert_refused(seqwgan_command("train", *more, "model.generator.kind=direct"), "variational")
    assert seqwgan_command("train", *more).status == 0
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert config["model"]["generator"]["kind"] == summary("run")["generator"] == "variational"
    assert summary("run")["step"] == 6


@pytest.mark.parametrize("kind", ["autoregressive", "direct"])
def test_the_untrained_baseline_is_the_run_s_generator_at_step_0(kind):
    trainer = trainer_of(kind)
    parts = trainer.config, trainer.spec, trainer.family.measured, None, {}
    data = load_data(trainer.config, InMemory(WALKS))
    untrained = baselines.untrained_synthesizer(checkpoints.Checkpoint(*parts), data, None)
    torch.testing.assert_close(
        untrained.generator.state_dict(), trainer.wgan.generator.state_dict(), rtol=0, atol=0
    )


@pytest.mark.slow
def test_a_fourth_family_needs_one_line_outside_its_folder(monkeypatch):
    monkeypatch.setitem(FAMILIES, "toy", ToyFamily)

    settings = {"model.generator.kind": "toy", "optim.decay_fraction": 0}
    sampler = fit(config=settings | {"eval.every": 4}, run_dir="whole")
    assert (summary("whole")["generator"], summary("whole")["best_step"]) == ("toy", 4)
    fit(config=settings | {"train.steps": 2}, run_dir="run")
    seqwgan.fit(WALKS, {"resume": "run", "train.steps": 4})
    assert_same_state("run", "whole")

    for name in ("model.pt", "model.onnx"):
        seqwgan.export(sampler, name)
    x = seqwgan.load("model.pt").sample(5, seed=0).x
    assert x.shape == (5, 6, 2)
    np.testing.assert_array_equal(x, sampler.sample(5, seed=0).x)
    assert "detection" in seqwgan.evaluate(sampler, data=WALKS, judges=0)["baselines"]["untrained"]
