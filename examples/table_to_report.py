"""Take a table from its file to new rows and a report.

python examples/table_to_report.py [STEPS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import seqwgan

config = {"train.steps": int(sys.argv[1])} if len(sys.argv) > 1 else {}

# 300 made-up patients, with uneven visits, a test that is often skipped, and a running total.
rng = np.random.default_rng(0)
patient = np.arange(300).repeat(rng.integers(3, 9, 300))
days = pd.Series(rng.integers(7, 60, len(patient))).groupby(patient).cumsum()
age, sex = rng.integers(30, 85, 300)[patient], rng.choice(["f", "m"], 300)[patient]
pressure = (90 + age / 2 + 6 * (sex == "m") + rng.normal(0, 8, len(patient))).astype(int)
glucose = rng.lognormal(1.7, 0.2, len(patient)).round(1)
visits = {
    "patient": [f"P{number:03}" for number in patient],
    "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
    "age": age,
    "sex": sex,
    "pressure": pressure,
    "glucose": np.where(rng.random(len(patient)) < 0.4, np.nan, glucose),
    "treatment": np.where(pressure > 125, "tablets", "none"),
    "doses": pd.Series(30 * (pressure > 125)).groupby(patient).cumsum(),
}
path = Path("outputs/visits.csv")
path.parent.mkdir(exist_ok=True)
pd.DataFrame(visits).to_csv(path, index=False)

sampler = seqwgan.fit(path, config, id_column="patient", time_column="seen")
sampler.sample(300, seed=0).to_frame().to_csv(sampler.run_dir / "new_visits.csv", index=False)
print(sampler.sample(2, where={"sex": "f"}, seed=0).to_frame())
print("The report is", seqwgan.evaluate(sampler, judges=0)["report"])
