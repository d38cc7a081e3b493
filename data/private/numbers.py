"""The distribution of a number whose size, range and precision are all unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqwgan._privacy.allowance import Allowance
from seqwgan.data.private.levels import denoised
from seqwgan.data.spans import Floats, Indices

DECIMALS = [10.0**-k for k in range(7)]
SECONDS = [86_400.0, 3600.0, 60.0, 1.0, 1e-3]
Marginal = dict[str, Any]  # `measure_number` says what it holds
_OCTAVES = 2.0 ** np.arange(-40, 61)
_MAX_MASSES, _MIN_BINS, _MAX_BINS, _MAX_ZOOMS = 100, 6, 48, 4
# In units of the noise: the weight that shows values in any one of many bins, and in a given one.
_FOUND, _PRESENT = 5.0, 2.5


def measure_number(
    values: Floats,
    entity: Indices,
    declared: Sequence[float] | None,
    steps: Sequence[float],
    allowance: Allowance,
) -> Marginal:
    """Intervals with their weights, of which a point mass has no width. The last weight is that of
    a blank. All values are multiples of the `step`, which is one of the `steps`, or else 0.
    Without any `steps`, they are whole."""
    values = values if declared is None else values.clip(declared[0], declared[1])
    given = ~np.isnan(values)
    step = _step(values[given], entity[given], steps, allowance.part(0.06)) if steps else 1.0
    values = on_grid(values, step)
    masses = allowance.part(0.25).common(values[given] + 0.0, entity[given], _MAX_MASSES)
    is_mass = np.isin(values, masses)
    rest = values[given & ~is_mass], entity[given & ~is_mass], step
    if declared is None:
        edges = _octaves(*rest[:2], allowance.part(0.35), is_needed=not len(masses))
    else:
        edges = np.linspace(declared[0], declared[1] + step, 2 * _MIN_BINS)
    for _ in range(_MAX_ZOOMS if len(edges := _snapped(edges, step)) else 0):
        edges, is_resolved = _refined(edges, *rest, allowance.part(0.35))
        if is_resolved:
            break

    count, noise = max(len(edges) - 1, 0), allowance.noise
    bins = np.full(len(values), count + len(masses))
    bins[given] = _bins(edges, values[given]) if count else -1
    bins[is_mass] = count + masses.searchsorted(values[is_mass])
    weights = allowance.histogram(bins, entity, count + len(masses) + 1)
    blank = weights[-1] if weights[-1] > 1.5 * _PRESENT * noise else 0.0
    if len(masses) and weights[:count].sum() < _PRESENT * noise * count**0.5:
        edges, weights = edges[:0], weights[count:]
    lows, highs = np.r_[edges[:-1], masses], np.r_[edges[1:] - step, masses]
    found = marginal_of(lows, highs, np.r_[denoised(weights[:-1]), blank], step)
    return found if declared is None else clipped(found, *declared)


def marginal_of(lows: Floats, highs: Floats, weights: Floats, step: float) -> Marginal:
    parts = {"lows": lows, "highs": highs, "weights": weights}
    return {"step": step} | {key: x.tolist() for key, x in parts.items()}


def clipped(marginal: Marginal, low: float, high: float) -> Marginal:
    return marginal | {key: np.clip(marginal[key], low, high).tolist() for key in ("lows", "highs")}


def on_grid(values: Floats, step: float) -> Floats:
    if not step:
        return values
    return (values / step).round() * step if step >= 1 else values.round(round(-np.log10(step)))


def _step(values: Floats, entity: Indices, steps: Sequence[float], allowance: Allowance) -> float:
    """The finest that a good part of the entities need."""
    needed = np.full(len(values), len(steps))
    for k, step in reversed(list(enumerate(steps))):
        rounded = on_grid(values, step)
        is_single = (rounded.astype(np.float32) == values) & (abs(values) < 1e6 * step)
        needed[(abs(rounded - values) <= 1e-14 * abs(values)) | is_single] = k
    finest = np.full(entity.max(initial=-1) + 1, -1)
    np.maximum.at(finest, entity, needed)
    noise = allowance.noise
    weights = allowance.histogram(finest, np.arange(len(finest)), len(steps) + 1)
    least = min(max(1.5 * _PRESENT * noise, weights.max() / 20), weights.max())
    return [*steps, 0.0][np.flatnonzero(weights >= least)[-1]]


def _octaves(values: Floats, entity: Indices, allowance: Allowance, *, is_needed: bool) -> Floats:
    """The edges of the powers of 2 that hold values. Unless one `is_needed`, none may."""
    edges, noise = np.r_[-_OCTAVES[::-1], 0, _OCTAVES], allowance.noise
    weights = allowance.histogram(_bins(edges, values), entity, len(edges) - 1) / noise
    is_kept = weights >= (min(_FOUND, weights.max()) if is_needed else _FOUND)
    for _ in range(4):  # a tail goes on from there
        is_kept |= np.convolve(is_kept, [1, 1, 1], "same").astype(bool) & (weights > _PRESENT / 2)
    return np.unique(np.r_[edges[:-1][is_kept], edges[1:][is_kept]])


def _refined(
    edges: Floats, values: Floats, entity: Indices, step: float, allowance: Allowance
) -> tuple[Floats, bool]:
    """Bins with more nearly equal weights, and whether the old ones resolved the values well."""
    bins = len(edges) - 1
    places = np.linspace(0, bins, max(_MIN_BINS // bins, 1) * bins + 1)
    edges, noise = _snapped(np.interp(places, np.arange(len(edges)), edges), step), allowance.noise
    weights = allowance.histogram(_bins(edges, values), entity, len(edges) - 1)
    least = min(_PRESENT * noise, weights.max() / 8) if weights.max() > _FOUND * noise else -np.inf
    first, last = np.flatnonzero(weights >= least)[[0, -1]]
    edges, weights = edges[first : last + 2], weights[first : last + 1].clip(min=noise / 4)
    count = np.clip(weights.sum() / (4 * noise), _MIN_BINS, _MAX_BINS)
    pieces = np.ceil(count * weights / weights.sum()).astype(int)
    finer = [np.linspace(a, b, n + 1) for a, b, n in zip(edges, edges[1:], pieces, strict=False)]
    is_coarse = (weights > weights.sum() / 2) & (np.diff(edges) > 1.5 * step)
    return _snapped(np.concatenate(finer), step), not is_coarse.any()


def _snapped(edges: Floats, step: float) -> Floats:
    """So that every bin holds a multiple of the step."""
    snapped = np.unique(on_grid(np.ceil(edges / step - 1e-9) * step, step) if step else edges)
    if len(snapped) == 1:
        return np.r_[snapped, snapped + max(step, abs(snapped[0]) * 1e-9, 1e-12)]
    return snapped


def _bins(edges: Floats, values: Floats) -> Indices:
    """Values beyond the ends count for the outer bins."""
    return edges[1:-1].searchsorted(values, "right")


def draw_numbers(marginal: Marginal, count: int) -> Floats:
    """Sorted and evenly spread, without the blanks. Any interval that has a weight gets a value."""
    lows, highs, weights = (np.array(marginal[key]) for key in ("lows", "highs", "weights"))
    sizes = np.ceil(count * weights[:-1] / weights[:-1].sum()).astype(int)
    which, step = np.repeat(np.arange(len(sizes)), sizes), marginal["step"]
    shares = np.random.default_rng(0).random(len(which))
    values = lows[which] + shares * (highs - lows + step)[which] - step / 2
    return np.sort(on_grid(values, step).clip(lows[which], np.maximum(lows, highs)[which]))
