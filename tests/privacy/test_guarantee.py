"""The guarantee, shown directly: what one entity can move, and what else reaches a run's files."""

import copy
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch

import seqwgan
from seqwgan._privacy import budget, entropy
from seqwgan._privacy.allowance import Allowance
from seqwgan._training import run
from seqwgan._training.private_steps import NoisyGradients
from seqwgan.data.private import images, tables
from tests.privacy.data import fit, pair

pytestmark = pytest.mark.usefixtures("quick")
FAMILIES = ["table", "windows", "text", "images", "signals", "direct table", "direct text"]


@pytest.fixture
def quick(monkeypatch):
    """The accountant has tests of its own."""
    for module in (images, tables):
        monkeypatch.setattr(module, "_MIN_STAND_INS", 1)
    monkeypatch.setattr(budget, "least_noise", lambda *_: 0.7)
    monkeypatch.setattr(budget, "epsilon_of", lambda charges, *_: sum(c.count for c in charges))


class Replay:
    """Gives a second run the first one's noisy results, whatever its own sums are."""

    def __init__(self, patch, *, steps):
        self.results, self.sums, self.is_replaying = [], [[], []], False
        for name in ("sums", "products", "histogram", "common"):
            patch.setattr(Allowance, name, self._replayed(getattr(Allowance, name)))
        if steps:
            patch.setattr(NoisyGradients, "__call__", self._replayed(NoisyGradients.__call__))
        noised, names = Allowance._noised, [itertools.count(), itertools.count()]

        def recorded(allowance, totals):
            self.sums[self.is_replaying].append(totals)
            return noised(allowance, totals)

        patch.setattr(Allowance, "_noised", recorded)
        opened = budget.Budget.open
        patch.setattr(entropy, "laplace", lambda: 0.0)
        patch.setattr(
            budget.Budget, "open", lambda own, count: opened(own, count - self.is_replaying)
        )
        patch.setattr(budget, "_new_name", lambda: str(next(names[self.is_replaying])))

    def _replayed(self, method):
        def replayed(*arguments):
            found = method(*arguments)
            if method.__name__ == "common":  # its sums are by key, which the two runs do not share
                self.sums[self.is_replaying].pop()
            if self.is_replaying:
                return self.results.pop(0)
            self.results.append(copy.deepcopy(found))
            return found

        return replayed


@pytest.mark.broad
@pytest.mark.parametrize("name", [*FAMILIES, "rare label"])
def test_one_more_entity_changes_a_run_only_through_noisy_sums(name, monkeypatch):
    replay = Replay(monkeypatch, steps=True)
    for folder, arguments in zip(("run", "twin"), pair(name), strict=True):
        seqwgan.export(fit(**arguments, run_dir=folder), f"{folder}/model.pt")
        replay.is_replaying = True
    assert replay.results == []
    moves = [np.linalg.norm(ours - theirs) for ours, theirs in zip(*replay.sums, strict=True)]
    assert 0.5 < max(moves) < 1 + 1e-9
    for file in ("model.pt", "checkpoints/last.pt", "config.yaml", "privacy.jsonl"):
        assert Path("run", file).read_bytes() == Path("twin", file).read_bytes(), file
    for file in Path("run/samples").iterdir():
        assert file.read_bytes() == Path("twin/samples", file.name).read_bytes()
    ours, theirs = (timeless(Path(folder)) for folder in ("run", "twin"))
    assert ours == theirs


def timeless(folder):
    rows = map(
        json.loads,
        [
            *(folder / "metrics.jsonl").read_text().splitlines(),
            (folder / "summary.json").read_text(),
        ],
    )
    lines = (folder / "train.log").read_text().replace(str(folder.absolute()), "").splitlines()
    return [{k: v for k, v in row.items() if "second" not in k} for row in rows], [
        line[24:] for line in lines
    ]


def trainers_of(name, monkeypatch):
    """Of both data sets, with the same statistics and weights, and no step taken."""
    replay, trainers = Replay(monkeypatch, steps=False), []
    monkeypatch.setattr(
        run, "run_schedule", lambda trainer, *_: trainers.append(trainer) or "finished"
    )
    for arguments in pair(name):
        fit(**arguments)
        replay.is_replaying = True
    return trainers


