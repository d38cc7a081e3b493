"""The rules of a process, whose steps are the levels of one category."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import torch

from seqwgan.data.rules.codes import are_listed, codes_of
from seqwgan.data.rules.group import Draft, RuleGroup, joined, shortened
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.groups.pairs import Pairs
from seqwgan.data.rules.process import Process
from seqwgan.data.rules.search import Search, needed_breaks
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_STEPS = 64  # levels of a column that is searched
_MAX_STATES = 1 << 14  # each step that happens at most once doubles them
_TIED = 0.25


class Events(RuleGroup):
    """A row of the table is a code or, for `moves`, a code and one that never follows it."""

    texts = {
        "moves": "{a} never goes {details}",
        "ends": "nothing follows a row whose {a} is {details}",
        "never_first": "{a} is never {details} in a first row",
        "never_last": "{a} is never {details} in a last row",
        "once": "each sequence has exactly one row whose {a} is {details}",
        "at_most_once": "each sequence has at most one row whose {a} is {details}",
    }
    search_rank, projection_rank = 70, 20
    of_moves = ("moves",)
    ABOUT_LAST_ROWS = ("never_last", "once")  # which a case that is still open breaks
    ABOUT_ENDS = ("ends", "never_first", "never_last", "once")  # a part of a case cannot break them

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        columns, decided = search.columns, Lookups(search.schema).computed
        changing = [f for f in search.usable if not (columns[f].static or columns[f].blanks)]
        tried = [f for f in changing if 1 < len(columns[f].levels) <= MAX_STEPS]
        tried = [f for f in tried if f not in decided]
        codes, later = {f: search.cells(f).astype(np.intp) for f in tried}, search.rows.step > 0
        # A column that is tied to a stricter process, as a unit is to its activity, follows that.
        tried.sort(key=lambda f: -_unseen_share(np.roll(codes[f], 1)[later], codes[f][later]))
        for position in tried if later.any() else ():
            if any(_unseen_share(codes[f], codes[position]) > _TIED for f in search.processes):
                continue
            for kind, chosen in _tables(search, position, len(tried)).items():
                if chosen.any():
                    search.processes.add(position)
                    yield Rule(kind, [position], table=np.argwhere(chosen).astype(float).tolist())

    @functools.cached_property
    def processes(self) -> list[Process]:
        return [self._process(f) for f in dict.fromkeys(rule.columns[0] for rule in self.rules)]

    def _process(self, position: int) -> Process:
        count = len(self.columns[position].levels)
        named = {kind: np.zeros(count, np.bool_) for kind in self.texts}
        named["moves"] = np.zeros((count, count), np.bool_)
        for rule in (rule for rule in self.rules if rule.columns == [position]):
            named[rule.kind][tuple(np.array(rule.table, np.intp).T)] = True
        moves = np.vstack((~named["moves"] & ~named["ends"][:, None], ~named["never_first"]))
        is_single = named["once"] | named["at_most_once"]
        return Process(position, moves, ~named["never_last"], is_single, named["once"])

    @property
    def with_moves(self) -> list[int]:
        """The columns in which some level never follows another."""
        return [rule.columns[0] for rule in self.rules if rule.kind == "moves"]

    def ended_by(self, row: list[float]) -> Rule | None:
        """The rule by which nothing follows this row."""
        ends = (rule for rule in self.rules if rule.kind == "ends")
        return next((rule for rule in ends if [row[rule.columns[0]]] in rule.table), None)

    @property
    def rules_for_gaps(self) -> list[Rule]:
        """A file may hold only a part of a case."""
        return [rule for rule in self.rules if rule.kind in ("moves", "ends")]

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        codes, is_first = codes_of(self.columns[rule.columns[0]], cells[0]), rows.step == 0
        is_last, named = np.roll(is_first, -1), [row[0] for row in rule.table]
        if rule.kind == "moves":
            return ~is_first & are_listed(rule, np.roll(codes, 1), codes)
        if rule.kind.endswith("once"):  # the last row stands for its sequence
            counts = np.array([np.bincount(rows.span, codes == code) for code in named])
            is_wrong = (counts > 1) | ((counts == 0) & (rule.kind == "once"))
            return is_last & is_wrong.any(0)[rows.span]
        places = {"ends": ~is_last, "never_first": is_first, "never_last": is_last}
        return places[rule.kind] & np.isin(codes, named)

    def project(self, draft: Draft) -> None:
        """Where it can, a process takes a step that the static columns allow."""
        pairs, lengths = Pairs(self.schema), draft.lengths
        first = dataclasses.replace(draft, parts=[part[:, 0] for part in draft.parts])
        pairs.project(first)
        for process in self.processes:
            cells, position = draft.parts[process.position], process.position
            allowed = pairs.allowed_levels(position, first.parts)
            preferred = torch.stack(allowed).amin(0) if allowed else None
            if draft.history is None:
                draft.parts[position] = process(cells, lengths, None, preferred)
            else:
                left = None if lengths is None else lengths - 1
                later = process(cells[:, 1:], left, draft.history[..., position], preferred)
                draft.parts[position] = torch.cat((cells[:, :1], later), 1)
            draft.final.add(position)

    def details(self, rule: Rule) -> str:
        table = [[self.level(rule.columns[0], code) for code in row] for row in rule.table]
        firsts = list(dict.fromkeys(row[0] for row in table))
        if rule.kind == "moves":
            targets = {first: [to for before, to in table if before == first] for first in firsts}
            moves = [f"from {first} to {joined(to, 'or')}" for first, to in targets.items()]
            return "; nor ".join(shortened(moves, "from {:,} more levels to some others"))
        if rule.kind.endswith("once") and len(firsts) > 1:
            return f"{firsts[0]}, and likewise for {joined(firsts[1:], 'and')}"
        return joined(firsts, "or")


def _unseen_share(first: Indices, second: Indices) -> float:
    """Of the pairs that independent columns would have, the share that these never do."""
    counts = np.bincount(first * MAX_STEPS + second, minlength=MAX_STEPS**2).reshape(-1, MAX_STEPS)
    expected = np.outer(counts.sum(1), counts.sum(0))
    return float(expected[counts == 0].sum() / max(len(first), 1) ** 2)


def _tables(search: Search, position: int, tried: int) -> dict[str, Mask]:
    """By kind, the codes that a rule would name, for one of so many columns that are `tried`."""
    rows, count = search.rows, len(search.columns[position].levels)
    codes, is_first = search.cells(position).astype(np.intp), rows.step == 0
    is_last, counts = np.roll(is_first, -1), np.bincount(codes, minlength=count)
    shares, needed = counts / len(codes), needed_breaks(tried * count)
    before, after = codes[~is_last], codes[~is_first]
    moves = np.bincount(before * count + after, minlength=count**2).reshape(count, count)
    # A column that seldom changes has had few chances to make any one move.
    rate = (before != after).mean()
    chances = shares * np.minimum(rate / np.maximum(1 - shares, 1e-9), 1)[:, None]
    np.fill_diagonal(chances, shares)
    is_sure = moves.sum(1)[:, None] * chances >= needed_breaks(tried * count**2)
    found: dict[str, Mask] = {
        "moves": (moves == 0) & is_sure,
        "ends": (moves.sum(1) == 0) & (counts * (1 - is_last.mean()) >= needed),
    }
    if search.is_whole:
        for kind, chosen in (("never_first", is_first), ("never_last", is_last)):
            is_absent = np.bincount(codes[chosen], minlength=count) == 0
            found[kind] = is_absent & (shares * chosen.sum() >= needed)
        is_single = _single(codes, counts, rows, needed)
        found["once"] = is_single & (counts == len(rows.starts))
        found["at_most_once"] = is_single & ~found["once"]
    return found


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
