"""The Sines data set of Yoon et al. 2019, "Time-series Generative Adversarial Networks"."""

import numpy as np

from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Series
from seqwgan.data.spans import equal_spans

_SEQUENCES, _STEPS, _CHANNELS = 10_000, 24, 5


def sines() -> Series:
    """Each channel is (sin(f t + p) + 1) / 2, with f and p uniform on [0, 0.1]."""
    rng = np.random.RandomState(0)  # a generator whose stream numpy never changes
    frequency, phase = rng.uniform(0, 0.1, (2, _SEQUENCES, 1, _CHANNELS))
    x = (np.sin(frequency * np.arange(_STEPS)[:, None] + phase) + 1) / 2
    x = x.round(9)  # resuming compares the values, and the last digits of sin vary between CPUs
    columns = [Column(f"sine_{number}") for number in range(1, _CHANNELS + 1)]
    spans = equal_spans(np.zeros(_SEQUENCES, np.intp), _STEPS)
    values = x.reshape(-1, _CHANNELS)
    return Series(values, spans, [], Schema.plain(columns).described(values, spans))
