"""Small private data sets, each with a twin that has one more entity, which is hostile."""

import numpy as np
import pandas as pd

import seqwgan

SMALL = {
    "privacy.epsilon": 30,
    "privacy.warm_steps": 1,
    "privacy.batch_size": 12,
    "train.steps": 3,
    "train.batch_size": 8,
    "train.critic_iterations": 1,
    "log.samples_every": 0,
    "log.every": 1,
    **{
        f"model.{net}.{size}": 8
        for net in ("generator", "critic")
        for size in ("hidden_size", "head_size")
    },
}
ROLES = {"id_column": "patient", "time_column": "day", "label_column": "arm"}


def visits(count=150):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(count), rng.integers(1, 6, count))
    rows, level = len(patient), rng.normal(size=count)[patient]
    gaps = pd.Series(rng.integers(1, 30, rows)).groupby(patient).cumsum()
    return pd.DataFrame(
        {
            "patient": patient,
            "arm": np.array(["drug", "placebo"])[patient % 2],
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(gaps, "D")).dt.strftime(
                "%Y-%m-%d"
            ),
            "sex": rng.choice(["f", "m"], count)[patient],
            "weight": (70 + 10 * level + rng.normal(size=rows)).round(1),
            "pulse": np.where(
                rng.random(rows) < 0.3,
                np.nan,
                (70 + 8 * level).round() + rng.integers(5, size=rows),
            ),
        }
    )


def with_a_hostile_patient(frame, arm="drug"):
    """It breaks every range, precision, level, type, rule and length of the others."""
    rows = {
        "patient": 10**15,
        "arm": arm,
        "day": ["1901-01-01 12:34:56", "2199-12-31", "soon", *["2024-02-02"] * 297],
        "sex": [f"secret {k}" for k in range(300)],
        "weight": [1e30, -1e17, 0.123456789, *np.linspace(-5e4, 5e4, 297)],
        "pulse": ["unknown", "1,5", np.inf, *range(297)],
    }
    return pd.concat([frame, pd.DataFrame(rows)], ignore_index=True)


def pair(name):
    """The arguments of `fit` for the two data sets."""
    rng, direct = np.random.default_rng(0), {"model.generator.kind": "direct"}
    if name in ("table", "windows", "direct table", "rare label"):
        keys = ROLES | ({"window": 3} if name == "windows" else {})
        frames = (
            visits(),
            with_a_hostile_patient(visits(), "secret" if name == "rare label" else "drug"),
        )
        return [
            {"data": x, "config": direct if name == "direct table" else {}, **keys} for x in frames
        ]
    if name in ("text", "direct text"):
        lines = ["".join(rng.choice(list("acgt"), rng.integers(3, 7))) for _ in range(120)]
        config = direct if name == "direct text" else {}
        return [{"data": x, "config": config} for x in (lines, [*lines, "secret§" * 50])]
    if name == "images":
        x, hostile, config = rng.random((120, 1, 6, 6)) / 2, np.ones((1, 1, 6, 6)), {}
    else:
        x, hostile, config = (
            rng.normal(size=(120, 12, 2)).cumsum(1),
            np.full((1, 12, 2), 1e15),
            direct,
        )
    labels = np.arange(121) % 2
    return [
        {"data": x, "config": config, "labels": labels[: len(x)]} for x in (x, np.r_[x, hostile])
    ]


def fit(data, config=None, **more):
    return seqwgan.fit(data, SMALL | (config or {}), **more)
