"""The `data` keys, for tests that skip the command line."""

from seqwgan._config.presets import load_config


def data_config(name="file", **keys):
    return load_config(name, {"data": keys}).data


def cutting(window, stride, holdout):
    return data_config(window=window, stride=stride, holdout=holdout)
