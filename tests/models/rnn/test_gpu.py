"""The GPU checks where there is a GPU, and the command that runs them, with the CPU standing in."""

import os
import re
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import gpu, gpu_checks
from benchmarks.contenders import Shape
from tests.commands import ROOT, python

CPU = torch.device("cpu")


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("check", [check.__name__ for check in gpu_checks.CHECKS])
def test_on_cuda(check, tmp_path):
    """In a process of its own, because this one has Triton's interpreter switched on."""
    arguments = ("--checks", check, "--shapes", "--output", tmp_path / "report.md")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    result = python("-m", "benchmarks.gpu", *arguments, cwd=ROOT, env=environment)
    if f"{check}: NOT RUN" in result.out:
        pytest.skip("this GPU has too little memory")
    assert f"{check}: passed" in result.out, result.err


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")
def test_on_mps():
    gpu_checks.torch_backend(torch.device("mps"))


def test_the_torch_backend_s_check_passes_on_a_cpu():
    gpu_checks.torch_backend(CPU)


@pytest.mark.slow
def test_the_check_of_repeatable_series_passes_on_a_cpu():
    gpu_checks.repeatable_series(CPU)


@pytest.mark.slow
def test_the_checks_of_the_families_and_of_per_sample_gradients_pass_on_a_cpu():
    gpu_checks.families(CPU)
    gpu_checks.per_sample(CPU)


@pytest.fixture
def run_command(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "No GPU")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpu", *arguments])
        with pytest.raises(SystemExit, match="1"):
            gpu.main()
        return Path("outputs/gpu_report.md").read_text()

    return run


def test_the_report_holds_every_verdict_and_a_failure_s_cause(run_command, monkeypatch):
    def full(device):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(gpu_checks, "tf32", lambda device: 1 / 0)
    monkeypatch.setattr(gpu_checks, "auto", lambda device: None)
    monkeypatch.setattr(gpu_checks, "large_offsets", full)
    report = run_command("--checks", "tf32", "auto", "large_offsets")
    for words in ("ZeroDivision", "tf32: FAILED", "auto: passed", "NOT RUN", "nothing was timed"):
        assert words in report


def test_the_report_says_why_a_benchmark_ended(run_command, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(gpu, "critic_steps", lambda *_: sys.exit("they disagree"))
    assert "they disagree" in run_command("--checks")


@pytest.mark.slow
def test_the_tables_have_a_time_for_each_contender(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr("benchmarks.measuring._TURN_SECONDS", 1e-9)
    shape = Shape(2, 2, 2, 3, 1)
    gpu.critic_steps("gru", [shape], CPU, 1)
    gpu.row_counts([shape], CPU, 1)
    rows = [line for line in capsys.readouterr().out.splitlines() if str(shape) in line]
    assert [len(re.findall(r"\| [\d.]+ (?=\|)", row)) for row in rows] == [6, 5]


def test_the_benchmarks_import_nothing_of_the_tests():
    sources = {path.name: path.read_text() for path in (ROOT / "benchmarks").glob("*.py")}
    assert "gpu.py" in sources
    assert not [name for name, text in sources.items() if re.search(r"(from|import) tests", text)]
