"""The numeric columns of a row: how the networks read them, and the mixtures that they predict.

Tensors are (columns, ..., rows). `which` selects columns, and `last` is the row before, if any.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan.data.schema import Codec, drawing_order
from seqwgan.models.autoregressive.grid import FAR, Grid, constant
from seqwgan.models.autoregressive.masked import affine, uniform
from seqwgan.models.autoregressive.mixture import IMPOSSIBLE, Mixture
from seqwgan.models.autoregressive.regression import Expectation, Regression, Row

FEATURES = 6  # of each number
_MARGIN = 0.01  # half the cell of a continuous value, as a share of the regression's error
# The least scale of a component, in those errors, times the root of the number of observations.
_BANDWIDTH, _MAX_BANDWIDTH = 3.0, 0.25

# Where each component is centred: on the regression, the last value, the last value plus its last
# change, or the column's mean. So the network only has to learn corrections.
_FIRST_CENTERS = ["regression"] * 8 + ["mean"] * 8
_NEXT_CENTERS = ["regression"] * 4 + ["last", "last", "trend", "mean"]


class Numbers(nn.Module):
    def __init__(
        self,
        codecs: Sequence[Codec],
        hidden: int,
        given: int,
        classes: int,
        drivers: int,
        *,
        follows: bool,
    ) -> None:
        super().__init__()
        columns = [column for column in drawing_order(codecs) if not codecs[column].levels]
        self.codecs = [codecs[column] for column in columns]
        self._place = {column: place for place, column in enumerate(columns)}
        self.grid = Grid(self.codecs)
        self.regression = Regression(len(columns), classes, drivers, follows=follows)

        # A second row has no last change to go by, so it gets a regression of its own.
        self.second = Regression(len(columns), classes, drivers, follows=True) if follows else None

        # What draws add to a number, in its component's scale, by driver and overall: seasons.py.
        self.drifts = nn.Buffer(torch.zeros(len(columns), drivers + 1), persistent=follows)
        # Their lift of the components' logits, and the overshoot that a bound reflects: shares.py.
        self.corrections = nn.Buffer(torch.zeros(len(columns), 2), persistent=follows)
        self.bandwidth = nn.Buffer(torch.zeros(()))

        centers = _NEXT_CENTERS if follows else _FIRST_CENTERS
        self.on_regression, self.on_last, self.on_trend, self.on_mean = (
            constant(torch.tensor([[float(center == kind)] for center in centers]))
            for kind in ("regression", "last", "trend", "mean")
        )
        # After the components come "unchanged", the column's own point masses, "the same change
        # again" if any column has ramps, and a blank.
        count, first_mass = len(centers), len(centers) + follows
        self.has_ramps = follows and any(codec.has_ramps for codec in self.codecs)
        self._sizes = [first_mass + self.grid.masses.shape[1] + self.has_ramps + 1, count, count]
        self.excluded = constant(torch.zeros(len(columns), self._sizes[0], 1))
        for excluded, codec in zip(self.excluded, self.codecs, strict=True):
            excluded[first_mass + len(codec.masses) : -1] = IMPOSSIBLE
            if follows and not codec.repeats:
                excluded[count] = IMPOSSIBLE
            if follows and codec.has_ramps:
                excluded[-2] = 0
            excluded[-1] = 0 if codec.column.blanks else IMPOSSIBLE

        weight = uniform(len(columns), sum(self._sizes), hidden) * 0.1 / math.sqrt(hidden)
        bias = torch.zeros(len(columns), sum(self._sizes), 1)
        shifts = torch.linspace(-1, 1, count).view(2, -1).T.flatten()
        bias[:, -2 * count : -count, 0] = shifts * (0.3 if follows else 1.5)
        bias[:, -count:] = -0.7 if follows else -1.5
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.shortcut = nn.Parameter(torch.zeros(len(columns), sum(self._sizes), given))
        own = torch.zeros(len(columns), sum(self._sizes), FEATURES)
        self.own_shortcut = nn.Parameter(own) if follows else None

    @torch.no_grad()
    def fit(self, row: Row, last: Row | None, observations: int) -> None:
        """Fits the regressions, and starts each point mass at its share of these rows."""
        self.regression.fit(row, last, self.grid, observations)
        matches = [row.values == self.grid.masses[..., None]]
        if last is not None and self.second is not None:
            self.second.fit(row, last._replace(change=0 * last.change), self.grid, observations)
            matches.insert(0, row.values == last.values)
            if self.has_ramps:
                is_near = (row.values - last.values - last.change).abs() <= self.margins()
                matches.append(is_near & (last.change != 0) & (self.excluded[:, -2:-1] == 0))
        points = torch.cat((torch.cat(matches, 1) & ~row.blank, row.blank), 1)
        rest = (~points.any(1, keepdim=True)).sum(2, keepdim=True)
        odds = (points.sum(2, keepdim=True) + 0.1) / (rest + 1)
        options, components, _ = self._sizes
        self.bias[:, components:options] = (components * odds).log()

    def hide_records(self, observations: int) -> None:
        """Keeps every component too wide to pick out a few of so many records."""
        self.bandwidth.fill_(min(_BANDWIDTH / observations**0.5, _MAX_BANDWIDTH))

    def expected(self, row: Row, last: Row | None, which: slice) -> Expectation:
        usual = self.regression.forward(row, last, which)
        if last is None or self.second is None:
            return usual
        pairs = zip(self.second.forward(row, last, which), usual, strict=True)
        return Expectation._make(torch.where(last.is_first, *pair) for pair in pairs)

    def features(
        self, x: Tensor, blank: Tensor, expected: Expectation, last: Row | None, which: slice
    ) -> Tensor:
        """(C, FEATURES, N). Changes are read on a log scale too, which shows calm and turmoil."""
        grid = self.grid
        level = x.clamp(grid.least[which], grid.greatest[which])
        surprise = squashed((x - expected.value) / expected.residual)
        flag = 2 * blank
        if grid.masses.numel():
            is_mass = ((x - grid.masses[which, :, None]).abs() < 1e-5).any(1, keepdim=True)
            flag = flag - (is_mass & (blank == 0)).to(x.dtype)
        if last is None:  # waves let a small network resolve the levels at which a series rested
            rest = (4 * x).sin(), (4 * x).cos(), (9 * x).sin()
        else:
            change = (x - last.values[which]) / grid.step[which]
            bend = change - last.change[which] / grid.step[which]
            rest = squashed(change), _log_size(change), _log_size(bend)
        return torch.cat((level, surprise, *rest, flag), 1)

    def mixture(
        self,
        hidden: Tensor,
        given: Tensor,
        own: Tensor | None,
        expected: Expectation,
        row: Row,
        last: Row | None,
        which: slice,
    ) -> Mixture:
        """`own` holds all numbers' last features. `row` needs only the columns before `which`."""
        out = affine(self.bias[which], self.weight[which], hidden, self.shortcut[which], given)
        if own is not None and self.own_shortcut is not None:
            out = torch.baddbmm(out, self.own_shortcut[which], own[which])
        logits, shifts, log_scales = out.split(self._sizes, 1)
        units, means = self.on_regression * expected.residual, self.on_regression * expected.value
        masses = self.grid.masses[which, :, None].expand(-1, -1, out.shape[-1])
        if last is None:
            units = units + self.on_mean
        else:
            on_last, on_trend, own_units = self.centers(which)
            units = units + own_units
            means = means + on_last * last.values[which] + on_trend * last.change[which]
            ramps = [last.values[which] + last.change[which]] if self.has_ramps else []
            masses = torch.cat((last.values[which], masses, *ramps), 1)
        margin = self.margins()[which]
        widest = expected.reach.amax(1, keepdim=True) / 3
        least = self.least_scales()[which].log()
        log_scales = least + (log_scales + units.log() - least).relu()  # clamp's gradient is slow
        log_scales = log_scales - (log_scales - widest.log()).relu()
        bounds = [self._bounds(row, last, column) for column in range(len(self.codecs))[which]]
        lower, upper = (torch.stack(side) for side in zip(*bounds, strict=True))
        logits = logits + self.excluded[which]
        return Mixture(logits, means + units * shifts, log_scales, masses, lower, upper, margin)

    def centers(self, which: slice) -> tuple[Tensor, Tensor, Tensor]:
        """(C, K, 1): each later component's weights of the last value and change, and its unit."""
        step = self.grid.step[which]
        wide = (8 * step).clamp(max=1)  # a column that moves slowly never jumps to its mean
        units = (self.on_last + self.on_trend / 10) * step + self.on_mean * wide
        on_last = self.on_last + self.on_trend + self.on_mean * (wide < 1)
        return on_last, self.on_trend.expand_as(units), units

    def margins(self) -> Tensor:
        return (_MARGIN * self.regression.errors[:, :1]).clamp(min=2e-6)

    def least_scales(self) -> Tensor:
        return (self.bandwidth * self.regression.errors[:, :1]).maximum(self.margins() / 4)

    def _bounds(self, row: Row, last: Row | None, column: int) -> tuple[Tensor, Tensor]:
        codec, shape = self.codecs[column], (1, row.values.shape[-1])
        lower, upper = self.grid.lower[column].expand(shape), self.grid.upper[column].expand(shape)
        floors = [(row, self._place[other]) for other in codec.at_least]
        ceilings = [(row, self._place[other]) for other in codec.at_most]
        if last is not None and codec.direction:
            (floors if codec.direction > 0 else ceilings).append((last, column))
        for source, other in floors:
            lower = torch.where(source.blank[other], lower, lower.maximum(source.values[other]))
        for source, other in ceilings:
            upper = torch.where(source.blank[other], upper, upper.minimum(source.values[other]))
        return lower, upper

    def log_prob(self, mixture: Mixture, row: Row) -> Tensor:
        return mixture.log_prob(row.values, row.blank, *self.grid.cells(row.values, mixture.margin))

    def draw(
        self,
        mixture: Mixture,
        expected: Expectation,
        noise: Tensor,
        last: Row | None,
        column: int,
        *,
        is_new: bool,
    ) -> tuple[Tensor, Tensor]:
        """One column's values, and whether they are blank, from logistic noise (1, 2, N)."""
        (options, components, _), (lift, overshoot) = self._sizes, self.corrections[column]
        lifted = mixture.logits[:, :components] + lift, mixture.logits[:, components:]
        drawn, chosen = mixture._replace(logits=torch.cat(lifted, 1)).draw(*noise.split(1, 1))
        # A component's tail can go far beyond any real error, so it is reflected back, unless a
        # bound is nearer: what lies beyond that stands for the bound.
        low, high = expected.value - expected.reach[:, :1], expected.value + expected.reach[:, 1:]
        if is_new and (limits := self.codecs[column].limits):
            low, high = low.clamp(*limits), high.clamp(*limits)
        low = torch.where(low <= mixture.lower + mixture.margin, -FAR, low)
        high = torch.where(high >= mixture.upper - mixture.margin, FAR, high)
        x = (2 * drawn.clamp(low, high) - drawn).clamp(low, high)
        before = torch.zeros_like(x) if last is None else last.values[column : column + 1]
        exact = torch.where(chosen == options - 2, x, drawn) if self.has_ramps else drawn
        inside = x.clamp(mixture.lower, mixture.upper)
        x = torch.where((x - inside).abs() < overshoot, 2 * inside - x, x)
        x = torch.where(chosen < components, self.grid.rounded(x, column), exact)
        blank = chosen == options - 1
        return torch.where(blank, before, x.clamp(mixture.lower, mixture.upper)), blank


def squashed(x: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it, like asinh, which is much slower."""
    return 1.5 * x.sign() * (x.abs() + 1).log()


def _log_size(x: Tensor) -> Tensor:
    return 0.6 * (x.abs() + 0.02).log() + 0.5
