import gc
import logging
import os

import pytest
import torch
from hydra._internal.hydra import Hydra

from seqwgan._cli.overrides import compose
from seqwgan._training.trainer import Trainer
from seqwgan.data.images import load_images
from tests.commands import SMOKE, seqwgan_command
from tests.image_sets import write_set

# Triton reads this when it is imported. Its kernels then run on the CPU, in numpy.
os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_finish():
    gc.freeze()  # or each collection walks through all of torch


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The tests build their own kernels, and never touch the user's cache."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_composition():
    """Hydra composes each config twice, first only to see whether a preset makes it a sweep. Here
    it does so only where one might, which saves a tenth of the tests' time."""

    def get_mode(self, config_name, overrides, original=Hydra.get_mode):
        may_sweep = any(text.startswith(("search=", "launcher=")) for text in overrides)
        return original(self, config_name, overrides) if may_sweep else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hydra, "get_mode", get_mode)
        yield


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
        config = compose(["experiment=smoke", *overrides])
        folder = write_set(tmp_path)
        data = load_images(
            "mnist", folder, pixels_per_step=28 * rows, labelled=config.model.conditional
        )
        return Trainer(config, data, torch.device("cpu"))

    return make
