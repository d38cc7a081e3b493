"""How columns go together, and from row to row: a Gaussian copula with one step of memory."""

from typing import Any

import numpy as np
from scipy import special

from seqwgan._privacy.allowance import Allowance
from seqwgan.data.private.numbers import Marginal, draw_numbers
from seqwgan.data.spans import Floats, Indices, Mask, Rows, Spans

STATIC: Marginal = {"constant": 1.0, "repeat": 0.0, "direction": 0}
_POOL = 20_000  # values that stand for a marginal
_MAX_SCORE, _PRESENT = 2.5, 3.0


def measure_changes(cells: Floats, chosen: Mask, rows: Rows, allowance: Allowance) -> Marginal:
    """From the chosen rows and those before them: the share of entities in which it is `constant`,
    that of the others' rows that `repeat`, and its `direction`, if it hardly ever moves the other
    way. One that `counts` is constant but for a rise by 1 at each step."""
    values, earlier, entity = cells[chosen], np.roll(cells, 1)[chosen], rows.entity[chosen]
    is_same = (values == earlier) | (np.isnan(values) & np.isnan(earlier))
    is_next, is_blank = values == earlier + 1, np.isnan(values) != np.isnan(earlier)
    cases = is_same, is_next, (values > earlier) & ~is_next, values < earlier, is_blank
    counts, noise = np.stack([np.bincount(entity, each) for each in cases], 1), allowance.noise
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    is_constant = shares[:, :1] == 1
    found = allowance.sums(np.c_[is_constant, shares * ~is_constant])[0]
    constant, same, counted, rises, falls, _ = found.clip(min=0)
    if (varying := found[1:].sum()) < min(2 * _PRESENT * noise, constant / 4):
        return STATIC
    if found.sum() - counted < min(2 * _PRESENT * noise, counted / 3):
        return STATIC | {"counts": True}
    rises += counted
    is_one_way = min(rises, falls) < _PRESENT * noise < max(rises, falls) / 4
    constant, varying = constant * (constant > _PRESENT * noise), max(varying, same, noise)
    return {
        "constant": float(constant / (constant + varying)),
        "repeat": float(same / varying) * bool(same > _PRESENT * noise),
        "direction": int(np.sign(rises - falls)) * bool(is_one_way),
    }


def measure_copula(
    pairs: Floats, entity: Indices, marginals: list[Marginal], allowance: Allowance
) -> dict[str, Any]:
    """`pairs` are (2, R, F): some rows, and the rows before them, or NaN."""
    scores, kept = zip(*map(_scores, np.moveaxis(pairs, 2, 0), marginals), strict=True)
    now, before = np.stack(scores, 2)
    width, part = len(marginals), allowance.part(0.65)
    noise, products = part.noise, part.products(now / width**0.5, entity)[0]
    given = np.array([1 - _blank_share(each) for each in marginals]).clip(0.2)
    size = max(float(products.diagonal().sum() / given.sum()), noise) * np.outer(given, given)
    found = products - np.diag(products.diagonal())
    found *= found**2 / (found**2 + noise**2)  # what is within the noise fades
    found /= np.outer(kept, kept)
    weight = (~np.isnan(pairs[1])).any(1) / np.bincount(entity)[entity] / width**0.5
    moments = np.zeros((entity.max() + 1, 2 * width))
    np.add.at(moments, entity, np.c_[now * before, (now**2 + before**2) / 2] * weight[:, None])
    noise, (lagged, squared) = allowance.noise, allowance.sums(moments).reshape(2, width)
    scales = squared + (squared.mean() - squared) * noise / (noise + abs(squared) / 5)
    return {
        "correlations": _correlations(found / size + np.eye(width)).tolist(),
        "lags": (lagged / scales.clip(min=noise)).clip(-0.95, 0.98).tolist(),
    }


