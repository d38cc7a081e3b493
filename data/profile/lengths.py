"""The lengths that samples are drawn with. No count of a rare one is kept."""

import numpy as np

from seqwgan.data.profile.policy import Policy, once_for_each_owner
from seqwgan.data.sequences import groups_of
from seqwgan.data.spans import Indices, Spans

_WEIGHT, _MAX_SPREAD = 1000, 64  # of a sequence; the lengths that one pool is spread over


def shared_groups(spans: Spans, policy: Policy, *, labelled: bool) -> tuple[list[list[int]], int]:
    """`DatasetSpec.groups`, and the weight of one sequence in them.

    Neighbouring lengths are pooled until enough entities have them. Each pool's weight is then
    spread evenly over its range.
    """
    exact, groups, labels = groups_of(spans, labelled=labelled), [], spans.label * labelled
    if policy.is_open or not policy.has_enough_entities:
        return exact, 1
    step = max(int(np.gcd.reduce(spans.length - spans.length.min())), 1)
    for label in np.unique(labels).tolist():
        own = spans.select(labels == label)
        pools = _pools(own, policy.needed)
        for k, pool in enumerate(pools):
            is_inside = (pool[0] <= own.length) & (own.length <= pool[-1])
            # A pool reaches halfway to the next, as far as its own lengths are apart.
            reach = np.diff(pool).max(initial=0) // step
            below = (pool[0] - pools[k - 1][-1]) // step // 2 if k else 0
            above = ((pools[k + 1][0] - pool[-1]) // step - 1) // 2 if k + 1 < len(pools) else 0
            low, high = pool[0] - step * min(below, reach), pool[-1] + step * min(above, reach)
            places = np.arange(low, high + 1, step)
            some = np.linspace(0, len(places) - 1, min(len(places), _MAX_SPREAD)).round()
            weights = np.linspace(0, _WEIGHT * is_inside.sum(), len(some) + 1).round()
            parts = zip(places[some.astype(int)], np.diff(weights), strict=True)
            groups += [[label, int(length), int(weight)] for length, weight in parts]
    is_changed = groups != [[label, length, _WEIGHT * count] for label, length, count in exact]
    return (groups, _WEIGHT) if is_changed else (exact, 1)


def _pools(spans: Spans, needed: int) -> list[Indices]:
    """Runs of distinct lengths, ascending. Too few at the end join the run before them."""
    (lengths, owners), firsts, holders = once_for_each_owner(spans.length, spans), [0], set[int]()
    distinct, starts = np.unique(lengths, return_index=True)
    for count, same in enumerate(np.split(owners, starts[1:]), 1):
        holders.update(same[:needed].tolist())
        if len(holders) >= needed:
            firsts.append(count)
            holders.clear()
    return np.split(distinct, firsts[1:-1])
