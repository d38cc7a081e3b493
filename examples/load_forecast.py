"""From a load history and a temperature forecast to a fan chart.

python examples/load_forecast.py [STEPS]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import seqwgan

config = {"train.steps": int(sys.argv[1])} if len(sys.argv) > 1 else {}

# Twelve made-up weeks of hourly load, which peaks in the evening and rises with the cold.
rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=12 * 168, freq="h")
temperature = 5 + pd.Series(rng.normal(0, 20, len(time))).ewm(span=48).mean().round(1)
load = (
    100 + 20 * np.cos((time.hour - 18) * np.pi / 12) - 3 * temperature + rng.normal(0, 2, len(time))
)
frame = pd.DataFrame({"time": time, "temperature": temperature, "load": load.round(1)})
past, future = frame[:-24], frame[-24:]

sampler = seqwgan.fit(past, config, window=24, known_columns=["temperature"])
forecast = future[["time", "temperature"]]
samples = sampler.sample(500, history=past.tail(48), given=forecast, seed=0).to_frame()
bands = samples.groupby("time").load.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()

figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
axes.fill_between(bands.index, bands[0.05], bands[0.95], alpha=0.2, color="C1", label="90%")
axes.fill_between(bands.index, bands[0.25], bands[0.75], alpha=0.4, color="C1", label="50%")
axes.plot(frame.time[-72:], frame.load[-72:], label="real")
axes.set(xlabel="time", ylabel="load")
axes.legend()
figure.savefig(path := sampler.run_dir / "fan_chart.png")
print("The chart is", path)
