"""Where a run starts from. If it resumes: what it may change, and what it must keep."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from seqwgan._config.schema import IMAGE_SETS, Config
from seqwgan._config.targets import TARGET_KEYS, targets_of
from seqwgan._errors import UserError
from seqwgan._privacy.budget import Guarantee
from seqwgan._runs.checkpoint import LAST, Checkpoint, find_last, read_best, read_or_previous
from seqwgan._runs.folder import foreign_files, is_begun_by
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.registry import UNRESOLVED, family_class

READS_DIFFERENTLY = (
    "If it has not changed, this version reads it differently from the one that began the run: "
    "seqwgan inspect shows how. The run still samples and exports."
)


class Stored(NamedTuple):
    """What a run found in its data before step 0, and keeps when it is resumed."""

    spec: DatasetSpec
    measured: dict[str, Any]
    keeps_rules: bool  # else the user has changed data.ignore_rules, and they are found anew
    privacy: Guarantee | None


class Plan(NamedTuple):
    config: Config
    folder: Path
    resume_from: Path | None = None  # a checkpoint file
    job: str = ""  # names the job that owns the folder, and may take it up again
    stored: Stored | None = None  # from `resume_from`, which only rank 0 needs to see
    swept: Mapping[str, str] | None = None  # in a sweep, the overrides that vary between its jobs
    source: Checkpoint | None = None  # that a new run starts from


def plan_run(
    config: Config,
    folder: Path,
    job: str,
    asked: Callable[[Config], Mapping[str, Any]],
    *,
    in_place: bool,
) -> Plan:
    """A new run in `folder`, or the continuation of a stored one.

    Args:
        asked: From the stored config, gives the values that the user wants changed.
        in_place: Whether a resumed run may stay in its own folder.
    """
    if is_begun_by(folder, job):  # it was restarted or requeued
        path = folder / LAST
    elif config.resume is None:
        source = None if config.init is None else read_best(Path(config.init))[1]
        config = _inherited(source, config, asked(source.config)) if source else config
        return Plan(config, folder, job=job, source=source)
    else:
        path = find_last(Path(config.resume))
        if in_place and path.match(str(LAST)) and not foreign_files(path.parents[1]):
            folder = path.parents[1]
    _, checkpoint, _ = read_or_previous(path)
    changes = {} if config.resume is None else dict(asked(checkpoint.config))
    changes |= _targets_named_again(checkpoint, config)
    config = resumed_config(checkpoint, changes)
    keeps_rules = config.data.ignore_rules == checkpoint.config.data.ignore_rules
    stored = Stored(checkpoint.spec, checkpoint.measured, keeps_rules, checkpoint.privacy)
    return Plan(config, folder, path, job, stored)


def _inherited(source: Checkpoint, config: Config, asked: Mapping[str, Any]) -> Config:
    """The networks' settings are the source's. So is the window, unless it is given."""
    theirs, asked = source.config.by_key(), _resolved(asked)
    kept = [key for key in theirs if _shapes_networks(key) and key != "model.conditional"]
    for key in (*kept, "data.known_columns"):
        if asked.get(key, theirs[key]) != theirs[key]:
            raise UserError(
                f"{key} is {theirs[key]} in the run in init, not {asked[key]}. Leave it out."
            )
    for role, name in targets_of(source.config).items():
        if role != "loss" and bool(name) != bool(targets_of(config)[role]):
            raise UserError(
                f"The run in init has {name or 'the built-in one'} as its {role}. Use the same."
            )
    old, new = source.config.data, config.data
    if old.confidential is False and new.confidential is not False and not config.privacy.epsilon:
        raise UserError(
            "The run in init was not protected, so set data.confidential=false here too."
        )
    if not source.spec.image_shape and new.name == "file":
        kept += ["data.window", "data.known_columns"]
    if source.spec.image_shape and (old.name in IMAGE_SETS) == (new.name in IMAGE_SETS):
        kept += ["data.image_size", "data.pixels_per_step"]
    values = {key: theirs[key] for key in kept if key not in asked}
    return config.with_values(values | {"data.exportable": new.exportable and old.exportable})


def _targets_named_again(stored: Checkpoint, given: Config) -> dict[str, str | None]:
    """The user's code may have a new name, but a stored name is never imported."""
    before, now = targets_of(stored.config), targets_of(given)
    for role, key in TARGET_KEYS.items():
        if before[role] and not now[role]:
            raise UserError(
                f"This run has a {role} of your own, {before[role]}. To resume it, name that "
                f"again: +{key}=..., or {role}= in seqwgan.fit."
            )
        if now[role] and not before[role] and role != "loss":
            raise UserError(f"Cannot resume with another {role}. Start a new run.")
    return {key: now[role] for role, key in TARGET_KEYS.items()}


def _resolved(asked: Mapping[str, Any]) -> dict[str, Any]:
    """Without the values that leave the choice to the family, which a stored run has made."""
    return dict(item for item in asked.items() if item not in UNRESOLVED)


def _shapes_networks(key: str) -> bool:
    return key.startswith("model.") and key not in ("model.backend", *TARGET_KEYS.values())


def _is_fixed(key: str) -> bool:
    cutting = ["name", "pixels_per_step", "image_size", "keep_labels", "window", "stride"]
    cutting += ["holdout", "columns", "drop_columns", "kinds", "confidential", "known_columns"]
    is_privacy = key.startswith("privacy.") and key != "privacy.epsilon"
    is_data = key in [f"data.{name}" for name in cutting]
    return _shapes_networks(key) or is_privacy or is_data or key in ("seed", "init")


def resumed_config(checkpoint: Checkpoint, asked: Mapping[str, Any]) -> Config:
    """The run's own config with the user's changes, which are given by dotted key."""
    if checkpoint.is_export:
        raise UserError(
            "An exported model can only be sampled. To resume or evaluate, give the run's folder."
        )
    stored, asked = checkpoint.config.by_key(), _resolved(asked)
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
    config = checkpoint.config.with_values(asked)
    if bool(config.privacy.epsilon) != bool(checkpoint.config.privacy.epsilon):
        raise UserError(
            "A run is private from its first step to its last, or not at all. Start a new run."
        )
    if config.train.steps < checkpoint.step:
        raise UserError(
            f"train.steps is {config.train.steps}, but the run is at step {checkpoint.step}. "
            "It counts all steps, those already done too."
        )
    # A warm start that has ended stays so, however many steps are added.
    key, warm_steps = "likelihood.warm_start", checkpoint.config.warm_steps
    would_resume = key not in asked and 0 < warm_steps < min(checkpoint.step, config.warm_steps)
    if would_resume and key in family_class(config.model.generator.kind).own_keys:
        return config.with_values({key: (warm_steps + 1) / config.train.steps})
    return config


def check_same_data(stored: DatasetSpec, found: DatasetSpec) -> None:
    if stored.fingerprint != found.fingerprint:
        raise UserError(
            f"Cannot resume on other data: the run read {stored.sequences:,} sequences from "
            f"{stored.source}, and the {found.sequences:,} from {found.source} differ. "
            f"Give the run's data ({stored.location_key}), and read it with the run's settings. "
            f"{READS_DIFFERENTLY}"
        )
