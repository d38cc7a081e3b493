"""Nothing that is one entity's is learned, stored or sampled."""

import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from torch.utils import _pytree as pytree

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._evaluation.report import files as report
from seqwgan._plots import series
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Policy
from seqwgan.data.profile.protection import Protection
from seqwgan.data.profile.screening import screened
from tests.commands import seqwgan_command
from tests.data.tables.matrices import spans_of

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
EPOCH = pd.Timestamp("2020-01-01")


def people(count=30, rows=5, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"who": np.repeat(np.arange(count), rows), "day": list(range(rows)) * count}
    )
    return frame.assign(v=rng.normal(100, 5, len(frame)).round(1))


def fit(frame, config=(), **keys):
    keys = {"id_column": "who", "time_column": "day", "confidential": True} | keys
    return seqwgan.fit(frame, QUICK | dict(config), run_dir="run", **keys)


def planted(seed):
    """A table in which one person has a value of every kind that no one else has."""
    rng, frame = np.random.default_rng(seed), people(seed=seed)
    who, size = frame.who.to_numpy(), len(frame)
    is_them, numbers, texts = who == rng.integers(30), [], []

    def number():
        numbers.append(round(rng.uniform(40_000, 90_000), 2))
        return numbers[-1]

    def text():
        texts.append(f"secret{rng.integers(10**6)}")
        return texts[-1]

    def static(values):
        return np.asarray(values)[who]

    frame["sparse"] = np.where(is_them, number(), np.nan)
    frame["zeros"] = np.where(is_them, number(), 0)
    frame["far"] = np.where(is_them, number(), static(rng.uniform(1, 9, 30).round(2)))
    frame["spike"] = np.where(is_them & (frame.day == 2), -number(), rng.normal(size=size))
    frame["count"] = np.where(is_them, round(number()), rng.poisson(9, size))
    frame["wait"] = pd.to_timedelta(np.where(is_them, round(number()), rng.poisson(60, size)), "s")
    frame["died"] = (EPOCH + pd.to_timedelta(is_them * 4321, "D")).where(is_them)
    frame["born"] = EPOCH - pd.to_timedelta(
        np.where(is_them, 49_000, static(rng.integers(900, size=30))), "D"
    )
    frame["town"] = np.where(is_them, text(), static(rng.choice(["a", "b"], 30)))
    frame["ward"] = pd.Categorical(np.where(is_them, text(), rng.choice(["x", "y"], size)))
    frame["ward"] = frame.ward.cat.add_categories([text()])
    frame["remark"] = pd.Series(text(), frame.index).where(is_them)
    frame["arm"] = np.where(who == (who[is_them][0] + 1) % 30, text(), static(["p", "q"] * 15))
    days = [(frame[name][is_them].iloc[0] - pd.Timestamp(0)).days for name in ("died", "born")]
    return frame, [*numbers, *days], texts


def numbers_in(contents):
    leaves = pytree.tree_leaves(contents)
    parts = [np.ravel(leaf) for leaf in leaves if isinstance(leaf, float | torch.Tensor)]
    return np.concatenate([np.asarray(part, np.float64) for part in parts])


def assert_absent(values, numbers):
    assert not [n for n in numbers if np.isclose(np.abs(values), abs(n), 1e-3, 0).any()]


