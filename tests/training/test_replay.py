"""A replayed update equals the plain one, which other tests compare with float64 torch.nn."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from seqwgan._training import trainer
from seqwgan._training.factories import Factories
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.losses import WassersteinLoss
from seqwgan.models import replay
from seqwgan.models.products import binding
from seqwgan.models.replay import Recorded
from tests.commands import config_of
from tests.models.rnn.oracle import assert_matches

RNG = np.random.default_rng(0)
WAVES = InMemory(RNG.normal(size=(60, 20, 2)).cumsum(1), np.arange(60) % 2)
LINES = InMemory(["".join(RNG.choice([*"abc"], 6)) for _ in range(40)])
UNEVEN = InMemory(RNG.normal(size=(60, 20, 2)).cumsum(1), None, RNG.integers(8, 21, 60))
WORDS = InMemory(["".join(RNG.choice([*"abc"], n)) for n in RNG.integers(1, 7, 40)])
VISITS = pd.DataFrame({"id": np.arange(80).repeat(RNG.integers(1, 9, 80))})
VISITS["day"] = RNG.integers(1, 30, len(VISITS)).cumsum()
VISITS["kind"], VISITS["x"] = RNG.choice([*"abc"], len(VISITS)), RNG.normal(size=len(VISITS))
VISITS["y"] = VISITS.x.where(VISITS.x > -1).round(1)
TABLE = "data.id_column=id", "data.time_column=day", "data.confidential=false"
IMAGES = "data.image_size=14", "data.pixels_per_step=14"
DIRECT = "data=file", "model.generator.kind=direct"
SERIES = "data=file", "model.generator.kind=autoregressive"
CASES = {
    "images": (IMAGES, None),
    "gru": ((*IMAGES, "model.cell=gru", "model.critic.num_layers=2", "loss.kind=hinge"), None),
    "torch": ((*IMAGES, "model.backend=torch", "loss.penalty=r1", "loss.kind=relativistic"), None),
    "waveforms": (DIRECT, WAVES),
    "text": (DIRECT, LINES),
    "series": ((*SERIES, "likelihood.warm_start=0"), WAVES),
    "warm series": ((*SERIES, "likelihood.warm_start=0.5"), WAVES),
    "uneven waveforms": (DIRECT, UNEVEN),
    "uneven words": (DIRECT, WORDS),
    "uneven segments": ((*SERIES, "likelihood.warm_start=0", "model.segment_length=12"), UNEVEN),
    "uneven visits": ((*SERIES, *TABLE, "likelihood.warm_start=0.2"), InMemory(VISITS)),
    "long series": (
        (*SERIES, "data.window=8", "likelihood.warm_start=0"),
        InMemory(pd.DataFrame({"x": RNG.normal(size=300)})),
    ),
    "own": ((*IMAGES, "train.replay=true"), None),
}


class Critic(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.rnn = torch.nn.GRU(spec.features, 8, batch_first=True, bidirectional=True)
        self.head = torch.nn.Sequential(
            torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 1)
        )

    def forward(self, x, labels, lengths):
        return self.head(self.rnn(x)[0]).mean((1, 2))


def trainer_of(name, factories=None, *more):
    overrides, memory = CASES[name]
    config = config_of("experiment=smoke", *overrides, *more)
    return trainer.Trainer(config, load_data(config, memory), torch.device("cpu"), None, factories)


@pytest.fixture
def same_products(monkeypatch):
    """So that a replay and a plain call sum them in the same order."""
    monkeypatch.setattr(binding, "_MIN_WORK", 1)
    monkeypatch.setattr(binding, "_SERVES_ALL", True)


@pytest.mark.usefixtures("same_products")
@pytest.mark.parametrize("name", CASES)
def test_every_replay_gives_the_plain_gradients(name, monkeypatch):
    replays = []

    def compared(function):
        recorded = Recorded(function)

        def draw(*inputs):
            torch.testing.assert_close(found := recorded(*inputs), function(*inputs))
            return found

        def run(*inputs):
            (grads, metrics), (expected, more) = recorded(*inputs), function(*inputs)
            flat = (torch.cat([x.flatten() for x in each]) for each in (grads, expected))
            assert_matches(*flat, 1e-5)
            torch.testing.assert_close(metrics, more)
            replays.append(all(recorded._recordings.values()))
            return grads, metrics

        return run if function.__name__.endswith("gradients") else draw

    monkeypatch.setattr(trainer, "Recorded", compared)
    own = trainer_of(
        name, Factories(critic=Critic, loss=WassersteinLoss) if name == "own" else None
    )
    # The waveforms' augmentation adapts at step 10, and the series' critic is weighed at step 5.
    for _ in range(11 if "waveforms" in name else 7 if SERIES[1] in CASES[name][0] else 3):
        own.train_step()
    assert len(replays) >= 6
    assert all(replays)
    network = own.wgan.generator if name == "warm series" else own.wgan.critic
    assert network.rnn.last_backend == ("torch" if name == "torch" else "cpp")


def test_replayed_first_rows_follow_the_noise_and_the_weights():
    table = pd.DataFrame({"id": np.arange(600) // 10, "x": RNG.normal(size=600)})
    table["kind"], table["y"] = RNG.choice([*"abc"], 600), table.x.where(table.x > -1).round(1)
    config = config_of("experiment=smoke", *SERIES, "likelihood.warm_start=0", "data.id_column=id")
    own = trainer.Trainer(config, load_data(config, InMemory(table)), torch.device("cpu"))
    generator, start = own.wgan.generator, own.wgan.objective.start
    for noise in torch.randn(3, 50, 10, 6):
        own.train_step()
        with torch.no_grad():
            found = generator(noise, None, None, start=start)
            torch.testing.assert_close(found, generator(noise, None, None), equal_nan=True)
    assert [bool(each) for each in start._recordings.values()] == [True, True]


@pytest.mark.usefixtures("same_products")
def test_a_spectral_norm_follows_the_weights_in_a_replay():
    """Each call changes the norm's vectors, so two runs are compared."""
    critics = []
    for wanted in (False, True):
        own = trainer_of(
            "images", None, "model.critic.constraint=spectral", f"train.replay={wanted}"
        )
        for _ in range(3):
            own.train_step()
        critics.append(own.wgan.critic)
    assert all(own.wgan.critic_gradients._recordings.values())
    assert critics[1].rnn.last_backend == "cpp"
    torch.testing.assert_close(*(each.state_dict() for each in critics), atol=1e-4, rtol=0)


