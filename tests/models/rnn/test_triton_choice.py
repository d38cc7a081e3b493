"""When the triton backend is chosen, tried, refused and given up."""

import functools
import os
import sys

import pytest
import torch

import seqwgan
from seqwgan.models.rnn import _backends
from seqwgan.models.rnn._backends import select
from seqwgan.models.rnn._backends import triton as package
from seqwgan.models.rnn._backends.triton import choice
from tests.commands import ROOT, assert_refused, python, summary, train
from tests.models.rnn.oracle import assert_matches, derivatives, pair, randn

pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in")
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    monkeypatch.setattr(choice, "_find", functools.cache(choice._find.__wrapped__))
    monkeypatch.setattr(_backends, "_warned", set())


@pytest.fixture
def sweeps(monkeypatch):
    """The backend's class, with `auto` treating the CPU as it would a GPU."""
    monkeypatch.setattr(_backends, "_fastest", lambda *layer: "triton")
    return type(select("triton", "lstm", 1, CPU, torch.float32))


@pytest.mark.parametrize(
    ("cell", "hidden", "device", "dtype", "expected"),
    [
        ("lstm", 512, "cuda", torch.float32, "triton"),
        ("gru", 1, "cuda:1", torch.float64, "triton"),
        ("lstm", 513, "cuda", torch.float32, "torch"),
        ("rnn_tanh", 8, "cuda", torch.float32, "torch"),
        ("lstm", 8, "cuda", torch.complex64, "torch"),
        ("lstm", 8, "mps", torch.float32, "torch"),
        ("lstm", 8, "cpu", torch.float32, "cpp"),
    ],
)
def test_what_auto_aims_for(cell, hidden, device, dtype, expected):
    assert _backends._fastest(cell, hidden, torch.device(device), dtype) == expected


@pytest.mark.parametrize(
    ("batch", "rows"), [(0, 1), (64, 1), (132, 1), (133, 2), (512, 4), (1024, 8), (10_000, 16)]
)
def test_a_small_batch_is_spread_over_the_multiprocessors(batch, rows):
    assert choice.rows_per_program(batch, 132) == rows


def test_a_layer_s_batch_decides_its_rows_and_each_choice_is_tried(sweeps, monkeypatch):
    tried = []
    monkeypatch.setattr(choice, "_multiprocessors", lambda device: 2)
    monkeypatch.setattr(choice, "find_fault", lambda backend, *_: tried.append(backend.rows))
    layer = seqwgan.GRU(2, 3, batch_first=True)
    for batch in (2, 7, 1, 8):
        layer(torch.zeros(batch, 1, 2))
    assert tried == [1, 4]


def test_without_a_c_compiler_for_triton(sweeps, monkeypatch):
    def fail():
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(f"{sweeps.__module__}.load_driver", fail)
    with pytest.raises(seqwgan.BackendUnavailableError, match=r"Failed to find.*python3-dev"):
        select("triton", "lstm", 8, CUDA, torch.float32)
    with pytest.warns(RuntimeWarning, match=r"Python\.h"):
        assert select("auto", "lstm", 8, CUDA, torch.float32).name == "torch"


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_the_trial_runs_once_and_disturbs_nothing(kind, sweeps, monkeypatch, recwarn):
    trials, find_fault = [], choice.find_fault
    monkeypatch.setattr(choice, "find_fault", lambda *a: trials.append(a) or find_fault(*a))
    layer, x = pair(kind, "auto", 2, 3, dtype=torch.float32)[0], torch.randn(1, 2, 2)
    state = torch.get_rng_state()
    with torch.autocast("cpu"):
        torch.func.vmap(lambda x: layer(x)[0])(x)  # the first use may come anywhere
    layer(x)
    assert (layer.last_backend, len(trials)) == ("triton", 1)
    assert torch.equal(torch.get_rng_state(), state)
    assert not [w for w in recwarn if "seqwgan" in str(w.message)]


@pytest.mark.broad
@pytest.mark.parametrize(
    ("kernel", "output", "factor", "cause"),
    [
        ("forward", "y", 1.001, "output y differs"),
        ("reverse", "da", torch.nan, "its gradient of x differs"),
        ("tangent", "injection", 1.01, "second gradient of . differs"),
        ("tangent", "no such tensor", 1, "failed with KeyError"),
    ],
)
def test_auto_falls_back_from_a_faulty_kernel(kernel, output, factor, cause, sweeps, monkeypatch):
    run = sweeps._run

    def faulty(self, launched, launch, **flags):
        run(self, launched, launch, **flags)
        if launched.fn.__name__ == kernel:
            launch.arguments[output].mul_(factor)

    monkeypatch.setattr(sweeps, "_run", faulty)
    (ours, oracle), x = pair("lstm", "auto", 2, 3, dtype=torch.float32), randn(2, 2, 2)
    with pytest.warns(RuntimeWarning, match=f"triton cannot run.*{cause}") as caught:
        results = [derivatives(ours, x) for _ in range(2)]
    assert len([w for w in caught if "seqwgan" in str(w.message)]) == 1
    assert ours.last_backend == "torch"
    assert_matches(results[0], derivatives(oracle, x), 1e-4)


def test_a_full_gpu_is_not_held_against_the_backend(sweeps, monkeypatch):
    def full(*args, **kwargs):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "_run", full)
        with pytest.raises(torch.OutOfMemoryError):
            select("auto", "gru", 2, CPU, torch.float32)
    assert select("auto", "gru", 2, CPU, torch.float32).name == "triton"


def test_without_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, f"{package.__name__}.sweeps", raising=False)
    monkeypatch.delattr(package, "sweeps", raising=False)
    with pytest.warns(RuntimeWarning, match="Triton cannot be imported"):
        assert select("auto", "lstm", 8, CUDA, torch.float32).name == "torch"
    with pytest.raises(seqwgan.BackendUnavailableError, match="Triton cannot be imported"):
        select("triton", "lstm", 8, CUDA, torch.float32)


@pytest.mark.parametrize(
    ("cell", "hidden", "dtype", "cause"),
    [
        ("rnn_relu", 8, torch.float32, "not for RNN"),
        ("lstm", 20_000, torch.float32, "up to 16384"),
        ("lstm", 8, torch.complex64, "real numbers"),
    ],
)
def test_by_name_it_runs_or_raises(cell, hidden, dtype, cause):
    with pytest.raises(seqwgan.BackendUnavailableError, match=cause):
        select("triton", cell, hidden, CUDA, dtype)


def test_tf32_follows_torch_s_setting_for_matrix_products():
    def precisions():
        dtypes = (torch.float32, torch.float64)
        return [select("triton", "lstm", 8, CUDA, dtype).precision for dtype in dtypes]

    assert precisions() == ["ieee", "ieee"]
    torch.set_float32_matmul_precision("high")
    try:
        assert precisions() == ["tf32", "ieee"]
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.slow
def test_it_trains_in_the_interpreter(tmp_path):
    tiny = ("train.steps=1", "train.critic_iterations=1", "data.pixels_per_step=784")
    assert train("run", "model.backend=triton", *tiny).status == 0
    assert summary("run")["backend"] == "triton"


@pytest.mark.slow
def test_on_a_cpu_without_the_interpreter_it_is_refused(tmp_path):
    overrides = ("experiment=smoke", "device=cpu", "model.backend=triton")
    result = python(ROOT / "train.py", *overrides, env=os.environ | {"TRITON_INTERPRET": "0"})
    assert_refused(result, "triton backend", "on CUDA")
