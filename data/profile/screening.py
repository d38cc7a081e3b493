"""Leaves out the series that would name an entity by their class, their length or their weight.

It reads no value, and comes before the split.
"""

import numpy as np

from seqwgan.data.profile.policy import Policy, once_for_each_owner
from seqwgan.data.profile.protection import Protection
from seqwgan.data.spans import Spans

_SIMILAR_SHARE, _SIMILAR_ROWS = 0.2, 1  # by which lengths may differ, and still hide each other
_MAX_LOST = 1 / 3  # of the series, or of a class
_MAX_WEIGHT = 2  # the windows of one entity, over as many as several others have


def screened(spans: Spans, classes: list[str], window: int | None, protection: Protection) -> Spans:
    """The series that stay. `classes` is empty unless the labels are learned."""
    if not Policy(spans).has_enough_entities:
        return spans
    spans = _without_rare_labels(spans, protection) if classes else spans
    spans = _with_shared_lengths(spans, window, protection.notes)
    return _with_like_weights(spans, window, protection.notes) if window else spans


def _without_rare_labels(spans: Spans, protection: Protection) -> Spans:
    """If most are rare, the user has asked for a class for each entity, and all stay."""
    is_rare = np.bincount(once_for_each_owner(spans.label, spans)[0]) < Policy(spans).needed
    if is_rare[spans.label].mean() >= 0.5:
        protection.costs.append("cannot hide the labels, most of which name a few entities")
        return spans
    return spans.select(~is_rare[spans.label])


def _with_shared_lengths(spans: Spans, window: int | None, notes: list[str]) -> Spans:
    lengths = np.minimum(spans.length, window or spans.length)
    held = once_for_each_owner(lengths, spans)[0]
    needed, slack = Policy(spans).needed, np.maximum(_SIMILAR_SHARE * lengths, _SIMILAR_ROWS)
    is_usual, is_within_double = (
        held.searchsorted(high, "right") - held.searchsorted(low) >= needed
        for low, high in ((lengths - slack, lengths + slack), (lengths / 2, lengths * 2))
    )
    lost = (np.bincount(spans.label, ~is_usual) / np.bincount(spans.label).clip(1))[spans.label]
    is_usual |= (lost == 1) | ((lost > _MAX_LOST) & is_within_double)  # a class keeps its lengths
    if not 0 < (count := int((~is_usual).sum())) <= _MAX_LOST * len(is_usual):  # or they just vary
        return spans
    notes.append(f"{count:,} series are left out, since their number of rows would identify them.")
    return spans.select(is_usual)


def _with_like_weights(spans: Spans, window: int, notes: list[str]) -> Spans:
    """An entity with far more windows than the rest would be most of what is learned."""
    counts = np.maximum(spans.length - window, 0) + 1
    _, owners = np.unique(spans.owner, return_inverse=True)
    totals = np.bincount(owners, counts).astype(np.intp)
    most = _MAX_WEIGHT * np.sort(totals)[-min(Policy(spans).needed, len(totals))]
    room = most - (counts.cumsum() - counts - (totals.cumsum() - totals)[owners])
    if (totals <= most).all() or not np.isin(spans.label, spans.label[room > 0]).all():
        return spans
    notes.append(
        f"{(totals > most).sum():,} series are far longer than the rest and would dominate "
        "training, so only their first rows are used."
    )
    return spans._replace(length=np.minimum(spans.length, room + window - 1)).select(room > 0)
