"""What an analyst would do with three public tables. Each function gives figures by name."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

Estimates = dict[str, tuple[float, float]]  # each with its standard error, or NaN


def survival(table: pd.DataFrame) -> Estimates:
    """A Cox regression on pbcseq's first visits, for death. Ties are taken in any order."""
    first = table.groupby("id").head(1).sort_values("futime", ascending=False)
    logs = {f"log {name}": np.log(first[name]) for name in ("bili", "albumin", "protime")}
    terms = pd.DataFrame(
        {"age / 10": first.age / 10, **logs, "edema": first.edema, "trt": first.trt}
    )
    x, died = (terms - terms.mean()).to_numpy(float), (first.status == 2).to_numpy()
    slopes = minimize(lambda b: (np.logaddexp.accumulate(x @ b) - x @ b)[died].sum(), 0 * x[0]).x
    risks = np.exp(x @ slopes)[:, None]
    means = ((risks * x).cumsum(0) / risks.cumsum(0))[died]
    squares = (risks[..., None] * x[:, None] * x[..., None]).cumsum(0) / risks.cumsum(0)[..., None]
    return _named(terms, slopes, np.linalg.inv(squares[died].sum(0) - means.T @ means))


def wages(table: pd.DataFrame) -> Estimates:
    """Least squares on all rows of Males. The errors take rows for independent, so are small."""
    flags = {name: table[name] == "yes" for name in ("union", "maried", "health")}
    flags |= {name: table.ethn == name for name in ("black", "hisp")}
    terms = table[["school", "exper"]].assign(exper_squared=table.exper**2, **flags, intercept=1)
    x = terms.to_numpy(float)
    slopes = np.linalg.lstsq(x, table.wage, rcond=None)[0]
    return _named(terms, slopes, np.linalg.inv(x.T @ x) * np.var(table.wage - x @ slopes))


def office(table: pd.DataFrame, real: pd.DataFrame) -> Estimates:
    """Percentages for the permits' log. A rule here is any that all real cases keep."""
    times = pd.to_datetime(table.time, utc=True).dt.tz_convert("Europe/Amsterdam").dt
    (moves, counts), (real_moves, real_counts) = _process(table), _process(real)
    counts = counts.reindex(columns=real_counts.columns, fill_value=0)
    is_broken = (~moves.isin(real_moves)).groupby(table.case).any()
    is_broken |= ((counts > 1) & (real_counts.max() == 1)).any(axis=1)
    is_broken |= ((counts == 0) & (real_counts.min() > 0)).any(axis=1)
    shares = {
        "% at weekends": (times.day_of_week > 4).mean(),
        "% from 20:00 to 07:00": ((times.hour < 7) | (times.hour >= 20)).mean(),
        "% of cases that break a rule": is_broken.mean(),
    }
    return {name: (100 * share, np.nan) for name, share in shares.items()}


def _process(table: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    before = table.groupby("case").activity.shift(fill_value="")
    return before + " > " + table.activity, pd.crosstab(table.case, table.activity)


def _named(terms: pd.DataFrame, slopes: np.ndarray, covariance: np.ndarray) -> Estimates:
    return dict(zip(terms, zip(slopes, np.sqrt(covariance.diagonal()), strict=True), strict=True))


def analyse(name: str, table: pd.DataFrame, real: pd.DataFrame) -> Estimates:
    """By the file's name; nothing for any other table."""
    if name == "permits":
        return office(table, real)
    return {"pbcseq": survival, "males": wages}.get(name, lambda _: {})(table)
