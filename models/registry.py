"""Chooses a run's family of generators. A run stores the choice as model.generator.kind."""

import operator
from dataclasses import replace

from seqwgan._config.presets import load_config
from seqwgan._config.schema import Config
from seqwgan._errors import UserError
from seqwgan.data.spec import DatasetSpec
from seqwgan.models import autoregressive, direct, variational
from seqwgan.models.family import AdversarialDefaults, Family

FAMILIES: dict[str, type[Family]] = {
    "direct": direct.DirectFamily,
    "autoregressive": autoregressive.AutoregressiveFamily,
    "variational": variational.VariationalFamily,
}
# The settings that `choose_family` replaces.
UNRESOLVED = [("model.generator.kind", "auto"), ("model.critic.score", None)]
UNRESOLVED += [(f"loss.{key}", None) for key in ("kind", "penalty", "lambda_gp")]


def choose_family(config: Config, spec: DatasetSpec) -> tuple[Config, list[str]]:
    """The config with the family's name and its defaults filled in, and notes for the user.

    Neither the loss nor the critic plays any part in it.
    """
    generator, notes = config.model.generator, []
    if (kind := generator.kind) != "auto":
        if reason := family_class(kind).refusal(config, spec):
            raise UserError(f"model.generator.kind={kind} {reason}. Leave that key out.")
    elif generator._target_:
        kind = "direct"
    elif spec.image_shape:
        has_prior = generator.prior_components and not generator.level_size
        kind = "variational" if has_prior else "direct"
    elif reason := FAMILIES[kind := "autoregressive"].refusal(config, spec):
        kind = "direct"
        notes.append(f"The autoregressive generator {reason}, so the direct one is used.")
    notes += [] if config.resume else _unread(config, spec, kind)
    return _resolved(config, kind), notes


def _resolved(config: Config, kind: str) -> Config:
    model, loss, usual = config.model, config.loss, FAMILIES[kind].defaults
    model = replace(
        model,
        generator=replace(model.generator, kind=kind),
        critic=replace(model.critic, score=model.critic.score or usual.score),
    )
    if loss._target_ or model.critic.constraint or loss.kind not in (None, usual.loss):
        usual = AdversarialDefaults()  # a family's penalty is tuned for its own loss
    loss = replace(
        loss,
        kind=loss.kind or usual.loss,
        penalty=loss.penalty or usual.penalty,
        lambda_gp=usual.lambda_gp if loss.lambda_gp is None else loss.lambda_gp,
    )
    return replace(config, model=model, loss=loss)


def _unread(config: Config, spec: DatasetSpec, kind: str) -> list[str]:
    """Notes on the keys that the user has set in vain."""
    presets = [load_config(config.data.name, {"experiment": name}) for name in (None, "smoke")]
    readers: dict[str, str] = {}
    for name, family in FAMILIES.items():
        for key in () if family.refusal(config, spec) else family.own_keys:
            value = operator.attrgetter(key)
            is_set = value(config) and value(config) not in map(value, presets)
            if is_set and key not in FAMILIES[kind].own_keys:
                readers.setdefault(key, name)
    return [f"{key} has no effect without model.generator.kind={n}." for key, n in readers.items()]


def family_class(kind: str) -> type[Family]:
    if kind not in FAMILIES:
        known = ", ".join(["auto", *FAMILIES])
        raise UserError(f"model.generator.kind must be one of {known}, not {kind!r}.")
    return FAMILIES[kind]
