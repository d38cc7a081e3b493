"""Another run's schema and codecs, brought up to date with new data."""

from dataclasses import replace

import numpy as np
import torch

from seqwgan.data.rules import kept_by
from seqwgan.data.schema import Codec, Column, Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows

_UNITS = ("center", "width", "mean", "scale", "step", "usual_range")
_MAX_SHIFT, _MAX_RATIO = 3, 8  # of the mean, in the old deviations; of the typical change


def with_schema_of(source: Schema, data: Sequences) -> Sequences:
    """Those of its rules hold that the data keeps. Ranges, blanks and times are the data's own."""
    assert data.whole is not None
    values, own = data.values.numpy()[Rows(data.whole).index], data.spec.schema
    schema = kept_by(source, values, np.isnan(values), Rows(data.whole.packed()))
    columns = list(map(_with_statistics, schema.columns, own.columns))
    spec = replace(data.spec, schema=replace(own, columns=columns, rules=schema.rules))
    return replace(data, spec=spec, held_out=data.held_out and replace(data.held_out, spec=spec))


def _with_statistics(old: Column, new: Column) -> Column:
    blanks, chances = old.blanks or new.blanks, new.blank_chances or old.blank_chances
    old = replace(old, mean=new.mean, deviation=new.deviation, blanks=blanks, blank_chances=chances)
    return replace(old, least=new.least, greatest=new.greatest)


def moved_codec(old: Codec, new: Codec) -> Codec:
    """The old one, on which the weights depend, with the new one's limits. A number that has moved
    far gets the new units too, so that the networks see it where they are used to."""
    if old.levels or new.levels or old.column.period:
        return old
    own = replace(new.column, masses=old.column.masses)
    shift, ratio = np.diff(old.encoded([own.mean, own.mean + own.deviation]), prepend=0)
    is_near = abs(shift) <= _MAX_SHIFT and 1 / _MAX_RATIO <= ratio <= _MAX_RATIO
    codec = replace(old, column=own)
    if not is_near:
        codec = replace(codec, **{name: getattr(new, name) for name in _UNITS})
    if not (is_near and new.lattice):
        codec = replace(codec, lattice=[], borders=[])
    limits = new.decode(torch.tensor(new.limits, dtype=torch.float64))
    return replace(codec, limits=codec.encode(limits).tolist())
