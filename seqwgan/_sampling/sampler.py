"""Draws sequences from a trained run."""

import copy
import dataclasses
import functools
import secrets
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from seqwgan._errors import UserError, whole
from seqwgan._runs.checkpoint import LAST, Checkpoint, read_best, restore, run_of
from seqwgan._sampling.endings import fit_lengths
from seqwgan._sampling.filling import Filling
from seqwgan._sampling.forecast import follow
from seqwgan._sampling.history import read_history
from seqwgan._sampling.samples import Samples, source_of
from seqwgan._sampling.scenario import read_scenario
from seqwgan._sampling.scoring.scorer import Scorer
from seqwgan._sampling.stream import SampleStream
from seqwgan._sampling.wanted import wanted_classes, wanted_values
from seqwgan._sampling.where import choose
from seqwgan._seeding import Purpose, seeded_globally, stream
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import MEMORY, load_data
from seqwgan.data.schema import Sampled
from seqwgan.data.spans import typed_classes
from seqwgan.models.family import Family
from seqwgan.models.networks import build_generator
from seqwgan.models.own_networks import NetworkFactory
from seqwgan.models.synthesizer import FILLS_ONLY, Filler, Scenario, Synthesizer

if TYPE_CHECKING:
    import pandas as pd

    from seqwgan._sampling.scoring.results import Scored


