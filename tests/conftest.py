import gc
import logging
import os

import pytest
import torch

from seqwgan._evaluation import evaluate
from seqwgan._plots.samples import preview
from seqwgan._training import recorder
from seqwgan._training.trainer import Trainer
from seqwgan.data.images import load_images
from tests.commands import ROOT, SMOKE, config_of, seqwgan_command
from tests.data.settings import data_config
from tests.image_sets import write_set
from tests.shortcuts import (
    hurry_judges,
    sketch_previews,
    skip_hydra,
    unpack_the_bundled_digits_once,
)

# Triton reads this when it is imported. Its kernels then run on the CPU, in numpy.
os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_finish():
    gc.freeze()  # or each collection walks through all of torch


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The tests never touch the user's cache. Their kernels outlast a session, in build/."""
    cache, kernels = tmp_path_factory.mktemp("cache"), ROOT / "build/test_kernels"
    for folder in (cache / "seqwgan", kernels):
        folder.mkdir(parents=True, exist_ok=True)
    (cache / "seqwgan/kernels").symlink_to(kernels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        yield


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        unpack_the_bundled_digits_once(patch)
        sketch_previews(patch)
        yield


@pytest.fixture(autouse=True)
def real_previews(request, monkeypatch):
    if any(map(request.node.get_closest_marker, ("slow", "previews"))):
        monkeypatch.setattr(recorder, "preview", preview)


@pytest.fixture(autouse=True)
def quick_configs(request, monkeypatch):
    if not any(map(request.node.get_closest_marker, ("slow", "hydra"))):
        skip_hydra(monkeypatch)


@pytest.fixture(autouse=True)
def fresh_state(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)
    logger = logging.getLogger("seqwgan")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(params=["cpp", "torch"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """A finished run, which tests must not change."""
    folder = tmp_path_factory.mktemp("smoke") / "run"
    assert seqwgan_command("train", *SMOKE, f"hydra.run.dir={folder}").status == 0
    return folder


@pytest.fixture
def make_trainer(tmp_path):
    def make(*overrides, rows=1):
        config = config_of("experiment=smoke", *overrides)
        write_set(tmp_path)
        keys = data_config("mnist", root=tmp_path, pixels_per_step=28 * rows, holdout=0)
        data = load_images(keys, labelled=config.model.conditional)
        return Trainer(config, data, torch.device("cpu"))

    return make


@pytest.fixture(autouse=True)
def quick_judges(request, monkeypatch):
    """Every judge trains for only a moment, except in the slow tests."""
    if not request.node.get_closest_marker("slow"):
        hurry_judges(monkeypatch)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the plots takes longer than all the rest of a small evaluation."""
    monkeypatch.setattr(evaluate, "write_report", lambda *arguments: None)
