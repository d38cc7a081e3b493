"""What the reader is handed: data from Python, and the settings. Neither needs pandas."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from seqwgan._config.schema import DataConfig


class InMemory(NamedTuple):
    """Data from Python, in place of data.path: a DataFrame, or an array of (N, T, F)."""

    data: Any
    labels: Any = None
    lengths: Any = None


@dataclass(frozen=True)
class Options:
    """The config keys of the same names. None leaves a choice to the reader."""

    window: int | None = None
    id_column: str | None = None
    time_column: str | None = None
    label_column: str | None = None
    columns: Sequence[str] | None = None
    drop_columns: Sequence[str] | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    interpolate: bool = False
    layout: str | None = None
    encoding: str | None = None
    missing_values: Sequence[str] | None = None

    @classmethod
    def of(cls, config: DataConfig) -> "Options":
        return cls(**{key.name: getattr(config, key.name) for key in dataclasses.fields(cls)})
