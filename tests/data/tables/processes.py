"""Made-up tables whose columns follow rules, with a check of those rules in pandas."""

import numpy as np
import pandas as pd

MOVES = {
    "open": ["work"],
    "work": ["work", "wait", "bill"],
    "wait": ["work"],
    "bill": ["check", "closed"],
    "check": ["check", "closed"],
}


def shop(entities=60, steps=6):
    rng, who = np.random.default_rng(0), np.arange(entities).repeat(steps)
    size, town = len(who), who % 6
    f = pd.DataFrame({"id": who, "land": np.array(list("xxyyzz"))[town]})
    f["town"], f["depot"] = [f"t{k}" for k in town], rng.choice(list("abc"), size)
    f["lat"] = f.depot.map({"a": 48.25, "b": 52.5, "c": 50.125})
    f[["cash", "card", "bank"]] = np.eye(3, dtype=int)[rng.integers(0, 3, size)]
    f["kind"] = np.where(
        f.depot == "a", "sale", rng.choice(["sale", "back", "swap"], size, p=[0.2, 0.4, 0.4])
    )
    f["kind"] = f.kind.mask((f.depot == "a") & (rng.random(size) < 0.5), "back")
    f["refund"] = np.where(f.kind == "back", rng.uniform(1, 50, size).round(1), np.nan)
    f["units"], f["price"] = rng.integers(1, 9, size), rng.uniform(1, 40, size).round(2)
    f["total"] = (f.units * f.price).round(2)
    f["tax"], f["fee"] = (0.19 * f.total).round(2), rng.uniform(0, 9, size).round(2)
    f["paid"] = (f.total + f.tax + f.fee).round(2)
    f["balance"] = (rng.integers(3000, 6000, entities)[who] - f.paid.groupby(who).cumsum()).round(2)
    return f


def check_shop(f):
    assert (f.land == f.town.map({f"t{k}": land for k, land in enumerate("xxyyzz")})).all()
    assert (f.lat == f.depot.map({"a": 48.25, "b": 52.5, "c": 50.125})).all()
    assert (f.cash + f.card + f.bank == 1).all()
    assert not ((f.depot == "a") & (f.kind == "swap")).any()
    assert (f.refund.notna() == (f.kind == "back")).all()
    assert (f.total - f.units * f.price).abs().max() < 1e-6
    assert (f.tax - 0.19 * f.total).abs().max() < 0.00501
    assert (f.paid - f.total - f.tax - f.fee).abs().max() < 1e-6
    assert (f.groupby("id").balance.diff() + f.paid).abs().max() < 1e-6


def cases(entities=1000):
    rng, rows = np.random.default_rng(0), []
    for who in range(entities):
        path = ["open"]
        while path[-1] != "closed":
            path.append(MOVES[path[-1]][rng.integers(len(MOVES[path[-1]]))])
        rows += [(who, state, rng.normal()) for state in path if len(path) <= 10]
    return pd.DataFrame(rows, columns=["id", "state", "effort"])


def check_cases(f):
    for path in f.groupby("id").state.agg(list):
        assert (path[0], path.count("bill"), path[-1]) == ("open", 1, "closed")
        assert all(path[k + 1] in MOVES[path[k]] for k in range(len(path) - 1))


def stays(entities=80, steps=4):
    """All begin on weekdays, so that generated times are moved to land there too."""
    rng, who = np.random.default_rng(0), np.arange(entities).repeat(steps)
    gaps = rng.integers(5, 120, (entities, steps))
    days = np.busday_offset("2020-01-01", gaps.cumsum(1) + rng.integers(0, 500, (entities, 1)))
    nights = (np.roll(gaps, -1, 1) * rng.random(gaps.shape)).astype(int) + 1
    f = pd.DataFrame({"id": who, "admitted": pd.to_datetime(days.ravel())})
    f["admitted"] += pd.to_timedelta((f.admitted.dt.day_of_week == 4) * (who % 2), "D")
    f["left"] = f.admitted + pd.to_timedelta(nights.ravel() - 1, "D")
    f["born"] = pd.to_datetime(rng.integers(-9000, 9000, entities)[who], unit="D")
    return f.assign(age=_age(f), cost=rng.gamma(2, size=len(f)))


def _age(f):
    now, born = (f[name].dt.strftime("%Y%m%d").astype(int) for name in ("admitted", "born"))
    return (now - born) // 10_000


def check_stays(f):
    assert (f.age == _age(f)).all()
    assert not (f.groupby("id").left.shift() > f.admitted).any()
