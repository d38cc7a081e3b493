"""The build on first use."""

import functools
import os
import shutil
import subprocess
import sys
import warnings

import pytest
import torch

import seqwgan
from seqwgan.models.rnn import _backends
from seqwgan.models.rnn._backends.cpp import build
from tests.commands import ROOT, python
from tests.models.rnn.oracle import TOLERANCE, assert_matches, derivatives, pair, randn

FIRST_USE = "import seqwgan, torch; seqwgan.RNN(2, 3, backend='cpp')(torch.zeros(4, 1, 2))"


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    """As in a new process on a new machine."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(_backends, "_cpp", functools.cache(_backends._cpp.__wrapped__))
    monkeypatch.setattr(_backends, "_warned", set())
    return tmp_path / "cache/seqwgan/kernels"


def use_compiler(monkeypatch, folder, script):
    """Returns the file in which the compiler notes each call."""
    compiler, calls = folder / "compiler", folder / "calls"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\n{script}\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    return calls


@pytest.fixture
def quick_builds(tmp_path, monkeypatch):
    """Compiles an empty library in the kernel's place."""
    script = 'for last; do :; done; exec c++ -shared -x c++ /dev/null -o "$last"'
    return use_compiler(monkeypatch, tmp_path, script)


def test_processes_that_start_together_build_once(tmp_path, monkeypatch):
    calls = use_compiler(monkeypatch, tmp_path, 'exec c++ "$@"')
    processes = [subprocess.Popen([sys.executable, "-c", FIRST_USE], cwd=ROOT) for _ in range(3)]
    assert [process.wait(240) for process in processes] == [0, 0, 0]
    assert len(calls.read_text().splitlines()) == 1


def test_importing_builds_nothing_and_leaves_hydra_out(kernels):
    code = "import seqwgan, sys; seqwgan.LSTM(2, 3); print({'hydra', 'triton'} & set(sys.modules))"
    assert python("-c", code, cwd=ROOT).out == "set()\n"
    assert not kernels.exists()


def test_a_build_for_another_cpu_or_source_is_never_loaded(quick_builds, monkeypatch, tmp_path):
    def load(capability):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
        return build.load_kernel("lstm", torch.float32)._name

    names = [load(capability) for capability in ("AVX512", "AVX2", "DEFAULT")]
    assert load("AVX2") == names[1]
    monkeypatch.setattr(build.platform, "machine", lambda: "another")
    names.append(load("DEFAULT"))
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "edited"))
    (tmp_path / "edited/cells.h").write_text("")
    names.append(load("DEFAULT"))
    assert len(set(names)) == len(quick_builds.read_text().splitlines()) == 5
    assert "native" not in quick_builds.read_text()


def test_a_damaged_build_is_replaced(quick_builds, kernels):
    build.load_kernel("lstm", torch.float32)
    (library,) = kernels.glob("*.so")
    whole = library.read_bytes()
    library.unlink()  # this process has it mapped
    library.write_bytes(whole[:500])
    build.load_kernel("lstm", torch.float32)
    assert library.stat().st_size == len(whole)


def test_an_unusable_cache_costs_only_a_build(quick_builds, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert str(tmp_path) not in build.load_kernel("lstm", torch.float32)._name


@pytest.mark.parametrize("fault", ["none is on the PATH", "which was not found", "out of ink"])
def test_without_a_compiler_auto_warns_once_and_cpp_raises(fault, tmp_path, monkeypatch):
    if fault == "out of ink":
        use_compiler(monkeypatch, tmp_path, "echo out of ink >&2; exit 1")
    else:
        monkeypatch.setenv("PATH", os.devnull)
        monkeypatch.setenv("CXX", "" if "PATH" in fault else "nothing++")
    x = randn(4, 2, 3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for kind in ("lstm", "gru", "lstm"):
            ours, oracle = pair(kind, "auto", 3, 5)
            assert_matches(derivatives(ours, x), derivatives(oracle, x))
            assert ours.last_backend == "torch"
    assert [fault in str(warning.message) for warning in caught] == [True]
    with pytest.raises(seqwgan.BackendUnavailableError, match=fault):
        pair("lstm", "cpp", 3, 5)[0](x)


@pytest.mark.parametrize("capability", ["AVX2", "DEFAULT"])
def test_narrower_vectors(capability, monkeypatch):
    own = torch.backends.cpu.get_cpu_capability()
    if (own, capability) not in [("AVX512", "AVX2"), ("AVX512", "DEFAULT"), ("AVX2", "DEFAULT")]:
        pytest.skip("this CPU lacks these instructions, or the other tests use them")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    for hidden in (3, 16, 45):
        layers, x = pair("lstm", "cpp", 11, hidden, 2, dtype=torch.float32), randn(6, 27, 11)
        assert_matches(*(derivatives(layer, x) for layer in layers), TOLERANCE[torch.float32])
