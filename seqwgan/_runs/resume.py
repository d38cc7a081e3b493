"""What a resumed run may change, and what it must keep."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from seqwgan._config.schema import Config
from seqwgan._config.validation import build, flatten, unflatten
from seqwgan._errors import UserError
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.data._sequences import DatasetSpec


def _is_fixed(key: str) -> bool:
    is_model = key.startswith("model.") and key != "model.backend"
    cutting = (
        "name",
        "pixels_per_step",
        "image_size",
        "keep_labels",
        "window",
        "stride",
        "holdout",
    )
    return is_model or key in ("seed", *(f"data.{name}" for name in cutting))


def resumed_config(checkpoint: Checkpoint, asked: Mapping[str, Any]) -> Config:
    """The run's own config with the user's changes, which are given by dotted key."""
    stored = flatten(dataclasses.asdict(checkpoint.config))
    conflicts = [
        f"{key} is {stored[key]} in the run, not {value}"
        for key, value in asked.items()
        if _is_fixed(key) and value != stored[key]
    ]
    if conflicts:
        raise UserError(
            f"Cannot resume with another model, data or seed: {'; '.join(conflicts)}. "
            "Leave that out, or start a new run."
        )
    config = build(Config, unflatten(stored | dict(asked)))
    if config.train.steps < checkpoint.step:
        raise UserError(
            f"train.steps is {config.train.steps}, but the run is at step {checkpoint.step}. "
            "It counts all steps, those already done too."
        )
    return config


def check_same_data(stored: DatasetSpec, found: DatasetSpec) -> None:
    if stored.fingerprint != found.fingerprint:
        key = "data.root" if stored.image_shape else "data.path"
        raise UserError(
            f"Cannot resume on other data: the run read {stored.sequences:,} sequences from "
            f"{stored.source}, and the {found.sequences:,} from {found.source} differ. "
            f"Point {key} at the run's data, and read it with the run's settings."
        )
