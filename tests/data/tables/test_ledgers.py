"""Which column a formula computes, and the forms that ledgers have."""

import numpy as np
import pandas as pd
import pytest

from tests.own_code import fit

BRIEF, SIZE = {"train.steps": 2}, 600
WHO = np.arange(SIZE) // 6


def amounts(rng, most=50):
    return rng.uniform(1, most, SIZE).round(2)


def prices(rng):
    close = (300 + rng.normal(size=SIZE).cumsum()).round(2)
    f = pd.DataFrame({"open": (close + rng.normal(size=SIZE)).round(2), "close": close})
    f["high"], f["low"] = (
        (f.max(axis=1) + amounts(rng, 90) / 100).round(2),
        (f.min(axis=1) - amounts(rng, 90) / 100).round(2),
    )
    f["spread"], f["change"] = (f.high - f.low).round(2), f.close.diff().fillna(0.5).round(2)
    return f, "low <= open <= high and low <= close <= high and abs(high - low - spread) < 1e-6"


def discounts(rng):
    f = pd.DataFrame({"units": rng.integers(1, 9, SIZE), "price": amounts(rng) + 10, "net": 0.0})
    f["off"], f["gross"] = amounts(rng, 9) * (rng.random(SIZE) < 0.2), (f.units * f.price).round(2)
    return f.assign(net=(f.gross - f.off).round(2)), "off >= 0 and abs(gross - off - net) < 1e-6"


def vat(rng):
    f = pd.DataFrame({"net": amounts(rng, 900)})
    f["vat"] = (0.19 * f.net).round(2)
    return f.assign(
        gross=(f.net + f.vat).round(2)
    ), "abs(net + vat - gross) < 1e-6 and abs(0.19 * net - vat) < 0.0051"


def tips(rng):
    f = pd.DataFrame(
        {"total": amounts(rng), "tip": np.where(rng.random(SIZE) < 0.6, np.nan, amounts(rng, 9))}
    )
    f["paid"] = (f.total + f.tip.fillna(0)).round(2)
    f["so_far"] = f.paid.groupby(WHO).cumsum().round(2)
    return (
        f,
        "abs(total + tip.fillna(0) - paid) + abs(paid.groupby(id).cumsum() - so_far) < 1e-6",
    )


def statement(rng, empty=np.nan):
    is_credit = rng.random(SIZE) < 0.4
    f = pd.DataFrame(
        {
            "credit": np.where(is_credit, amounts(rng), empty),
            "debit": np.where(is_credit, empty, amounts(rng)),
        }
    )
    return f, "(credit > 0) != (debit > 0)"


def statement_with_zeros(rng):
    return statement(rng, 0)


def signed(rng):
    f = pd.DataFrame({"kind": rng.choice(["in", "out", "fee"], SIZE), "amount": amounts(rng)})
    moves = f.amount.where(f.kind == "in", -f.amount)
    f["balance"] = (amounts(rng, 900)[WHO] + moves.groupby(WHO).cumsum()).round(2)
    return f, "not abs(balance.groupby(id).diff() - amount * (2 * (kind == 'in') - 1)) > 1e-6"


def rebates(rng):
    f = pd.DataFrame(
        {
            "units": rng.integers(1, 9, SIZE),
            "price": amounts(rng),
            "off": rng.choice([0, 5, 20], SIZE),
        }
    )
    f["total"] = (f.units * f.price * (1 - f.off / 100)).round(2)
    return f, "abs(units * price * (1 - off / 100) - total) < 0.0051 and total > 0"


@pytest.mark.broad
@pytest.mark.parametrize(
    "table", [prices, discounts, vat, tips, statement, statement_with_zeros, signed, rebates]
)
def test_every_sampled_row_adds_up(table):
    frame, check = table(np.random.default_rng(0))
    frame = frame.assign(id=WHO)
    new = fit(frame, BRIEF, id_column="id").sample(100, seed=0).to_frame()
    assert frame.eval(check, engine="python").all()
    assert new.eval(check, engine="python").all()
    assert table is not discounts or (new.off == 0).mean() > 0.5


@pytest.mark.parametrize("table", [statement_with_zeros, signed])
def test_a_future_never_overdraws_an_account(table):
    frame = table(np.random.default_rng(0))[0].assign(id=WHO)
    moves = frame.balance if table is signed else (frame.credit - frame.debit).groupby(WHO).cumsum()
    frame["balance"] = (moves - moves.groupby(WHO).transform("min") + 1).round(2)
    history = frame[5:6].assign(balance=3.0)
    new = fit(frame, BRIEF, id_column="id").sample(100, history=history, length=5).to_frame()
    moves = new.balance.groupby(new.id).diff().fillna(new.balance - 3)
    amounts = new.amount if table is signed else (new.credit - new.debit).abs()
    assert new.balance.min() == 1
    assert (moves.abs() - amounts).abs().max() < 1e-6


def test_other_columns_follow_from_given_values_that_the_data_lacks():
    rng = np.random.default_rng(0)
    f = pd.DataFrame(
        {"id": WHO, "region": np.array(["n", "s"])[WHO % 2], "units": rng.integers(1, 60, SIZE)}
    )
    f["price"], f["temp"] = rng.choice([7.99, 9.99, 12.49], SIZE), rng.uniform(0, 30, SIZE).round()
    f["revenue"], f["sold"] = (
        (f.price * f.units).round(2),
        (f.temp / 4 + rng.normal(0, 0.5, SIZE)).round().clip(0, 8),
    )
    sampler = fit(f, BRIEF, id_column="id", known_columns=["price", "temp"])
    plan = pd.DataFrame({"price": [8.99, 9.99, 14.99, 8.49], "temp": [15, 4.4, 27.6, 15]})
    new = sampler.sample(50, given=plan, where={"region": "n"}, seed=0).to_frame()
    assert new[["price", "temp"]].to_numpy().tolist() == plan.to_numpy().tolist() * 50
    assert (new.revenue - new.price * new.units).abs().max() < 1e-6
    assert new.sold.groupby(new.temp).mean().diff().dropna().min() > 1


def test_where_matches_a_computed_static_column():
    pounds = np.random.default_rng(0).integers(120, 220, SIZE)[WHO]
    f = pd.DataFrame(
        {"id": WHO, "lb": pounds, "kg": (0.4536 * pounds).round(1), "v": np.arange(SIZE) % 7}
    )
    new = fit(f, BRIEF, id_column="id").sample(10, where={"kg": 75.0}, seed=0).to_frame()
    assert (new.kg - 75).abs().max() < 1.5
    assert (new.kg - 0.4536 * new.lb).abs().max() < 0.06


def test_a_level_that_means_missing_leaves_the_rest_text():
    f = pd.DataFrame({"id": np.arange(400) // 4, "promo": ["none", "small", "big", "big"] * 100})
    assert {"small", "big"} <= set(
        fit(f.assign(v=np.arange(400.0)), BRIEF, id_column="id").levels["promo"]
    )
