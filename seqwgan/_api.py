"""Training, loading and evaluating from Python.

The trainer and the judges are imported on first use, so that `import seqwgan` stays quick.
"""

import os
import signal
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from seqwgan._config.presets import load_config, plain_settings
from seqwgan._config.targets import TARGET_KEYS, import_target, name_of
from seqwgan._console import borrowed_console, silenced
from seqwgan._errors import UserError, plain_memory_errors
from seqwgan._runs.labels import read_labels
from seqwgan._runs.resume import plan_run
from seqwgan._sampling.export import export_run
from seqwgan._sampling.sampler import Sampler
from seqwgan._sampling.samples import source_of
from seqwgan._training.factories import Factories, LossFactory
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import size_to_fill
from seqwgan.data.pictures import holds_pictures
from seqwgan.losses import Loss
from seqwgan.models.own_networks import NetworkFactory

StrPath = str | os.PathLike[str]
_ROWS_FOR_A_STEP, _MIN_STEPS = 3, 600  # more steps would learn a small file by heart


def fit(
    data: Any,
    config: Mapping[str, Any] | None = None,
    *,
    run_dir: StrPath | None = None,
    labels: Any = None,
    lengths: Any = None,
    generator: NetworkFactory | None = None,
    critic: NetworkFactory | None = None,
    loss: Loss | LossFactory | str | None = None,
    **data_keys: Any,
) -> Sampler:
    """Train as `python train.py data=file` does, and return the run's sampler.

        sampler = seqwgan.fit(frame, {"train.steps": 500}, id_column="patient", time_column="day")

    Args:
        data: An array or tensor of (N, T, F), a DataFrame with a row for each step, a list of
            strings or of arrays, a Dataset of sequences or pictures, or a path.
        config: Config keys and their values. With "resume", a stored run is continued.
        run_dir: The run's folder. By default it is a new one under outputs/.
        labels: For an array or strings, the class of each sequence, (N,).
        lengths: For an array, the steps that count in each sequence, (N,).
        generator: A class or function that makes a module from a `NetworkSpec`.
        critic: Likewise.
        loss: A subclass of `Loss`, an instance of one, or a value of `loss.kind`.
        data_keys: The `data.*` keys, without the prefix.

    Raises:
        ValueError: For a mistake in the data, the settings or the networks, or on divergence.
    """
    from seqwgan._training.distributed import current_context  # noqa: PLC0415
    from seqwgan._training.launch import identify  # noqa: PLC0415
    from seqwgan._training.run import train  # noqa: PLC0415

    if (source := source_of(data, labels, lengths)) is None:
        raise UserError("fit needs data: an array of (N, T, F), a DataFrame or a path.")
    memory = source if isinstance(source, InMemory) else None
    settings = _settings(config or {}, data_keys) | {"data.path": None if memory else str(source)}
    settings, factories = _with_own_code(settings, generator, critic, loss)
    is_pictures = getattr(memory.data, "ndim", 0) == 4 if memory else holds_pictures(source)
    chosen = load_config("images" if is_pictures else "file", settings)

    distributed = current_context()
    launch = identify(distributed, [repr(settings), str(run_dir)])
    folder = _path(Path("outputs", launch.name) if run_dir is None else run_dir)
    asked = {key: value for key, value in settings.items() if key != "experiment"}
    with (
        borrowed_console(is_quiet=not distributed.is_rank_zero),
        plain_memory_errors(),
        torch.enable_grad(),
    ):
        plan = distributed.on_rank_zero(
            lambda: plan_run(chosen, folder, launch.name, lambda _: asked, in_place=run_dir is None)
        )
        outcome = train(plan, distributed, factories, memory)
    if outcome.signal in (signal.SIGINT, signal.SIGTERM):
        signal.raise_signal(outcome.signal)  # the run is saved, so the caller's handler may act
    if outcome.status == "diverged":
        raise UserError(
            f"Training diverged at step {outcome.step}. Lower optim.lr, or raise "
            f"train.critic_iterations. The last good checkpoint is in {outcome.folder}."
        )
    return Sampler(outcome.folder, factories.generator)


def fill(
    data: Any,
    config: Mapping[str, Any] | None = None,
    *,
    n: int | None = None,
    seed: int | None = None,
    add_rows: bool = False,
    run_dir: StrPath | None = None,
    labels: Any = None,
    lengths: Any = None,
    **data_keys: Any,
) -> Any:
    """Train an infilling generator on `data`, and return `data` with its blanks filled.

    The arguments are those of `fit` and `Sampler.fill`, and no window is needed. Protection leaves
    the data as it is, so the run cannot be exported.
    """

    def use(sampler: Sampler) -> Any:
        return sampler.fill(data, n, seed, labels=labels, lengths=lengths, add_rows=add_rows)

    named = {"run_dir": run_dir, "labels": labels, "lengths": lengths}
    return use(fit_to_fill(data, _settings(config or {}, data_keys), named, use))


