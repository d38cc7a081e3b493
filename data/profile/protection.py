"""Keeps out what the policy forbids learning, and says where that would change the answer.

An entity far from all others is left out, and a column that few entities vary in is withheld.
"""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from seqwgan._errors import quoted
from seqwgan.data.profile.policy import Policy
from seqwgan.data.schema import Column
from seqwgan.data.spans import Floats, Mask, Rows, Spans

_MAX_SHIFT = 0.05  # of a column's mean, or of its standard deviation if that is larger
_MAX_LISTED = 3


@dataclass
class Protection:
    """What protection has done, and the costs for which data.confidential=auto stops."""

    notes: list[str] = field(default_factory=list)
    costs: list[str] = field(default_factory=list)

    def told(self) -> list[str]:
        hint = "These changes protect privacy. data.confidential=false turns them off."
        told = [*self.notes, *(f"Warning: protection {cost}." for cost in self.costs)]
        return [*dict.fromkeys(told), hint] if told else []

    def question(self) -> str | None:
        if not self.costs:
            return None
        costs = list(dict.fromkeys(self.costs))
        if (more := len(costs) - _MAX_LISTED) > 0:
            costs[_MAX_LISTED:] = [f"has {more} more such cost(s)"]
        return (
            "This data cannot be learned as it is without giving someone away. Protection "
            f"{'; it '.join(costs)}.\n"
            "Choose: data.confidential=true protects the entities at that cost, and "
            "data.confidential=false learns the data as it is. seqwgan inspect says more."
        )


def find_exposed(
    columns: list[Column], values: Floats, policy: Policy, protection: Protection
) -> tuple[list[Column], Mask]:
    """The columns, of which some are now withheld, and the rows of the entities to leave out."""
    found, entities = list(columns), policy.rows.entity
    is_out = np.zeros(len(values), np.bool_)
    for position, (column, cells) in enumerate(zip(columns, values.T, strict=True)):
        if column.withheld or policy.is_open or not policy.has_enough_entities:
            continue
        name, (usual, is_rare) = quoted(column.name), _rare_rows(column, cells, policy)
        if is_rare.any() and not _marks_them(columns, values, np.isin(entities, entities[is_rare])):
            found[position] = _withholding(column, usual)
            kept = "leave it blank" if usual is None else f"all have {usual:.10g}"
            protection.notes.append(f"Too few entities vary in column {name}, so samples {kept}.")
        else:
            is_rare = is_rare if is_rare.any() else _far_rows(column, cells, policy)
            if count := policy.holders(is_rare):
                protection.notes.append(f"Left out: {count} entity(s) that stand apart in {name}.")
                is_out |= np.isin(entities, entities[is_rare])
        if column.known and is_rare.any():
            protection.costs.append(f"hides the rarer values of the known column {name}")
    return found, is_out


def far_rows(columns: list[Column], values: Floats, policy: Policy) -> Mask:
    """Those with a number far from all other entities'."""
    return np.any([_far_rows(c, x, policy) for c, x in zip(columns, values.T, strict=True)], 0)


def hidden(columns: list[Column], values: Floats) -> Floats:
    """The values as a generator may see them. It is the same array, if none change."""
    withheld = [position for position, column in enumerate(columns) if column.withheld]
    values = values.copy(order="K") if withheld else values
    for position in withheld:
        values[~np.isnan(values[:, position]), position] = columns[position].stand_in
    return values


def moved_means(
    columns: list[Column], values: Floats, every: Spans, kept: Spans, classes: list[str]
) -> list[str]:
    """The costs of learning only the `kept` spans, with some `columns` withheld."""
    costs, seen = dict[str, str](), hidden(columns, values)
    groups = [(every, kept, "")] + [
        (every.select(every.label == k), kept.select(kept.label == k), f" in class {quoted(name)}")
        for k, name in enumerate(classes)
    ]
    for ours, theirs, where in (group for group in groups if len(group[1].start)):
        rows = Rows(ours).index, Rows(theirs).index
        for column, *cells in zip(columns, values.T, seen.T, strict=True):
            before, after = (x[at][~np.isnan(x[at])] for x, at in zip(cells, rows, strict=True))
            name = quoted(column.name) + where
            if len(before) and not len(after):
                costs.setdefault(column.name, f"leaves {name} blank")
            elif len(before) and column.kind in ("number", "duration"):
                a, b = before.mean(), after.mean()
                if abs(a - b) > _MAX_SHIFT * max(abs(a), after.std()):
                    cost = f"moves the mean of {name} from {a:.6g} to {b:.6g}"
                    costs.setdefault(column.name, cost)
    return list(costs.values())


def _far_rows(column: Column, cells: Floats, policy: Policy) -> Mask:
    is_far = np.zeros(len(cells), np.bool_)
    if not (column.is_category or column.discrete or np.isnan(cells).all()):
        ends = policy.extremes(cells)
        for sign, own, count in zip((-1, 1), ends, policy.standing_apart(ends), strict=True):
            is_far |= sign * cells >= (sign * own[count - 1] if count else np.inf)
    return is_far


def _rare_rows(column: Column, cells: Floats, policy: Policy) -> tuple[float | None, Mask]:
    """The column's usual value, or None for a blank, and the other rows if few entities have any.

    Numbers that only a few entities have are learned too exactly to hide one another.
    """
    is_number = not (column.is_category or column.discrete)
    least = min(2 * policy.needed, policy.entities / 2) if is_number else 0
    cases: list[tuple[float | None, Mask]] = [(None, ~np.isnan(cells))]
    if is_number and column.masses:
        usual = max(column.masses, key=lambda mass: np.count_nonzero(cells == mass))
        cases.append((usual, ~np.isnan(cells) & (cells != usual)))
    for value, chosen in cases:
        if policy.holders(chosen) < least or (chosen.mean() < 0.5 and not policy.is_shared(chosen)):
            return value, chosen
    return None, np.zeros(len(cells), np.bool_)


def _marks_them(columns: list[Column], values: Floats, is_theirs: Mask) -> bool:
    """Whether only these rows have some level, such as the alarm that goes with a downtime.

    Withholding the number alone would then give alarms without downtime.
    """
    return is_theirs.mean() < 0.5 and any(
        np.isin(column.level_values, np.setdiff1d(cells[is_theirs], cells[~is_theirs])).any()
        for column, cells in zip(columns, values.T, strict=True)
        if column.level_values
    )


def _withholding(column: Column, value: float | None) -> Column:
    """Its precision and bounds go back to their defaults, which say nothing of it."""
    plain = ("decimals", "step", "low", "high", "offset", "positive", "discrete")
    column = dataclasses.replace(column, **{name: getattr(Column, name) for name in plain})
    masses, chances = ([], []) if value is None else ([value], column.blank_chances)
    return dataclasses.replace(column, withheld=True, masses=masses, blank_chances=chances)
