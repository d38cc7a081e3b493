"""Takes the levels that the data's rules forbid out of a draw, so that the rest keep their odds.

The last projection would also keep the rules, but by moving values that later rows have followed.
"""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan.data.rules import Events, Flags, groups_of
from seqwgan.data.schema import Codec, Rule, Schema, drawing_order
from seqwgan.data.spans import Mask
from seqwgan.models.autoregressive.grid import constant
from seqwgan.models.autoregressive.mixture import IMPOSSIBLE
from seqwgan.models.autoregressive.regression import Row

PROCESS_WEIGHT = 4  # where a process and other rules leave no level, the process wins

# Empty without a process. Else (B,) each: the rows after the next one, and each process's state.
Progress = tuple[Tensor, ...]


class _Pairs(nn.Module):
    """What one column's code adds to the logits of another. Both are places in a row's order."""

    def __init__(self, source: int, target: int, allowed: Mask) -> None:
        super().__init__()
        self.source, self.target = source, target
        self.penalties = constant(IMPOSSIBLE * torch.from_numpy(~allowed).float())


class Masks(nn.Module):
    def __init__(self, codecs: Sequence[Codec], schema: Schema | None = None) -> None:
        super().__init__()
        order, schema = drawing_order(codecs), schema or Schema([codec.column for codec in codecs])
        # The networks may not see a column by its levels, as with a count after a known number.
        alike = [
            c.levels == len(k.level_values) for c, k in zip(codecs, schema.columns, strict=True)
        ]
        rules = [rule for rule in schema.rules if all(alike[f] for f in rule.columns)]
        for f in Events(dataclasses.replace(schema, rules=rules)).with_moves:
            rules += [Rule(kind, [f], table=table) for kind, table in codecs[f].rare_steps.items()]
        for f, codec in enumerate(codecs):
            rules += [Rule("never", [int(a), f], table=t) for a, t in codec.rare_pairs.items()]
        schema = dataclasses.replace(schema, rules=rules)
        self._places = places = {position: place for place, position in enumerate(order)}
        self._is_static = [codecs[position].column.static for position in order]
        self.processes, self._pairs = Events(schema).processes, list[_Pairs]()
        flags = (sorted(places[f] for f in rule.columns) for rule in Flags(schema).rules)
        self.last_flags = {last: others for *others, last in flags}
        for a, b, allowed in (mask for group in groups_of(schema) for mask in group.masks()):
            sizes = [c.levels + c.column.blanks if c.levels else 2 for c in (codecs[a], codecs[b])]
            cut = allowed[: sizes[0], : sizes[1]]
            self._pairs.append(_Pairs(places[a], places[b], cut))
            if codecs[b].levels:
                self._pairs.append(_Pairs(places[b], places[a], cut.T))
        self.parts = nn.ModuleList([*self.processes, *self._pairs])

    def pairs_for(self, place: int) -> list[_Pairs]:
        """Those from an earlier column, or from a static one, which the row before has."""
        own = (pairs for pairs in self._pairs if pairs.target == place)
        return [pairs for pairs in own if pairs.source < place or self._is_static[pairs.source]]

    def on_levels(self, logits: Tensor, place: int, row: Row, last: Row | None) -> Tensor:
        """(1, options, N), given the `row` so far. A number's options are a value and a blank."""
        for pairs in self.pairs_for(place):
            if (known := row if pairs.source < place else last) is not None:
                logits = logits + pairs.penalties[known.codes[pairs.source, 0]].T
        if others := self.last_flags.get(place):
            is_unset = sum(row.codes[other, 0] for other in others) == 0
            logits = torch.cat((logits[:, :1] + IMPOSSIBLE * is_unset, logits[:, 1:]), 1)
        return logits

    def on_blank(self, logits: Tensor, place: int, row: Row) -> Tensor:
        """A mixture's logits, whose last one is for a blank."""
        if not self.pairs_for(place):
            return logits
        both = self.on_levels(torch.zeros_like(logits[:, :2]), place, row, None)
        return torch.cat((logits[:, :-1] + both[:, :1], logits[:, -1:] + both[:, 1:]), 1)

    def begin(self, lengths: Tensor, past: Tensor | None = None) -> Progress:
        """Before the first of `lengths` rows, which may follow the rows (B, T, F)."""
        states = [
            each.begin(lengths, None if past is None else past[..., each.position])
            for each in self.processes
        ]
        return (lengths - 1, *states) if states else ()

    def of_steps(self, progress: Progress, *, must_end: bool) -> dict[int, Tensor]:
        """For each process's place, (levels, N) to add to its logits."""
        found = {}
        for process, state in zip(self.processes, progress[1:], strict=True):
            worth = process.worth(state, progress[0], must_end=must_end).T
            is_worse = (worth < worth.amax(0, keepdim=True)).float()
            found[self._places[process.position]] = PROCESS_WEIGHT * IMPOSSIBLE * is_worse
        return found

    def after(self, progress: Progress, row: Row) -> Progress:
        states = [
            process.after(state, row.codes[self._places[process.position], 0])
            for process, state in zip(self.processes, progress[1:], strict=True)
        ]
        return (progress[0] - 1, *states) if states else ()