@pytest.mark.broad
@pytest.mark.parametrize(
    ("seed", "kind", "window"), [(0, "autoregressive", 3), (1, "direct", None)]
)
def test_a_planted_value_of_every_kind_is_in_nothing_that_a_run_gives(seed, kind, window, capsys):
    frame, numbers, texts = planted(seed)
    frame["day"] = EPOCH + pd.to_timedelta(frame.day + 3 * frame.who, "D")
    keys = {"label_column": "arm", "holdout": 0, "window": window}
    sampler = fit(frame, {"model.generator.kind": kind}, **keys)
    said = capsys.readouterr().out
    assert "Warning: protection moves the mean of 'far'" in said
    assert "stand apart in 'spike'" in said

    samples = sampler.sample(500, seed=0)
    table = samples.to_frame()
    assert np.nanmax(np.abs(samples.x)) < 1000
    assert table.born.min() > EPOCH - pd.Timedelta(days=9000)
    assert table[["sparse", "died"]].isna().all(axis=None)
    assert (table.zeros == 0).all()
    written = [table.to_csv().encode(), repr(list(table.dtypes)).encode()]

    seqwgan.export("run", "model.pt")
    for path in ("model.pt", "run/checkpoints/last.pt"):
        contents = torch.load(path, weights_only=True)
        assert_absent(numbers_in(contents), numbers)
        for column in contents["data"]["schema"]["columns"]:
            assert column["deviation"] < 1000  # or the mean and the spread would give it away
        written.append(Path(path).read_bytes())

    with mock.patch.object(report, "column_picture", wraps=report.column_picture) as drawn:
        shared = seqwgan.evaluate("run", data=frame, judges=0, share=True)
    assert drawn.called
    for (charts, real, _), _ in drawn.call_args_list:
        assert real is None
        for chart in (chart for chart in charts if chart.histogram):
            assert_absent(chart.histogram.edges, numbers)
    files = {path.name: path.read_bytes() for path in Path(shared["folder"]).iterdir()}
    assert files.keys() == {"report.html", "scores.json", "samples.png"}
    assert_absent(numbers_in(json.loads(files["scores.json"])), numbers)
    assert shared["baselines"]["copula"]["marginal"] < 1  # it would grow with a far value
    page = re.sub(r'base64,[^"]*', "", files["report.html"].decode())
    shown = [float(n.replace(",", "")) for n in re.findall(r">(-?\d[\d,]*\.?\d*)<", page)]
    assert len(shown) > 30
    assert_absent(np.array(shown), numbers)
    assert 'alt="Some real' not in page
    assert 'alt="Some generated sequences"' in page
    assert not [
        text for text in texts for each in (*written, *files.values()) if text.encode() in each
    ]


@pytest.mark.slow
def test_a_planted_value_is_in_no_onnx_file():
    frame, numbers, texts = planted(2)
    fit(frame, label_column="arm", holdout=0)
    seqwgan.export("run", "model.onnx")

    def constants(graph):
        yield from map(onnx.numpy_helper.to_array, graph.initializer)
        for attribute in (each for node in graph.node for each in node.attribute):
            yield from constants(attribute.g)
            if attribute.HasField("t"):
                yield onnx.numpy_helper.to_array(attribute.t)

    found = [each.ravel().astype(float) for each in constants(onnx.load("model.onnx").graph)]
    assert_absent(np.concatenate(found), numbers)
    assert not [text for text in texts if text.encode() in Path("model.onnx").read_bytes()]


def test_series_that_are_not_confidential_keep_everything():
    frame, _, _ = planted(0)
    sampler = fit(frame, label_column="arm", holdout=0, confidential=False)
    assert len(sampler.classes) == 3
    assert sampler.sample(2000, seed=0).to_frame()["sparse"].notna().any()


def test_a_column_that_two_people_have_is_blank():
    frame = people()
    frame["payout"] = frame.who.map({3: 1200.5, 9: 77.25})
    assert fit(frame).sample(200, seed=0).to_frame().payout.isna().all()


def test_a_column_whose_only_values_are_held_out_is_blank():
    frame = people(1, 200)
    frame["late"] = frame.v.where(frame.day >= 185)
    assert fit(frame, window=4).sample(200, seed=0).to_frame().late.isna().all()


def test_a_history_may_hold_a_withheld_value():
    frame, _, _ = planted(0)
    history = frame[frame["sparse"].notna()][["who", "day", "v", "sparse", "zeros"]]
    sampler = fit(frame[history.columns], holdout=0)
    future = sampler.sample(5, length=2, history=history, seed=0).to_frame()
    assert future["sparse"].isna().all()


@pytest.mark.parametrize("odd", [14, 11, 2])
def test_a_length_that_one_person_has_is_never_sampled(odd):
    frame = people(21, 14)
    lengths = np.array([odd, *range(4, 9)] + [4, 5, 6, 7, 8] * 3)
    sampler = fit(frame[frame.day < lengths[frame.who]], holdout=0)
    assert set(sampler.sample(400, seed=0).lengths) == {4, 5, 6, 7, 8}


