"""Signs of faults in the numbers of a long series.

A generator learns such a series so closely that any later stretch surprises it. A robust vector
autoregression holds for longer, and finds more faults at the same rate of false alarms.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from seqwgan.data.schema import Column, calendar
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows
from seqwgan.data.standardising import standardised
from seqwgan.models.gaps import FAR, Anchors

_MAX_SIZE, _SPIKE = 100, 8  # in standard deviations; in a cell's own typical errors
_SHIFT_ROWS, _CALM_ROWS = 6, 50  # on each side
_FRESH_RUN, _STALE_RUN = 11, 5


def errors(x: Tensor, factor: Tensor, span: Tensor, step: Tensor) -> Tensor:
    """(R, F, 2): each standardised number's error given the past and the rest of its row, and the
    evidence for a shift of the rows around it. `span` and `step` say where each row is."""
    is_known, width = ~x.isnan(), x.shape[1]
    anchors = Anchors.of(x[None], torch.arange(len(x)) + span * FAR)
    x = anchors.line(x[None].nan_to_num(0))[0].clamp(-_MAX_SIZE, _MAX_SIZE)
    first, slope = _fit(x, factor, step)
    # A lone spike is taken out, or else the rows that follow it would share the blame.
    weight = factor[-width:].square().reshape(-1, width).sum(0)
    size = slope.abs() * weight.rsqrt()

    def peaks(sizes: Tensor) -> Tensor:
        reach = len(factor) // width + _SHIFT_ROWS
        return functional.max_pool1d(sizes.amax(1)[None], 2 * reach + 1, 1, reach).T.clamp(min=1e-9)

    is_spike = (size > _SPIKE) & (size == peaks(size))
    own, slope = _fit(x - is_spike * slope / weight, factor, step)
    own = torch.where(is_spike, first.abs().maximum(own.abs()), own.abs())
    shift = _mean_around(slope, span, _SHIFT_ROWS).abs() * weight.rsqrt()
    # A shift has echoes, as far as the model looks back. Beside it they fade.
    found = torch.stack((own, shift.square() / peaks(shift)), 2)
    # Turbulent stretches are normal too, so an error counts for less in one.
    around = _mean_around(found.sqrt(), span, _CALM_ROWS).square()
    floor = torch.stack((factor[-width:, -width:].norm(dim=0), torch.full((width,), 1 / 8)), 1) / 2
    return found * around.maximum(floor).rsqrt() * is_known[..., None]


def _fit(x: Tensor, factor: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
    """The slopes of the negative log-likelihood in each cell: its own row's, and all rows'."""
    (_, width), own, whole = x.shape, torch.zeros_like(x), torch.zeros_like(x)
    lags = len(factor) // width - 1
    for known in range(1, lags + 1):  # a series may begin at any level, so its first row has none
        rows = (step.clamp(max=lags) == known).nonzero()[:, 0]
        blocks = factor[known * width : (known + 1) * width].split(width, 1)[known::-1]
        surprises = sum(x[rows - lag] @ block.T for lag, block in enumerate(blocks))
        own[rows] = surprises @ blocks[0]
        for lag, block in enumerate(blocks):
            whole.index_add_(0, rows - lag, surprises @ block)
    return own, whole


def _mean_around(x: Tensor, span: Tensor, rows: int) -> Tensor:
    at, totals = torch.arange(len(x)), torch.cat((x[:1] * 0, x)).double().cumsum(0)
    first = torch.searchsorted(span, span).maximum(at - rows)
    end = torch.searchsorted(span, span, right=True).minimum(at + rows + 1)
    return ((totals[end] - totals[first]) / (end - first).view(-1, *[1] * (x.dim() - 1))).float()


def profile_of(data: Sequences) -> Tensor | None:
    """The regression of the numbers' swings on the time of day and the day of the week."""
    timeline, series = data.spec.schema.timeline, data.whole
    if not (series and timeline and timeline.step and "day" in timeline.cycles):
        return None
    part = Sequences.of(data.values, series, data.spec, data.ticks).packed()
    x = standardised(data.spec.columns, part.values).masked_fill(part.values.isnan(), torch.nan)
    times, swings = _swings(part, x, torch.from_numpy(Rows(part.spans).span))
    return torch.linalg.solve(times.T @ times + torch.eye(times.shape[1]), times.T @ swings)


def departures(data: Sequences, x: Tensor, profile: Tensor, span: Tensor) -> Tensor:
    """(R, F): how far the hours around each row are from the profile, given their day's level."""
    times, swings = _swings(data, x, span)
    return (swings - times @ profile).abs() * ~x.isnan()


def _swings(data: Sequences, x: Tensor, span: Tensor) -> tuple[Tensor, Tensor]:
    """Of the calendar and of the numbers: the mean of some hours, less that of the day."""
    timeline = data.spec.schema.timeline
    assert timeline is not None and timeline.step and data.ticks is not None  # noqa: PT018
    daily = replace(timeline, cycles=[k for k in timeline.cycles if k != "year"])
    times = daily.calendar_of(data.ticks)
    line = Anchors.of(x[None], torch.arange(len(x)) + span * FAR).line(x[None].nan_to_num(0))[0]
    line = torch.stack([line.roll(k, 0) for k in (-1, 0, 1)]).median(0).values  # without spikes
    both = torch.cat((torch.from_numpy(times).float(), line), 1)
    day = calendar.SECONDS["day"] / timeline.step
    swings = _mean_around(both, span, int(day / 12)) - _mean_around(both, span, int(day / 2))
    return swings[:, : times.shape[1]], swings[:, times.shape[1] :]


def repeats(x: Tensor, columns: list[Column], step: Tensor) -> Tensor:
    """(R, F): for how many rows a number has stood still, other than at a point mass.

    A long run falls back, so a column that has those in training shows only the start of a new one.
    """
    is_same, at = (x == x.roll(1, 0)) & (step > 0)[:, None], torch.arange(len(x))[:, None]
    for own, cells, column in zip(is_same.T, x.T, columns, strict=True):
        is_free = column.kind == "number" and not column.static
        own &= ~torch.isin(cells, cells.new_tensor(column.masses)) & is_free
    runs = at - (at * ~is_same).cummax(0).values
    return torch.where(runs > _FRESH_RUN, _STALE_RUN, runs).float()
