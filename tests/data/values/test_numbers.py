"""Codes and amounts keep their spelling."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seqwgan.data.read import Source, read_table
from seqwgan.data.schema import Column, Schema
from seqwgan.data.schema.frames import to_matrix
from tests.data.settings import data_config
from tests.data.tables.frames import described, imitated
from tests.data.test_read_like import assert_same, reader
from tests.data.values.panels import ROLES, ROWS, assert_comes_back, panel, saved, some

AMOUNTS = np.random.default_rng(0).normal(2e5, 3e5, ROWS).round(2)
SWAP = str.maketrans(",.", ".,")


@pytest.mark.parametrize("ending", [None, "csv", "parquet"])
@pytest.mark.parametrize(
    "codes",
    [
        ["05839", "00210", "71234"],
        ["05839", "5839", None],
        [7_100_000_000_000_000_001 + k for k in range(8)],
        [str(2**63 + k) for k in range(3)] + [None],
        [str(10**25 + k) for k in range(3)],
    ],
)
def test_samples_have_only_the_data_s_codes(codes, ending):
    frame = panel(code=some(codes))
    result = imitated(saved(frame, ending) if ending else frame, noise=1, **ROLES)
    assert set(result.code.dropna()) == set(codes) - {None}


def test_zeros_in_front_are_found_far_down_a_file():
    frame = pd.DataFrame({"who": np.arange(600) // 5, "zip": ["12345"] * 500 + ["01234"] * 100})
    assert set(imitated(saved(frame, "csv"), id_column="who").zip) == {"12345", "01234"}


def test_codes_that_few_share_keep_their_width_and_are_not_stored():
    name = saved(panel(zip=some([f"{k * 811:05}" for k in range(ROWS)])), "csv")
    assert imitated(name, noise=2, **ROLES).zip.str.fullmatch(r"\d{5}").all()
    assert "00811" not in repr(described(name, **ROLES)[0].schema)


def test_long_numbers_that_floats_would_merge_are_left_out():
    series, notes = described(panel(big=2**62 + np.arange(ROWS)), **ROLES)
    assert [column.name for column in series.schema.columns] == ["v"]
    assert any("'big' looks like" in note for note in notes)


def test_a_run_that_took_codes_for_numbers_reads_them_as_before():
    name = saved(panel(a=some(["007", "012"]), b=some(["007", "012"])), "csv")
    table = read_table(Source(Path(name), data_config(**ROLES)))
    values = to_matrix(Schema([Column("a"), Column("b", "category", levels=["7", "12"])]), table)
    assert set(map(tuple, values.tolist())) == {(7, 0), (12, 1)}


@pytest.mark.parametrize("ending", [None, "csv"])
@pytest.mark.parametrize(
    "spell",
    [
        lambda x: f"${abs(x):,.2f}",
        lambda x: f"{'-' * (x < 0)}£{abs(x):,.2f}",
        lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})",
        lambda x: f"{x:,.2f} €".translate(SWAP),
        lambda x: f"CHF {abs(x):,.2f}".replace(",", "'"),
        lambda x: f"{x / 1e4:.1f}%",
        lambda x: f"{x:,.2f}",
        lambda x: f"₹{abs(x) // 1e5 + 1:.0f},{abs(x) % 100 // 1:02.0f},250.50",
    ],
)
def test_an_amount_keeps_its_spelling(spell, ending):
    assert_comes_back(panel(amount=[spell(x) for x in AMOUNTS.tolist()]), ending)


def test_amounts_are_learned_as_numbers():
    name = saved(panel(amount=[f"${abs(x):,.2f}" for x in AMOUNTS]), "csv")
    np.testing.assert_array_equal(described(name, **ROLES)[0].values[:, 1], abs(AMOUNTS))
    amounts = imitated(name, noise=1, **ROLES).amount
    assert amounts.str.fullmatch(r"\$\d{1,3}(,\d{3})*\.\d\d").all()


@pytest.mark.parametrize("signs", [("$", "¥"), ("US$", "R$"), ("€", "GBP ")])
def test_two_currencies_are_refused(signs):
    frame = panel(amount=[f"{signs[k % 2]}{k}.50" for k in range(ROWS)])
    with pytest.raises(ValueError, match="'amount' has amounts in") as caught:
        described(saved(frame, "csv"), **ROLES)
    assert all(repr(sign.strip()) in str(caught.value) for sign in signs)


def test_samples_of_a_file_with_decimal_commas_are_read_back():
    frame = panel(amount=[f"{abs(x):,.0f} €".translate(SWAP) for x in AMOUNTS / 10])
    frame.to_csv("own.csv", sep=";", decimal=",", index=False)
    own, read = reader("own.csv", decimal="comma", **ROLES)
    assert_same(read(saved(imitated("own.csv", decimal="comma", **ROLES), "csv")), own)
    with pytest.raises(ValueError, match="is in '£', and the run's in '€'"):
        read(frame.assign(amount="£5"))
