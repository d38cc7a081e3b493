"""Finds the rules of a process in the steps of one category."""

from collections.abc import Iterator

import numpy as np

from seqwgan.data.schema.relations.evidence import needed_breaks
from seqwgan.data.schema.rules import Rule
from seqwgan.data.spans import Indices, Mask, Rows

MAX_STEPS = 64  # levels of a column that is searched
_MAX_STATES = 1 << 14  # each step that happens at most once doubles them


def event_rules(
    position: int, codes: Indices, count: int, rows: Rows, tried: int, *, is_whole: bool
) -> Iterator[Rule]:
    """`tried` columns are searched. Unless samples are whole series, they have no start or end."""
    is_first = rows.step == 0
    is_last, counts = np.roll(is_first, -1), np.bincount(codes, minlength=count)
    shares, needed = counts / len(codes), needed_breaks(tried * count)
    before, after = codes[~is_last], codes[~is_first]
    moves = np.bincount(before * count + after, minlength=count**2).reshape(count, count)
    if not len(before):
        return
    # A column that seldom changes has had few chances to make any one move.
    rate = (before != after).mean()
    chances = shares * np.minimum(rate / np.maximum(1 - shares, 1e-9), 1)[:, None]
    np.fill_diagonal(chances, shares)
    is_sure = moves.sum(1)[:, None] * chances >= needed_breaks(tried * count**2)
    found: dict[str, Mask] = {
        "moves": (moves == 0) & is_sure,
        "ends": (moves.sum(1) == 0) & (counts * (1 - is_last.mean()) >= needed),
    }
    if is_whole:
        for kind, chosen in (("never_first", is_first), ("never_last", is_last)):
            is_absent = np.bincount(codes[chosen], minlength=count) == 0
            found[kind] = is_absent & (shares * chosen.sum() >= needed)
        is_single = _single(codes, counts, rows, needed)
        found["once"] = is_single & (counts == len(rows.starts))
        found["at_most_once"] = is_single & ~found["once"]
    for kind, chosen in found.items():
        if chosen.any():
            yield Rule(kind, [position], table=np.argwhere(chosen).astype(float).tolist())


def _single(codes: Indices, counts: Indices, rows: Rows, needed: float) -> Mask:
    """The steps that no sequence has twice. If they are too many to track, the commonest."""
    lengths, is_single = np.bincount(rows.span), np.zeros(len(counts), np.bool_)
    for code in np.argsort(-counts, kind="stable"):
        has_room = (len(counts) + 1) << (is_single.sum() + 1) <= _MAX_STATES
        if has_room and counts[code] <= len(lengths):
            holders = rows.span[codes == code]
            repeats = 1 - (1 - counts[code] / len(codes)) ** (lengths[holders] - 1)
            is_single[code] = np.diff(holders).all() and repeats.sum() / 2 >= needed
    return is_single
