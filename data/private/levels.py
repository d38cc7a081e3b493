"""The levels of a category or a label: as declared, or those that many entities have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._config.schema import Config
from seqwgan._errors import UserError, listed, quoted
from seqwgan._privacy.allowance import Allowance
from seqwgan.data.profile.categories import MAX_LEVELS
from seqwgan.data.schema.kinds.category import level_text
from seqwgan.data.spans import Floats, Indices, typed_classes

_MIN_LABELLED = 0.8  # share of the entities
_LEAST_SHARE = 0.02  # of an even share. A level that has been named is drawn now and then.


def check_declared(config: Config, names: Sequence[str]) -> None:
    for name in (name for name in config.privacy.public or () if name not in names):
        known = f"Those are {listed(names)}." if names else "This data has none."
        raise UserError(f"privacy.public names {quoted(name)}, which is no learned column. {known}")


def measure_levels(
    texts: NDArray[Any],
    entity: Indices,
    declared: list[Any] | None,
    allowance: Allowance,
    other: str | None = None,
) -> tuple[list[str], Floats]:
    """The levels and their weights. With `other`, which labels lack, they may have it and ""."""
    if declared is None:
        given = texts != ""
        levels = allowance.part(0.6).common(texts[given], entity[given], MAX_LEVELS - 2).tolist()
    else:
        levels = list(map(level_text, declared))
    levels = [level for level in dict.fromkeys(levels) if level]
    if other is None and not levels:
        raise UserError(
            "No label has enough entities to be named at this privacy.epsilon. List the labels in "
            "privacy.public, raise privacy.epsilon, or set model.conditional=false."
        )
    named, noise = len(levels), allowance.noise
    if other is None:
        levels = [level for _, level in sorted(zip(typed_classes(levels), levels, strict=True))]
        bins = positions_in(levels, texts)
    else:
        levels = list(dict.fromkeys([*levels, other, ""]))
        bins = positions_in(levels, texts)
        bins[bins < 0] = levels.index(other)
    weights = allowance.histogram(bins, entity, len(levels))
    is_kept = (np.arange(len(levels)) < named) | (weights > 3 * noise)
    is_kept[weights.argmax()] = True
    weights = denoised(weights[is_kept])
    return np.array(levels, object)[is_kept].tolist(), weights.clip(_LEAST_SHARE * weights.mean())


def positions_in(levels: list[str], texts: NDArray[Any]) -> Indices:
    """As it is spelt, or else in another letter case. It is -1 for any other text."""
    places = {level.casefold(): k for k, level in enumerate(levels)}
    places |= {level: k for k, level in enumerate(levels)}
    codes, distinct = pd.factorize(np.asarray(texts, object))
    found = [places.get(text, places.get(text.casefold(), -1)) for text in distinct]
    return np.array(found, np.intp)[codes]


def lost_labels(kept_share: float) -> list[str]:
    text = (
        f"Warning: about {1 - kept_share:.0%} of the entities are left out, as their label is too "
        "rare to name, or is not in privacy.public. List every label there."
    )
    return [text] if kept_share < _MIN_LABELLED else []


def denoised(weights: Floats) -> Floats:
    """The nearest weights with the same sum, of which none is negative."""
    ordered = np.sort(weights)[::-1]
    shifts = (ordered.cumsum() - max(weights.sum(), 1)) / np.arange(1, len(weights) + 1)
    return (weights - shifts[ordered > shifts][-1]).clip(min=0)
