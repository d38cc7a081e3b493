"""Chooses a run's family of generators. A run stores the choice as model.generator.kind."""

import operator

from seqwgan._config.presets import load_config
from seqwgan._config.schema import Config
from seqwgan._errors import UserError
from seqwgan.data.profile import why_signals
from seqwgan.data.spec import DatasetSpec
from seqwgan.models import autoregressive, direct, infilling, variational
from seqwgan.models.family import DEFAULTS, PENALTY, Family
from seqwgan.models.objective import Measured

FAMILIES: dict[str, type[Family]] = {
    "direct": direct.DirectFamily,
    "autoregressive": autoregressive.AutoregressiveFamily,
    "variational": variational.VariationalFamily,
    "infilling": infilling.InfillingFamily,
}
# The settings that `choose_family` replaces.
UNRESOLVED = [("model.generator.kind", "auto"), *((key, None) for key in DEFAULTS)]


def choose_family(config: Config, spec: DatasetSpec) -> tuple[Config, list[str]]:
    """The config with the family's name and its defaults filled in, and notes for the user.

    Neither the loss nor the critic plays any part in the choice.
    """
    generator, notes = config.model.generator, []
    if (kind := generator.kind) != "auto":
        if reason := family_class(kind).refusal(config, spec):
            raise UserError(f"model.generator.kind={kind} {reason}. Leave that key out.")
    elif generator._target_:
        kind = "direct"
    elif spec.image_shape:
        kind = "variational" if generator.prior_components else "direct"
    elif reason := FAMILIES[kind := "autoregressive"].refusal(config, spec):
        kind = "direct"
        notes.append(f"The autoregressive generator {reason}, so the direct one is used.")
    elif reason := why_signals(spec, config.data.window):
        kind = "direct"
        notes.append(
            f"The data is a set of {reason}, so the direct generator is used, which keeps their "
            "shapes. To go on from a history, set model.generator.kind=autoregressive."
        )
    family = FAMILIES[kind].variant(config, spec, None)
    notes += [] if config.resume else _unread(config, spec, family)
    values, usual = config.by_key(), DEFAULTS | family.defaults(config, spec)
    loss = config.loss
    if (
        loss._target_
        or config.model.critic.constraint
        or loss.kind not in (None, usual["loss.kind"])
    ):
        usual |= PENALTY | {"loss.kind": DEFAULTS["loss.kind"]}  # a family's is tuned for its own
    values |= {key: value for key, value in usual.items() if values[key] is None}
    return config.with_values(values | {"model.generator.kind": kind}), notes


def family_of(config: Config, spec: DatasetSpec, measured: Measured | None) -> type[Family]:
    """Of a config from `choose_family`. `measured` is a stored run's."""
    return family_class(config.model.generator.kind).variant(config, spec, measured)


def _unread(config: Config, spec: DatasetSpec, chosen: type[Family]) -> list[str]:
    """Notes on the keys that the user has set in vain."""
    presets = [load_config(config.data.name, {"experiment": name}) for name in (None, "smoke")]
    readers: dict[str, str] = {}
    for name, family in FAMILIES.items():
        for key in (
            () if family.refusal(config, spec) else family.variant(config, spec, None).own_keys
        ):
            value = operator.attrgetter(key)
            is_set = value(config) and value(config) not in map(value, presets)
            if is_set and key not in chosen.own_keys:
                readers.setdefault(key, name)
    return [f"{key} has no effect without model.generator.kind={n}." for key, n in readers.items()]


def family_class(kind: str) -> type[Family]:
    if kind not in FAMILIES:
        known = ", ".join(["auto", *FAMILIES])
        raise UserError(f"model.generator.kind must be one of {known}, not {kind!r}.")
    return FAMILIES[kind]