def fit_to_fill(
    data: Any, settings: dict[str, Any], named: dict[str, Any], use: Callable[[Sampler], Any]
) -> Sampler:
    """`named` are arguments of `fit`. A run of one step tries `use`, so that errors show early."""
    own = {"model.generator.kind": "infilling", "data.confidential": False, "data.holdout": 0}
    settings = own | {"data.exportable": settings.get("data.confidential") is True} | settings
    if (source := source_of(data, named.get("labels"), named.get("lengths"))) is None:
        raise UserError("fill needs data: an array, a DataFrame or a path.")
    memory = source if isinstance(source, InMemory) else None
    asked = load_config("file", settings | {"data.path": None if memory else str(source)})
    if not asked.fills:
        raise UserError("fill trains the infilling generator. Leave out model.generator.kind.")
    if asked.resume is None:
        window, rows = size_to_fill(asked.data, memory)
        steps = min(max(rows // _ROWS_FOR_A_STEP, _MIN_STEPS), asked.train.steps)
        settings = {"data.window": window, "train.steps": steps} | settings
        with tempfile.TemporaryDirectory() as folder, silenced():
            trial = {"train.steps": 1, "eval.every": 0, "log.samples_every": 0}
            apart: dict[str, Any] = named | {"run_dir": folder}
            use(fit(data, settings | trial, **apart))
    return fit(data, settings, **named)


def load(run: StrPath, *, generator: NetworkFactory | None = None) -> Sampler:
    """Open a run's folder (its best checkpoint, else its last), a checkpoint or an exported .pt.

    The training data is not needed. A run with a generator of your own needs its factory again, as
    `generator`. Raises ValueError if `run` is missing or damaged.
    """
    return Sampler(Path(run), generator)


def export(
    run: StrPath | Sampler,
    path: StrPath,
    *,
    generator: NetworkFactory | None = None,
    force: bool = False,
) -> None:
    """Write a run's generator to a .pt or an .onnx file, as `seqwgan export` does.

    The file holds no real rows. Only `force` replaces one that exists.
    """
    if isinstance(run, Sampler):
        generator, run = generator or run._factory, run._run
    export_run(_path(run), _path(path), generator, overwrite=force)


def evaluate(
    run: StrPath | Sampler,
    *,
    data: Any = None,
    samples: Any = None,
    judges: int = 5,
    test: Any = None,
    generator: NetworkFactory | None = None,
    share: bool = False,
) -> dict[str, Any]:
    """Score a run's samples, write its report, and return what `seqwgan evaluate --json` prints.

    Args:
        run: A run's folder, a checkpoint file, or the sampler of a run.
        data: The training data, if the run was fitted from memory or its file has moved.
        samples: `Samples`, an array, a DataFrame or a path, to score in place of the run's own.
        judges: How many judges to train for each of the published scores.
        test: Real data that the run has not seen, in those forms, in place of the held-out part.
        generator: The factory of a generator of your own.
        share: Write a report that holds no real row or extreme, in RUN/evaluation_shared.
    """
    from seqwgan._evaluation import evaluate as evaluation  # noqa: PLC0415

    if isinstance(run, Sampler):
        generator, run = generator or run._factory, run._run
    path, training = Path(run).expanduser(), source_of(data)
    if isinstance(training, InMemory):
        training = InMemory(training.data, *read_labels(path))
    request = evaluation.Request(
        path,
        source_of(samples),
        source_of(test),
        training,
        judges=judges,
        generator=generator,
        share=share,
    )
    with borrowed_console(), plain_memory_errors():
        return evaluation.evaluate(request)


def _settings(config: Mapping[str, Any], data_keys: Mapping[str, Any]) -> dict[str, Any]:
    """All that the caller has set, by dotted key."""
    if not isinstance(config, Mapping):
        raise UserError('config must be a dict, such as {"train.steps": 500}.')
    settings, more = plain_settings(config), plain_settings({"data": data_keys})
    for key in settings.keys() & more.keys():
        raise UserError(f"{key} is given twice: in config, and as a keyword. Leave one out.")
    settings |= more
    for key in settings.keys() & {"data", "data.name", "data.path"}:
        raise UserError(f"fit takes the data as its first argument, so leave out {key}.")
    for key in (key for key in ("resume", "init") if settings.get(key) is not None):
        run = settings[key]
        settings[key] = str(run._run if isinstance(run, Sampler) else _path(str(run)))
    return settings


def _with_own_code(
    settings: dict[str, Any], generator: Any, critic: Any, loss: Any
) -> tuple[dict[str, Any], Factories]:
    """The factories, whether given or named, and settings that record them."""
    settings, given = dict(settings), {"generator": generator, "critic": critic, "loss": loss}
    if isinstance(loss, str):
        settings["loss.kind"], given["loss"] = loss, None
    factories = {}
    for role, key in TARGET_KEYS.items():
        if given[role] is None:
            factories[role] = import_target(settings.get(key), key)
        else:
            factories[role], settings[key] = given[role], name_of(given[role])
    if isinstance(loss, Loss):
        factories["loss"] = lambda _: loss
        own = {"loss.lambda_gp": loss.penalty.weight, "loss.penalty": loss.penalty.kind}
        for key, value in own.items():
            if settings.setdefault(key, value) != value:
                raise UserError(f"This loss has its own penalty, so leave out {key}.")
    return settings, Factories(**factories)


def _path(path: StrPath) -> Path:
    return Path(path).expanduser().absolute()
