"""The Triton kernels compile for real GPUs, and fit them. No GPU is needed for that."""

import json
import math
import os
from pathlib import Path

import pytest

from tests.commands import ROOT, python

pytestmark = pytest.mark.slow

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


@pytest.mark.parametrize(
    ("cell", "capabilities", "sizes", "rows", "configurations"),
    [
        ("gru", "90", "128", "1", 1),
        pytest.param("lstm", "80,86,90", "64,128,256", "1,16", 3, marks=pytest.mark.slow),
        pytest.param("gru", "80,86,90", "64,128,256", "1,16", 3, marks=pytest.mark.slow),
        pytest.param("lstm", "80,90", "128", "2,4,8", 3, marks=pytest.mark.slow),
    ],
)
def test_float32_fits_without_spills_or_tf32(cell, capabilities, sizes, rows, configurations):
    found = binaries(cell, "float32", "ieee", capabilities, sizes, rows)
    gpus, *others = (len(values.split(",")) for values in (capabilities, sizes, rows))
    cases = {(b["kernel"], b["capability"], b["hidden"], b["rows"]) for b in found}
    assert len(cases) == 3 * gpus * math.prod(others)
    for binary in found:
        assert_fits(binary)
        assert (binary["spilled"], binary["tf32"]) == (0, False), binary
    # Whichever tensors are present, a sweep has one binary: the one that `auto` has tried.
    assert len({binary["hash"] for binary in found}) == 3 * gpus * configurations


@pytest.mark.parametrize(
    ("dtype", "precision", "hidden"), [("float32", "tf32", "100"), ("float64", "ieee", "512")]
)
def test_other_precisions_fit_the_smallest_gpu(dtype, precision, hidden):
    found = binaries("lstm", dtype, precision, "86", hidden, "1,16")
    assert {binary["tf32"] for binary in found if binary["rows"] == 16} == {precision == "tf32"}
    assert precision == "tf32" or not any(binary["tf32"] for binary in found)
    for binary in found:
        assert_fits(binary)
