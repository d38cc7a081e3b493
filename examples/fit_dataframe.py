"""Fit a DataFrame, sample a table like it, and score the samples.

python examples/fit_dataframe.py [STEPS]
"""

import sys

import numpy as np
import pandas as pd

import seqwgan

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300

# 200 made-up machines that warm up over 12 hours, each towards a temperature of its own.
rng = np.random.default_rng(0)
frame = pd.DataFrame({"machine": np.arange(200).repeat(12), "hour": np.tile(np.arange(12), 200)})
warmth = rng.uniform(30, 60, 200).repeat(12) * (1 - np.exp(-frame.hour / 3))
frame["temperature"] = (20 + warmth + rng.normal(0, 0.5, len(frame))).round(1)
frame["load"] = (warmth / 100 + rng.normal(0.3, 0.02, len(frame))).round(3)

sampler = seqwgan.fit(frame, {"train.steps": steps}, id_column="machine", time_column="hour")
print(sampler.sample(100, seed=0).to_frame().head(12))

result = seqwgan.evaluate(sampler.run_dir, data=frame, judges=0)
print("Detection, where 0 is chance and 0.5 is always caught:", result["scores"]["detection"])
