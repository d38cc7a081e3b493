"""The Sines data set of Yoon et al. 2019, "Time-series Generative Adversarial Networks"."""

from typing import Any

import numpy as np

_SEQUENCES, _STEPS, _CHANNELS = 10_000, 24, 5


def sines() -> dict[str, Any]:
    """Each channel is (sin(f t + p) + 1) / 2, with f and p uniform on [0, 0.1]."""
    rng = np.random.RandomState(0)  # a generator whose stream numpy never changes
    frequency, phase = rng.uniform(0, 0.1, (2, _SEQUENCES, 1, _CHANNELS))
    x = (np.sin(frequency * np.arange(_STEPS)[:, None] + phase) + 1) / 2
    x = x.round(9)  # resuming compares the values, and the last digits of sin vary between CPUs
    return {"x": x, "columns": np.array([f"sine_{n}" for n in range(1, _CHANNELS + 1)])}
