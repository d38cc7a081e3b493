"""Runs and exports of every format keep opening.

The release of each format wrote its files in tests/checkpoints, with the samples for seed 0.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import seqwgan
from seqwgan._runs import checkpoint as checkpoints
from seqwgan._runs.migrations import upgraded, upgraded_config
from tests.commands import ROOT, assert_refused, checkpoint, seqwgan_command, summary

STORED = ROOT / "tests/checkpoints"
KINDS = dict.fromkeys(("v1", "v1_visits", "v2", "v2_visits", "v2_windows", "v4_direct"), "direct")
KINDS |= dict.fromkeys(("v4_digits", "v5_direct"), "direct")
KINDS |= dict.fromkeys(("v3", "v3_visits", "v4_visits", "v5_visits"), "autoregressive")
KINDS |= dict.fromkeys(("v3_images", "v4_images"), "variational")


def resume(name, *overrides):
    """For two more steps, in the folder `run`."""
    stored = checkpoints.read(path := STORED / f"{name}.pt")
    moved = [f"data.path={STORED / 'visits.csv'}"] if stored.config.data.path else []
    steps = f"train.steps={stored.step + 2}"
    moved += ["log.samples_every=0", "train.critic_iterations=1"]
    return seqwgan_command(
        "train", f"resume={path}", steps, "hydra.run.dir=run", *moved, *overrides
    )


def test_every_format_has_a_stored_run():
    versions = {name: torch.load(STORED / f"{name}.pt")["version"] for name in KINDS}
    assert all(name.startswith(f"v{version}") for name, version in versions.items())
    assert set(versions.values()) == set(range(1, checkpoints.VERSION + 1))


@pytest.mark.parametrize("name", KINDS)
def test_a_run_and_its_export_sample_as_the_run_did(name):
    path, expected = STORED / f"{name}.pt", np.load(STORED / f"{name}.npz")
    samples = seqwgan.load(path).sample(len(x := expected["x"]), seed=0)
    np.testing.assert_array_equal(samples.labels, expected.get("labels"))
    # Formats 1 and 2 repeated the data's exact extremes. Only those have moved, inwards.
    columns = checkpoints.read(path).spec.columns[: x.shape[2]]
    mean, *ends = np.array([(c.mean, c.least, c.greatest) for c in columns]).T
    reach = np.where(x < mean, mean - ends[0], ends[1] - mean)
    is_extreme = (np.abs(x - mean) > 0.96 * reach) & (name < "v3")
    assert is_extreme.mean() < 0.5
    assert (np.abs(samples.x - x) <= np.where(is_extreme, 0.04 * reach, 1e-4)).all()

    share = 0.05 if checkpoints.read(path).spec.sequences < 20 else 0.01  # few are blurred more
    seqwgan.export(path, "model.pt")
    ours, theirs = (seqwgan.load(each).sample(200, seed=0).x for each in ("model.pt", path))
    assert np.abs(ours - theirs).mean() < share * theirs.std()


@pytest.mark.parametrize(
    ("name", "run"), [("v3_export", "v3"), ("v4_export", "v4_visits"), ("v5_export", "v5_visits")]
)
def test_a_stored_export_keeps_sampling(name, run):
    expected = np.load(STORED / f"{run}.npz")["x"]
    samples = seqwgan.load(STORED / f"{name}.pt").sample(len(expected), seed=0)
    np.testing.assert_allclose(samples.x, expected, atol=1e-4)


@pytest.mark.broad
@pytest.mark.parametrize("name", [name for name in KINDS if name != "v2_windows"])
def test_a_run_resumes_with_its_own_family(name):
    result, path = resume(name), STORED / f"{name}.pt"
    step = checkpoints.read(path).step
    assert (result.status, summary("run")["step"]) == (0, step + 2)
    assert f"from step {step}" in result.out
    assert summary("run")["generator"] == KINDS[name]
    assert checkpoint("run")["version"] == checkpoints.VERSION
    resumed = checkpoints.read(Path("run", checkpoints.LAST))
    assert resumed.spec.schema == checkpoints.read(path).spec.schema

    kept, lost_its_critic = Path("run", checkpoints.OLD_CRITIC), name in ("v3", "v3_visits")
    assert ("goes on with a new one" in result.err) == kept.exists() == lost_its_critic
    assert not lost_its_critic or kept.read_bytes() == path.read_bytes()


def test_a_stored_infilling_run_fills_and_scores_as_it_did_and_resumes():
    sampler, expected = (
        seqwgan.load(STORED / "v5_infilling.pt"),
        np.load(STORED / "v5_infilling.npz"),
    )
    visits = pd.read_csv(STORED / "visits.csv")
    filled = sampler.fill(visits.assign(dose=visits.dose.mask(visits.index % 3 == 0)))
    np.testing.assert_allclose(filled.dose, expected["dose"], atol=0.011)
    np.testing.assert_allclose(sampler.score(visits).score, expected["score"], atol=0.01)
    assert not resume("v5_infilling").status


def test_an_old_run_is_evaluated_on_its_own_columns():
    """Today's reader would learn this table's start times too."""
    path, data = shutil.copy(STORED / "v2_visits.pt", "old.pt"), STORED / "visits.csv"
    result = seqwgan.evaluate(path, data=data, judges=0)
    assert {each["column"] for each in result["validity"]["patterns"]} == {"dose", "count"}
    assert result["validity"]["rules"] > 0


def test_a_run_whose_file_now_reads_differently_is_refused_with_the_cause():
    """Its windows crossed a gap in time."""
    assert_refused(resume("v2_windows"), "Cannot resume", "reads it differently", "still samples")
    assert not Path("run").exists()


@pytest.mark.parametrize("name", ["v1_visits", "v2_visits"])
def test_each_weight_keeps_its_own_optimiser_state(name):
    """The guided generator's parameters have changed their order."""
    old, stored = (
        torch.load(STORED / f"{name}.pt")["state"],
        checkpoints.read(STORED / f"{name}.pt"),
    )
    weights = [name for name in old["generator"] if not name.startswith(("anchors", "shaper"))]
    before = dict(zip(weights, old["generator_optimizer"]["state"].values(), strict=True))
    after = stored.state["generator_optimizer"]["state"]
    names = [name for name, _ in stored.family().build_generator().named_parameters()]
    assert names != list(before)
    assert all(
        torch.equal(after[k]["exp_avg_sq"], before[n]["exp_avg_sq"]) for k, n in enumerate(names)
    )


