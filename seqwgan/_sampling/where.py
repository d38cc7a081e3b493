"""Chooses sequences by their static values, for `where=` and `--where`.

Candidates are generated as usual and the matching ones are kept, so everything else about them,
their lengths included, agrees with those values. This works with any generator.
"""

import dataclasses
import math
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor

from seqwgan._errors import UserError
from seqwgan._padding import zero_padded
from seqwgan._sampling.stream import SampleStream
from seqwgan._sampling.wanted import Range, Wanted
from seqwgan.data.rules import Ages, Lookups, Projection
from seqwgan.data.schema import Column
from seqwgan.data.spec import Batch
from seqwgan.models.synthesizer import STEPS_AT_ONCE

MAX_CANDIDATES = 200  # for each sequence that is asked for
TOLERANCE = 0.1  # a number this many standard deviations from a single value counts as a match
_MISMATCH = 1e3  # the distance of another category


def choose(samples: SampleStream, wanted: Wanted) -> None:
    """Keeps the first candidates that match, or else the closest, with the values set exactly.

    A column that a formula gives is only matched: its terms could not follow it.
    """
    spec, count, given = samples.spec, samples.count, samples.scenario.given
    projection, positions = Projection(spec.schema), list(wanted)
    kept, distances, tried = list[Batch](), list[Tensor](), 0
    computed, matches = projection.computed - Lookups(spec.schema).computed, 0
    slack = torch.tensor([TOLERANCE * spec.columns[f].deviation * (f in computed) for f in wanted])
    for batch in _candidates(samples):
        x, distance = batch.x.clone(), torch.zeros(len(batch.x), dtype=torch.float64)
        for position, ranges in wanted.items():
            values, away = _nearest(spec.columns[position], ranges, x[:, 0, position])
            x[..., position], distance = values[:, None], distance + away
        values, x = x[:, 0, positions], projection(x, batch.lengths, given=given)
        if batch.ticks is not None:
            x = zero_padded(Ages(spec.schema).to_the_day(x, batch.ticks), batch.lengths)
        is_same = torch.isclose(x[:, 0, positions], values, 0, 0, equal_nan=True)
        survives = (is_same | ((x[:, 0, positions] - values).abs() <= slack)).all(1)
        kept.append(batch._replace(x=x))
        distances.append(distance.where(survives, math.inf))
        matches, tried = matches + int((distances[-1] == 0).sum()), tried + len(x)
        is_done = matches >= count or tried >= MAX_CANDIDATES * count
        if is_done or sum(map(len, distances)) > 2 * count:
            best = torch.cat(distances).argsort(stable=True)[:count].sort().values
            kept = [Batch.concatenate(kept).select(best.tolist())]
            distances = [torch.cat(distances)[best]]
        if is_done:
            break
    if distances[0].isinf().any():
        raise UserError(
            "Those values break a rule of the data, or hardly any sequence can have them under "
            "its rules. seqwgan inspect lists those."
        )
    if matches < count:
        warnings.warn(
            f"Only {matches:,} of {tried:,} generated sequences came close to those values. In "
            "the other samples the values were overwritten, so their remaining columns may not "
            "agree with them.",
            stacklevel=4,
        )
    samples.chosen, samples.labels, samples.lengths = kept[0], kept[0].labels, kept[0].lengths


def _candidates(samples: SampleStream) -> Iterator[Batch]:
    size = max(1, min(STEPS_AT_ONCE // samples.steps, 256 + 4 * samples.count))
    while True:
        yield from dataclasses.replace(samples, count=size).batches()


def _nearest(column: Column, ranges: list[Range], cells: Tensor) -> tuple[Tensor, Tensor]:
    """For (B,) cells, the nearest wanted values, and their distances, which are 0 for a match."""
    low, high = cells.new_tensor(ranges).T[..., None]
    values = cells.nan_to_num(column.mean).maximum(low).minimum(high)
    away = (cells - values).abs() / (column.deviation or 1.0)
    if column.is_category or column.discrete:
        away = _MISMATCH * away.sign().where(~away.isnan(), 1)
    away = (away - TOLERANCE * (low == high)).clamp(min=0).nan_to_num(_MISMATCH)
    away, best = away.masked_fill(cells.isnan() & low.isnan(), 0).min(0)
    return values.gather(0, best[None])[0], away
