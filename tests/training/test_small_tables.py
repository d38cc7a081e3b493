"""A small table keeps its effects and its range, and held-out entities set the prior."""

import numpy as np
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}


def patients(count=200, visits=3):
    rng, who = np.random.default_rng(0), np.arange(count).repeat(visits)
    ill, treated = rng.random(count)[who] < 0.4, rng.random(len(who)) < 0.5
    f = pd.DataFrame({"id": who, "ill": ill, "treated": treated})
    f["marker"] = np.exp(rng.normal(size=count)[who] / 2 + ill)
    return f.assign(pressure=rng.normal(size=len(who)) - 1.5 * treated)


def trainer_of(frame, **changes):
    config = load_config("file", QUICK | {"train.steps": 100, "likelihood.warm_start": 1} | changes)
    return Trainer(config, load_data(config, InMemory(frame)), torch.device("cpu"))


@pytest.mark.slow
def test_effects_survive_a_prior_that_leaves_no_network():
    settings = QUICK | {
        "train.steps": 250,
        "optim.lr": 0.02,
        "likelihood.prior": 200,
        "likelihood.warm_start": 1,
    }
    new = seqwgan.fit(patients(), settings, run_dir="run").sample(1000, seed=0).to_frame()
    assert np.log(new.marker).groupby(new.ill).mean().diff().iloc[1] == pytest.approx(1, abs=0.25)
    later = new[new.id.duplicated()]
    assert later.pressure.groupby(later.treated).mean().diff().iloc[1] == pytest.approx(
        -1.5, abs=0.3
    )


@pytest.mark.parametrize(("count", "holdout", "sign"), [(300, 0.2, -1), (40, 0.1, 0), (300, 0, 0)])
def test_the_prior_weakens_while_nothing_is_memorised_if_many_are_held_out(count, holdout, sign):
    trainer = trainer_of(patients(count), **{"data.holdout": holdout})
    trainer.wgan.objective.end_step(20, trainer.wgan.critic)
    assert trainer.wgan.objective.state.prior.log_factors.sign().tolist() == [sign] * 2


@pytest.mark.slow
def test_the_prior_grows_once_the_networks_memorise():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 4))).add_prefix("v")
    settings = {"data.holdout": 0.25, "likelihood.prior": 0, "optim.lr": 0.02, "train.steps": 900}
    trainer = trainer_of(
        noise.assign(id=np.arange(160) // 4), **settings, **{"model.generator.head_size": 128}
    )
    for _ in range(200):
        trainer.train_step()
    assert (trainer.wgan.objective.state.prior.log_factors > 0.5).all()


def test_no_component_is_narrow_enough_to_pick_out_a_few_entities():
    generator = trainer_of(patients(100), **{"data.holdout": 0}).wgan.generator
    numbers, noise = generator.first.numbers, torch.randn(2000, 1, 8)
    with torch.no_grad():
        numbers.weight.zero_()
        numbers.bias[:, -32:-16], numbers.bias[:, -16:] = 0, -9  # all means alike, and no scale
        numbers.bias[:, 8:16] = -99
        generator.first.effects.shortcut[2] = -9
        drawn = generator(noise, None, None)[:, 0, generator.order[2]]
    assert drawn.std() > 0.3 * numbers.regression.errors[0, 0, 0]


def test_new_entities_stay_near_the_range_of_many_and_a_history_may_leave_it():
    rng = np.random.default_rng(0)
    real = np.exp(rng.normal(0, 0.5, (300, 8)).cumsum(1).clip(-2, 3))[..., None] * rng.uniform(
        0.9, 1, (300, 8, 1)
    )
    sampler = seqwgan.fit(real, QUICK, run_dir="run")
    assert 15 < sampler.sample(2000, seed=0).x.max() < 1.3 * real.max()
    assert np.median(sampler.sample(50, length=2, history=np.full((3, 1), 60.0), seed=0).x) > 35


def test_windows_are_also_trained_on_as_long_runs_of_training_rows():
    frame = pd.DataFrame({"v": np.random.default_rng(0).normal(size=600)})
    trainer, seen = trainer_of(frame, **{"data.window": 10}), []
    objective, size = trainer.wgan.objective, trainer.config.train.batch_size
    likelihood = objective.likelihood
    objective.likelihood = lambda batch: (
        seen.append(batch.segments.x.shape[:2]) or likelihood(batch)
    )
    for _ in range(8):
        trainer.train_step()
    assert set(seen) == {(size, 10), (size // 4, 40)}
    assert objective._runs.covered().nonzero()[0].max() == 539
    assert trainer.family.synthesizer(trainer.wgan.generator).read_steps == 40
