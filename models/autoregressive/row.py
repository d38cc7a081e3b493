"""The distribution of one row, column by column: the categories first, and then the numbers.

Tensors are (columns, ..., rows).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan.data.schema import Codec, drawing_order
from seqwgan.models.autoregressive.effects import Effects
from seqwgan.models.autoregressive.grid import constant
from seqwgan.models.autoregressive.masked import MaskedNetworks, affine, uniform
from seqwgan.models.autoregressive.masks import Masks
from seqwgan.models.autoregressive.mixture import IMPOSSIBLE, Mixture, pick
from seqwgan.models.autoregressive.numbers import FEATURES, Numbers
from seqwgan.models.autoregressive.regression import Expectation, Row

_ALL = slice(None)
_MAX_PADDED = 257  # levels, with the blank. A category with more has an output layer of its own.


class Prediction(NamedTuple):
    """Each column's distribution, given the columns before it."""

    logits: Tensor | None  # (categories, levels, N)
    mixture: Mixture | None
    wide: dict[int, Tensor]  # (1, levels, N) for each category that has too many to pad others to


class _Wide(nn.Module):
    """The output layer of a category with many levels."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.to_levels = nn.Parameter(torch.zeros(1, size + 1, hidden))
        self.level_bias = nn.Parameter(torch.zeros(1, size + 1, 1))

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.baddbmm(self.level_bias, self.to_levels, hidden)


class RowModel(nn.Module):
    """The first row of a sequence or, with `follows`, a row given the one before it.

    In the methods, `context` is (D, N), and its first `given` values are the conditions, which end
    in the `drivers`. `last` is the row before, and `before` is its features.
    """

    def __init__(
        self,
        codecs: Sequence[Codec],
        given: int,
        context: int,
        hidden: int,
        classes: int,
        drivers: int,
        masks: Masks,
        *,
        follows: bool,
    ) -> None:
        super().__init__()
        self.masks, self.given_size = masks, given
        self._given, self._drivers = slice(given), slice(given - drivers, given)
        self.categories = [codecs[f] for f in drawing_order(codecs) if codecs[f].levels]
        self.numbers = Numbers(codecs, hidden, given, classes, drivers, follows=follows)
        self.sizes = sizes = [codec.levels + codec.column.blanks for codec in self.categories]
        padded = [size if size <= _MAX_PADDED else 1 for size in sizes]
        count, most = len(self.numbers.codecs), max([1, *padded])
        self.width = sum(sizes) + FEATURES * count
        self.networks = MaskedNetworks(context, sizes + [FEATURES] * count, hidden, len(sizes))
        # A number's own features in the row before go straight to its network.
        self.own = nn.Parameter(uniform(count, hidden, FEATURES) / 4) if follows else None
        # One more output than levels says how likely a category is to stay as it was.
        self.to_levels = nn.Parameter(torch.zeros(len(sizes), most + 1, hidden))
        self.level_bias = nn.Parameter(torch.zeros(len(sizes), most + 1, 1))
        self.shortcut = nn.Parameter(torch.zeros(len(sizes), most + 1, given))
        self.levels = constant(torch.arange(max([1, *sizes]))[:, None])
        self.counts = constant(torch.tensor(padded, dtype=torch.long).view(-1, 1, 1))
        self.excluded = constant(IMPOSSIBLE * (self.levels[:most] >= self.counts))
        drawn = [not (follows and f.column.static) for f in self.categories + self.numbers.codecs]
        self.is_drawn = constant(torch.tensor(drawn)[:, None])
        # Between numbers alone, a later row's effects would only repeat its regression.
        has_effects = bool(sizes) or not follows
        self.effects = (
            Effects(sizes, padded, count, None if follows else given) if has_effects else None
        )
        self.wide = nn.ModuleDict(
            {str(k): _Wide(size, hidden) for k, size in enumerate(sizes) if size > _MAX_PADDED}
        )

    def matrices(self) -> list[Tensor]:
        groups, wide = self.networks.groups, self.wide.values()
        layers = [group.get_parameter(name) for group in groups for name in ("first", "second")]
        layers += [layer.get_parameter("to_levels") for layer in (self, *wide)]
        return [*layers, self.numbers.weight, *([] if self.own is None else [self.own])]

    def features(self, row: Row, last: Row | None, expected: Expectation | None = None) -> Tensor:
        """(width, N): how the networks read a row."""
        if expected is None:
            expected = self.numbers.expected(row, last, _ALL)
        blank = row.blank.to(row.values.dtype)
        numbers = self.numbers.features(row.values, blank, expected, last, _ALL)
        one_hots = [self._one_hot(codes, column) for column, codes in enumerate(row.codes)]
        return torch.cat((*one_hots, numbers.flatten(0, 1)))

    def predict(
        self, context: Tensor, row: Row, features: Tensor, last: Row | None, before: Tensor | None
    ) -> Prediction:
        count, logits, mixture, wide = len(self.categories), None, None, {}
        if count:
            hidden = self.networks(context, features, None, range(count))
            logits = self._logits(hidden, context, features, last, before, _ALL)
            for k in map(int, self.wide):
                wide[k] = self._logits_of(k, hidden[k : k + 1], context, features, last, before)
        if self.numbers.codecs:
            columns = range(count, len(self.is_drawn))
            own, added = self._own(before)
            hidden = self.networks(context, features, added, columns)
            expected = self.numbers.expected(row, last, _ALL)
            given = context[self._given]
            mixture = self.numbers.mixture(hidden, given, own, expected, row, last, _ALL)
            mixture = self._affected(
                mixture, features, given if before is None else before, expected, _ALL
            )
        return Prediction(logits, mixture, wide)

    def log_prob(self, row: Row, predicted: Prediction) -> Tensor:
        """(columns, N), and 0 for a static column after the first row."""
        parts = []
        if predicted.logits is not None:
            codes = row.codes.minimum(self.counts - 1)
            parts += predicted.logits.log_softmax(1).gather(1, codes)[:, 0].split(1)
        for k, logits in predicted.wide.items():
            codes = row.codes[k : k + 1].clamp(max=self.sizes[k] - 1)  # a held-out blank may be new
            parts[k] = logits.log_softmax(1).gather(1, codes)[:, 0]
        if predicted.mixture is not None:
            parts.append(self.numbers.log_prob(predicted.mixture, row))
        return torch.cat(parts) * self.is_drawn

    def draw(
        self,
        context: Tensor,
        noise: Tensor,
        label: Tensor,
        last: Row | None,
        before: Tensor | None,
        forced: Tensor | None = None,
        steps: Mapping[int, Tensor] | None = None,
        *,
        is_new: bool = True,
    ) -> tuple[Row, Tensor]:
        """A row and its features, from standard logistic noise (columns, 2, N).

        `forced` has a value for each column in the order of drawing, or NaN for one that is to be
        drawn. `steps` are from `Masks.of_steps`. A sequence `is_new` unless it has a history.
        """
        empty, (own, added) = context[:0, None], self._own(before)
        is_first = torch.full_like(label, int(last is None)).bool()
        row = Row(
            empty.long(),
            empty,
            empty.bool(),
            empty,
            label,
            is_first,
            context[self._drivers, None],
        )
        features = context[:0]
        is_forced = [False] * len(self.is_drawn) if forced is None else (~forced.isnan()).tolist()
        for column, codec in enumerate(self.categories):
            which = slice(column, column + 1)
            if forced is not None and is_forced[column]:
                codes = forced[column].long().expand_as(label)
            elif last is not None and codec.column.static:
                codes = last.codes[which]
            else:
                hidden = self.networks(context, features, None, range(column, column + 1))
                logits = self._logits_of(column, hidden, context, features, last, before)
                logits = self.masks.on_levels(logits, column, row, last)
                logits = logits + steps[column] if steps and column in steps else logits
                codes = pick(logits, noise[which, :1])
            row = row._replace(codes=torch.cat((row.codes, codes)))
            features = torch.cat((features, self._one_hot(codes[0], column)))
        for column, codec in enumerate(self.numbers.codecs):
            which, place = slice(column, column + 1), len(self.categories) + column
            expected = self.numbers.expected(row, last, which)
            if forced is not None and is_forced[place]:
                x, blank = forced[place].expand_as(label), torch.zeros_like(is_first)
                if codec.column.period and last is not None:
                    x = self.numbers.grid.nearest(x.expand_as(last.values), last.values)[which]
            elif last is not None and codec.column.static:
                x, blank = last.values[which], last.blank[which]
            else:
                extra = None if added is None else added[which]
                hidden = self.networks(context, features, extra, range(place, place + 1))
                given = context[self._given]
                mixture = self.numbers.mixture(hidden, given, own, expected, row, last, which)
                mixture = self._affected(
                    mixture, features, given if before is None else before, expected, which
                )
                mixture = mixture._replace(logits=self.masks.on_blank(mixture.logits, place, row))
                if last is not None:
                    terms = torch.cat((row.drivers[:, 0], torch.ones_like(context[:1])))
                    drift = self.numbers.drifts[which] @ terms
                    means = mixture.means + mixture.log_scales.exp() * drift
                    mixture = mixture._replace(means=means)
                x, blank = self.numbers.draw(
                    mixture, expected, noise[place, None], last, column, is_new=is_new
                )
            row = row._replace(
                values=torch.cat((row.values, x)), blank=torch.cat((row.blank, blank))
            )
            found = self.numbers.features(x, blank.to(x.dtype), expected, last, which)
            features = torch.cat((features, found[0]))
        change = torch.zeros_like(row.values) if last is None else row.values - last.values
        return row._replace(
            values=self.numbers.grid.nearest(row.values, 0.0), change=change
        ), features

    def _one_hot(self, codes: Tensor, column: int) -> Tensor:
        return (codes == self.levels[: self.sizes[column]]).to(self.to_levels.dtype)

    def _logits(
        self,
        hidden: Tensor,
        context: Tensor,
        features: Tensor,
        last: Row | None,
        before: Tensor | None,
        which: slice,
    ) -> Tensor:
        given = self.shortcut[which], context[self._given]
        out = affine(self.level_bias[which], self.to_levels[which], hidden, *given)
        logits = out[:, :-1] + self.excluded[which]
        if self.effects is not None:
            logits = self.effects.on_levels(
                logits, features, given[1] if before is None else before, which
            )
        return logits if last is None else self._staying(logits, out[:, -1:], last.codes[which])

    def _logits_of(
        self,
        column: int,
        hidden: Tensor,
        context: Tensor,
        features: Tensor,
        last: Row | None,
        before: Tensor | None,
    ) -> Tensor:
        """(1, levels, N), of one category."""
        which = slice(column, column + 1)
        if str(column) not in self.wide:
            logits = self._logits(hidden, context, features, last, before, which)
            return logits[:, : self.sizes[column]]
        logits, stay = self.wide[str(column)](hidden).tensor_split([self.sizes[column]], 1)
        return logits if last is None else self._staying(logits, stay, last.codes[which])

    def _staying(self, logits: Tensor, stay: Tensor, before: Tensor) -> Tensor:
        return logits + (self.levels[: logits.shape[1]] == before) * (2 + 3 * stay)

    def _affected(
        self,
        mixture: Mixture,
        features: Tensor,
        before: Tensor,
        expected: Expectation,
        which: slice,
    ) -> Mixture:
        if self.effects is None:
            return mixture
        mixture = self.effects.on_numbers(mixture, features, before, expected.residual, which)
        if self.own is not None:
            return mixture
        least = self.numbers.least_scales()[which].log()  # a first row's effects may narrow it
        return mixture._replace(log_scales=mixture.log_scales.maximum(least))

    def _own(self, before: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        """Each number's features in the row before, and what they add to its network."""
        if self.own is None or before is None or not self.numbers.codecs:
            return None, None
        own = before[sum(self.sizes) :].unflatten(0, (-1, FEATURES))
        return own, self.own @ own
