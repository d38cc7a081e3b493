"""What a private run asks of its data."""

from typing import Any, Protocol

from seqwgan._privacy.allowance import Allowance
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec

Statistics = dict[str, Any]  # plain values and tensors, which `DatasetSpec.noisy` keeps


class PrivateData(Protocol):
    unit: str  # completes "private for ..."
    entities: int
    fingerprint: str

    def measure(self, allowance: Allowance, count: int) -> Statistics:
        """`count` is the noisy number of entities."""

    def stand_in(self, noisy: Statistics, like: DatasetSpec | None) -> Sequences:
        """The same every time. It reads nothing of the data but its layout."""

    def real(self, stand_in: Sequences) -> Sequences:
        """In the stand-in's form. Each entity's sequences depend on its own rows alone."""

    def for_judges(self, spec: DatasetSpec) -> Sequences:
        """As an ordinary run would have it, with the stand-in's columns."""
