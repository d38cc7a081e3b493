"""The score during training, and what is ranked by it."""

import dataclasses
import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from filelock import FileLock
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from seqwgan._cli.overrides import compose
from seqwgan._cli.sweep import worker_number
from seqwgan._evaluation.scores.convolutions import ConvolutionScorer, _reference
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data
from seqwgan.models.noise import Noise
from tests.commands import assert_refused, metrics, seqwgan_command, summary, tiny, train


class Replayer:
    """A synthesizer that gives real training sequences of the labels asked for, spoilt somehow."""

    def __init__(self, data, spoil):
        self.data, self.spoil, self.noise = data, spoil, Noise(1, 0)

    def __call__(self, noise, labels, lengths):
        noise = torch.special.ndtr(noise[:, 0, 0])
        labels = torch.zeros(len(noise)).long() if labels is None else labels
        order, counts = self.data.labels.argsort(), self.data.labels.bincount()
        rows = order[(counts.cumsum(0) - counts)[labels] + (noise * counts[labels]).long()]
        return self.spoil(self.data.take(rows).x)


@pytest.mark.parametrize("choice", ["data.bundled=true", "data=sines"])
def test_the_score_ranks_real_data_before_each_fault(choice):
    data = load_data(compose([choice]))
    scorer = ConvolutionScorer(data)
    real = scorer(Replayer(data, lambda x: x))
    faults = [
        lambda x: x.flip(1),
        lambda x: x + 0.3 * x.std(1, keepdim=True).mean() * torch.randn_like(x),
        lambda x: x[:1].expand_as(x),
    ]
    faults += [lambda x: x.roll(1, 0)] if data.spec.classes else []
    assert all(scorer(Replayer(data, fault)) > 1.5 * real for fault in faults)


def test_the_score_reads_held_out_data_and_never_the_test_split():
    data = load_data(compose(["data.bundled=true", "data.holdout=0.25"]))
    held_out = {tuple(row) for row in data.held_out.padded(torch.arange(2500)).sum(2).tolist()}
    real = _reference(dataclasses.replace(data, test=None))
    assert all(tuple(row) in held_out for row in real.x.sum(2).tolist())
    assert torch.equal(real.x, _reference(data).x)


def give_scores(monkeypatch, *scores):
    given = iter(scores)

    def score(self, synthesizer, seed):
        return math.nan if seed else next(given)

    monkeypatch.setattr(ConvolutionScorer, "__call__", score)


@pytest.mark.slow
def test_the_best_checkpoint_is_kept_across_a_resume(monkeypatch):
    give_scores(monkeypatch, 3.0, 1.0, math.nan, 2.0, 4.0, 0.5)

    def best():
        step = torch.load("run/checkpoints/best.pt", weights_only=True)["state"]["step"]
        return step, summary("run")["best_step"], summary("run")["score"]

    train("run", "eval.every=1")
    assert best() == (2, 2, 1)
    seqwgan_command("train", "resume=run", "train.steps=5")
    assert best() == (2, 2, 1)
    seqwgan_command("train", "resume=run", "train.steps=6")
    assert best() == (6, 6, 0.5)
    assert [row.get("score") for row in metrics("run")] == [3, 1, None, 2, 4, 0.5]


def test_no_evaluation():
    train("run", "eval.every=0")
    assert summary("run")["score"] is None
    assert not Path("run/checkpoints/best.pt").exists()
    assert "No trial has a score" in seqwgan_command("report", "run").out


def sweep(*overrides):
    return seqwgan_command(*tiny(None, "hydra.sweep.dir=jobs", "eval.every=4", *overrides, "-m"))


@pytest.mark.slow
def test_trials_are_grouped_over_seeds_and_one_that_diverges_is_marked(monkeypatch):
    give_scores(monkeypatch, 0.1, 0.9, 0.6, 0.2)  # the best single trial is not in the best group
    assert "report jobs" in sweep("optim.lr=1e30,1e-7,1e-2", "seed=0,1").out
    rows = json.loads(seqwgan_command("report", "jobs", "--json").out)
    assert [row["settings"] for row in rows] == [{"optim.lr": lr} for lr in (1e-2, 1e-7, 1e30)]
    scores = [0.2, 0.6]
    assert (rows[0]["score"], rows[0]["spread"]) == pytest.approx(
        (np.mean(scores), np.std(scores, ddof=1))
    )
    text = seqwgan_command("report", "jobs").out
    assert "2 diverged" in text
    assert "names no winner" in text  # the seeds differ more than the rows do

    def session(job):
        content = EventAccumulator(f"jobs/{job}").Reload().PluginTagToContent("hparams")
        return metadata.parse_session_start_info_plugin_data(
            content[metadata.SESSION_START_INFO_TAG]
        )

    assert session(4).hparams["optim.lr"].number_value == 1e-2
    assert session(3).group_name != session(4).group_name == session(5).group_name


