"""The same code must work from a clone, from a copy without links, and from a wheel."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import seqwgan
from tests.commands import ROOT, SMOKE, python, summary, tiny

FOLDERS = ("configs", "data", "losses", "models")


def copy_project(target):
    skipped = shutil.ignore_patterns("__pycache__")
    for name in ("seqwgan", *FOLDERS):
        shutil.copytree(ROOT / name, target / name, symlinks=True, ignore=skipped)
    for name in ("train.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, target)
    return target


@pytest.mark.slow
def test_the_wheel_is_whole_and_installs_and_trains_beside_a_user_s_own_folders(tmp_path):
    source = copy_project(tmp_path / "source")
    expected = {
        f"seqwgan/{path.relative_to(source)}".replace("seqwgan/seqwgan/", "seqwgan/")
        for name in ("seqwgan", *FOLDERS)
        for folder, _, files in os.walk(source / name)
        for path in map(Path(folder).joinpath, files)
    }
    build = "import setuptools.build_meta as backend; backend.build_wheel('..')"
    assert python("-c", build, cwd=source).status == 0
    with zipfile.ZipFile(wheel := next(tmp_path.glob("*.whl"))) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    offline = ("--no-index", "--no-deps", "--disable-pip-version-check", "--no-compile")
    assert python("-m", "pip", "install", *offline, "--target", "site", wheel).status == 0

    for name in FOLDERS:
        Path(name).mkdir()
        Path(name, "__init__.py").write_text("raise SystemExit('imported the wrong package')")
    sweep = tiny(None, "seed=0,1", "hydra.sweep.dir=jobs", "-m")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{tmp_path}"}
    result = python(
        "-v", "site/bin/seqwgan", *sweep, env=environment
    )  # -v names each module's file
    assert str(tmp_path / "site/seqwgan/models/rnn/_layers.py") in result.err
    assert not any(str(ROOT / name) in result.err for name in ("seqwgan", *FOLDERS))
    for job in ("jobs/0", "jobs/1"):
        assert (summary(job)["status"], summary(job)["backend"]) == ("finished", "cpp")


@pytest.mark.slow
def test_a_copy_that_lost_its_links_trains(tmp_path):
    source = copy_project(tmp_path / "source")
    for name in FOLDERS:
        (source / "seqwgan" / name).unlink()
        (source / "seqwgan" / name).write_text(f"../{name}")  # as git writes them on Windows
    assert python("-m", "seqwgan", "train", *SMOKE, "hydra.run.dir=run", cwd=source).status == 0
    assert summary(source / "run")["status"] == "finished"


def test_the_public_names():
    public = {name for name in dir(seqwgan) if not name.startswith("_")} - set(FOLDERS)
    assert public == set(seqwgan.__all__)


@pytest.mark.slow
def test_the_subpackages_are_there_after_a_bare_import():
    assert python("-c", "import seqwgan as s; s.losses, s.models, s.data").status == 0
