"""What a CPU can show of training on a GPU: nothing waits, and the updates can be replayed."""

import contextlib
import copy
import os
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.gpu_checks import default_config
from seqwgan._cli.overrides import compose
from seqwgan._training import trainer as trainers
from seqwgan.models.rnn import _autograd
from tests.commands import ROOT, assert_same_state, python, train
from tests.models.rnn.oracle import assert_matches

WAITS = {"_local_scalar_dense", "nonzero", "lift_fresh", "equal", "is_nonzero", "masked_select"}


class Graph(TorchDispatchMode):
    """Like a CUDA graph: replays operations on the same memory, with their numbers baked in."""

    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.operations.append((func, args, kwargs or {}, result))
        return result

    def names(self):
        return {func.overloadpacket.__name__ for func, *_ in self.operations}

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for func, args, kwargs, result in (
            self.operations if self.replays > 1 else ()
        ):  # it ran once
            if func.namespace == "aten" and not func.is_view:
                for old, new in zip(
                    *map(tree_leaves, (result, func(*args, **kwargs))), strict=True
                ):
                    if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that get made, on a CPU that stands in for a GPU."""
    made = []
    monkeypatch.setattr(_autograd, "needs_visible_operations", lambda tensors: False)
    monkeypatch.setattr(trainers, "supports_graphs", lambda device: True)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: made.append(Graph()) or made[-1])
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, stream: graph)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, contextlib.nullcontext)
    return made


@pytest.mark.parametrize("conditional", [True, False])
def test_replayed_updates_equal_plain_ones(conditional, graphs, make_trainer):
    settings = [f"model.conditional={conditional}", "model.backend=torch", "train.steps=8"]
    settings += ["optim.lr=0.0078125", "optim.decay_fraction=1"]  # exact in float32
    plain, replayed = (
        make_trainer(*settings, f"train.cuda_graphs={on}", rows=14) for on in (False, True)
    )
    for _ in range(7):
        assert_matches(replayed.train_step(), plain.train_step(), 0)
    assert [graph.replays for graph in graphs] == [
        0,
        7 * plain.config.train.critic_iterations - 3,
        7 - 3,
    ]
    for name in ("generator_ema", "generator"):
        assert_matches(
            *(getattr(trainer.wgan, name).state_dict() for trainer in (replayed, plain)), 0
        )

    plain.load_state_dict(copy.deepcopy(replayed.state_dict()))  # resuming without graphs
    assert_matches(replayed.train_step(), plain.train_step(), 0)


def test_a_replayed_warm_start_equals_a_plain_one(graphs, make_trainer):
    settings = ["model.generator.prior_components=2", "model.backend=torch", "train.steps=16"]
    settings += ["optim.lr=0.0078125", "optim.decay_fraction=0", "train.critic_iterations=1"]
    plain, replayed = (
        make_trainer(*settings, f"train.cuda_graphs={on}", rows=14) for on in (False, True)
    )
    for _ in range(16):
        assert_matches(replayed.train_step(), plain.train_step(), 0)
    assert [graph.replays for graph in graphs] == [10 - 3, 6 - 3, 6 - 3]


@pytest.mark.parametrize(("components", "warm_start"), [(0, 0), (2, 0), (2, 1)])
def test_a_step_never_waits_for_the_device(components, warm_start, make_trainer):
    settings = f"model.generator.prior_components={components}"
    trainer = make_trainer(settings, f"likelihood.warm_start={warm_start}", rows=14)
    trainer.train_step()
    with Graph() as step:
        trainer.train_step()
    assert "_fused_adam_" in step.names()
    assert not step.names() & WAITS
    with Graph() as reading:
        float(torch.ones(()))
    assert reading.names() & WAITS


def test_on_a_cpu_the_setting_changes_nothing():
    assert [train(f"run_{on}", f"train.cuda_graphs={on}").status for on in (True, False)] == [0, 0]
    assert_same_state("run_True", "run_False")


@pytest.mark.slow
def test_the_gpu_command_reads_hydra_s_default_config_without_hydra():
    assert default_config() == compose(["data.bundled=true"])
    code = "import sys, runpy; sys.modules.update(hydra=None, omegaconf=None)\n"
    code += "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    result = python("-c", code, cwd=ROOT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert "torch sees no CUDA device" in result.err
