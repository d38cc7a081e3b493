"""The Triton kernels compile for real GPUs, and fit them. No GPU is needed for that."""

import json
import os
from pathlib import Path

import pytest

from tests.commands import ROOT, python

pytest.importorskip("triton")
SHARED_KIB = {80: 163, 86: 99, 90: 227}  # the most that one program can have


def binaries(*arguments):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(Path.cwd())}
    result = python("-m", "tests.models.rnn.compile_triton", *arguments, cwd=ROOT, env=environment)
    assert result.status == 0, result.err
    return json.loads(result.out)


def assert_fits(binary):
    assert binary["shared"] <= SHARED_KIB[binary["capability"]] * 1024
    assert binary["registers"] <= 65536
    assert not binary["incoherent_loads"]  # those could miss what another thread has just written


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_float32_fits_without_spills_or_tf32(cell):
    found = binaries(cell, "float32", "ieee", "80,86,90", "64,128,256")
    assert len({(b["kernel"], b["capability"], b["hidden"]) for b in found}) == 3 * 3 * 3
    for binary in found:
        assert_fits(binary)
        assert (binary["spilled"], binary["tf32"]) == (0, False), binary
    # Whichever tensors are present, a sweep has one binary: the one that `auto` has tried.
    assert len({binary["hash"] for binary in found}) == 3 * 3


@pytest.mark.parametrize(
    ("dtype", "precision", "hidden"), [("float32", "tf32", "100"), ("float64", "ieee", "512")]
)
def test_other_precisions_fit_the_smallest_gpu(dtype, precision, hidden):
    found = binaries("lstm", dtype, precision, "86", hidden)
    assert {binary["tf32"] for binary in found} == {precision == "tf32"}
    for binary in found:
        assert_fits(binary)
