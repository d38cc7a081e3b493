"""From a user's file to samples, through the commands."""

import csv
import io
import json
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import seqwgan
from seqwgan._cli import main
from seqwgan._cli.overrides import compose
from seqwgan._plots import series as _plots
from seqwgan._training.factories import Factories
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data
from seqwgan.data.schema import Column
from tests.commands import (
    ROOT,
    assert_refused,
    assert_same_state,
    logged,
    seqwgan_command,
    summary,
    train,
)
from tests.data_files import read, sequences, up_and_down, write
from tests.models.rnn.oracle import assert_matches
from tests.training.batches import batch_of

ROLES = ("data.id_column=who", "data.label_column=trend")
COLUMNS = ["level", "tiny", "huge", "fixed"]


def train_on(path, *overrides, folder="run"):
    return train(folder, "data=file", f"data.path={path}", *overrides)


def sample(run, output, *arguments):
    assert seqwgan_command("sample", run, "--seed", 0, "-o", output, *arguments).status == 0
    return output


@pytest.fixture(scope="module")
def trends(tmp_path_factory):
    """A checkpoint that has learned `up_and_down`, and outlived its data."""
    folder = tmp_path_factory.mktemp("trends")
    path, quick = up_and_down(folder / "t.csv"), ("train.steps=250", "train.critic_iterations=2")
    quick += ("optim.lr=1e-2", "likelihood.warm_start=0.96", "log.every=50")
    assert train_on(path, *ROLES, *quick, folder=folder / "run").status == 0
    path.unlink()
    return folder / "run"


@pytest.mark.broad
def test_samples_have_the_data_s_units_trends_and_lengths(trends):
    sampler = seqwgan.load(trends)
    assert (sampler.classes, sampler.columns) == (["down", "up"], COLUMNS)
    for label, sign, lengths in (("up", 1, {4, 6}), ("DOWN", -1, {9})):
        samples = sampler.sample(200, label, seed=0)
        assert (set(samples.labels), set(samples.lengths)) == ({label.lower()}, lengths)
        change = samples.x[np.arange(200), samples.lengths - 1] - samples.x[:, 0]
        assert (sign * change[:, :3] > 0).mean() > 0.95
        live = np.arange(9) < samples.lengths[:, None]
        _, tiny, huge, fixed = samples.x[live].T
        assert np.abs(tiny - 1e-3).max() < 2e-4
        assert np.abs(huge - 1e8).max() < 0.2
        assert len(set(huge)) > 500  # float32 could not tell these apart
        assert set(fixed) == {7.25}
        assert not samples.x[~live].any()


@pytest.mark.parametrize("name", ["fake.csv", "fake.npz"])
def test_what_we_write_we_can_read(name, trends):
    made = seqwgan.load(trends).sample(30, seed=0)
    series, _ = read(sample(trends, name, "-n", 30))
    expected = zip(made.labels, made.x, made.lengths, strict=True)
    assert sequences(series) == [(label, x[:length].tolist()) for label, x, length in expected]
    assert series.columns == COLUMNS


def test_an_unknown_label_and_another_length(trends):
    result = seqwgan_command("sample", trends, "-o", "x.csv", "--label", "flat")
    assert_refused(result, "The labels are down, up")
    result = seqwgan_command("sample", trends, "-o", "x.npz", "-n", 2, "--length", 200)
    assert "trained on 9 steps" in result.err
    assert np.load("x.npz")["lengths"].tolist() == [200, 200]


