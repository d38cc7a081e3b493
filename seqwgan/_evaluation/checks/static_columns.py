"""Compares the samples' static columns with those of real entities, in training and held out.

A sample may give a person away by their sex, height and salary, whatever its other columns do.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from seqwgan._evaluation.checks import privacy
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.neighbours import Neighbours
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Spans, equal_spans

_MAX_COMPARED = 4000  # entities, and samples
# Samples that match one entity: so many times its share, and so many more by chance.
_MAX_MATCHES, _BY_CHANCE = 3, 8


@dataclass(frozen=True)
class StaticLeaks:
    """A sample matches an entity if it lies much nearer to it than any other entity does."""

    columns: list[str]
    copies: privacy.Copies
    membership: privacy.Membership | None
    matches_in_training: float  # for each entity and 1,000 samples
    matches_held_out: float | None
    most_matches: float  # of any one entity in training, over the samples that there are for each

    @property
    def significant(self) -> bool:
        tests = (test.significant for test in (self.copies, self.membership) if test is not None)
        return any(tests) or self.most_matches > _MAX_MATCHES


def compare_static_columns(data: Reference, samples: SequenceSet) -> StaticLeaks | None:
    """None unless static columns differ between entities, of which there are enough."""
    static = [f for f, column in enumerate(data.schema.columns) if column.static]
    columns = [data.schema.columns[f] for f in static]
    if not (any(c.deviation for c in columns) and data.training.spec.has_enough_entities):
        return None
    known, unseen = data.training, data.training.held_out
    if known.left_out is not None:  # another tool's samples may give those away too
        spans = Spans(*map(np.concatenate, zip(known.spans, known.left_out, strict=True)))
        known = Sequences.of(known.values, spans, known.spec)
    training = _first_rows(known, static)
    if unseen is not None and not data.training.is_split_by_time:
        training = replace(training, held_out=_first_rows(unseen, static, len(training)))
    neighbours = Neighbours(training, Standardiser(columns, training.values))
    samples = samples[:_MAX_COMPARED]
    samples = SequenceSet(samples.x[:, :1, static], None, torch.ones_like(samples.lengths))
    members = SequenceSet.drawn_from(training, _MAX_COMPARED)
    found, usual = neighbours.nearness(samples), neighbours.nearness(members, is_real=True)
    copies = privacy.count_copies(samples, found, members, usual)

    membership, per_thousand = None, 1000 / len(samples)
    in_training = (copies.exact + copies.near - copies.of_held_out) * per_thousand / len(training)
    in_held_out = None
    if training.held_out is not None:
        others = SequenceSet.drawn_from(training.held_out, _MAX_COMPARED)
        membership = privacy.membership(neighbours, samples, members, others, conclusive=True)
        in_held_out = copies.of_held_out * per_thousand / len(training.held_out)
    names = [column.name for column in columns]
    matched = found.match[found.is_copy & found.is_unique & ~found.is_held_out]
    most = max(int(matched.bincount(minlength=1).max()) - _BY_CHANCE, 0)
    most_matches = most / max(len(samples) / len(training), 1)
    return StaticLeaks(names, copies, membership, in_training, in_held_out, most_matches)


def _first_rows(data: Sequences, static: list[int], before: int = 0) -> Sequences:
    """A sequence of one row for each entity. Its rows come after `before` others."""
    _, first = np.unique(data.owners.numpy(), return_index=True)
    values = data.values[data.starts[first]][:, static]
    spans = equal_spans(np.zeros(len(first), np.intp), 1)
    values = torch.cat((values.new_zeros(before, len(static)), values))
    return Sequences.of(values, spans._replace(start=spans.start + before), data.spec)