def draw_table(
    marginals: list[Marginal], copula: dict[str, Any], count: int
) -> tuple[Floats, Spans]:
    """So many series. The first column is their length."""
    rng, correlations = np.random.default_rng(0), np.array(copula["correlations"])
    is_static = np.array([each["constant"] == 1 for each in marginals])
    first = rng.standard_normal((count, len(marginals))) @ np.linalg.cholesky(correlations).T
    lengths = _by_rank(first[:, 0], marginals[0]).astype(np.intp)
    spans = Spans(lengths.cumsum() - lengths, lengths, np.zeros(count, np.intp), np.arange(count))
    rows, scores = Rows(spans), np.zeros((lengths.sum(), len(marginals)))

    # What the static columns do not explain follows an autoregression.
    slopes = np.linalg.solve(correlations[is_static][:, is_static], correlations[is_static])
    means, rest = first[:, is_static] @ slopes, correlations - correlations[:, is_static] @ slopes
    lags = (1 - (1 - np.array(copula["lags"])) / rest.diagonal().clip(min=1e-6)).clip(-0.95, 0.98)
    sizes, axes = np.linalg.eigh(rest)
    root = (axes * sizes.clip(min=0) ** 0.5).T * (1 - lags**2) ** 0.5
    state, live = first - means, np.arange(count)
    for step in range(lengths.max()):
        state, live = state[lengths[live] > step], live[lengths[live] > step]
        scores[spans.start[live] + step] = means[live] + state
        state = state * lags + rng.standard_normal(state.shape) @ root
    columns = [_column(z, each, rows, rng) for z, each in zip(scores.T, marginals, strict=True)]
    return np.stack(columns, 1), spans


def _column(scores: Floats, marginal: Marginal, rows: Rows, rng: np.random.Generator) -> Floats:
    is_constant = rng.random(len(rows.starts)) < marginal["constant"]
    if marginal["constant"] == 1:
        values = _by_rank(scores[rows.starts], marginal)[rows.span]
    else:
        values = _by_rank(scores, marginal)
    if marginal.get("counts"):  # up by 1, from so low that its middle has the marginal
        firsts = values - np.bincount(rows.span)[rows.span] // 2
        counts = firsts.clip(min=min(marginal["lows"])) + rows.step
        return counts.clip(max=max(marginal["highs"])) if "levels" in marginal else counts
    if marginal["direction"]:
        values = values[np.lexsort((marginal["direction"] * values, rows.span))]
    values[rng.random(len(values)) < _blank_share(marginal)] = np.nan
    # Some repeats come about by themselves.
    is_later = rows.step > 0
    chance = (values == np.roll(values, 1))[is_later].sum() / max(is_later.sum(), 1)
    repeats: Mask = rng.random(len(values)) < (marginal["repeat"] - chance) / max(1 - chance, 1e-6)
    is_new = ~(is_later & (repeats | is_constant[rows.span]))
    return values[np.maximum.accumulate(np.arange(len(values)) * is_new)]


def _by_rank(scores: Floats, marginal: Marginal) -> Floats:
    pool = draw_numbers(marginal, len(scores))
    places = np.linspace(0, len(pool) - 1, len(scores)).round().astype(int)
    return pool[places[scores.argsort().argsort()]]


def _blank_share(marginal: Marginal) -> float:
    return marginal["weights"][-1] / sum(marginal["weights"])


def _scores(values: Floats, marginal: Marginal) -> tuple[Floats, float]:
    """Normal scores under the noisy marginal, with unit variance. A blank's is 0.

    Also how well they follow the normal value behind them, since few levels weaken a correlation.
    """
    pool = draw_numbers(marginal, _POOL)

    def of(x: Floats) -> Floats:
        ranks = (pool.searchsorted(x, "left") + pool.searchsorted(x, "right")) / (2 * len(pool))
        return special.ndtri(ranks).clip(-_MAX_SCORE, _MAX_SCORE)

    usual, normal = of(pool), special.ndtri((np.arange(len(pool)) + 0.5) / len(pool))
    usual, scores = [(x - usual.mean()) / max(usual.std(), 0.2) for x in (usual, of(values))]
    return np.where(np.isnan(values), 0, scores), max(float((usual * normal).mean()), 0.7)


def _correlations(matrix: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    matrix = (axes * sizes.clip(min=0.02)) @ axes.T
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
