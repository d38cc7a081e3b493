"""From a table with a day's outage to its best estimate, with error bars.

python examples/fill_gaps.py [STEPS]
"""

import sys

import numpy as np
import pandas as pd

import seqwgan

config = {"train.steps": int(sys.argv[1])} if len(sys.argv) > 1 else {}

# Twelve made-up weeks of hourly load, which peaks in the evening and rises with the cold.
rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=12 * 168, freq="h")
cold = pd.Series(rng.normal(0, 20, len(time))).ewm(span=48).mean().round(1)
load = 100 + 20 * np.cos((time.hour - 18) * np.pi / 12) + 3 * cold + rng.normal(0, 2, len(time))
is_lost = time.normalize() == "2024-02-14"
frame = pd.DataFrame({"time": time, "cold": cold, "load": load.round(1).mask(is_lost)})

draws = seqwgan.fill(frame, config, n=100, seed=0)
totals = draws[draws.time.isin(time[is_lost])].groupby("draw").load.sum()
low, high = totals.quantile([0.05, 0.95])
print(f"The lost day used {low:.0f} to {high:.0f}. In truth it was {load[is_lost].sum():.0f}.")
