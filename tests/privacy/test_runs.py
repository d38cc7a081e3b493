"""Private runs as users meet them: the budget over several runs, what they state, and refusals."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqwgan
from seqwgan._privacy.budget import charges_in
from seqwgan._training.private_steps import PrivateWGAN
from tests.commands import seqwgan_command
from tests.privacy.data import ROLES, SMALL, fit, pair, visits

OVERRIDES = [f"{key}={value}" for key, value in SMALL.items()]
TABLE = ["data=file", *(f"data.{key}={name}" for key, name in ROLES.items())]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    visits().to_csv(folder / "visits.csv", index=False)
    return fit(folder / "visits.csv", run_dir=folder / "run", **ROLES).run_dir


@pytest.fixture
def run(finished):
    return Path(shutil.copytree(finished, "run"))


def privacy_of(run):
    return json.loads(Path(run, "summary.json").read_text())["privacy"]


def updates_of(run):
    return sum(each.count for each in charges_in([Path(run)]).values() if not each.epsilon)


@pytest.mark.slow
def test_the_summary_the_exports_and_the_shared_report_state_the_guarantee(run):
    stated = privacy_of(run)
    assert 29 < stated["epsilon"] <= 30
    assert (stated["delta"], stated["unit"]) == (1e-5, "all rows with one 'patient'")
    assert "with epsilon 29." in seqwgan_command("export", run, "-o", "model.pt").out
    assert seqwgan.load("model.pt").privacy == stated
    seqwgan.export(run, "model.onnx")
    assert json.dumps(stated).encode() in Path("model.onnx").read_bytes()
    assert seqwgan_command("evaluate", "model.pt", "--share", "-o", "shared").status == 0
    assert json.loads(Path("shared/scores.json").read_text())["privacy"] == stated
    assert (
        "delta 1e-05, for all rows with one &#39;patient" in Path("shared/report.html").read_text()
    )


@pytest.mark.slow
def test_the_owner_can_evaluate_and_score_and_is_told_that_this_is_not_covered(run, finished):
    result = seqwgan.evaluate(run, judges=0)
    assert result["privacy"]["epsilon"] == privacy_of(run)["epsilon"]
    assert "privacy does not cover it" in Path(result["report"]).read_text()
    assert len(seqwgan.load(run).score(visits(20))) == len(visits(20))
    seqwgan.export(run, "model.pt")
    with pytest.raises(ValueError, match="real rows would set it"):
        seqwgan.load("model.pt").score(visits(20))
    with pytest.raises(ValueError, match="not the data that the run was trained on"):
        seqwgan.evaluate(run, data=visits(140), judges=0)


@pytest.mark.slow
def test_more_steps_need_more_budget_and_the_first_run_is_charged_too(run):
    refused = seqwgan_command("train", f"resume={run}", "train.steps=30")
    assert "Raise that: it is the total" in refused.err
    assert json.loads((run / "summary.json").read_text())["status"] == "finished"
    more = f"resume={run}", "train.steps=6", "privacy.epsilon=40"
    assert seqwgan_command("train", *more, "hydra.run.dir=fork").status == 0
    assert 39 < privacy_of("fork")["epsilon"] <= 40
    assert updates_of("fork") == updates_of(run) == 5
    assert seqwgan_command("train", *more, "hydra.run.dir=second").status == 1


@pytest.mark.slow
def test_steps_that_a_kill_lost_are_paid_for_twice(monkeypatch):
    arguments, step = pair("images")[0], PrivateWGAN.train_step

    def killed(own, source):
        if own.step == 6:
            raise SystemExit
        return step(own, source)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(PrivateWGAN, "train_step", killed) or fit(
            **arguments | {"config": {"train.steps": 12, "checkpoint.every": 3}}, run_dir="run"
        )
    Path("run/checkpoints/previous.pt").replace("run/checkpoints/last.pt")
    seqwgan.fit(arguments["data"], {"resume": "run"}, labels=arguments["labels"])
    first, second = (each for each in charges_in([Path("run")]).values() if not each.epsilon)
    assert (first.count, second.count) == (5, 9)
    assert second.noise > first.noise
    assert privacy_of("run")["epsilon"] <= 30
    assert [path.name for path in sorted(Path("run/not_private").iterdir())] == [
        "fingerprint",
        "labels.npz",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("privacy.epsilon=null", "private from its first step to its last"),
        ("privacy.delta=1e-4", "privacy.delta is 1e-05 in the run"),
        ("train.steps=4", "privacy.jsonl is missing"),
    ],
)
def test_a_resume_cannot_escape_the_account(run, change, message):
    (run / "privacy.jsonl").unlink()
    assert message in seqwgan_command("train", f"resume={run}", change).err


def test_guarantees_for_different_units_are_not_added_up(finished):
    with pytest.raises(ValueError, match="says little about all rows with one 'user'"):
        fit(visits().rename(columns={"patient": "user"}), {"init": finished}, id_column="user")


@pytest.mark.slow
def test_init_counts_against_the_budget():
    arguments = pair("images")[0]
    seqwgan.export(fit(**arguments), "first.pt")
    with pytest.raises(ValueError, match="Earlier training has spent"):
        fit(**arguments | {"config": {"init": "first.pt"}})
    second = fit(**arguments | {"config": {"init": "first.pt", "privacy.epsilon": 60}})
    assert len(charges_in([second.run_dir])) == 4
    assert 59 < second.privacy["epsilon"] <= 60


@pytest.mark.slow
def test_an_ordinary_run_is_a_start_only_if_it_is_declared_public():
    plain = {
        "privacy.epsilon": None,
        "privacy.warm_steps": None,
        "privacy.batch_size": None,
        "eval.every": 0,
    }
    first = fit(visits(300), plain, **ROLES)
    assert first.privacy is None
    with pytest.raises(ValueError, match="was not private"):
        fit(visits(), {"init": first}, **ROLES)
    with pytest.raises(ValueError, match="private from its first step"):
        seqwgan.fit(visits(300), {"resume": first, "privacy.epsilon": 3})
    second = fit(visits(600), {"init": first, "privacy.public_init": True}, **ROLES)
    assert len(charges_in([second.run_dir])) == 2


@pytest.mark.slow
def test_a_sweep_reports_its_total(finished):
    path, public = finished.parent / "visits.csv", "privacy.public={sex:[f,m,x],weight:[60,80]}"
    swept = seqwgan_command(
        "train",
        "-m",
        *TABLE,
        *OVERRIDES,
        f"data.path={path}",
        public,
        "seed=0,1",
        "hydra.sweep.dir=sweep",
    )
    assert "Together these runs have spent epsilon 4" in swept.out
    (row,) = json.loads(seqwgan_command("report", "sweep", "--json").out)
    assert 40 < row["total_privacy"]["epsilon"] < 60
    sampler = seqwgan.load("sweep/0")
    assert sampler.levels["sex"] == ["f", "m", "x"]
    assert sampler.sample(300).to_frame().weight.between(60, 80).all()


class Critic:
    pass


@pytest.mark.parametrize(
    ("data", "config", "more", "message"),
    [
        (pd.DataFrame({"x": np.arange(900.0)}), {}, {"window": 9}, "windows of a long series"),
        (visits(), {"model.generator.kind": "infilling"}, ROLES, "cannot train privately"),
        (visits(), {}, ROLES | {"critic": Critic}, "A critic of your own"),
        (visits(), {}, ROLES | {"generator": Critic}, "A generator of your own"),
        (visits().rename_axis("id"), {}, {}, "'patient' may name people"),
        (visits(), {"privacy.public": {"height": [0, 2]}}, ROLES, "no learned column"),
        (visits(), {"privacy.public.weight": [90, 9]}, ROLES, "least,greatest"),
        (visits(), {"privacy.public": {"sex": "f"}}, ROLES, "must be a list"),
        (visits(), {"privacy.delta": 0.01}, ROLES, "a whole entity"),
        (visits(), {"privacy.epsilon": 0}, ROLES, "from 0.05 to 100"),
        (visits(), {"privacy.epsilon": None}, ROLES, "without privacy.epsilon"),
    ],
)
def test_what_cannot_be_private_is_refused_with_the_reason(data, config, more, message):
    with pytest.raises(ValueError, match=message):
        fit(data, config, **more)
