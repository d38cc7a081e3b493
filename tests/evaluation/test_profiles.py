"""The verdict on samples that give people away by their static columns."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from tests.data.test_protecting import fit

pytestmark = pytest.mark.usefixtures("no_report")
KEYS = {"id_column": "who", "time_column": "day", "window": 4}


def profiles(count, rng):
    return pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], count),
            "height": rng.integers(150, 200, count),
            "age": rng.integers(20, 80, count),
            "salary": rng.integers(30_000, 90_000, count),
        }
    )


def visits(statics, rows, rng):
    frame = statics.loc[statics.index.repeat(rows)].rename_axis("who").reset_index()
    return frame.assign(
        day=list(range(rows)) * len(statics), v=rng.normal(size=len(frame)).round(2)
    )


@pytest.mark.broad
@pytest.mark.parametrize("holdout", [0.1, 0])
def test_copied_profiles_fail_the_verdict_and_new_ones_do_not(holdout):
    rng = np.random.default_rng(0)
    real = profiles(60, rng)
    frame = visits(real, 12, rng)
    sampler = fit(frame, window=4, holdout=holdout)
    data = load_data(load_config("file", {"data": KEYS | {"holdout": holdout}}), InMemory(frame))
    copied = real.loc[rng.choice(data.owners.unique(), 300)].reset_index(drop=True)
    copied["salary"] = (copied.salary * rng.uniform(0.99, 1.01, 300)).round()

    def verdict(statics):
        return seqwgan.evaluate(sampler, data=frame, samples=visits(statics, 4, rng), judges=0)

    leaky, fresh = verdict(copied), verdict(profiles(300, rng))
    assert "leak" in leaky["verdict"].split(": ")[1]
    assert "sex, height, age, salary" in "".join(leaky["warnings"])
    found = leaky["privacy"]["profiles"]
    assert found["matches_in_training"] > 10
    assert found["matches_held_out"] == (0 if holdout else None)
    assert fresh["warnings"] == []
    assert ("too few entities are held out" in fresh["verdict"]) == (not holdout)
