"""Folders of pictures, sounds and series, and the forms that data takes in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.io import wavfile
from torch.utils.data import TensorDataset

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan.data.loading import load_data
from tests.commands import seqwgan_command, train
from tests.sampling.test_filling import QUICK, hours


def loaded(data, **keys):
    return load_data(load_config(data, {"data.path": "own", "data.holdout": 0} | keys))


def saved(name):
    (path := Path("own", name)).parent.mkdir(parents=True, exist_ok=True)
    return path


def pictures(shape, classes=("cat", "dog")):
    x = np.random.default_rng(0).integers(0, 256, (12, *shape), np.uint8)
    for k, own in enumerate(x):
        Image.fromarray(own).save(saved(f"{classes[k * len(classes) // 12]}/{k:02}.png"))
    return x


@pytest.mark.parametrize("shape", [(8, 6), (8, 6, 3)])
def test_pictures_are_read_as_they_are_and_written_back(shape):
    x = pictures(shape)
    saved("cat/.DS_Store").write_text("")
    data = loaded("images")
    assert (data.spec.image_shape, data.spec.classes) == ([*shape], ["cat", "dog"])
    assert np.array_equal(data.values.numpy().reshape(x.shape), x)
    assert not train("run", "data=images", "data.path=own", "eval.every=4").status
    for output in ("grid.png", "fakes"):
        assert not seqwgan_command("sample", "run", "-n", 4, "-o", output).status
    assert np.asarray(Image.open("grid.png")).ndim == len(shape)
    assert [np.asarray(Image.open(p)).shape for p in Path("fakes").glob("*/*.png")] == [shape] * 4
    assert "exists" in seqwgan_command("sample", "run", "-o", "fakes").err
    assert seqwgan.load("run").score("own").file[0] == str(Path("cat/00.png"))


def test_colour_pictures_are_evaluated(monkeypatch):
    from tests.shortcuts import hurry_judges  # noqa: PLC0415

    hurry_judges(monkeypatch)
    pictures((8, 8, 3))
    assert not train("run", "data=images", "data.path=own").status
    assert seqwgan.evaluate("run", test="own")["scores"]["detection"]["generated"] is not None


def test_pictures_of_any_size_and_mode_are_brought_to_one():
    Image.new("RGB", (200, 100), "red").save(saved("a.jpg"))
    Image.new("RGBA", (10, 10), (0, 0, 0, 0)).save(saved("b.png"))
    Image.fromarray(np.full((40, 40), 32896, np.uint16)).save(saved("c.png"))
    data = loaded("images")
    assert (data.spec.image_shape, data.spec.classes) == ([32, 32, 3], [])
    colours = data.values.view(3, -1, 3).float().mean(1)
    assert colours.numpy() == pytest.approx(np.array([[255, 0, 0], [255] * 3, [128] * 3]), abs=2)
    assert loaded("images", **{"data.image_size": 16}).spec.image_shape == [16, 16, 3]


@pytest.mark.parametrize(("data", "name"), [("images", "cat/bad.png"), ("file", "bad.wav")])
def test_an_unreadable_file_is_named(data, name):
    pictures((4, 4)) if data == "images" else wavfile.write(saved("a.wav"), 8000, np.zeros(9))
    saved(name).write_bytes(b"nothing")
    with pytest.raises(ValueError, match=Path(name).name):
        loaded(data)


def test_sounds_of_any_depth_and_rate_are_learned_and_written():
    def tone(rate, count):
        return 0.5 * np.sin(np.arange(count) / rate * 2000)

    forms = [(1, np.int16, 2**15, 0), (1, np.uint8, 128, 128), (2, np.float32, 1, 0)]
    for k in range(12):
        times, dtype, size, middle = forms[k % 3]
        x = tone(8000 * times, (80 + k) * times) * size + middle
        wavfile.write(saved(f"{'ab'[k // 6]}/{k:02}.wav"), 8000 * times, x.astype(dtype))
    data = loaded("file")
    assert (data.spec.schema.sample_rate, data.lengths.tolist()) == (8000, [*range(80, 92)])
    assert np.allclose(data.padded(torch.arange(12))[:, 10:60, 0], tone(8000, 60)[10:], atol=0.01)
    assert not train("run", "data=file", "data.path=own").status
    for output in ("all.wav", "fakes"):
        assert not seqwgan_command("sample", "run", "-n", 4, "-o", output, "--seed", 0).status
    samples, files = seqwgan.load("run").sample(4, seed=0), Path("fakes").glob("*/*.wav")
    rate, first = wavfile.read(min(files, key=lambda path: path.name))
    assert rate == 8000
    assert np.allclose(first / 2**15, samples.x[0, : samples.lengths[0], 0].clip(-1, 1), atol=1e-4)
    assert len(wavfile.read("all.wav")[1]) == samples.lengths.sum() + 3 * 2000


def test_the_longest_signal_may_be_held_out():
    rng = np.random.default_rng(0)
    x, labels = [rng.normal(size=60) for _ in range(40)], np.arange(40) % 2
    x[np.random.RandomState(0).permutation(np.arange(0, 40, 2))[0]] = rng.normal(size=70)
    x[1] = x[1][:55]
    sampler = seqwgan.fit(x, QUICK | {"model.generator.kind": "direct"}, labels=labels)
    assert sampler.sample(50).lengths.max() == 60
    assert len(sampler.score(x)) == 40


def test_a_folder_of_tables_is_a_series_in_each_file():
    parts = [hours(30 + k, k) for k in range(4)]
    for k, part in enumerate(parts):
        part[::-1].to_csv(saved(f"{k}.csv"), index=False, sep=",;"[k % 2])
    data = loaded("file")
    assert data.lengths.tolist() == [30, 31, 32, 33]
    assert np.array_equal(data.values[:, 1], pd.concat(parts).load)
    assert seqwgan.fit("own", QUICK).score("own").file.tolist() == [f"{k}.csv" for k in range(4)]
    parts[0].drop(columns="load").to_csv(saved("odd.csv"), index=False)
    with pytest.raises(ValueError, match=r"odd\.csv: its columns are"):
        loaded("file")


def test_fit_takes_a_list_of_unequal_arrays_and_a_dataset():
    rng = np.random.default_rng(0)
    ragged = [rng.normal(size=(5 + k % 3, 2)) for k in range(30)]
    assert set(seqwgan.fit(ragged, QUICK).sample(50).lengths) == {5, 6, 7}
    labels = torch.arange(30) % 2 + 3
    sampler = seqwgan.fit(TensorDataset(torch.tensor(rng.normal(size=(30, 6, 2))), labels), QUICK)
    assert (sampler.classes, sampler.sample(1).x.shape) == ([3, 4], (1, 6, 2))
    images = TensorDataset(torch.tensor(rng.random((30, 3, 6, 4))), labels)
    assert (sampler := seqwgan.fit(images, QUICK)).sample(1).x.shape == (1, 6, 12)
    assert len(sampler.score(images)) == 30
    with pytest.raises(ValueError, match="Item 30 has the shape"):
        seqwgan.fit([*ragged, np.zeros((4, 3))], QUICK)
