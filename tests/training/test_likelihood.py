"""The warm start, and WGAN-GP for the autoregressive generator."""

import numpy as np
import pytest
import torch

from seqwgan._config.presets import load_config
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.models.autoregressive.batches import draw_segments
from tests.training.batches import source_of

X = np.random.default_rng(0).normal(size=(12, 9, 2)).cumsum(1)
LENGTHS = np.arange(12) % 7 + 3


def trainer_of(**changes):
    settings = {"experiment": "smoke", "train.steps": 20, "train.critic_iterations": 2}
    settings |= {"likelihood.warm_start": 0.5, "data.holdout": 0, "data.confidential": False}
    config = load_config("file", settings | changes)
    return Trainer(config, load_data(config, InMemory(X, lengths=LENGTHS)), torch.device("cpu"))


def weights_after(trainer, steps):
    for _ in range(steps):
        trainer.train_step()
    return torch.cat([weight.flatten() for weight in trainer.wgan.generator_ema.parameters()])


def test_the_critic_joins_in_after_the_warm_start_and_moves_the_generator():
    trainer, alone = trainer_of(), trainer_of(**{"likelihood.critic_weight": 0})
    assert torch.equal(weights_after(trainer, 10), weights_after(alone, 10))
    assert not trainer.wgan.critic_optimizer.state
    assert {"nll", "wasserstein", "gradient_penalty"} <= trainer.train_step().keys()
    assert not torch.allclose(weights_after(trainer, 0), weights_after(alone, 1))


@pytest.mark.parametrize("stop", [9, 11])
def test_training_on_segments_resumes_bit_for_bit(stop):
    whole, first, second = (trainer_of(**{"model.segment_length": 4}) for _ in range(3))
    weights_after(first, stop)
    second.load_state_dict(first.state_dict())
    assert torch.equal(weights_after(second, 12 - stop), weights_after(whole, 12))


@pytest.mark.parametrize("warm_start", [0, 1])
def test_weights_on_their_way_to_denormal_numbers_become_zero(warm_start):
    trainer = trainer_of(**{"optim.lr": 1e-30, "likelihood.warm_start": warm_start})
    weights = trainer.wgan.generator.rnn.weight_hh_l0.detach()[0, :3]
    weights.copy_(torch.tensor([1e-20, -1e-20, -1e-9]))
    trainer.train_step()
    assert torch.equal(weights, torch.tensor([0, 0, -1e-9]))


def test_segments_are_real_rows_from_all_over_their_sequences():
    data = trainer_of().wgan.objective._data
    segments = draw_segments(data, 2000, 4, torch.Generator().manual_seed(0))
    assert segments.x.shape == (2000, 4, 2)
    assert torch.equal(segments.live, segments.lengths.clamp(max=4))
    assert set(segments.offsets[segments.lengths == 9].tolist()) == set(range(6))
    rows = (segments.x[:, :, None, 0] == data.values[:, 0]).int().argmax(2)
    assert set(rows.flatten().tolist()) == set(range(LENGTHS.sum()))
    assert set((rows[:, 0] - segments.offsets).tolist()) == set(data.starts.tolist())
    assert torch.equal(rows[:, -1] - rows[:, 0], segments.live - 1)


@pytest.mark.parametrize(("count", "first_rows"), [(100, 200), (10_000, 600)])
def test_more_data_gets_more_first_rows(count, first_rows):
    config = load_config(
        "file", {"experiment": "smoke", "data.holdout": 0, "train.batch_size": 100}
    )
    x = np.random.default_rng(0).normal(size=(count, 3, 1))
    trainer = Trainer(config, load_data(config, InMemory(x)), torch.device("cpu"))
    first, _ = trainer.wgan.objective.warm_batch(source_of(trainer, 100))
    assert len(first.x) == first_rows


def test_a_key_of_the_direct_generator_is_not_ignored_in_silence():
    def notes(**changes):
        return " ".join(trainer_of(**changes).notes)

    assert "model.generator.kind" not in notes()
    assert "model.noise_size has no effect" in notes(**{"model.noise_size": 3})
