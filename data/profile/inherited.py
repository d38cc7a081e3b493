"""Another run's schema and codecs, brought up to date with new data."""

import dataclasses

import numpy as np
import torch

from seqwgan.data.rules import kept_by
from seqwgan.data.schema import Codec, Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows

_STATISTICS = ("mean", "deviation", "least", "greatest")
_UNITS = ("center", "width", "mean", "scale", "step", "usual_range")
_MAX_SHIFT, _MAX_RATIO = 3, 8  # of the mean, in the old deviations; of the typical change


def with_schema_of(source: Schema, data: Sequences) -> Sequences:
    """Those of its rules hold that the data keeps. Ranges, blanks and times are the data's own."""
    assert data.whole is not None
    values, own = data.values.numpy()[Rows(data.whole).index], data.spec.schema
    schema = kept_by(source, values, np.isnan(values), Rows(data.whole.packed()))
    columns = [
        dataclasses.replace(
            old,
            **{name: getattr(new, name) for name in _STATISTICS},
            blanks=old.blanks or new.blanks,
            blank_chances=new.blank_chances or old.blank_chances,
        )
        for old, new in zip(schema.columns, own.columns, strict=True)
    ]
    schema = dataclasses.replace(own, columns=columns, rules=schema.rules)
    spec = dataclasses.replace(data.spec, schema=schema)
    return dataclasses.replace(
        data, spec=spec, held_out=data.held_out and dataclasses.replace(data.held_out, spec=spec)
    )


def moved_codec(old: Codec, new: Codec) -> Codec:
    """The old one, on which the weights depend, with the new one's limits. A number that has moved
    far gets the new units too, so that the networks see it where they are used to."""
    if old.levels or new.levels or old.column.period:
        return old
    own = dataclasses.replace(new.column, masses=old.column.masses)
    moved = np.diff(
        old.encoded([new.column.mean, new.column.mean + new.column.deviation]), prepend=0
    )
    is_near = abs(moved[0]) <= _MAX_SHIFT and 1 / _MAX_RATIO <= moved[1] <= _MAX_RATIO
    limits = (
        [float(x) for x in new.decode(torch.tensor(new.limits, dtype=torch.float64))]
        if new.limits
        else []
    )
    codec = dataclasses.replace(old, column=own, lattice=[], borders=[])
    codec = (
        codec
        if is_near
        else dataclasses.replace(codec, **{name: getattr(new, name) for name in _UNITS})
    )
    keeps_lattice = is_near and new.lattice and old.lattice
    codec = (
        dataclasses.replace(codec, lattice=old.lattice, borders=old.borders)
        if keeps_lattice
        else codec
    )
    return dataclasses.replace(codec, limits=codec.encoded(limits).tolist())
