"""The autoregressive generator's parts."""

import dataclasses
import functools
from typing import Any

import torch

from seqwgan._config.schema import Config
from seqwgan.data.schema import calendar
from seqwgan.data.sequences import DatasetSpec, Sequences
from seqwgan.data.spans import Rows
from seqwgan.models.autoregressive.batches import context_of
from seqwgan.models.autoregressive.clock import gap_ahead, shifted
from seqwgan.models.autoregressive.codec import Codec, encode
from seqwgan.models.autoregressive.codec_fitting import fit_codecs, spike_notes
from seqwgan.models.autoregressive.generator import NOISE_PER_COLUMN, AutoregressiveGenerator
from seqwgan.models.autoregressive.judging import seen_width
from seqwgan.models.autoregressive.leads import with_leads, with_starts
from seqwgan.models.autoregressive.objective import AutoregressiveObjective
from seqwgan.models.autoregressive.regression_data import fit_regressions
from seqwgan.models.autoregressive.synthesizer import AutoregressiveSynthesizer
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.family import AdversarialDefaults, CriticInput, Family, Measured
from seqwgan.models.noise import Noise
from seqwgan.models.objective import WARM_START_KEYS

MAX_COLUMNS = 256  # a roll-out draws them one after another


class AutoregressiveFamily(Family):
    own_keys = ("model.segment_length", "likelihood.prior", *WARM_START_KEYS)
    # After the warm start, real and generated series are too near for the Wasserstein loss.
    defaults = AdversarialDefaults("relativistic", "one_sided", 0.1, "running")

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        if spec.image_shape:
            return "is for series"
        if spec.features > MAX_COLUMNS:
            return f"takes up to {MAX_COLUMNS} columns"
        return super().refusal(config, spec)

    @classmethod
    def measure(cls, config: Config, data: Sequences) -> Measured:
        assert data.whole is not None
        codecs = fit_codecs(data.values.numpy(), data.whole, data.spec.schema, config.data.window)
        context = context_of(data, config.data.window)
        return {"codecs": [dataclasses.asdict(codec) for codec in codecs], "context": context}

    @functools.cached_property
    def codecs(self) -> list[Codec]:
        return [Codec(**values) for values in self.measured["codecs"]]

    def notes(self, data: Sequences) -> list[str]:
        return spike_notes(data.values.numpy(), self.spec.value_columns, self.codecs)

    @property
    def noise(self) -> Noise:
        """With a calendar, one more value picks the start."""
        return Noise(0, NOISE_PER_COLUMN * self.spec.features + bool(self.spec.schema.cycles))

    @property
    def critic_input(self) -> CriticInput:
        """Segments of a long sequence may begin anywhere, so they have no positions."""
        steps = min(self.spec.steps, self.config.model.segment_length)
        conditions = Conditions.of(self.config, self.spec, positions=steps == self.spec.steps)
        conditions = dataclasses.replace(conditions, longest=conditions.longest and steps)
        return CriticInput(seen_width(self.codecs), steps, conditions)

    def build_generator(self) -> AutoregressiveGenerator:
        body = Body.of(self.config.model, self.config.model.generator)
        conditions = Conditions.of(self.config, self.spec)
        drivers = calendar.width_of(self.spec.schema.cycles)
        return AutoregressiveGenerator(body, conditions, self.codecs, drivers, self.spec.schema)

    def fit_generator(self, generator: Any, data: Sequences) -> None:
        fit_regressions(generator, self._encoded(data))

    def objective(
        self, generator: AutoregressiveGenerator, data: Sequences, device: torch.device
    ) -> AutoregressiveObjective:
        encoded = self._encoded(data)
        return AutoregressiveObjective(
            generator, self.noise, encoded, self.config, device, self.measured["context"]
        )

    def synthesizer(self, generator: AutoregressiveGenerator) -> AutoregressiveSynthesizer:
        return AutoregressiveSynthesizer(
            generator,
            self.noise,
            self.spec,
            is_clipped=self.config.data.clip,
            context=self.measured["context"],
        )

    def _encoded(self, data: Sequences) -> Sequences:
        """In the codecs' units, and followed by the calendar."""
        schema, values = self.spec.schema, data.values.numpy()
        ends = [f for f, codec in enumerate(self.codecs) if codec.after_end]
        counters = [f for f, codec in enumerate(self.codecs) if codec.counts_by]
        for rows in (
            Rows(part.spans) for part in (data, data.held_out) if part and (ends or counters)
        ):
            values = with_starts(with_leads(values, rows, schema, ends), rows, counters)
        encoded = shifted(encode(self.codecs, torch.from_numpy(values)), gap_ahead(schema), -1)
        timeline = schema.timeline
        if timeline is not None and timeline.cycles and data.ticks is not None:
            drivers = torch.from_numpy(timeline.calendar_of(data.ticks)).float()
            encoded = torch.cat((encoded, drivers), 1)
        return data.with_values(encoded)
