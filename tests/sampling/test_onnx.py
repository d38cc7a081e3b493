"""`seqwgan export` to ONNX, against PyTorch on the same noise."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch

import seqwgan
from tests.commands import ROOT, assert_refused, python, seqwgan_command
from tests.own_code import WALKS, Generator, fit

RUNTIME = """import sys
sys.modules.update(torch=None, seqwgan=None, onnx=None)
import numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
for name in sys.argv[1:]:
    numpy.save(name + ".x.npy", session.run(["x"], dict(numpy.load(name)))[0])"""


def assert_matches_pytorch(run, operator, **options):
    seqwgan.export(run, "model.onnx", **options)
    seqwgan.export(run, "model.pt")
    assert operator in {node.op_type for node in onnx.load("model.onnx").graph.node}
    onnx.checker.check_model("model.onnx")
    assert b"site-packages" not in Path("model.onnx").read_bytes()

    session, rng = onnxruntime.InferenceSession("model.onnx"), np.random.default_rng(0)
    shapes = {each.name: each.shape for each in session.get_inputs()}
    groups = np.array(json.loads(session.get_modelmeta().custom_metadata_map["groups"]))
    for size in (1, 6):
        labels, lengths, _ = rng.choice(groups, size).T
        noise = rng.standard_normal((size, *shapes["noise"][1:]), np.float32)
        given = {"noise": noise, "labels": labels, "lengths": lengths}
        np.savez(f"{size}.npz", **{name: given[name] for name in shapes})
    result = python("-c", RUNTIME, "1.npz", "6.npz")
    assert result.status == 0, result.err
    sampler = seqwgan.load("model.pt", **options)
    for name in ("1.npz", "6.npz"):
        expected = sampler.from_noise(**np.load(name))
        np.testing.assert_allclose(np.load(f"{name}.x.npy"), expected, 0, 1e-4, strict=True)
    return list(shapes)


def test_mnist(smoke_run):
    assert assert_matches_pytorch(smoke_run, "LSTM") == ["noise", "labels"]


@pytest.mark.slow
def test_a_series_on_two_gru_layers():
    run = fit(WALKS[..., :1], {"model.cell": "gru", "model.generator.num_layers": 2}).run_dir
    assert assert_matches_pytorch(run, "GRU") == ["noise"]


def test_a_series_of_format_2():
    assert_matches_pytorch(ROOT / "tests/checkpoints/v2.pt", "LSTM")


@pytest.mark.slow
def test_a_table():
    rng, lengths = np.random.default_rng(0), np.arange(40) % 3 + 2
    rows = lengths.sum()
    frame = pd.DataFrame({"id": np.arange(40).repeat(lengths)})
    frame["day"] = rng.integers(1, 9, rows).cumsum()
    frame["arm"], frame["sex"] = frame.id % 2, np.where(frame.id % 4 < 2, "f", "m")
    frame["dose"] = np.where(rng.random(rows) < 0.3, np.nan, rng.gamma(2, size=rows).round(1))
    frame["total"] = frame.day.groupby(frame.id).cumsum()
    run = fit(frame, id_column="id", time_column="day", label_column="arm").run_dir
    assert assert_matches_pytorch(run, "LSTM") == ["noise", "labels", "lengths"]
    assert [output.name for output in onnx.load("model.onnx").graph.output] == ["x", "time"]


def test_a_user_s_generator():
    assert_matches_pytorch(fit(generator=Generator).run_dir, "GRU", generator=Generator)


@pytest.mark.parametrize(
    ("change", "words"),
    [(torch.special.bessel_j0, "bessel_j0"), (lambda x: x + torch.randn_like(x), "randomness")],
)
def test_a_generator_that_cannot_be_exported_is_told_why(change, words):
    class Changed(Generator):
        def forward(self, *inputs):
            return change(super().forward(*inputs).detach()) + self.unused

    with pytest.raises(ValueError, match=words):
        seqwgan.export(fit(generator=Changed), "model.onnx")
    assert not Path("model.onnx").exists()


def test_without_the_extra(smoke_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "seqwgan._sampling.onnx_graph", raising=False)
    assert_refused(seqwgan_command("export", smoke_run, "-o", "model.onnx"), "[onnx] extra")
