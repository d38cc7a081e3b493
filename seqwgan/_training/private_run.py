"""Sets up a private run: its budget, its settings, and the stand-in that takes its data's place."""

import dataclasses
import functools
from pathlib import Path

from seqwgan._config.schema import Config
from seqwgan._config.targets import targets_of
from seqwgan._errors import UserError
from seqwgan._privacy.budget import LEDGER, Budget, Charges, Guarantee, charges_in
from seqwgan._runs.checkpoint import run_of
from seqwgan._runs.not_private import check_fingerprint
from seqwgan._runs.resume import Plan
from seqwgan._training.inheriting import load_like
from seqwgan._training.private_steps import Private
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import open_private
from seqwgan.data.sequences import Sequences
from seqwgan.models.registry import family_class

_MAX_BATCH, _MAX_RATE, _WARM_SHARE = 512, 0.25, 0.85
NOTE = (
    "This run is private. It holds nothing out, has no score, and logs no loss on the data. Its "
    "first {:,} steps train on a stand-in, which is drawn from noisy statistics."
)


def begin_privately(
    plan: Plan, memory: InMemory | None, processes: int
) -> tuple[Config, Sequences, Private]:
    """Returns the config with its defaults filled in, and the stand-in."""
    config, stored, source = plan.config, plan.stored, plan.source
    _check(config, processes)
    assert config.privacy.epsilon is not None
    (earlier, spent), data = _past(plan), open_private(config, memory)
    if earlier and earlier.unit != data.unit:
        raise UserError(
            f"The earlier run's guarantee is for {earlier.unit}, and says little about "
            f"{data.unit}. Use the same data.id_column."
        )
    delta = config.privacy.delta or (earlier.delta if earlier else None)
    has_public_start = earlier.has_public_start if earlier else source is not None
    budget = Budget(
        config.privacy.epsilon, delta, data.unit, spent, has_public_start=has_public_start
    )
    if stored and plan.resume_from:
        check_fingerprint(run_of(plan.resume_from), data.fingerprint, stored.spec)
        assert stored.spec.noisy is not None
        noisy = stored.spec.noisy
    else:
        count, allowance = budget.open(data.entities)
        noisy = data.measure(allowance, count)
    load = functools.partial(data.stand_in, noisy)
    stand_in = load_like(load, source.spec) if source else load(stored and stored.spec)
    config = _with_defaults(config, budget.delta, noisy["count"])
    stand_in = dataclasses.replace(
        stand_in, notes=[*stand_in.notes, NOTE.format(config.privacy.warm_steps)]
    )
    if stored:
        stand_in = dataclasses.replace(stand_in, spec=stored.spec)
    return config, stand_in, Private(budget, data.real(stand_in), data.fingerprint)


def _check(config: Config, processes: int) -> None:
    if processes > 1:
        raise UserError("A private run draws its batches in secret, so it takes only one process.")
    kind = config.model.generator.kind
    if kind != "auto" and not family_class(kind).private_network:
        raise UserError(
            f"The {kind} generator cannot train privately, since more than its clipped gradients "
            "depends on real rows. With privacy.epsilon, use the direct or the autoregressive one."
        )
    for role in (role for role, name in targets_of(config).items() if name):
        raise UserError(
            f"A {role} of your own would see real rows or labels, and could keep or mix them, so "
            "no guarantee can be given. Leave it out, or use seqwgan.per_sample_gradients."
        )
    if config.model.critic.constraint == "spectral":
        raise UserError(
            "Spectral norm has no per-entity gradients here. Leave out model.critic.constraint."
        )
    if (config.privacy.warm_steps or 0) > config.train.steps:
        raise UserError("privacy.warm_steps are a part of train.steps, so they cannot be more.")


def _past(plan: Plan) -> tuple[Guarantee | None, Charges]:
    """Of the run that is resumed, or of the one in `init`, whose entities may be the same."""
    config, source = plan.config, plan.source
    if plan.resume_from and plan.stored and plan.stored.privacy:
        if not (ledger := run_of(plan.resume_from) / LEDGER).exists():
            raise UserError(
                f"{ledger} is missing. A private run needs it to count the steps that came after "
                "its checkpoint. Resume from the run's own folder."
            )
        return plan.stored.privacy, charges_in([ledger.parent], plan.stored.privacy.charges)
    if source is None or config.privacy.public_init:
        return None, {}
    if source.privacy is None:
        raise UserError(
            "The run in init was not private, so its weights may give its data away. If that data "
            "is public, and holds none of these entities, set privacy.public_init=true."
        )
    return source.privacy, charges_in([run_of(Path(str(config.init)))], source.privacy.charges)


def _with_defaults(config: Config, delta: float, count: int) -> Config:
    """The number of noisy updates may depend on the count, but on no other statistic. So `auto`
    goes by the kind of data alone."""
    privacy, generator = config.privacy, config.model.generator
    warm = (
        round(_WARM_SHARE * config.train.steps)
        if privacy.warm_steps is None
        else privacy.warm_steps
    )
    size = privacy.batch_size or min(_MAX_BATCH, round(_MAX_RATE * count))
    if generator.kind == "auto":
        is_direct = config.data.name not in ("file", "sines")
        generator = dataclasses.replace(generator, kind="direct" if is_direct else "autoregressive")
    return dataclasses.replace(
        config,
        privacy=dataclasses.replace(privacy, delta=delta, batch_size=size, warm_steps=warm),
        model=dataclasses.replace(config.model, generator=generator),
        train=dataclasses.replace(config.train, cuda_graphs=False),
        eval=dataclasses.replace(config.eval, every=0),
    )