class Sampler:
    """A trained generator, on the CPU. `fit` and `load` make one."""

    def __init__(self, run: Path, factory: NetworkFactory | None = None) -> None:
        """`factory` makes the generator, if it is the user's."""
        path, self._checkpoint = read_best(run.expanduser())
        self._run, self._factory = run.expanduser().absolute(), factory
        self._synthesizer = synthesizer_of(self._checkpoint, factory)
        self._spec = self._synthesizer.spec
        self._reading = self._checkpoint.config.data  # how the run read its data, and so a history
        # The run's folder. It is None for a checkpoint that has left it.
        self.run_dir = run_of(path) if path.parent.name == LAST.parent.name else None

    @property
    def classes(self) -> list[int] | list[str]:
        """The labels that can be asked for."""
        return typed_classes(self._spec.classes)

    @property
    def columns(self) -> list[str]:
        """The names of the features."""
        return list(self._spec.value_columns)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The categories of each column that has them. `Samples.x` holds positions in these."""
        return copy.deepcopy(self._spec.levels)

    @property
    def privacy(self) -> dict[str, float | str] | None:
        """The `epsilon`, `delta` and `unit` of a private run."""
        return self._checkpoint.privacy.facts() if self._checkpoint.privacy else None

    def sample(
        self,
        n: int,
        label: object = None,
        *,
        length: int | None = None,
        seed: int | None = None,
        where: Mapping[Any, object] | None = None,
        history: Any = None,
        start: Any = None,
        given: Any = None,
    ) -> Samples:
        """Generate `n` sequences.

        Args:
            n: How many.
            label: The class of all of them. By default, classes follow the training data's shares.
            length: Their number of steps. By default, lengths follow the data's, class by class.
            seed: The same seed gives the same samples. By default every call gives new ones.
            where: Values of static columns that all of them have, such as {"sex": "f"}. A tuple
                is a range, and a list is a choice: {"age": (40, 60), "site": ["a", "b"]}.
            history: Real rows that all of them go on from: a DataFrame, a file, or a (T, F) array.
                The samples hold only the `length` new steps.
            start: The time of their first row, such as "2025-01-01".
            given: A DataFrame or a file with the known columns, and perhaps the times. The samples
                have a row for each of its rows, with those values.
        """
        where = where.to_dict() if hasattr(where, "to_dict") else where  # type: ignore[union-attr]
        return _gathered(self._stream(n, label, length, seed, where, history, start, given))

    def interpolate(self, steps: int, label: object = None, seed: int | None = None) -> Samples:
        """Generate `steps` sequences along a path between two random latent codes.

        All have one class and one length, which are drawn as for a sample.
        """
        self._check_generates()
        if not self._synthesizer.noise.per_sequence:
            raise UserError(
                "This run's generator draws step by step, and has no latent code. Train one with "
                "model.generator.kind=direct."
            )
        count, samples = whole("steps", steps, least=2), self._plain_stream(1, label, None, seed)
        samples.labels, samples.lengths = (
            x if x is None else x.repeat(count) for x in (samples.labels, samples.lengths)
        )
        ends = self._synthesizer.noise.draw(2, samples.steps, samples.rng)
        samples.count, samples.scenario = count, Scenario(path=ends)
        return _gathered(samples)

    def fill(
        self,
        data: Any,
        n: int | None = None,
        seed: int | None = None,
        *,
        labels: Any = None,
        lengths: Any = None,
        add_rows: bool = False,
    ) -> Any:
        """Return `data` with its blanks filled, and with all else as it was.

        Args:
            data: A DataFrame or a file, which gives a DataFrame, or an array with NaN for blanks.
                If the run has known columns, it may lack the others.
            n: So many random draws, with a `draw` column or a leading axis, in place of the best
                estimate.
            seed: The same seed gives the same draws.
            labels: For an array, the class of each sequence, if it is known.
            lengths: For an array, the steps that count in each sequence.
            add_rows: Add the rows that an even grid of times lacks.
        """
        return self._filling(n, seed, add_rows).of(data, labels, lengths)

    def score(
        self, data: Any, false_alarms: float = 0.01, *, labels: Any = None, lengths: Any = None
    ) -> "pd.DataFrame":
        """Say how strange `data` is: each row of a table, or each sequence of an array.

        The result has `score` (2 is as strange as one normal row in 100, and 3 one in 1,000),
        the `column` that is most to blame, `anomaly`, and the `critic`'s own score.

        Args:
            data: A DataFrame, an array, a list of strings, a Dataset, a file or a folder.
            false_alarms: The share of normal rows or sequences that `anomaly` may flag.
            labels: For an array, the class of each sequence.
            lengths: For an array, the steps that count in each sequence.
        """
        from seqwgan.data.read import as_frame  # noqa: PLC0415 (pandas is slow to import)

        found, _, own, changes = self._scored(source_of(data, labels, lengths), false_alarms)
        return as_frame(own.table, changes) if own and changes else found

    def _scored(self, given: Path | InMemory | None, false_alarms: float) -> "Scored":
        from seqwgan._sampling.scoring.results import score  # noqa: PLC0415

        if given is None:
            raise UserError("score needs data: a DataFrame, an array or a path.")
        return score(self._checkpoint, self._scorer, given, false_alarms)

    @functools.cached_property
    def _scorer(self) -> Scorer:
        """A run measures its normal data when it finishes. For any other, that is done now."""
        checkpoint, is_windowed = self._checkpoint, self._reading.window is not None
        if isinstance(normal := checkpoint.state.get("normal"), str):
            raise UserError(normal)
        if normal:
            return Scorer(self._synthesizer, normal, is_windowed=is_windowed)
        problem = "This model has not measured its normal data. Resume its run, and let it finish."
        problem += " Then export it again." * checkpoint.is_export
        if checkpoint.privacy:
            problem = (
                "A private model keeps no scale for anomaly scores, as real rows would set it. "
                "Score with the run itself, which must have read its data from a file."
            )
        if checkpoint.spec.source in ("", MEMORY):
            raise UserError(problem)
        data = load_data(checkpoint.config, None, checkpoint.spec).learnable()
        if data.spec.fingerprint != checkpoint.spec.fingerprint and not checkpoint.privacy:
            raise UserError(f"{problem} The data in {data.spec.source} has changed.")
        data = dataclasses.replace(data, spec=self._spec)
        return Scorer.of(self._synthesizer, data, is_windowed=is_windowed)

    def _filling(self, n: int | None, seed: int | None, add_rows: bool) -> Filling:
        if not isinstance(self._synthesizer, Filler):
            raise UserError(
                "This run cannot fill gaps. Train one with model.generator.kind=infilling."
            )
        return Filling(self._synthesizer, self._reading, n, seed, add_rows)

    def from_noise(self, noise: Any, labels: Any = None, lengths: Any = None) -> NDArray[Any]:
        """What an exported ONNX graph returns as `x` for the same arguments, to check it by.

        Args:
            noise: Standard normal values, (N, T, noise size).
            labels: If the run has classes, positions in `classes`, (N,).
            lengths: If the run's sequences differ in length, (N,).
        """
        self._check_generates()
        normal, size = torch.as_tensor(noise, dtype=torch.float32), self._synthesizer.noise.size
        if normal.dim() != 3 or normal.shape[2] != size:
            raise UserError(f"noise must have the shape (N, T, {size}), not {tuple(normal.shape)}.")
        given = (None if part is None else torch.as_tensor(part) for part in (labels, lengths))
        with torch.no_grad():
            x = self._synthesizer.portable()(normal, *given)[..., : len(self.columns)]
        return x.numpy().astype(self._spec.dtype)

    def _check_generates(self) -> None:
        if isinstance(self._synthesizer, Filler):
            raise UserError(FILLS_ONLY)

    def _stream(
        self,
        n: int,
        label: object,
        length: int | None,
        seed: int | None,
        where: Any = None,
        history: Any = None,
        start: Any = None,
        given: Any = None,
    ) -> SampleStream:
        self._check_generates()
        synthesizer, spec = self._synthesizer, self._spec
        past = None if history is None else read_history(history, self._reading, synthesizer)
        scenario = read_scenario(
            synthesizer, self._reading, past.history if past else None, start, given
        )
        if scenario.given is not None:
            if length not in (None, len(scenario.given)):
                raise UserError(f"given has {len(scenario.given):,} rows, so leave out length.")
            length = len(scenario.given)
        has_length = length is not None
        if not isinstance(where := where or {}, Mapping):
            raise UserError('where must be a dict, such as {"sex": "f"}.')
        where = {str(name): value for name, value in where.items()}
        if past:
            if where:
                raise UserError("A history has its own static values, so leave out where.")
            if (label := past.label if label is None else label) is None and spec.classes:
                raise UserError("This run has labels. Give the history's, as label= or --label.")
            length = length if has_length else spec.steps
        for name in (c.name for c in spec.schema.of_kind("label") if c.name in where):
            if label is not None:
                raise UserError(f"{name} is the label, and is given twice. Leave one out.")
            label = where.pop(name)
        samples = self._plain_stream(n, label, length, seed)
        samples.scenario = scenario._replace(is_strict=length is not None)
        if wanted := wanted_values(spec, where):
            choose(samples, wanted)
        if past:
            if past.schema is not spec.schema:
                family = self._checkpoint.family().with_schema(past.schema)
                samples.synthesizer = _built(family, synthesizer.generator.state_dict(), None)
            follow(samples, past)
            fit_lengths(samples, is_asked=has_length)
        return samples

    def _plain_stream(
        self, n: int, label: object, length: int | None, seed: int | None
    ) -> SampleStream:
        spec, n = self._spec, whole("n", n, least=1)
        length = None if length is None else whole("length", length, least=1)
        seed = secrets.randbits(64) if seed is None else whole("seed", seed, least=0)
        among, is_protected = None, self._reading.confidential is True
        if label is not None:
            among = wanted_classes(label, spec.classes, is_protected=is_protected)
        if (steps := length or spec.steps) > spec.steps:
            warnings.warn(
                f"The generator was trained on {spec.steps} steps, so the rest of these {steps} "
                "may not resemble the data.",
                stacklevel=4,
            )
        if n * steps * spec.features > sys.maxsize // 8:
            raise MemoryError(f"{n:,} sequences of {steps:,} steps cannot be held")
        return SampleStream(self._synthesizer, stream(seed, Purpose.SAMPLES), n, among, length)


def _gathered(samples: SampleStream) -> Samples:
    spec = samples.spec
    x = np.empty((samples.count, samples.steps, len(spec.value_columns)), spec.dtype)
    joined = Sampled.concatenate(samples.parts(), out=x)
    return Samples(x, samples.named_labels(), joined.lengths, _table=(spec.schema, joined))


def synthesizer_of(checkpoint: Checkpoint, factory: NetworkFactory | None = None) -> Synthesizer:
    """`factory` makes the generator, if it is the user's."""
    if (name := checkpoint.config.model.generator._target_) and factory is None:
        raise UserError(
            f"This run has a generator of your own, {name}. Name it again: --generator "
            "module.Name in a command, or generator= in Python."
        )
    if factory is not None and not name:
        raise UserError("This run has the built-in generator, so it takes none of your own.")
    return _built(checkpoint.family(), checkpoint.state["average"], factory)


def _built(family: Family, weights: Any, factory: NetworkFactory | None) -> Synthesizer:
    with seeded_globally(0, Purpose.WEIGHTS):
        generator = build_generator(family, factory)
    if factory is not None:
        generator = copy.deepcopy(generator)  # the factory may have handed out the user's module
    restore(generator, weights, "generator")
    return family.synthesizer(generator.cpu().eval())