def test_lengths_that_all_differ_widely_all_stay():
    assert screened(spans_of(2 ** np.arange(3, 15)), [], None, Protection()).entities == 12
    frame = people(10, 512)
    sampler = fit(frame[frame.day < 2**frame.who], holdout=0)
    assert sampler._spec.entities == 10


@pytest.mark.broad
@pytest.mark.parametrize(("dtype", "last"), [("int16", 12_000), ("int8", 127), ("int32", 29)])
def test_new_ids_are_never_real_ones(dtype, last):
    frame = people()
    frame["who"] = frame.who.replace(29, last).astype(dtype)
    new = fit(frame).sample(30, seed=0).to_frame().who
    assert new.min() > last
    assert (new.dtype == dtype) == (dtype != "int8")


def test_a_picture_from_sample_shows_no_real_sequence(monkeypatch):
    fit(people())
    drawn = []
    monkeypatch.setattr(series, "add_lines", lambda _, column, sides, *names: drawn.append(sides))
    assert seqwgan_command("sample", "run", "-o", "x.png").status == 0
    assert [(len(real), len(fake)) for real, fake in drawn] == [(0, 8)]


@pytest.mark.parametrize(("entities", "count"), [(1, 1), (3, 2), (10, 3), (40, 4), (9999, 5)])
def test_how_many_entities_must_share_a_value(entities, count):
    assert Policy(spans_of([1] * entities)).needed == count


def prepared(frame, **keys):
    keys = {"id_column": "who", "time_column": "day", "confidential": True} | keys
    return load_data(load_config("file", {"data": keys}), InMemory(frame))


def test_ten_people_are_enough_though_one_is_held_out():
    frame = people(10).assign(salary=lambda f: 50_000 + 1000 * f.who + 9e6 * (f.who == 3))
    assert prepared(frame).spec.columns[1].greatest < 60_000


def test_a_run_without_its_rare_label_resumes():
    frame = people().assign(arm=lambda f: np.where(f.who == 0, "a", np.where(f.who % 2, "b", "c")))
    frame["bonus"] = 500.5 * (frame.who == 4)
    keys = {"label_column": "arm", "ignore_rules": ["static:bonus"]}
    fit(frame, **keys)
    resumed = seqwgan.fit(frame, {"resume": "run", "train.steps": 3})
    assert set(resumed.sample(20, seed=0).to_frame().arm) == {"b", "c"}


def test_no_one_outweighs_the_rest_by_their_windows():
    frame = people(30, 300)
    data = prepared(frame[(frame.who == 0) | (frame.day < 14)], window=12, holdout=0)
    assert data.owners.bincount().tolist() == [6] + [3] * 29


@pytest.mark.parametrize(("holders", "is_learned"), [(9, False), (11, True)])
@pytest.mark.parametrize("others", [0, np.nan])
def test_a_few_payouts_are_withheld_and_more_are_kept_as_they_are(holders, is_learned, others):
    frame = people(60)
    frame["payout"] = (7000.5 * (frame.who + 1)).where(frame.who < holders, others)
    data = prepared(frame, holdout=0)
    assert (data.protected is None) == is_learned != data.spec.columns[1].withheld


def test_a_far_total_is_left_out_and_the_others_stay_as_they_are():
    frame = people().assign(total=lambda f: (f.day + 1) * np.where(f.who == 0, 400, f.who / 7 + 2))
    data = prepared(frame, holdout=0).learnable()
    assert data.values[data.covered(), 1].tolist() == frame.total[5:].tolist()


def test_one_person_s_early_dates_are_never_sampled():
    frame = people(60, 14)
    days = frame.day + np.where(frame.who == 0, -12_000, 5 * frame.who)
    frame["day"] = EPOCH + pd.to_timedelta(days, "D")
    assert set(fit(frame, window=12, holdout=0).sample(500, seed=0).to_frame().day.dt.year) == {
        2020
    }