def step_of(trainer, clip, noise):
    wgan = trainer.wgan
    weights = list(getattr(wgan, trainer.family.private_network).parameters())
    mean = torch.cat([each.flatten() for each in wgan._noisy(weights, clip, noise)])
    return mean * trainer.config.privacy.batch_size


@pytest.mark.parametrize("name", FAMILIES)
def test_without_noise_a_hostile_entity_moves_a_step_by_no_more_than_the_clip(name, monkeypatch):
    trainers, clip = trainers_of(name, monkeypatch), 0.01
    # Both batches hold the same few entities, and any hostile one. A row's draws are the same.
    counts = [len(each.private.real.owners.unique()) for each in trainers]
    assert counts[1] == counts[0] + 1
    monkeypatch.setattr(
        entropy, "poisson_sample", lambda n, _: torch.tensor([*range(40), *range(counts[0], n)])
    )
    monkeypatch.setattr(entropy, "uniform", lambda count: torch.full((count,), 0.5).double())
    for function in ("rand", "randn"):
        table = getattr(torch, function)(41, 64, 64)

        def drawn(*shape, table=table, **_):
            shape = shape[0] if isinstance(shape[0], tuple) else shape
            return table[(*map(slice, shape), *[0] * (3 - len(shape)))].clone()

        monkeypatch.setattr(torch, function, drawn)
    ours, theirs = (step_of(each, clip, 0) for each in trainers)
    assert ours.norm() > 2 * clip
    assert 0.9 * clip < (ours - theirs).norm() <= 1.001 * clip


def test_a_step_has_noise_of_the_stated_size_even_if_its_batch_is_empty(monkeypatch):
    trainer, _ = trainers_of("images", monkeypatch)
    monkeypatch.setattr(entropy, "poisson_sample", lambda *_: torch.zeros(0, dtype=torch.long))
    noise = torch.cat([step_of(trainer, 0.5, 3) for _ in range(10)])
    assert abs(noise.std() / 1.5 - 1) < 5 / len(noise) ** 0.5
    assert abs(noise.mean()) < 1.5 * 6 / len(noise) ** 0.5


def test_every_step_is_entered_first_and_gets_the_noise_and_rate_that_it_is_charged_for(
    monkeypatch,
):
    used, call = [], NoisyGradients.__call__

    def recorded(own, weights, clip, noise):
        entered = json.loads(Path("run/privacy.jsonl").read_text().splitlines()[-1])
        used.append(entered["count"])
        assert (noise, own.rate) == (entered["noise"], entered["rate"])
        return call(own, weights, clip, noise)

    monkeypatch.setattr(NoisyGradients, "__call__", recorded)
    fit(**pair("images")[0] | {"config": {"train.critic_iterations": 2}}, run_dir="run")
    assert used == [2, 2, 4, 4]


def test_entities_are_drawn_independently_and_each_gives_one_of_its_sequences():
    owners = torch.tensor([7] * 500 + [*range(8, 107)])[torch.randperm(599)]
    noisy = NoisyGradients(None, owners, 25, 100)
    batches = [noisy.drawn() for _ in range(2000)]
    assert all(len(owners[each].unique()) == len(each) for each in batches)
    sizes, every = torch.tensor([len(each) for each in batches]).float(), torch.cat(batches)
    assert abs(sizes.mean() - 25) < 0.6
    assert abs(sizes.var() - 25 * 0.75) < 4
    assert 380 < (owners[every] == 7).sum() < 620
    assert len(every[owners[every] == 7].unique()) > 200


def test_the_seed_does_not_repeat_the_secret_noise():
    exports = [
        torch.load(fit(**pair("images")[0]).run_dir / "checkpoints/last.pt") for _ in range(2)
    ]
    means = [each["data"]["noisy"]["mixture"]["mean"] for each in exports]
    assert not torch.equal(*means)
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        np.random.seed(0)
        rng = entropy.generator(torch.device("cpu"))
        reseeded = torch.Generator().manual_seed(rng.initial_seed())
        draws += [
            entropy.normal(4),
            entropy.uniform(4),
            *(torch.rand(4, generator=g) for g in (rng, reseeded)),
        ]
    assert len({tuple(each.tolist()) for each in draws}) == len(draws)
