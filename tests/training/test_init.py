"""`init=RUN` starts from that run's networks, on other data."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import seqwgan
from seqwgan._runs.checkpoint import LAST, read
from tests.commands import seqwgan_command, tiny
from tests.sampling.test_filling import QUICK, hours

FROZEN = QUICK | {"optim.lr": 1e-9, "seed": 5}


def state(run):
    return read(Path(getattr(run, "run_dir", run)) / LAST).state


def assert_inherited(old, new):
    for network, source in (("generator", "average"), ("critic", "critic")):
        names = [name for name in new[network] if "rnn.weight_hh" in name]
        assert names
        for name in names:
            assert torch.allclose(new[network][name], old[source][name], atol=1e-6)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return seqwgan.fit(hours(), QUICK, window=12, run_dir=tmp_path_factory.mktemp("run"))


@pytest.mark.broad
def test_a_run_starts_from_another_s_networks_says_so_and_resumes(source):
    data, config = hours(60, 1)[["mode", "time", "load", "heat"]], FROZEN | {"init": source.run_dir}
    tuned = seqwgan.fit(data, config)
    assert_inherited(state(source), state(tuned))
    assert json.loads((tuned.run_dir / "summary.json").read_text())["init"] == str(source.run_dir)
    assert "holds what that learned" in (tuned.run_dir / "train.log").read_text()
    assert list(tuned.sample(2).to_frame())[-4:] == list(data)
    resumed = seqwgan.fit(data, {"resume": tuned.run_dir, "train.steps": 6})
    assert state(resumed)["step"] == 6
    seqwgan.export(tuned, "model.pt")
    assert str(source.run_dir).encode() not in Path("model.pt").read_bytes()


def test_samples_take_the_new_data_s_level_sign_and_blanks(source):
    data = hours(200, 1).assign(load=lambda x: (-50 * x.load).mask(x.index % 4 == 0))
    load = seqwgan.fit(data, QUICK | {"init": source}).sample(200, seed=0).to_frame().load
    assert load.median() == pytest.approx(data.load.median(), rel=0.2)
    assert load.max() < 0


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["direct", "autoregressive", "infilling"])
@pytest.mark.parametrize(("before", "after"), [("ab", "bcd"), ("", "ab"), ("abc", "")])
def test_classes_may_differ(kind, before, after):
    x = np.random.default_rng(0).normal(size=(2, 36, 20, 2))
    labels = [np.resize([*names], 36) if names else None for names in (before, after)]
    old = seqwgan.fit(x[0], QUICK | {"model.generator.kind": kind}, labels=labels[0])
    new = seqwgan.fit(x[1], FROZEN | {"init": old}, labels=labels[1])
    assert new.classes == [*after]
    assert_inherited(state(old), state(new))
    if before and after:
        theirs, ours = (
            state(old)["average"]["embedding.weight"],
            state(new)["generator"]["embedding.weight"],
        )
        assert torch.allclose(ours[0], theirs[1], atol=1e-6)


def test_an_unprotected_run_does_not_pass_as_protected():
    old = seqwgan.fit(hours(100), QUICK, window=12, confidential=False)
    with pytest.raises(ValueError, match="not protected"):
        seqwgan.fit(hours(100, 1), QUICK | {"init": old})


def test_images_start_from_a_run_or_an_export_of_their_size():
    assert not seqwgan_command(*tiny("old")).status
    assert not seqwgan_command(
        *tiny("new", "init=old", "optim.lr=1e-9", "seed=3"), "data.keep_labels=[1,5,7]"
    ).status
    assert_inherited(state("old"), state("new"))
    seqwgan.export("old", "model.pt")
    assert not seqwgan_command(*tiny("other", "init=model.pt")).status
    assert (
        "7 x 7, and this data is 14 x 14"
        in seqwgan_command(*tiny("x", "init=old"), "data.image_size=14").err
    )


@pytest.mark.parametrize(
    ("change", "config", "cause"),
    [
        (lambda x: x.drop(columns="heat"), {}, "lacks 'heat'"),
        (lambda x: x.assign(wind=x.heat[::-1].values), {}, "has no 'wind'"),
        (lambda x: x.replace({"low": "off"}), {}, "'mode' has the new level.*'off'"),
        (lambda x: x.drop(columns="time"), {}, "needs dates"),
        (lambda x: x, {"model.generator.hidden_size": 8}, "hidden_size is 16"),
    ],
)
def test_a_mismatch_is_refused_by_name(source, change, config, cause):
    with pytest.raises(ValueError, match=cause):
        seqwgan.fit(change(hours(100, 1)), QUICK | config | {"init": source.run_dir})