@pytest.mark.slow
def test_tensorboard_names_a_sweep_s_runs_by_their_settings():
    result = sweep("optim.lr=1e-3,3e-3", "model.cell=gru", "eval.every=0")
    assert "--logdir jobs/tensorboard" in result.out
    runs = EventMultiplexer().AddRunsFromDirectory("jobs/tensorboard").Reload()
    assert sorted(runs.Runs()) == ["0_optim.lr-0.001", "1_optim.lr-0.003"]
    (point,) = runs.Tensors("1_optim.lr-0.003", "loss/critic")
    assert point.tensor_proto.float_val[0] == pytest.approx(metrics("jobs/1")[0]["critic_loss"])


@pytest.mark.slow
def test_a_trial_that_fails_has_its_error_in_its_own_log(monkeypatch):
    step = Trainer.train_step
    monkeypatch.setattr(
        Trainer, "train_step", lambda trainer: step(trainer) if trainer.config.seed else 1 / 0
    )
    assert sweep("device=cuda:99,cpu", "seed=0,1").status == 1
    for job, words in ((0, "cuda:99 is not available"), (2, "ZeroDivisionError")):
        assert summary(f"jobs/{job}")["status"] == "failed"
        assert words in Path(f"jobs/{job}/train.log").read_text()
    assert "The winner is jobs/3" in seqwgan_command("report", "jobs").out


@pytest.mark.slow
def test_optuna_minimises_the_score_and_outlives_a_diverged_trial(monkeypatch):
    healthy = Trainer.is_finite
    monkeypatch.setattr(
        Trainer, "is_finite", lambda trainer: Path("jobs/1").exists() and healthy(trainer)
    )
    assert sweep("search=optuna", "hydra.sweeper.n_trials=3").status == 0
    found = [summary(f"jobs/{job}") for job in range(3)]
    assert [each["status"] for each in found] == ["diverged", "finished", "finished"]
    best = yaml.safe_load(Path("jobs/optimization_results.yaml").read_text())
    assert best["best_value"] == min(each["score"] for each in found[1:])


def test_a_folder_that_is_no_sweep():
    assert_refused(seqwgan_command("report", "nowhere"), "not a folder")
    Path("summary.json").write_text("[]")
    assert_refused(seqwgan_command("report", "."), "holds no runs")


def report_of(*scores, key="optim.lr", noise=0.0):
    """Of runs that are only their two files. Each of `scores` holds one setting's seeds."""
    for value, own in enumerate(scores):
        for seed, score in enumerate(own):
            (folder := Path(f"made/{value}_{seed}")).mkdir(parents=True)
            facts = {"status": "finished", "step": 1, "backend": "cpp", "score": score}
            (folder / "summary.json").write_text(json.dumps(facts | {"score_noise": noise}))
            (folder / "config.yaml").write_text(yaml.safe_dump({key: value, "seed": seed}))
    return seqwgan_command("report", "made").out


@pytest.mark.parametrize(
    ("scores", "noise", "words"),
    [
        (([0.10], [0.11]), 0.01, "less than the score's own noise"),
        (([0.10], [0.11]), 0.001, "The winner is made/0_0"),
        (([0.10, 0.30], [0.25, 0.26]), 0.001, "less than the score's own noise"),
        (([0.10, 0.30], [0.10, 0.30]), 0.001, "optim.lr had no effect"),
    ],
)
def test_a_winner_must_lead_by_more_than_the_noise(scores, noise, words):
    text = report_of(*scores, noise=noise)
    assert words in text
    assert ("The winner" in text) != ("names no winner" in text)


@pytest.mark.slow
def test_a_key_that_the_run_never_read_has_no_winner():
    sweep("likelihood.prior=1,2", "train.ema_decay=0.9")
    assert summary("jobs/0")["score_noise"] > 0
    rows = json.loads(seqwgan_command("report", "jobs", "--json").out)
    assert [(row["winner"], row["no_effect"]) for row in rows] == [
        (False, ["likelihood.prior"])
    ] * 2


def test_every_tag_is_described_and_the_critic_s_health_is_logged_from_the_first_step():
    assert seqwgan_command(*tiny("run", "log.every=1", "eval.every=4")).status == 0
    board = EventAccumulator("run").Reload()
    tags = [tag for tag in board.Tags()["tensors"] if not tag.startswith("_hparams_")]
    assert {"critic/wasserstein_held_out", "critic/gradient_norm_spread", "samples"} <= set(tags)
    assert [tag for tag in tags if not board.SummaryMetadata(tag).summary_description] == []
    first = metrics("run")[0]
    assert first["step"] == 1
    assert first["gradient_norm_spread"] > 0
    assert "nll" not in first


def test_a_worker_keeps_its_number_and_no_other_has_it(tmp_path):
    with FileLock(tmp_path / ".worker_0"):
        assert worker_number(tmp_path) == 1
    assert worker_number(tmp_path) == 1
