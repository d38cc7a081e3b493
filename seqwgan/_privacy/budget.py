"""A run's privacy budget, and the ledger in which every use of the data is entered beforehand.

A checkpoint cannot keep that account alone: a kill loses its last steps, which then happen twice.
"""

import contextlib
import dataclasses
import json
import math
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from seqwgan._errors import UserError
from seqwgan._privacy import entropy
from seqwgan._privacy.accounting import Charge, epsilon_of, least_noise, precision_of
from seqwgan._privacy.allowance import Allowance

LEDGER = "privacy.jsonl"
Charges = dict[str, Charge]  # by a random name, so that runs with a common past count that once
_COUNTING, _THRESHOLDS = 0.03, 0.25  # shares of epsilon, and of delta
_MAX_NOISE = 1e4
_NEARLY_ALL = 0.97  # of epsilon. The rest would buy only steps so noisy that they do harm.
_MAX_DELTA = 1e-5


@dataclasses.dataclass(frozen=True)
class Guarantee:
    """It covers a checkpoint, together with all that its run had written by then."""

    epsilon: float  # as spent
    delta: float
    unit: str
    charges: Charges
    has_public_start: bool = False  # its first weights were from data that is declared public

    def facts(self) -> dict[str, float | str]:
        return {"epsilon": self.epsilon, "delta": self.delta, "unit": self.unit}

    def __str__(self) -> str:
        return (
            f"differentially private with epsilon {rounded_up(self.epsilon)} and delta "
            f"{self.delta:g}, for {self.unit}"
        )


def _new_name() -> str:
    return secrets.token_hex(8)


def rounded_up(epsilon: float) -> str:
    return f"{math.ceil(1000 * epsilon) / 1000:g}"


class Budget:
    def __init__(
        self,
        epsilon: float,
        delta: float | None,
        unit: str,
        spent: Charges,
        *,
        has_public_start: bool = False,
    ) -> None:
        """Without a `delta`, `open` chooses one."""
        self.epsilon, self.delta, self.unit = epsilon, delta or 0.0, unit
        self._has_public_start = has_public_start
        self._charges, self._ledgers, self._name = dict(spent), list[Path](), _new_name()

    def open(self, entities: int) -> tuple[int, Allowance]:
        """Pays for measuring the data. Returns the noisy number of entities, and the allowance.

        That number has a pure epsilon of its own, so all later sizes and rates may depend on it.
        """
        counting = _COUNTING * self.epsilon
        count = max(round(entities + entropy.laplace() / counting), 10)
        self.delta = self.delta or min(10.0 ** -math.ceil(math.log10(10 * count)), _MAX_DELTA)
        if self.delta * count > 1:
            raise UserError(
                f"privacy.delta is {self.delta:g}, which would allow a whole entity to be given "
                f"away. Leave it out, or set it well under 1 / {count:,}."
            )
        spent = self.guarantee().epsilon
        if spent > (_NEARLY_ALL - _COUNTING) * self.epsilon:
            raise self._exhausted()
        thresholds = _THRESHOLDS * (self.delta - sum(c.delta for c in self._charges.values()))
        whole = precision_of(self.epsilon - spent - counting, self.delta - thresholds)
        # Noisy steps teach a network little if the entities are few, so then statistics get more.
        share = min(max(0.6 - 0.2 * math.log10(count * whole**0.5 / 500), 0.25), 0.7)
        noise = (share * whole) ** -0.5
        self._charges[_new_name()] = Charge(noise, 1.0, 1, counting + 2 * thresholds, thresholds)
        return count, Allowance(share * whole, thresholds)

    def plan(self, rate: float, updates: int) -> float:
        """The noise multiplier with which so many more updates use up the budget."""
        spent = list(self._charges.values())
        done = sum(each.count for each in spent if not each.epsilon)
        is_spent = self.guarantee().epsilon > _NEARLY_ALL * self.epsilon and updates > done / 10
        parts = spent, rate, updates, self.epsilon, self.delta, _MAX_NOISE
        noise = _MAX_NOISE if not updates else None if is_spent else least_noise(*parts)
        if noise is None:
            raise self._exhausted()
        self._charges[self._name] = Charge(noise, rate, 0)
        return noise

    def keep_in(self, folders: Iterable[Path]) -> None:
        self._ledgers = list({folder.resolve() / LEDGER for folder in folders})
        self._enter(self._charges)

    def spend(self, updates: int) -> None:
        """Returns once they are on the disk."""
        own = self._charges[self._name]
        self._charges[self._name] = own = dataclasses.replace(own, count=own.count + updates)
        self._enter({self._name: own})

    def guarantee(self) -> Guarantee:
        epsilon = epsilon_of(self._charges.values(), self.delta, self.epsilon)
        return Guarantee(
            epsilon, self.delta, self.unit, dict(self._charges), self._has_public_start
        )

    def _enter(self, charges: Mapping[str, Charge]) -> None:
        rows = ({"name": name, **vars(charge)} for name, charge in charges.items())
        text = "".join(f"\n{json.dumps(row)}" for row in rows)  # a kill may have cut the last line
        for path in self._ledgers:
            with path.open("a") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())

    def _exhausted(self) -> UserError:
        return UserError(
            f"Earlier training has spent an epsilon of {self.guarantee().epsilon:.3g}, which "
            f"leaves too little of privacy.epsilon={self.epsilon:g}. Raise that: it is the total."
        )


def charges_in(folders: Iterable[Path], known: Mapping[str, Charge] = {}) -> Charges:
    """All that these runs' ledgers hold, and the `known` ones."""
    charges = dict(known)
    for path in filter(Path.exists, (folder / LEDGER for folder in folders)):
        for line in path.read_text(errors="replace").splitlines():
            with contextlib.suppress(ValueError):  # a line that was cut short was never acted on
                name, charge = (row := json.loads(line)).pop("name"), Charge(**row)
                if charge.count > (charges[name].count if name in charges else 0):
                    charges[name] = charge
    return charges
