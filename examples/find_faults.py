"""From weeks of normal readings to the hours at which a sensor was stuck.

python examples/find_faults.py [STEPS]
"""

import sys

import numpy as np
import pandas as pd

import seqwgan

config = {"train.steps": int(sys.argv[1])} if len(sys.argv) > 1 else {}

rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=12 * 168, freq="h")
flow = 50 + 10 * np.sin(time.hour * np.pi / 12) + rng.normal(0, 1, len(time))
frame = pd.DataFrame({"time": time, "flow": flow, "power": 2 * flow + rng.normal(0, 1, len(time))})
normal, later = frame[:-168], frame[-168:].copy()
later.loc[later.index[100:112], "flow"] = later.flow.iloc[100]

scored = seqwgan.fit(normal, config, window=24).score(later, false_alarms=0.001)
print(scored[scored.anomaly].to_string(index=False))