@pytest.mark.previews
@pytest.mark.slow
def test_the_plot_has_real_beside_generated_and_no_padding(monkeypatch):
    calls, add_lines = [], _plots.add_lines
    monkeypatch.setattr(
        _plots, "add_lines", lambda *given: calls.append(given) or add_lines(*given)
    )
    assert train_on(up_and_down(), *ROLES, "train.steps=1").status == 0
    panels, _, (real, generated), *_ = calls[-2]
    axes = panels.figure.axes[-2]
    assert axes.get_title() == "huge, class up"
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["real", "generated"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("step", "huge")
    assert (len(real), len(generated)) == (8, 8)
    assert all(len(line) in (4, 6) and line.min() > 9e7 for line in real + generated)
    shown = logged("run", "samples")[1]
    with Image.open("run/samples/step_0000001.png") as saved:
        assert saved.mode == "RGB"
        assert shown.tobytes() == saved.tobytes()


def test_a_blank_is_a_gap_and_a_lone_value_a_dot():
    with _plots.drawing("", 1) as panels:
        _plots.add_lines(panels, Column("v"), [[], [np.array([1, np.nan, 2, np.nan, 3, 4])]], "v")
    (line,) = panels.figure.axes[0].lines
    assert np.isnan(line.get_ydata()).sum() == 2
    assert np.flatnonzero(line.get_markevery()).tolist() == [0, 2]


@pytest.mark.slow
def test_sampling_streams_with_a_progress_bar(trends, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr("seqwgan._sampling.stream._QUIET_SECONDS", 0)
    tracemalloc.start()  # which sees numpy's arrays
    try:
        assert main(["sample", str(trends), "-n", "100000", "-o", "x.npz"]) == 0
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < np.load("x.npz")["x"].nbytes / 3
    assert "100000/100000" in terminal.getvalue()


@pytest.mark.previews
@pytest.mark.slow
def test_text_stays_text():
    names, labels = ["=1+1", "$x_$", "step", 'a,"b" 日本'], ["@cmd|' /c'", r"$\bad{$", "-1", "<b>"]
    with Path("odd.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[label, n, -n, n % 3, n * n] for label in labels for n in range(4)]
        csv.writer(file).writerows([["kind", *names], *rows])
    keep = "data.columns=['=1+1','$x_$',step,'a,\"b\" 日本']"
    assert train_on("odd.csv", "data.label_column=kind", keep).status == 0
    sample("run", "x.png")
    cells = [
        c for row in csv.reader(Path(sample("run", "x.csv")).read_text().splitlines()) for c in row
    ]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell[0] in "=@+"]
    series, _ = read("x.csv")
    assert (series.columns, series.classes) == (names, sorted(labels))
    shown = EventAccumulator("run").Reload().Tensors("config/text_summary")[0].tensor_proto
    assert all(line.startswith(b"    ") for line in shown.string_val[0].splitlines())  # as code


class Causal(torch.nn.Linear):
    def __init__(self, spec):
        super().__init__(spec.noise_size, spec.features)

    def forward(self, noise, labels, lengths):
        return super().forward(noise)


@pytest.mark.parametrize("score", ["mean", "last"])
def test_padding_never_reaches_a_score_or_a_gradient(score):
    settings = ["experiment=smoke", "data=file", f"model.critic.score={score}", *ROLES]
    own = "+model.generator._target_=mine.Own"  # so that the critic reads the rows themselves
    config = compose([*settings, own, f"data.path={up_and_down()}"])
    mine = Factories(generator=Causal)
    trainers = [Trainer(config, load_data(config), torch.device("cpu"), None, mine) for _ in "ab"]
    (x, labels, lengths, noise), epsilon = batch_of(trainers[0], 8), torch.rand(8)
    padding = (torch.arange(9) >= lengths[:, None])[..., None]
    assert padding.any()

    critic, generator = trainers[0].wgan.critic, trainers[0].wgan.generator
    for row, length in enumerate(lengths.tolist()):
        given = labels[row, None], lengths[row, None]
        alone = critic(x[row, None, :length], *given), generator(noise[row, None, :length], *given)
        assert_matches(critic(x, labels, lengths)[row], alone[0][0], 1e-4)
        assert_matches(generator(noise, labels, lengths)[row, :length], alone[1][0], 1e-4)

    clean = trainers[0].wgan.update_critic((x, labels, lengths, noise), epsilon)
    x, noise = x.masked_fill(padding, torch.nan), noise.masked_fill(padding, 50)
    assert_matches(trainers[1].wgan.update_critic((x, labels, lengths, noise), epsilon), clean, 0)
    assert_matches(*(trainer.wgan.critic.state_dict() for trainer in trainers), 0)


@pytest.mark.parametrize("shape", [(3, 1500, 1), (2, 1, 30), (2, 30, 600)])
@pytest.mark.slow
def test_few_long_or_wide_sequences(shape):
    np.save("x.npy", np.random.default_rng(0).normal(size=shape))
    assert train_on("x.npy", "train.steps=1", "data.layout=long").status == 0
    assert seqwgan.load("run").sample(2).x.shape == (2, *shape[1:])


def test_sines_train():
    assert train("run", "data=sines").status == 0
    facts = summary("run")["data"]
    assert [facts[key] for key in ("sequences", "held_out", "steps")] == [9000, 1000, 24]


@pytest.mark.slow
def test_resuming_is_exact_and_the_file_may_move_but_not_change():
    settings = (*ROLES, "optim.decay_fraction=0")
    train_on(up_and_down(), *settings, "train.steps=6", folder="whole")
    train_on("trends.csv", *settings)
    shutil.move("trends.csv", "moved.csv")
    for override, words in [
        ("seed=0", "no such file"),
        (f"data.path={up_and_down('other.csv', 38)}", "other data"),
        ("data.window=3", "data.window is None in the run, not 3"),
    ]:
        assert_refused(seqwgan_command("train", "resume=run", override), words)
    assert (
        seqwgan_command("train", "resume=run", "data.path=moved.csv", "train.steps=6").status == 0
    )
    assert_same_state("run", "whole")


def test_guesses_are_printed_and_logged():
    result = train_on(
        write("Date;v\n03.01.2024;3,5\n02.01.2024;2\n01.01.2024;1\n"), "data.window=2"
    )
    for text in (result.out, Path("run/train.log").read_text()):
        assert all(guess in text for guess in ("semicolons", "decimal comma", "time order"))


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["data=file"], "needs data.path"),
        (["data.path=data.csv"], "Add data=file"),
        (["data=sines", "data.header_row=0"], "Add data=file"),
        (["data=sines", "data.root=here"], "for image sets"),
        (["data=file", "data.path=data.csv"], "data.window=2"),
        (["data=file", "data.path=data.csv", "data.stride=2"], "needs data.window"),
        (["data=file", "data.path=data.csv", "data.holdout=1"], "below 1"),
        (["data=file", f"data.path={ROOT / 'losses'}"], "holds no file"),
    ],
)
def test_a_mistake_is_refused_before_any_work(overrides, words):
    write("v\n1\n2\n3\n")
    assert_refused(train("run", *overrides), words)
    assert not Path("run").exists()


def test_inspect(tmp_path):
    write("who;trend;v\n" + "a;up;1,5\n" * 5 + "b;down;3\n" * 9 + "c;up;6\n" * 30)
    result = seqwgan_command("inspect", "data.csv", ROLES[0], "--json", ROLES[1])
    expected = {"sequences": 3, "features": 1, "columns": ["v"], "min_length": 5, "max_length": 30}
    expected |= {"classes": ["down", "up"], "mean": [pytest.approx(214.5 / 44)]}
    assert {key: json.loads(result.out)[key] for key in expected} == expected
    text = seqwgan_command("inspect", "data.csv", *ROLES, "data.window=8").out
    assert "give 26 sequence(s) of 5 to 8 steps x 1" in text
    assert "semicolons" in text
    assert "data.encoding" not in text
    for overrides, words in [
        ([], "'who' holds text"),
        (["seed=1"], "seed"),
        (["data.x=1"], "data.x"),
    ]:
        refusal = seqwgan_command("inspect", "data.csv", "--json", *overrides)
        assert_refused(refusal, words)
        assert refusal.out == ""
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
