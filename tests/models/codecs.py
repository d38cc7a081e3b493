"""Codecs whose units are the data's."""

import dataclasses

from seqwgan.data.schema import Codec, Column

_OF_CODEC = {field.name for field in dataclasses.fields(Codec)}


def number(precision=None, **facts):
    """Each fact is the codec's or else its column's."""
    own = {name: facts.pop(name) for name in _OF_CODEC & facts.keys()}
    return Codec(Column("", step=precision, **facts), width=1000.0, scale=0.001, **own)


def category(levels, **facts):
    return Codec(Column("", "category", levels=list(map(str, range(levels))), **facts))
