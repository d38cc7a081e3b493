"""A small panel that holds the column under test, and its way back without a generator."""

import numpy as np
import pandas as pd

from tests import own_code
from tests.data.tables.frames import imitated

ROLES = {"id_column": "who", "time_column": "when"}
ENTITIES, STEPS = 24, 5
ROWS = ENTITIES * STEPS
WHO, STEP = np.divmod(np.arange(ROWS), STEPS)


def panel(**columns):
    values = np.random.default_rng(0).normal(9, 1, ROWS).round(2)
    return pd.DataFrame({"who": WHO, "when": STEP, "v": values} | columns)


def some(values, seed=0):
    """A column in which many entities have each of the values."""
    return [values[k % len(values)] for k in np.random.default_rng(seed).permutation(ROWS)]


def days(start="2021-03-10", seed=0):
    """Daily dates, from another day for each entity."""
    first = np.random.default_rng(seed).integers(0, 400, ENTITIES)
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(first[WHO] + STEP, "D"))


def fit(data, **arguments):
    return own_code.fit(data, {"train.steps": 2, "train.critic_iterations": 1}, **arguments)


def saved(frame, ending):
    name = f"panel.{ending}"
    getattr(frame, f"to_{ending}")(name, index=False)
    return name


def assert_comes_back(frame, ending=None, **options):
    """From the DataFrame, or from a file of it."""
    result = imitated(saved(frame, ending) if ending else frame, **ROLES, **options)
    if ending == "csv":
        lines = (each.iloc[:, 1:].to_csv().splitlines() for each in (result, frame))
        np.testing.assert_array_equal(*lines)
    else:
        pd.testing.assert_frame_equal(result.iloc[:, 1:], frame.iloc[:, 1:], check_exact=True)
