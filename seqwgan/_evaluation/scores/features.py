"""Summary features of sequences, which the detection classifier reads.

The functions take arrays (N, T, F) in which NaN is a blank, and categories are integer codes.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.schema import Column

Array = NDArray[Any]
Kind = Literal["windows", "entities", "images"]
Features = Iterator[tuple[str, str, Array]]  # a column or "", a statistic, and its values (N,)

NOISE = 0.01  # in standard deviations, so that last digits give nothing away
MAX_DEVIATIONS = 1e6  # larger values are clipped, so that their squares stay finite
MAX_LEVELS, MAX_PARTNERS, MAX_IMAGE_SIDE = 8, 3, 14
_VALUES_AT_ONCE = 1 << 20
_LEVELS = ("mean", "least value", "greatest value", "first value", "last value")
_SIZES = (
    *("standard deviation", "last minus first value", "mean absolute increment"),
    *("least step", "greatest step", "median step"),
)


class Summariser:
    """Turns sequences into features, with the scale and the commonest levels of the real ones."""

    def __init__(self, kind: Kind, real: SequenceSet, columns: Sequence[Column]) -> None:
        self.kind, self._columns = kind, columns
        self._numbers = [k for k, column in enumerate(columns) if not column.is_category]
        rows = self._with_times(real.x.numpy())[real.live().numpy()]
        self._levels = {
            k: commonest(rows[:, k], MAX_LEVELS)
            for k, column in enumerate(columns)
            if column.is_category
        }
        cells = (rows[:, k].astype(np.float64)[None] for k in self._numbers)
        moments = np.array([(mean(each)[0], deviation(each)[0]) for each in cells]).reshape(-1, 2)
        self._center, scale = np.nan_to_num(moments.T)
        self._scale = np.where(scale > 0, scale, 1)

    def __call__(self, sequences: SequenceSet, seed: int) -> tuple[Array, list[tuple[str, str]]]:
        """(N, D), NaN for a feature that is lacking; and each one's column, if any, and name."""
        rng, size = np.random.default_rng(seed), max(1, _VALUES_AT_ONCE // sequences.x[0].numel())
        parts = []
        for start in range(0, len(sequences), size):
            with np.errstate(invalid="ignore", divide="ignore"):
                found = list(self._summarise(sequences[start : start + size], rng))
            parts.append(np.stack([values for _, _, values in found], 1, dtype=np.float32))
        values = np.concatenate(parts)
        return np.where(np.isfinite(values), values, np.nan), [each[:2] for each in found]

    def units_of(self, column: str, statistic: str) -> tuple[float, float]:
        """The centre and the scale that take a feature to the data's units."""
        names = [self._columns[k].name for k in self._numbers] if column else []
        if column not in names or statistic not in (*_LEVELS, *_SIZES):
            return 0.0, 1.0
        k = names.index(column)
        return float(self._center[k]) * (statistic in _LEVELS), float(self._scale[k])

    def _with_times(self, x: Array) -> Array:
        """For an entity, gaps become the time since its first row. That row has no gap."""
        for k in (k for k, column in enumerate(self._columns) if column.kind == "gap"):
            x = x.astype(np.float64)
            x[:, 0, k] = 0 if self.kind == "entities" else np.nan
            if self.kind == "entities":
                x[..., k] = x[..., k].cumsum(1)
        return x

    def _summarise(self, sequences: SequenceSet, rng: np.random.Generator) -> Features:
        x, lengths, live = sequences.x.numpy(), sequences.lengths.numpy(), sequences.live().numpy()
        x = np.where(live[..., None], self._with_times(x), np.nan)
        z = (x[..., self._numbers] - self._center) / self._scale
        z = z.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        if self.kind == "windows":
            z = _with_noise(z, rng)

        yield "", "number of rows", lengths
        blanks = (np.isnan(x) & live[..., None]).sum(1) / lengths[:, None]
        yield from ((c.name, "share of blanks", blanks[:, k]) for k, c in enumerate(self._columns))
        names = [self._columns[k].name for k in self._numbers]
        statistics = _of_windows(z, lengths) if self.kind == "windows" else _of_entities(z)
        for statistic, values in statistics.items():
            yield from ((name, statistic, values[:, k]) for k, name in enumerate(names))
        if self.kind == "windows":
            yield from _increment_correlations(z, names)
        for k, levels in self._levels.items():
            for statistic, values in _of_categories(x[..., k], levels, self._columns[k]).items():
                yield self._columns[k].name, statistic, values


class ImageSummariser(Summariser):
    """The mean of each square in a grid, and the brightness and sharpness of the whole."""

    def __init__(self, real: Array, shape: Sequence[int]) -> None:
        self.kind, self._shape = "images", shape
        # One scale serves all pixels, since those at an edge hardly vary.
        self._center, self._scale = np.array(real.mean()), np.array(real.std() or 1)

    def _summarise(self, sequences: SequenceSet, rng: np.random.Generator) -> Features:
        images = sequences.x.numpy().reshape(len(sequences), *self._shape[:2], -1)
        images = _with_noise((images - self._center) / self._scale, rng)
        side = -(-max(images.shape[1:3]) // MAX_IMAGE_SIDE)
        for top in range(0, images.shape[1], side):
            for left in range(0, images.shape[2], side):
                patch = images[:, top : top + side, left : left + side]
                yield "", f"brightness at row {top}, column {left}", patch.mean((1, 2, 3))
        yield "", "brightness", images.mean((1, 2, 3))
        yield "", "contrast", images.std((1, 2, 3))
        if len(self._shape) > 2:
            colours = (images - images.mean(3, keepdims=True)).T
            for name, own in zip(("red", "green", "blue"), colours, strict=False):
                yield "", f"share of {name}", own.mean((0, 1))
                yield "", f"variation of {name}", own.std((0, 1))
        for axis, name in ((1, "vertical"), (2, "horizontal")):
            changes = np.diff(images, axis=axis).reshape(len(images), -1)
            yield "", f"{name} sharpness", mean(changes**2)


def mean(x: Array) -> Array:
    """Over axis 1, without the blanks. It is NaN where all are blank."""
    present = ~np.isnan(x)
    count = present.sum(1).astype(x.dtype)
    return np.where(present, x, 0).sum(1) / np.where(count > 0, count, np.nan)


def deviation(x: Array) -> Array:
    return np.sqrt(mean(_centred(x) ** 2))


def commonest(codes: Array, count: int) -> Array:
    levels, counts = np.unique(np.rint(codes[~np.isnan(codes)]), return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:count]]


def _of_windows(z: Array, lengths: Array) -> dict[str, Array]:
    increments = np.diff(z, axis=1)
    size, (first, last) = mean(np.abs(increments)), _ends(z)
    return {
        "mean": mean(z),
        "standard deviation": deviation(z),
        "least value": -_greatest(-z),
        "greatest value": _greatest(z),
        "last minus first value": last - first,
        "mean absolute increment": size,
        "greatest rise over the mean increment": _greatest(increments) / size,
        "greatest fall over the mean increment": _greatest(-increments) / size,
        "second difference over the mean increment": mean(np.abs(np.diff(increments, axis=1)))
        / size,
        "autocorrelation at lag 1": _autocorrelation(z, np.ones_like(lengths)),
        "autocorrelation at a quarter of the length": _autocorrelation(z, lengths // 4),
        "autocorrelation of the increments": _autocorrelation(increments, np.ones_like(lengths)),
    }


def _increment_correlations(z: Array, names: list[str]) -> Features:
    """Of each column with the next few, counting on from the first after the last."""
    moves = np.nan_to_num(_centred(np.diff(z, axis=1)))
    moves /= np.sqrt((moves**2).sum(1, keepdims=True))
    for shift in range(1, min(MAX_PARTNERS, len(names) - 1) + 1):
        found = (moves * np.roll(moves, -shift, 2)).sum(1)
        for k, name in enumerate(names):
            partner = names[(k + shift) % len(names)]
            yield name, f"correlation of the increments with {partner}", found[:, k]


def _of_entities(z: Array) -> dict[str, Array]:
    """A step goes from one value to the next that is present."""
    packed = np.take_along_axis(z, np.isnan(z).argsort(1, kind="stable"), 1)
    steps = np.sort(np.diff(packed, axis=1, append=np.nan), 1)
    count = (~np.isnan(steps)).sum(1, keepdims=True)
    middle = [np.take_along_axis(steps, at, 1)[:, 0] for at in ((count - 1) // 2, count // 2)]
    first, last = _ends(z)
    return {
        "first value": first,
        "last value": last,
        "mean": mean(z),
        "standard deviation": deviation(z - first[:, None]),  # exactly 0 for a constant
        "least step": steps[:, 0],
        "greatest step": _greatest(steps),
        "median step": (middle[0] + middle[1]) / 2,
    }


def _of_categories(codes: Array, levels: Array, column: Column) -> dict[str, Array]:
    codes, present = np.rint(codes), ~np.isnan(codes)
    found = {"number of changes": (np.abs(np.diff(codes, axis=1)) > 0).sum(1)}
    for level in levels:
        name = column.levels[int(level)]
        found[f"share of {name!r}"] = (codes == level).sum(1) / present.sum(1)
        found[f"share that start with {name!r}"] = codes[:, 0] == level
    return found


def _with_noise(z: Array, rng: np.random.Generator) -> Array:
    return z.astype(np.float32) + NOISE * rng.standard_normal(z.shape, np.float32)


def _centred(x: Array) -> Array:
    return x - mean(x)[:, None]


def _greatest(x: Array) -> Array:
    return np.fmax.reduce(x, 1, initial=np.nan)


def _ends(z: Array) -> tuple[Array, Array]:
    """The first and last values that are present."""
    first, last = (
        np.take_along_axis(each, np.isnan(each).argmin(1, keepdims=True), 1)[:, 0]
        for each in (z, z[:, ::-1])
    )
    return first, last


def _autocorrelation(x: Array, lags: Array) -> Array:
    """Each sequence has its own lag."""
    x, found = np.nan_to_num(_centred(x)), np.empty((len(x), x.shape[2]), x.dtype)
    for lag in np.unique(lags):
        part, shift = x[lags == lag], max(int(lag), 1)
        found[lags == lag] = (part[:, shift:] * part[:, :-shift]).sum(1)
    return found / (x**2).sum(1)
