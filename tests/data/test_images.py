"""Reading image sets from folders, and serving them in batches."""

import gzip
import shutil

import pytest
import torch

from seqwgan._errors import DataError
from seqwgan.data import _idx, images
from seqwgan.data.batches import EpochOrder
from tests.commands import assert_refused, summary, train
from tests.data.settings import data_config
from tests.image_sets import IMAGES, LABELS, write_set

TRAIN_IMAGES, TRAIN_LABELS = _idx.FILES["train"]


def load(folder, pixels_per_step=28, **keys):
    keys |= {"root": folder.parents[1], "pixels_per_step": pixels_per_step, "holdout": 0}
    return images.load_images(data_config("mnist", **keys), labelled=True)


@pytest.mark.parametrize(("split", "each"), [("train", 1000), ("test", 200)])
def test_the_bundled_sample(split, each):
    _, labels = _idx.read_split(images._SAMPLE, split, {})
    assert labels.bincount().tolist() == [each] * 10


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("pixels", [1, 28, 56, 784])
def test_pixels_come_in_reading_order(tmp_path, suffix, pixels):
    data = load(write_set(tmp_path, suffix=suffix), pixels)
    x, labels, *_ = data.take(torch.tensor([3, 0]))
    assert x.shape == (2, 784 // pixels, pixels)
    torch.testing.assert_close(x.view(2, 28, 28), IMAGES[[3, 0]] / 255)
    assert [int(data.spec.classes[i]) for i in labels] == LABELS[[3, 0]].tolist()


def test_a_file_unpacked_under_its_gz_name(tmp_path):
    folder = write_set(tmp_path)
    (folder / TRAIN_IMAGES).rename(folder / f"{TRAIN_IMAGES}.gz")
    assert torch.equal(load(folder).values, IMAGES.view(-1, 28))


@pytest.mark.parametrize(("name", "title"), images.IMAGE_SETS.items())
def test_a_given_folder_is_read_in_place(tmp_path, name, title):
    folder = write_set(tmp_path / "sets", title, ".gz")
    before = sorted(folder.iterdir())
    assert train("run", f"data={name}", "data.root=sets").status == 0
    assert sorted(folder.iterdir()) == before
    assert summary("run")["data"] == {
        "name": name,
        "source": str(folder),
        "sequences": 12,
        "steps": 28,
        "features": 28,
        "classes": [2, 5, 9],
        "held_out": 0,
    }


@pytest.mark.parametrize("name", _idx.ALL_FILES)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"",
        lambda whole: whole[:-1],
        lambda whole: whole + b"\0",
        lambda whole: b"<html>Not found, and sorry about it</html>",
        lambda whole: whole[:4] + b"\xff\xff\xff\xff" + whole[8:],
        lambda whole: gzip.compress(whole)[:-9],
        lambda whole: gzip.compress(whole)[:-8] + bytes(8),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, spoil):
    path = write_set(tmp_path) / name
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(DataError, match=f"{name} is damaged"):
        load(path.parent)


def test_an_altered_pixel_of_a_published_file_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setitem(images._MNIST_ORIGINALS, TRAIN_IMAGES, _idx.Original(12, "0" * 32))
    with pytest.raises(DataError, match=f"{TRAIN_IMAGES}.gz is damaged: its checksum"):
        load(write_set(tmp_path, suffix=".gz"))


def test_labels_that_do_not_fit_the_images(tmp_path):
    folder = write_set(tmp_path)
    path = folder / TRAIN_LABELS
    path.write_bytes(path.read_bytes()[:-1] + b"\x0a")
    with pytest.raises(DataError, match="holds the label 10"):
        load(folder)
    shutil.copy(images._SAMPLE / f"{TRAIN_LABELS}.gz", path)
    with pytest.raises(DataError, match=r"holds 12 images, but .* holds 10,000 labels"):
        load(folder)


def test_a_wrong_folder_never_falls_back_on_the_sample(tmp_path):
    assert_refused(train("run", "data.root=nowhere"), tmp_path / "nowhere/MNIST/raw")
    (write_set(tmp_path / "sets") / TRAIN_LABELS).unlink()
    assert_refused(train("run", "data.root=sets"), TRAIN_LABELS)
    assert not (tmp_path / "run").exists()


def epoch_order(position=0):
    order = EpochOrder(12, 0, torch.device("cpu"))
    order.position = position
    return order


@pytest.mark.parametrize("size", [1, 9, 36])
def test_each_epoch_serves_everything_once_in_a_new_order(size):
    order = epoch_order()
    rows = torch.cat([order.next(size) for _ in range(36 // size)])
    epochs = rows.view(3, 12).tolist()
    assert [sorted(epoch) for epoch in epochs] == [list(range(12))] * 3
    assert epochs[0] != epochs[1] != epochs[2]
    assert torch.equal(epoch_order(position=7).next(20), rows[7:27])


@pytest.mark.parametrize("count", [1, 7, 12, 1000])
def test_drawn_labels_follow_the_shares(tmp_path, count):
    description = load(write_set(tmp_path)).spec
    rng = torch.Generator().manual_seed(0)
    drawn = torch.stack([description.draw(count, rng)[0].bincount(minlength=3) for _ in range(400)])
    expected = count * torch.tensor([6, 4, 2]) / 12
    assert (drawn - expected).abs().max() < 1
    assert (drawn.float().mean(0) - expected).abs().max() < 0.1


def test_a_share_of_each_class_can_be_held_out(tmp_path):
    write_set(tmp_path)
    assert train("run", f"data.root={tmp_path}", "data.holdout=0.5").status == 0
    assert [summary("run")["data"][key] for key in ("sequences", "held_out")] == [6, 6]


def test_some_classes_at_a_smaller_size(tmp_path):
    data = load(write_set(tmp_path), 14, keep_labels=[9, 2], image_size=14)
    kept = LABELS != 5
    expected = torch.nn.functional.avg_pool2d(IMAGES[kept].float(), 2)
    assert (data.values.view(-1, 14, 14) - expected).abs().max() <= 0.5
    assert [int(data.spec.classes[i]) for i in data.labels] == LABELS[kept].tolist()
    assert set(data.test.labels.tolist()) <= {0, 1}
