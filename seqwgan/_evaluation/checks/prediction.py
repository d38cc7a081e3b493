"""Predicts each column of held-out real data from the others, after learning from the samples.

The model is a ridge regression on ranks, their squares and flags. One inverse gives all columns'.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from seqwgan._evaluation.checks.validity import SIGNIFICANCE
from seqwgan._evaluation.checks.views import Table, View
from seqwgan._evaluation.scores.features import Array, deviation, mean
from seqwgan.data.spans import ENOUGH_ENTITIES

HELD_OUT = "held_out"
MIN_GAIN = 0.1  # over a constant, without which a column counts as unpredictable
MAX_LOST = 0.5  # of that gain
_MIN_ROWS = 50  # to learn from


@dataclass(frozen=True)
class Prediction:
    """Squared errors on held-out data, as shares of that of the real mean."""

    column: str
    rows: str  # "first rows" or "all rows"
    errors: dict[str, float]  # by what the model learned from: "generated", "real" or a baseline
    error: float  # the standard error of the difference between the first two
    significant: bool


def compare_predictions(views: Sequence[View]) -> list[Prediction] | None:
    """For the columns that can be predicted, the worst first. None with too little data."""
    views = [view for view in views if _has_enough(view)]
    found, tests = [], sum(int(view.is_own.sum()) for view in views)
    for view in views:
        for column, losses in _losses(view):
            constant = losses.pop("constant")
            errors = {name: float(each.sum() / constant.sum()) for name, each in losses.items()}
            if min(errors["real"], errors["generated"]) > 1 - MIN_GAIN:
                continue
            lost, count = errors["generated"] - errors["real"], len(constant)
            error = (losses["generated"] - losses["real"]).std(ddof=1) * count**0.5 / constant.sum()
            noise = error * stats.t.isf(SIGNIFICANCE / tests, count - 1)
            limit = max(MAX_LOST * (1 - errors["real"]), MIN_GAIN, noise)
            # The held-out end of a series may suit one model by drift alone.
            is_poor = view.by_entity and bool(lost > limit)
            found.append(Prediction(column, view.rows, errors, float(error), is_poor))
    found.sort(key=lambda p: (not p.significant, p.errors["real"] - p.errors["generated"]))
    return found if views else None


def mean_errors(predictions: Sequence[Prediction]) -> dict[str, float]:
    names = predictions[0].errors
    return {name: float(np.mean([each.errors[name] for each in predictions])) for name in names}


def _has_enough(view: View) -> bool:
    rows = min(len(view.tables[name].x) for name in ("real", "generated"))
    groups = view.tables[HELD_OUT].size if HELD_OUT in view.tables else 0
    return groups >= ENOUGH_ENTITIES and rows >= _MIN_ROWS


def _losses(view: View) -> Iterator[tuple[str, dict[str, Array]]]:
    """For each column: every model's squared error, and a constant's, in each held-out group."""
    tables, is_rank = dict(view.tables), np.array([term.level is None for term in view.terms])
    test, real = tables.pop(HELD_OUT), tables["real"]
    center, scale = mean(real.x[None]), deviation(real.x[None])
    tables["real"] = _no_larger(real, len(tables["generated"].x))

    def features(table: Table) -> Array:
        z = (table.x - center) / scale
        return np.nan_to_num(np.hstack((z, z[:, is_rank] ** 2 - 1)))

    x, models = features(test), {}
    for name, table in tables.items():
        z = features(table)
        z -= (middle := z.mean(0))
        precision = np.linalg.inv(z.T @ z + z.shape[1] * np.eye(z.shape[1]))
        models[name] = precision, (x - middle) @ precision
    owners = np.r_[view.columns, view.columns[is_rank]]
    for column in np.unique(view.columns[view.is_own[view.columns]]):
        own = np.flatnonzero(owners == column)
        targets = own[:1] if is_rank[own[0]] else own  # a number's rank, or a category's flags
        is_given = ~np.isnan(test.x[:, targets])
        misses = {"constant": x[:, targets]}
        for name, (precision, projected) in models.items():
            inverse = np.linalg.inv(precision[np.ix_(own, own)])
            misses[name] = (projected[:, own] @ inverse)[:, : len(targets)]
        losses = {
            name: np.bincount(test.groups, (is_given * (each * scale[:, targets]) ** 2).sum(1))
            for name, each in misses.items()
        }
        if (is_used := losses["constant"] > 0).sum() >= ENOUGH_ENTITIES:
            yield view.names[column], {name: each[is_used] for name, each in losses.items()}


def _no_larger(table: Table, rows: int) -> Table:
    """Whole groups with about so many rows, so that a few samples meet a fair rival."""
    places = np.random.default_rng(0).permutation(table.size)[table.groups]
    is_kept = places < table.size * rows / len(table.x)
    return Table(table.x[is_kept], table.groups[is_kept])
