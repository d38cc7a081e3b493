"""The `data` keys, for tests that skip the command line."""

import dataclasses
from types import SimpleNamespace

from seqwgan._config.presets import load_config
from seqwgan.data.loading import read_data
from seqwgan.data.preparing import prepare, usable_spans


def data_config(name="file", **keys):
    return load_config(name, {"data": keys}).data


def cutting(window, stride, holdout):
    return data_config(window=window, stride=stride, holdout=holdout)


def read_series(config, memory=None):
    """All of the data, which is protected only on request, and the notes."""
    config = dataclasses.replace(config, holdout=0, confidential=config.confidential is True)
    data = prepare(table := read_data(config, memory), config)
    facts = {"spans": usable_spans(table, config.window), "classes": table.classes}
    facts |= {"values": data.values.numpy(), "schema": data.spec.schema, "ticks": data.ticks}
    return SimpleNamespace(**facts), data.notes