@pytest.mark.parametrize("name", ["v3", "v3_images"])
def test_a_run_with_own_code_had_the_direct_generator_whatever_its_config_said(name):
    config = torch.load(STORED / f"{name}.pt")["config"]
    config["loss"]["_target_"] = "mine.Loss"
    assert upgraded_config(config)["model"]["generator"]["kind"] == "direct"
    assert "reader_version" not in config["data"]


def test_a_stored_table_model_gives_the_same_table():
    """It pins the stored form of categories, blanks, rules and the times of windows."""
    table = seqwgan.load(STORED / "v3_table.pt").sample(3, seed=0).to_frame()
    expected = pd.read_csv(STORED / "v3_table.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=0.11)


def test_a_config_from_the_first_release_still_trains():
    Path("old.yaml").write_text(yaml.safe_dump(torch.load(STORED / "v1.pt")["config"]))
    source = ("--config-path", Path.cwd(), "--config-name", "old")
    assert seqwgan_command("train", *source, "hydra.run.dir=run").status == 0
    assert summary("run")["step"] == 4


def old_run_with(**changes):
    """A format 3 run of 300 sequences, whose last column has these stored statistics."""
    contents = torch.load(STORED / "v3_visits.pt")
    data = contents["data"]
    data["groups"] = [[0, 4, 150], [1, 4, 149], [1, 7, 1]]
    for key in ("center", "scale", "low", "high"):
        data["scaling"][key][1] = changes.pop(key)
    data["structure"]["columns"][1] |= changes | {"static": True}
    return upgraded(contents)


@pytest.mark.parametrize(
    ("facts", "masses"),
    [
        (
            {"center": 48213.77, "scale": 0.0, "low": 48213.77, "blank_chances": [299 / 300, 0, 1]},
            [],
        ),
        ({"center": 48213.77 / 300, "scale": 48213.77 * 299**0.5 / 300, "low": 0.0}, [0.0]),
    ],
)
def test_an_old_run_loses_what_its_statistics_show_to_be_one_entity_s(facts, masses):
    contents = old_run_with(high=48213.77, **facts)
    column = contents["data"]["schema"]["columns"][1]
    assert (column["withheld"], column["masses"], column["deviation"]) == (True, masses, 0)
    assert "48213" not in repr((contents["data"], contents["measured"]))
    assert {length for _, length, count in contents["data"]["groups"] if count} == {4}
