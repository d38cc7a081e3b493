"""`seqwgan export` to a .pt: what it leaves out, and that it samples."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._pytree import tree_leaves

import seqwgan
from seqwgan._runs import checkpoint as checkpoints
from tests.commands import assert_refused, seqwgan_command
from tests.own_code import Generator, fit

# One person's: the greatest and the least reading, a static value, and a whole sequence's level.
HIGH, LOW, WEIGHT, LEVEL = 187.654321, -43.219876, 163.718293, 91.827364
PLANTED = np.array([HIGH, LOW, WEIGHT, LEVEL])
SECRETS = ("Zebulon-7731", "rare-disease", "secret_folder")


def patients(count=40, steps=5):
    rng, rows = np.random.default_rng(0), count * steps
    frame = pd.DataFrame(
        {
            "id": np.repeat([SECRETS[0], *(f"p{n}" for n in range(1, count))], steps),
            "ward": np.repeat([SECRETS[1], *rng.choice(["a", "b"], count - 1)], steps),
            "reading": rng.normal(50, 10, rows),
            "weight": rng.normal(70, 9, count).repeat(steps),
            "level": rng.normal(20, 4, rows),
        }
    )
    frame.loc[[1, 3], "reading"] = HIGH, LOW
    frame.loc[: steps - 1, ["weight", "level"]] = WEIGHT, LEVEL
    return frame


def numbers_in(path):
    leaves = tree_leaves(torch.load(path, weights_only=True))
    numeric = [leaf for leaf in leaves if isinstance(leaf, (torch.Tensor, float))]
    return np.concatenate([np.ravel(leaf).astype(float) for leaf in numeric])


def holds(values, wanted, rtol):
    return np.isclose(np.ravel(values)[:, None], wanted, rtol, 0).any(0).tolist()


@pytest.mark.broad
@pytest.mark.parametrize(
    "settings",
    [{}, {"data.clip": True}, {"model.generator.kind": "direct", "optim.lr": 0.1}],
)
def test_planted_values_are_neither_in_the_file_nor_in_its_samples(settings):
    Path(SECRETS[2]).mkdir()
    patients().to_csv(path := f"{SECRETS[2]}/patients.csv", index=False)
    keys = {"id_column": "id", "holdout": 0, "confidential": True}
    run = fit(path, settings, run_dir=f"{SECRETS[2]}/run", **keys).run_dir
    assert seqwgan_command("export", run, "-o", "model.pt").status == 0

    assert holds(numbers_in(run / checkpoints.LAST), PLANTED, 1e-6) == [False] * 4
    assert holds(numbers_in("model.pt"), PLANTED, 1e-4) == [False] * 4
    contents, stored = Path("model.pt").read_bytes(), torch.load("model.pt")
    assert [text for text in (*SECRETS, str(Path.cwd())) if text.encode() in contents] == []
    assert set(stored["state"]) == {"step", "average", "normal"}
    if "model.generator.kind" in settings:  # its quantiles and means are standardised
        columns = pd.DataFrame(stored["data"]["schema"]["columns"])
        for values in (stored["measured"]["quantiles"], stored["measured"]["means"][0].T):
            plain = values.double().numpy() * columns.deviation.values + columns["mean"].values
            assert holds(plain, PLANTED, 1e-3) == [False] * 4

    for source in ("model.pt", run):
        table = seqwgan.load(source).sample(10_000, seed=0).to_frame()
        assert holds(table[["reading", "weight", "level"]], PLANTED, 1e-9) == [False] * 4
        assert not table[["id", "ward"]].isin(SECRETS).any(axis=None)


def test_a_natural_bound_is_still_reached():
    rain = np.random.default_rng(0).normal(size=(40, 6, 1)).clip(0)
    seqwgan.export(fit(rain, {"model.generator.kind": "direct"}), "model.pt")
    x = seqwgan.load("model.pt").sample(2000, seed=0).x
    assert (x == 0).mean() == pytest.approx(0.5, abs=0.1)
    assert 0.96 * np.sort(rain.max(1), None)[-4] < x.max() < rain.max()


def test_an_export_samples_as_its_run_and_does_nothing_else():
    sampler = fit(patients(), id_column="id", run_dir="run", confidential=True)
    seqwgan.export(sampler, "model.pt")
    assert Path("model.pt").stat().st_size < Path("run", checkpoints.LAST).stat().st_size / 3
    assert_refused(seqwgan_command("export", "run", "-o", "model.pt"), "--force")
    assert_refused(seqwgan_command("export", "run", "-o", "model.zip"), ".pt, .onnx")
    own = Path("run", checkpoints.LAST)
    assert_refused(seqwgan_command("export", "run", "-o", own, "--force"), "own checkpoints")

    shutil.rmtree("run")
    seqwgan.export("model.pt", "again.pt")
    for name in ("model.pt", "again.pt"):
        tables = (each.sample(9, seed=1).to_frame() for each in (seqwgan.load(name), sampler))
        pd.testing.assert_frame_equal(*tables)
    for output in ("x.csv", "x.png"):
        assert seqwgan_command("sample", "model.pt", "-o", output).status == 0
    assert_refused(seqwgan_command("train", "resume=model.pt"), "only be sampled")
    assert_refused(seqwgan_command("evaluate", "model.pt"), "only be sampled")


def test_a_user_s_generator_exports_without_its_code_and_samples_with_it():
    sampler = fit(generator=Generator)
    seqwgan.export(sampler.run_dir, "model.pt")
    exported = seqwgan.load("model.pt", generator=Generator)
    np.testing.assert_array_equal(exported.sample(3, seed=0).x, sampler.sample(3, seed=0).x)


def test_a_label_of_one_record_that_was_kept_draws_a_warning():
    run = fit(labels=["usual"] * 23 + ["Zebulon"], confidential=False).run_dir
    assert "'Zebulon'" in seqwgan_command("export", run, "-o", "model.pt").err
