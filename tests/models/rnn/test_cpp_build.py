"""The build on first use."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import seqwgan
from seqwgan.models.rnn import _backends
from seqwgan.models.rnn._backends.cpp import build
from tests.commands import ROOT, python
from tests.models.rnn.oracle import TOLERANCE, assert_matches, derivatives, pair, randn

pytestmark = pytest.mark.slow

FIRST_USE = "import seqwgan, torch; seqwgan.RNN(2, 3, backend='cpp')(torch.zeros(4, 1, 2))"


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    """As in a new process on a new machine."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(_backends, "_cpp", functools.cache(_backends._cpp.__wrapped__))
    monkeypatch.setattr(_backends, "_warned", set())
    return tmp_path / "cache/seqwgan/kernels"


def load_untried():
    return build.load_kernel("lstm", torch.float32, lambda library: None)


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


def test_threads_that_start_together_build_once(quick_builds):
    with ThreadPoolExecutor(3) as pool:
        names = {library._name for library in pool.map(lambda _: load_untried(), range(3))}
    assert len(names) == len(quick_builds.read_text().splitlines()) == 1


def test_importing_builds_nothing_and_leaves_hydra_out(kernels):
    code = "import seqwgan, sys; seqwgan.LSTM(2, 3); print({'hydra', 'triton'} & set(sys.modules))"
    assert python("-c", code, cwd=ROOT).out == "set()\n"
    assert not kernels.exists()


def test_a_build_for_another_cpu_or_source_is_never_loaded(quick_builds, monkeypatch, tmp_path):
    def load(capability):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
        return load_untried()._name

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
    load_untried()
    (library,) = kernels.glob("*.so")
    whole = library.read_bytes()
    library.unlink()  # this process has it mapped
    library.write_bytes(whole[:500])
    load_untried()
    assert library.stat().st_size == len(whole)


def test_an_unusable_cache_costs_only_a_build(quick_builds, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert str(tmp_path) not in load_untried()._name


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


def keeps_denormals():
    return bool((torch.full((4,), 1e-30) * 1e-10).view(torch.int32).all())


def test_fast_math_in_cxx_is_undone(monkeypatch):
    monkeypatch.setenv("CXX", "c++ -ffast-math")
    layers, x = pair("tanh", "cpp", 3, 21, dtype=torch.float32), randn(4, 3, 3)
    assert_matches(*(derivatives(layer, x) for layer in layers), TOLERANCE[torch.float32])
    assert keeps_denormals()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-ffast-math", "need IEEE arithmetic"),
        ("-O1 -funsafe-math-optimizations", "faulty: on a trial input"),
    ],
)
def test_a_build_with_forced_flags_is_never_used(flags, cause, kernels, tmp_path, monkeypatch):
    use_compiler(monkeypatch, tmp_path, f'exec c++ "$@" {flags}')
    layers, x = pair("tanh", "auto", 3, 21, dtype=torch.float32), randn(4, 3, 3)
    with pytest.warns(RuntimeWarning, match=cause):
        assert_matches(*(derivatives(layer, x) for layer in layers), TOLERANCE[torch.float32])
    assert keeps_denormals()
    assert not list(kernels.glob("*.so"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets an x86 register")
def test_loading_never_changes_the_floating_point_mode(tmp_path, monkeypatch):
    source = tmp_path / "flush.cpp"
    source.write_text("static int flush = (__builtin_ia32_ldmxcsr(0x9fc0), 1);")
    use_compiler(monkeypatch, tmp_path, f'for last; do :; done; c++ -shared {source} -o "$last"')
    load_untried()
    assert keeps_denormals()


def test_a_library_without_the_kernel_is_refused(quick_builds):
    with pytest.raises(seqwgan.BackendUnavailableError, match="not built whole"):
        pair("lstm", "cpp", 3, 5)[0](randn(2, 2, 3))


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        (r"C:\tools\g++", r"{}/C:\tools\g++", []),
        (r"C:\tools\g++", r"{}/C:\tools\g++ -g", ["-g"]),
        (r"C:\my tools\g++", r"{}/C:\my tools\g++", []),
        (r"C:\my tools\g++", r'"{}/C:\my tools\g++" -g', ["-g"]),
        ("my g++", r"{}/my\ g++ '-DA=b #c'", ["-DA=b #c"]),
        ("it's", "{}/it's", []),
    ],
)
def test_cxx_as_people_write_it(name, text, flags, tmp_path, monkeypatch):
    (tmp_path / name).touch(0o755)
    monkeypatch.setenv("CXX", text.format(tmp_path))
    assert build.find_compiler() == [str(tmp_path / name), *flags]


@pytest.mark.parametrize("text", ['c++ "-O2', "'", '""', r"C:\nowhere\g++.exe"])
def test_an_unusable_cxx_is_quoted_as_it_was_given(text, monkeypatch):
    monkeypatch.setenv("CXX", text)
    layer = seqwgan.GRU(3, 5)
    with pytest.warns(RuntimeWarning, match=re.escape(f"CXX is `{text}`")):
        layer(torch.zeros(2, 2, 3))
    assert layer.last_backend == "torch"


@pytest.mark.parametrize("capability", ["AVX2", "DEFAULT"])
def test_narrower_vectors(capability, monkeypatch):
    own = torch.backends.cpu.get_cpu_capability()
    if (own, capability) not in [("AVX512", "AVX2"), ("AVX512", "DEFAULT"), ("AVX2", "DEFAULT")]:
        pytest.skip("this CPU lacks these instructions, or the other tests use them")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    for hidden in (3, 16, 45):
        layers, x = pair("lstm", "cpp", 11, hidden, 2, dtype=torch.float32), randn(6, 27, 11)
        assert_matches(*(derivatives(layer, x) for layer in layers), TOLERANCE[torch.float32])


def test_windows_is_told_that_no_compiler_helps(monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    with pytest.raises(build.BackendUnavailableError, match="cannot be built on Windows"):
        build.load_kernel("lstm", torch.float32, lambda _: None)