def replayed_parts(own):
    wgan = own.wgan
    parts = vars(wgan) | vars(wgan.objective) | vars(wgan.generator_optimizer)
    return {name for name, part in parts.items() if isinstance(part, Recorded)}


def test_nothing_is_replayed_against_the_user_s_wish():
    assert {"directions", "start", "critic_gradients"} <= replayed_parts(trainer_of("long series"))
    assert not replayed_parts(trainer_of("long series", None, "train.replay=false"))


def test_a_rare_long_sequence_pads_only_its_own_batch():
    config = config_of("experiment=smoke", *DIRECT, "data.holdout=0", "data.confidential=false")
    data = load_data(config, InMemory(RNG.normal(size=(101, 40, 1)), None, [5, 6] * 50 + [40]))
    assert data.take(data.lengths.argsort()[:8]).x.shape[1] == 5
    assert not replayed_parts(trainer.Trainer(config, data, torch.device("cpu")))


def test_a_user_s_code_is_not_recorded_unasked():
    assert not replayed_parts(trainer_of("images", Factories(loss=WassersteinLoss)))


def in_place(x):
    total = torch.tensor([1.0, 2.0, 3.0]).add_(x) + torch.zeros(3).sub_(x * x)
    return total.unsqueeze_(0).t_().mul_(2).max(1).values


@pytest.mark.parametrize(
    ("function", "is_recorded"),
    [
        (in_place, True),
        (lambda x: x[x.argsort()], True),
        (
            lambda x: torch.nn.BatchNorm1d(3)(
                torch.stack((x, x.exp()))[:, None].repeat(1, 4, 1).mT
            ),
            True,
        ),
        (lambda x: x * x.sum().item(), False),
        (lambda x: x * x.tolist()[0], False),
        (lambda x: x * float(np.median(x)), False),
        (lambda x: torch.from_numpy(np.sort(x.numpy())), False),
        (lambda x: torch.tensor([x.min(), x.max()]), False),
        (lambda x: x[x > 0].sum(), False),
        (lambda x: x.tensor_split(x.argmax()[None])[1].sum(), False),
        (lambda x: x[: x.argmax()].sum(), False),
        (lambda x: pack_padded_sequence(x[:, None], 1 + x.argmax()[None]).data.sum(), False),
        (lambda x: torch.dropout(x, 0.5, True), False),
        (lambda x: x.repeat(100).exp().sum(), False),
    ],
)
def test_it_follows_its_inputs_or_else_runs_as_usual(function, is_recorded, monkeypatch):
    monkeypatch.setattr(replay, "_MAX_BYTES", 1000)
    recorded = Recorded(function)
    recorded(torch.randn(3))
    for seed, x in enumerate(torch.randn(3, 3)):
        found = [(torch.manual_seed(seed), each(x))[1] for each in (recorded, function)]
        assert torch.equal(*found)
    assert all(recorded._recordings.values()) == is_recorded


def test_it_forgets_the_shapes_that_it_has_not_met_for_longest(monkeypatch):
    monkeypatch.setattr(replay, "_MAX_BYTES", 1024)
    recorded = Recorded(torch.exp)
    for size in (200, 201, 200, 202, 201, 202):
        x = torch.randn(size)
        assert torch.equal(recorded(x), x.exp())
    assert [len(each.outputs) for each in recorded._recordings.values()] == [201, 202]


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_the_call_that_records_changes_a_layer_s_statistics_once(dropout):
    """Or a resumed run, which records anew, would differ."""
    linear = torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(9, 9))
    layers = torch.nn.Sequential(linear, torch.nn.BatchNorm1d(9), torch.nn.Dropout(dropout))
    plain, recorded = copy.deepcopy(layers), Recorded(layers)
    for x in torch.randn(2, 5, 9):
        recorded(x), plain(x)
        torch.testing.assert_close(layers.state_dict(), plain.state_dict())
    assert all(recorded._recordings.values()) == (not dropout)


@pytest.mark.parametrize("layer", [torch.nn.LSTM, torch.nn.GRU])
def test_stock_layers_and_losses_give_their_gradients_quietly(layer, capfd):
    rnn = layer(3, 3)

    def gradients(x):
        return torch.autograd.grad(torch.nn.functional.mse_loss(rnn(x)[0], x), rnn.weight_hh_l0)

    recorded = Recorded(gradients)
    for x in torch.randn(2, 5, 4, 3):
        torch.testing.assert_close(recorded(x), gradients(x))
    assert not capfd.readouterr().err
