"""What only matters on a GPU or on Windows, as far as stand-ins on a CPU can show it."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from filelock import FileLock

import seqwgan
from seqwgan._cli import job
from seqwgan._runs import files
from seqwgan._training.devices import choose_device
from seqwgan.models.direct.guided_generator import Shaper


def pretend_gpus(monkeypatch, count, usable=True):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)


def test_jobs_side_by_side_take_the_gpus_in_turn(monkeypatch):
    pretend_gpus(monkeypatch, 3)
    chosen = [choose_device("auto", "auto", job_number=number).index for number in range(5)]
    assert chosen == [0, 1, 2, 0, 1]
    assert choose_device("cuda:1", "auto", job_number=2).index == 1
    assert choose_device("cuda", "auto", local_rank=2).index == 2


@pytest.mark.parametrize(("launcher", "number"), [("joblib", 1), ("basic", 0)])
def test_only_joblib_s_jobs_are_spread(launcher, number, monkeypatch, tmp_path):
    runtime = SimpleNamespace(choices={"hydra/launcher": launcher})
    monkeypatch.setattr(job.HydraConfig, "get", lambda: SimpleNamespace(runtime=runtime))
    with FileLock(tmp_path / ".worker_0"):  # another worker's
        assert job._job_number(SimpleNamespace(sweep=tmp_path)) == number


def test_a_gpu_that_torch_cannot_use_is_reported(monkeypatch, caplog):
    pretend_gpus(monkeypatch, 1, usable=False)
    assert choose_device("cpu", "auto").type == choose_device("auto", "cpp").type == "cpu"
    assert not caplog.text
    assert choose_device("auto", "auto").type == "cpu"
    assert "Update the driver" in caplog.text
    with pytest.raises(ValueError, match="Update the driver"):
        choose_device("cuda", "auto")


@pytest.mark.parametrize("lengths", [None, torch.tensor([2, 6, 4])])
def test_the_shaping_filter_gives_the_same_values_without_gather(lengths):
    shaper, x = Shaper(6, 2), torch.randn(6, 3, 2)
    shaper.taps.normal_()
    expected = shaper(x, lengths)
    with mock.patch.multiple(torch.Tensor, is_cpu=False, gather=None):
        assert torch.equal(shaper(x, lengths), expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, n: seqwgan.GRU(2, 3, batch_first=True, backend="torch")(x, lengths=n),
        lambda x, n: seqwgan.gradient_penalty(lambda x: x.sum((1, 2)), x, x, lengths=n),
    ],
    ids=["layer", "penalty"],
)
def test_lengths_are_not_read_while_a_graph_is_captured(use, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    x, reads = torch.zeros(2, 4, 2), dict.fromkeys(("__bool__", "__int__", "item", "tolist"))
    with mock.patch.multiple(torch.Tensor, is_cuda=True, **reads):
        use(x, torch.tensor([4, 1]))
        with pytest.raises(RuntimeError, match="nonzero"):  # the assertion on the device
            use(x, torch.tensor([5, 1]))


@pytest.mark.parametrize(("refusals", "text"), [(2, "new"), (9, "old")])
def test_a_file_that_windows_holds_open_is_waited_for(refusals, text, monkeypatch):
    path, replace, in_use = Path("file"), Path.replace, PermissionError(13, "In use")
    path.write_text("old")
    in_use.winerror, waits = 32, []

    def refusing(source, target):
        if len(waits) < refusals:
            raise in_use
        replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files.time, "sleep", waits.append)
    if text == "new":
        files.write_text(path, "new")
    else:
        with pytest.raises(OSError, match="Cannot write file: In use"):
            files.write_text(path, "new")
    assert path.read_text() == text
