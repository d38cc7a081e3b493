"""Filling gives the user's own data back, with only its blanks changed."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan.models.gaps import FAR, Anchors
from tests.commands import seqwgan_command, tiny

QUICK = {
    "experiment": "smoke",
    "device": "cpu",
    "train.steps": 4,
    "train.batch_size": 4,
    "eval.every": 0,
    "log.samples_every": 0,
}
INFILLING = QUICK | {"model.generator.kind": "infilling"}
OVERRIDES = [f"{key}={value}" for key, value in QUICK.items()]


def hours(count=400, seed=0):
    rng, time = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=count, freq="h")
    heat = (5 + 3 * np.sin(time.hour * np.pi / 12) + rng.normal(0, 0.3, count)).to_numpy().round(1)
    load = (100 - 4 * heat + rng.normal(0, 1, count)).round(2)
    return pd.DataFrame(
        {"time": time, "heat": heat, "load": load, "mode": np.where(load > 80, "high", "low")}
    )


def shop(seed=0):
    rng, count = np.random.default_rng(seed), 600
    who, is_return = np.arange(count) // 20, rng.random(count) < 0.3
    units, price = rng.integers(1, 30, count), rng.uniform(1, 20, count).round(2)
    low = rng.normal(50, 5, count).round(1)
    frame = {
        "id": who,
        "region": np.array(["north", "south", "east"])[who % 3],
        "kind": np.where(is_return, "return", "sale"),
        "refund": np.where(is_return, rng.uniform(1, 99, count).round(2), np.nan),
        "units": units,
        "price": price,
        "amount": (units * price).round(2),
        "low": low,
        "high": (low + rng.exponential(0.5, count)).round(1),
        "meter": pd.Series(rng.exponential(1, count)).groupby(who).cumsum().round(2),
    }
    return pd.DataFrame(frame)


def holed(frame, names, share=0.15, seed=1):
    hidden = np.random.default_rng(seed).random((len(frame), len(names))) < share
    return frame.assign(**{name: frame[name].mask(hidden[:, k]) for k, name in enumerate(names)})


def assert_only_blanks_changed(given, result):
    pd.testing.assert_frame_equal(result.mask(given.isna()), given)
    assert not result.isna().any(axis=None)


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    gappy, folder = holed(hours(), ["heat", "load", "mode"]), tmp_path_factory.mktemp("run")
    return seqwgan.fit(gappy, INFILLING | {"eval.every": 4}, window=12, run_dir=folder)


def test_a_line_joins_the_nearest_known_cells_of_a_series():
    x = torch.tensor([np.nan, 1, np.nan, np.nan, 4, np.nan, np.nan, 9, np.nan])[None, :, None]
    anchors = Anchors.of(x, torch.arange(9) + FAR * torch.tensor([0] * 6 + [1, 1, 2]))
    line = anchors.line(x.nan_to_num(0)).flatten()
    assert line.tolist() == pytest.approx([1, 1, 2, 3, 4, 4, 9, 9, 0])
    assert anchors.nearest(x).flatten().nan_to_num(-1).tolist() == [1, 1, 1, 4, 4, 4, 9, 9, -1]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame[::-1],
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.set_index("time"),
        lambda frame: frame.drop(columns="time"),
        lambda frame: frame.astype({"heat": "float32", "load": "Float64", "mode": "category"}),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame[["mode", "load", "time", "heat"]].assign(remark="=kept"),
    ],
)
def test_a_frame_keeps_its_rows_order_types_and_known_cells(sampler, change):
    gappy = holed(hours(150, 1), ["heat", "load", "mode"])
    gappy.loc[[0, 1, *range(40, 130), 149], ["heat", "load", "mode"]] = np.nan
    before = (given := change(gappy)).copy()
    result = sampler.fill(given)
    assert_only_blanks_changed(given, result)
    pd.testing.assert_frame_equal(given, before)
    assert set(result["mode"]) == {"high", "low"}
    assert result.load.between(50, 110).all()
    if "time" in result:
        assert np.allclose(result.load.sort_index(), sampler.fill(gappy).load, atol=0.02)


def test_draws_differ_in_the_gaps_alone_and_repeat_by_seed(sampler):
    given = holed(hours(60, 1), ["heat", "load"])
    draws = sampler.fill(given, n=3, seed=5)
    assert draws.draw.tolist() == [0] * 60 + [1] * 60 + [2] * 60
    for _, draw in draws.groupby("draw"):
        assert_only_blanks_changed(given, draw.drop(columns="draw").reset_index(drop=True))
    assert (draws.groupby("time").load.std() > 0).tolist() == given.load.isna().tolist()
    assert draws.equals(sampler.fill(given, n=3, seed=5))
    assert not draws.equals(sampler.fill(given, n=3, seed=6))


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x[::-1], lambda x: x.set_index("time")])
def test_absent_rows_are_added_on_request(sampler, change):
    whole = hours(80, 1)
    given = change(whole.drop([5, *range(30, 50)]))
    pd.testing.assert_frame_equal(sampler.fill(given), given)
    result, wanted = sampler.fill(given, add_rows=True), change(whole)
    assert result.reset_index().time.equals(wanted.reset_index().time)
    assert result.dtypes.equals(given.dtypes)
    assert not result.isna().any(axis=None)
    assert len(result.reset_index().merge(given.reset_index(), on=["time", "heat", "load"])) == 59


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ({}, "utf-8"),
        ({"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, "utf-8-sig"),
        ({"sep": "\t", "na_rep": "NA", "date_format": "%d.%m.%Y %H:%M"}, "utf-16"),
        ({"quoting": 2, "float_format": "%.3f"}, "cp1252"),
    ],
)
def test_a_text_file_keeps_every_byte_but_its_blanks(sampler, form, encoding):
    given = holed(hours(330, 1), ["heat", "load", "mode"]).assign(note='été; a, "b"\nc')
    Path("in.csv").write_bytes(
        ("Meter 7\n" + given.to_csv(index=False, **form))
        .replace("7\n", "7" + form.get("lineterminator", "\n"), 1)
        .encode(encoding)
    )
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "out.csv").status
    separator, texts = (
        form.get("sep", ","),
        [Path(n).read_bytes().decode(encoding) for n in ("in.csv", "out.csv")],
    )
    before, after = (text.split(separator) for text in texts)
    assert {a for a, b in zip(before, after, strict=True) if a != b} <= {"", '""', "NA"}
    read = {"sep": separator, "decimal": form.get("decimal", "."), "skiprows": 1}
    assert np.allclose(pd.read_csv(io.StringIO(texts[1]), **read).load, sampler.fill(given).load)


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_the_byte_order_and_a_very_long_cell_stay(sampler, encoding):
    given = hours(300, 1).assign(note=["a"] * 299 + ["x, " * 50_000])
    Path("in.csv").write_bytes(raw := ("\ufeff" + given.to_csv(index=False)).encode(encoding))
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "out.csv").status
    assert Path("out.csv").read_bytes() == raw


@pytest.mark.parametrize("form", [{"quoting": 2, "quotechar": "'"}, {"lineterminator": ";\n"}])
def test_a_dialect_comes_back_as_a_plain_table(sampler, form):
    given = holed(hours(60, 1), ["heat", "load"])
    given.insert(0, "note", "Smith, J")
    given.to_csv("in.csv", index=False, **form)
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "out.csv").status
    result, numbers = pd.read_csv("out.csv"), ["heat", "load"]
    assert list(result) == list(given)
    assert set(result.note) == {"Smith, J"}
    assert np.allclose(result[numbers], sampler.fill(given)[numbers])


def test_numpy_s_header_keeps_its_names_beside_a_new_column(sampler):
    given = holed(hours(60, 1), ["heat"])
    form = {"sep": " ", "na_rep": "NA", "date_format": "%Y-%m-%dT%H:%M"}
    Path("in.csv").write_text("# " + given.to_csv(index=False, **form))
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "two.csv", "-n", 2).status
    assert Path("two.csv").read_text().splitlines()[0].split() == ["#", "draw", *given]
    assert not seqwgan_command("score", sampler.run_dir, "in.csv", "-o", "out.csv").status
    header = Path("out.csv").read_text().splitlines()[0].split()
    assert header[: given.shape[1] + 2] == ["#", *given, "score"]


def test_a_file_gets_draws_and_added_rows_in_its_own_form(sampler):
    whole = hours(330, 1)
    whole.drop([7, 8]).to_csv("in.csv", index=False, date_format="%d.%m.%Y %H:%M")
    more = "-n", 2, "--add-rows"
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "out.csv", *more).status
    result = pd.read_csv("out.csv")
    assert list(result) == ["draw", *whole]
    assert result.time.tolist() == whole.time.dt.strftime("%d.%m.%Y %H:%M").tolist() * 2
    assert not result.isna().any(axis=None)
    assert len(sampler.fill("in.csv", add_rows=True)) == 330


def test_a_workbook_and_a_parquet_file_come_back_as_such(sampler):
    given = holed(hours(60, 1), ["heat", "load", "mode"])
    with pd.ExcelWriter("in.xlsx") as book:
        given.to_excel(book, index=False)
        pd.DataFrame([["=1+1"]]).to_excel(book, sheet_name="more")
    given.to_parquet("in.parquet")
    for ending, read in (("xlsx", pd.read_excel), ("parquet", pd.read_parquet)):
        command = "fill", sampler.run_dir, f"in.{ending}", "-o", f"out.{ending}"
        assert not seqwgan_command(*command).status
        assert_only_blanks_changed(read(f"in.{ending}"), read(f"out.{ending}"))
        assert "exists" in seqwgan_command(*command).err
    assert openpyxl.load_workbook("out.xlsx")["more"]["B2"].value == "=1+1"


@pytest.mark.filterwarnings("ignore:. filled row")  # whole units at a whole price may not exist
def test_the_rules_hold_and_a_blank_by_design_stays():
    sampler = seqwgan.fit(holed(shop(), list(shop())[1:], 0.05), INFILLING, confidential=False)
    whole = shop(1)
    given = holed(whole, list(whole)[1:], 0.1)
    for result in (sampler.fill(given), sampler.fill(given, n=1, seed=0).drop(columns="draw")):
        pd.testing.assert_frame_equal(result.mask(given.isna()), given)
        assert result.refund.isna().equals(result.kind == "sale")
        assert not result.drop(columns="refund").isna().any(axis=None)
        assert result.region.equals(whole.region)
        assert (result.low <= result.high).all()
        assert (result.groupby("id").meter.diff().dropna() >= 0).all()
        is_decided = given[["units", "price", "amount"]].isna().sum(axis=1) <= 1
        assert np.allclose(
            result[is_decided][["units", "price"]], whole[is_decided][["units", "price"]]
        )
        assert np.isclose(result.amount, result.units * result.price, 0, 0.006).mean() > 0.98


def test_the_bands_widen_where_the_data_is_noisier_than_in_training(sampler):
    def spread(noise):
        frame = hours(1500, 1).assign(
            load=lambda x: (x.load + np.random.default_rng(2).normal(0, noise, 1500)).round(2)
        )
        return sampler.fill(holed(frame, ["load"]), 8, 0).groupby("time").load.std().mean()

    assert spread(10) > 1.2 * spread(0)


def test_a_rule_that_the_known_cells_break_does_not_bind_the_gaps(sampler):
    given = holed(hours(100, 1), ["heat"]).assign(heat=lambda frame: frame.heat - 30)
    assert sampler.fill(given).heat.max() < -15


def test_known_columns_are_translated_into_the_others():
    x = np.random.default_rng(0).normal(size=(40, 10, 1)).repeat(2, 2) + [
        0,
        0.1,
    ] * np.random.default_rng(1).normal(size=(40, 10, 2))
    sampler = seqwgan.fit(x, INFILLING, known_columns=["column_1"])
    result = sampler.fill(x[..., :1])
    assert np.array_equal(result[..., 0], x[..., 0])
    assert np.array_equal(result, sampler.fill(x * [1, np.nan]))
    frame = pd.DataFrame({"id": np.arange(400) // 10, "column_1": x[..., 0].ravel()})
    assert np.allclose(sampler.fill(frame).column_2, result[..., 1].ravel())
    frame.to_csv("in.csv", index=False)
    assert not seqwgan_command("fill", sampler.run_dir, "in.csv", "-o", "out.csv").status
    assert np.allclose(pd.read_csv("out.csv").column_2, result[..., 1].ravel(), atol=1e-5)


@pytest.mark.parametrize("shape", [(120,), (120, 2), (12, 10, 2)])
def test_one_call_fills_an_array_of_any_shape(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    x[x > 1] = np.nan
    result = seqwgan.fill(x, QUICK, n=2)
    assert (result.shape, result.dtype) == ((2, *shape), np.float32)
    assert np.isfinite(result).all()
    assert (result[:, ~np.isnan(x)] == x[~np.isnan(x)]).all()


def test_one_call_fills_a_series_and_a_wide_table():
    series = holed(hours(), ["load"]).set_index("time").load
    pd.testing.assert_series_equal(seqwgan.fill(series, QUICK).mask(series.isna()), series)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 12)).round(2)).add_prefix("t")
    wide = holed(wide, list(wide), 0.35).assign(label=np.arange(30) % 2)
    assert_only_blanks_changed(wide, seqwgan.fill(wide, QUICK, layout="wide"))


def test_one_command_fills_every_entity_and_its_run_cannot_be_exported():
    frame = shop()[["id", "region", "price"]]
    frame.loc[frame.id == 3, "price"] *= 1000
    holed(frame, ["price"]).to_csv("in.csv", index=False)
    result = seqwgan_command("fill", "in.csv", "-o", "out.csv", *OVERRIDES, "hydra.run.dir=run")
    assert not result.status, result.err
    assert_only_blanks_changed(pd.read_csv("in.csv"), filled := pd.read_csv("out.csv"))
    assert filled[frame.id == 3].price.min() > 100
    with pytest.raises(ValueError, match="without protection"):
        seqwgan.export("run", "model.pt")


def test_one_call_learns_the_last_rows_and_leaves_meant_blanks():
    frame = hours(300).assign(
        site=["old"] * 280 + ["new"] * 20, note=np.where(np.arange(300) % 30, None, "guess")
    )
    frame["mode"], frame.loc[290, "site"] = (
        frame["mode"].sample(frac=1, random_state=0).values,
        None,
    )
    frame["refund"] = (
        frame.load.where(
            (frame["mode"] == "high") | (frame.index == frame["mode"].eq("low").idxmax())
        )
        + frame.heat[::-1].values
    )
    result = seqwgan.fill(frame, QUICK)
    assert result.site[290] == "new"
    assert result[["note", "refund"]].equals(frame[["note", "refund"]])


def test_one_call_refuses_a_mistake_before_it_trains():
    with pytest.raises(ValueError, match="time column"):
        seqwgan.fill(hours().drop(columns="time"), QUICK, add_rows=True, run_dir="run")
    assert not Path("run").exists()


def test_masked_cells_are_blanks_and_an_empty_column_stays():
    x = np.ma.masked_greater(np.random.default_rng(0).normal(size=(100, 3)), 1)
    x[:, 1] = np.ma.masked
    result = seqwgan.fill(x, QUICK, missing_values=["-"])
    assert np.isnan(result).mean(0).tolist() == [0, 1, 0]
    assert (result[x.mask[:, 0], 0] != x.data[x.mask[:, 0], 0]).all()


def test_a_level_that_the_run_has_not_learned_goes_on_through_a_gap(sampler):
    assert set(sampler.fill(holed(hours(40).assign(mode="off"), ["mode"]))["mode"]) == {"off"}


def test_added_rows_keep_a_panel_s_order_its_hours_and_its_index():
    whole = pd.concat([hours(400, k).assign(id=k) for k in range(2)]).sort_values(["time", "id"])
    whole = whole[whole.time.dt.hour.between(9, 17)].set_axis([f"r{k}" for k in range(302)])
    result = seqwgan.fill(whole.drop(["r5", "r7", "r19"]), QUICK, add_rows=True, id_column="id")
    assert result[["time", "id"]].to_numpy().tolist() == whole[["time", "id"]].to_numpy().tolist()
    assert result.index[[4, 6]].tolist() == ["r4", "r6"]


def test_a_workbook_keeps_its_merged_cells_and_its_formulas_results(sampler):
    holed(hours(60, 1), ["heat", "mode"]).to_excel("plain.xlsx", index=False, startrow=1)
    (book := openpyxl.load_workbook("plain.xlsx")).active.merge_cells("A1:D1")
    book.active["A1"], book.active["C10"] = "Meter", "=C9"
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("in.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"</f><v ?/?>(</v>)?", b"</f><v>77.7</v>", old.read(name)))
    assert not seqwgan_command("fill", sampler.run_dir, "in.xlsx", "-o", "out.xlsx").status
    assert_only_blanks_changed(*(pd.read_excel(f"{name}.xlsx", header=1) for name in ("in", "out")))
    assert openpyxl.load_workbook("out.xlsx").active["C10"].value == "=C9"
    assert not seqwgan_command("fill", sampler.run_dir, "in.xlsx", "-o", "two.xlsx", "-n", 2).status
    assert pd.read_excel("two.xlsx").load[[7, 67]].tolist() == [77.7] * 2


def test_an_export_fills_as_its_run_does(sampler):
    seqwgan.export(sampler, "model.pt")
    given = holed(hours(60, 1), ["heat"])
    assert seqwgan.load("model.pt").fill(given, 2, 0).equals(sampler.fill(given, 2, 0))


def test_images_are_painted_in_with_or_without_labels():
    assert not seqwgan_command(*tiny("run", "model.generator.kind=infilling")).status
    x = np.random.default_rng(0).random((3, 7, 7))
    x[:, 4:] = np.nan
    sampler = seqwgan.load("run")
    draws = sampler.fill(x, n=2, seed=0)
    assert (draws[:, :, :4] == x[:, :4]).all()
    assert 0 <= draws.min() < draws.max() <= 1
    assert (draws[0] != draws[1]).any()
    assert (draws != sampler.fill(x, n=2, seed=0, labels=[0, 1, 1])).any()
    assert "the lower half" in seqwgan.evaluate("run")["filling"]


def test_evaluate_says_where_a_baseline_wins(sampler):
    result = seqwgan.evaluate(sampler, data=holed(hours(), ["heat", "load", "mode"]))
    sides = result["filling"]["one column for half a window"]
    assert sides["gaussian"]["error"] < 0.7 * sides["linear"]["error"]
    losses = [
        own[name]["error"] < 0.99 * own["generated"]["error"]
        for own in result["filling"].values()
        for name in ("linear", "gaussian")
    ]
    assert sum("does better" in text for text in result["warnings"]) == sum(losses) > 0
    assert "<img" in Path(result["report"]).read_text()
    shared = seqwgan.evaluate(sampler, data=holed(hours(), ["heat", "load", "mode"]), share=True)
    assert "<img" not in Path(shared["report"]).read_text()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sampler: sampler.sample(1), "fills gaps"),
        (lambda sampler: seqwgan.export(sampler, "model.onnx"), "no ONNX graph"),
        (lambda sampler: sampler.fill(hours(), n=0), "n must be"),
        (lambda sampler: sampler.fill(hours().drop(columns="load")), "needs 'load'"),
        (lambda sampler: sampler.fill(hours().assign(draw=1), n=2), "called draw"),
        (lambda sampler: sampler.fill(hours().drop(columns="time"), add_rows=True), "time column"),
        (lambda sampler: sampler.fill(np.zeros((2, 5, 7))), "shape"),
        (lambda _: seqwgan.fit(hours(), QUICK, window=12).fill(hours()), "kind=infilling"),
    ],
)
def test_a_mistake_is_named(sampler, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(sampler)
