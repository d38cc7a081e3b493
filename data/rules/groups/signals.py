"""Signals that were each standardised or scaled to a range, or were padded to one length."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqwgan._padding import length_mask
from seqwgan.data.rules.group import Draft, RuleGroup
from seqwgan.data.rules.groups.bounds import rounded, slacks_of
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Indices, Mask, Rows

_RUN = 5  # rows of padding, which no signal has within it
_MIN_PADDED, _MIN_STEPS = 0.2, 8  # a share of the signals; in each
_MIN_SIGNALS = 6
_TOLERANCE, _MIN_SHARE = 1e-4, 0.9
_FAR = 1e30


class Signals(RuleGroup):
    """The value of `padded` is the padding, and that of `standardised` what its divisor lacks of
    the length. Factors are a mean and a deviation, or the ends of a range."""

    texts = {
        "padded": "signals are padded with {value} at the end",
        "standardised": "in each signal, {a} has {details}",
        "scaled": "in each signal, {a} goes from {details}",
    }
    search_rank, projection_rank = 200, 200

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        rows, columns = search.rows, search.columns
        moving = [f for f in search.numbers if not (columns[f].static or columns[f].blanks)]
        is_set = len(rows.starts) >= _MIN_SIGNALS and np.bincount(rows.span).min() >= _MIN_STEPS
        if not (search.is_whole and is_set and moving):
            return
        found = cls(search.schema)
        if len(moving) == len(search.usable) and (rule := found._padding(moving, search)):
            found = cls(search.with_rules(rule))
            yield rule
        is_inner = found._is_inner([search.cells(f) for f in moving], rows)
        taken = {f for rule in search.schema.rules for f in rule.columns}
        for f in (f for f in moving if f not in taken and not columns[f].discrete):
            cells = search.cells(f)
            for rule in (Rule("scaled", [f]), *(Rule("standardised", [f], k) for k in (0, 1))):
                figures = _figures(rule, cells, is_inner, rows)
                usual = np.nanmedian(figures, 1).round(3 - int(np.log10(cells.std() or 1))) + 0.0
                rule = dataclasses.replace(rule, factors=usual.tolist())
                if rule.kind == "scaled" and columns[f].decimals == 0 and np.ptp(usual) < 100:
                    continue  # any long run of small counts reaches both ends
                is_met = found._is_met(rule, figures).mean() > _MIN_SHARE
                if is_met and not found._misses(rule, cells, is_inner, rows).any():
                    # A bound at which values rest is reached without any scaling.
                    if (np.isin(cells, usual) & is_inner).sum() <= 4 * len(rows.starts):
                        yield rule
                    break

    def _padding(self, moving: list[int], search: Search) -> Rule | None:
        rows, cells = search.rows, [search.cells(f) for f in moving]
        rule = Rule("padded", moving, float(np.median(np.roll(cells[0], 1)[rows.starts])))
        rule = min((rule, Rule("padded", moving)), key=lambda r: _is_inner(r, cells, rows).sum())
        is_inner = _is_inner(rule, cells, rows)
        is_padded = np.bincount(rows.span, ~is_inner) >= _RUN
        is_common = is_padded.mean() > _MIN_PADDED and np.bincount(rows.span, is_inner).min() > 1
        return rule if is_common and not self.broken(rule, cells, rows).any() else None

    @functools.cached_property
    def padding(self) -> Rule | None:
        return next((rule for rule in self.rules if rule.kind == "padded"), None)

    def _is_inner(self, cells: list[Floats], rows: Rows) -> Mask:
        return _is_inner(self.padding, cells, rows) if self.padding else rows.step >= 0

    def inner_lengths(self, values: Floats, rows: Rows) -> Indices:
        """Of the rows' spans, without their padding."""
        cells = list(values.T[self.padding.columns]) if self.padding else []
        return np.bincount(rows.span, self._is_inner(cells, rows)).astype(np.intp).clip(1)

    @property
    def rules_for_gaps(self) -> list[Rule]:
        """A signal's own mean and range are unknown while it has gaps."""
        return []

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        if rule.kind != "padded":
            return self._misses(rule, cells[0], self._is_inner(cells, rows), rows)[rows.span]
        is_pad = np.all([each == rule.value for each in cells], 0)
        follows_run = np.all([np.roll(is_pad, k + 1) for k in range(_RUN)], 0)
        return follows_run & (rows.step >= _RUN) & ~is_pad

    def _misses(self, rule: Rule, cells: Floats, is_inner: Mask, rows: Rows) -> Mask:
        """For each signal. One that ends at the end of its range seems to be padded there."""
        inner, whole = (_figures(rule, cells, at, rows) for at in (is_inner, rows.step >= 0))
        return ~(self._is_met(rule, inner) | self._is_met(rule, whole))

    def _is_met(self, rule: Rule, figures: Floats) -> Mask:
        size = rule.factors[1] - rule.factors[0] * (rule.kind == "scaled")
        slack = _TOLERANCE * size + slacks_of(self.columns[rule.columns[0]])[0]
        is_near = np.abs(figures.T - rule.factors) <= slack
        return is_near[:, 0] & is_near[:, 1] & (size > 20 * slack)

    def normalised(self, x: Tensor, lengths: Tensor, *, in_deviations: bool = False) -> Tensor:
        """(B, F, T), in the data's units or in each column's deviations from its mean."""
        live = length_mask(lengths, x.shape[2])[:, None]
        for kind in ("standardised", "scaled"):
            own = [rule for rule in self.rules if rule.kind == kind]
            if not own:
                continue
            table = np.zeros((4, x.shape[1], 1))
            for rule in own:
                column, (offset, size) = self.columns[f := rule.columns[0]], rule.factors
                center, unit = (column.mean, column.deviation) if in_deviations else (0, 1)
                size -= offset * (kind == "scaled")
                table[:, f, 0] = 1, (offset - center) / unit, size / unit, rule.value
            is_ruled, offsets, sizes, lacks = torch.from_numpy(table).to(x)
            if kind == "scaled":
                moves = x - torch.where(live, x, _FAR).amin(2, keepdim=True)
                spread = torch.where(live, moves, 0).amax(2, keepdim=True)
            else:
                count = lengths[:, None, None].to(x.dtype)
                moves = x - torch.where(live, x, 0).sum(2, keepdim=True) / count
                squares = torch.where(live, moves * moves, 0).sum(2, keepdim=True)
                spread = (squares / (count - lacks).clamp(min=1) + 1e-30).sqrt()
            x = torch.where((is_ruled > 0) & live, offsets + sizes * moves / (spread + 1e-30), x)
        return x

    def project(self, draft: Draft) -> None:
        """What follows a history is only a part of a signal."""
        if not self.rules or draft.history is not None:
            return
        x = torch.stack(draft.parts, 1)
        lengths = (~x[:, self.rules[0].columns[0]].isnan()).long().sum(1)
        if padding := self.padding:
            values = torch.where(x.isnan() | (x == padding.value), 0, 1)[:, padding.columns].sum(1)
            counts = torch.nn.functional.pad((values > 0).long(), (1, _RUN)).cumsum(1)
            begins = counts[:, _RUN:-1] == counts[:, : -_RUN - 1]
            is_inner = begins.long().cumsum(1) == 0
            lengths = is_inner.long().sum(1)
            for f in padding.columns:
                draft.parts[f] = torch.where(is_inner, draft.parts[f], padding.value)
        x = self.normalised(torch.stack(draft.parts, 1), lengths)
        for f in (rule.columns[0] for rule in self.rules if rule.kind != "padded"):
            draft.parts[f] = rounded(self.columns[f], x[:, f]) + 0.0

    def key(self, rule: Rule) -> str:
        return rule.kind if rule.kind == "padded" else super().key(rule)

    def details(self, rule: Rule) -> str:
        text = "{:g} to {:g}" if rule.kind == "scaled" else "a mean of {:g} and a deviation of {:g}"
        return text.format(*rule.factors) if rule.factors else ""


def _is_inner(padding: Rule, cells: list[Floats], rows: Rows) -> Mask:
    is_value = np.any([each != padding.value for each in cells], 0)
    return rows.step < np.maximum.reduceat((rows.step + 1) * is_value, rows.starts)[rows.span]


def _figures(rule: Rule, cells: Floats, chosen: Mask, rows: Rows) -> Floats:
    """(2, signals), as the rule's factors."""
    x = np.where(chosen, cells, np.nan)
    if rule.kind == "scaled":
        return np.stack([end.reduceat(x, rows.starts) for end in (np.fmin, np.fmax)])
    counts = np.bincount(rows.span, chosen).clip(1)
    means = np.bincount(rows.span, np.nan_to_num(x)) / counts
    squares = np.bincount(rows.span, np.nan_to_num(x - means[rows.span]) ** 2)
    return np.stack((means, np.sqrt(squares / (counts - rule.value).clip(1))))
