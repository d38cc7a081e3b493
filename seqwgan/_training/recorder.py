"""Takes a run's scores, metrics, pictures and checkpoints.

A checkpoint comes after all else of its step, so whatever a kill cuts short is done again.
"""

import contextlib
import copy
import dataclasses
import logging
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from seqwgan._errors import UserError
from seqwgan._evaluation.scores.gaps import gap_preview
from seqwgan._evaluation.training_score import build_scorer, score_kind
from seqwgan._plots.samples import examples_for, preview, preview_layout
from seqwgan._plots.series import MAX_STEPS
from seqwgan._runs.checkpoint import BEST, LAST, Checkpoint, keep_previous, read, write
from seqwgan._runs.resume import Plan
from seqwgan._sampling.scoring.scorer import Normal, Scorer
from seqwgan._seeding import Purpose, stream
from seqwgan._training.health import CriticHealth
from seqwgan._training.logs import RunLog, Summary
from seqwgan._training.trainer import Trainer
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import Batch
from seqwgan.losses import Metrics
from seqwgan.models.synthesizer import Filler, Synthesizer

log = logging.getLogger(__name__)
_OTHER_DRAWS = (1, 2)  # seeds of the samples that show how noisy the last score is


class Due(NamedTuple):
    score: bool
    log: bool
    draw: bool
    save: bool


class Recorder:
    def __init__(self, trainer: Trainer, data: Sequences, plan: Plan, summary: Summary) -> None:
        folder = plan.folder
        self._trainer, self._folder, self._summary = trainer, folder, summary
        self._config = config = trainer.config
        self._examples, self._data = None if trainer.private else examples_for(data), data
        # It comes first, so that any run that shows can be resumed. A resumed run keeps its old
        # checkpoint until its new settings have been seen to work.
        if not (folder / LAST).exists():
            self._write(LAST)
        if (folder / BEST).exists():
            with contextlib.suppress(UserError):  # a damaged one is replaced by the next score
                best, spec = read(folder / BEST), trainer.spec
                if best.score is not None and score_kind(best.config, spec) == score_kind(
                    config, spec
                ):
                    summary.score, summary.best_step = best.score, best.step
                else:
                    log.info("The score's settings have changed, so the next one replaces best.pt.")
        summary.write("interrupted")  # which stays true if the process is killed
        self._log = RunLog(folder, config, trainer.step, plan.swept)
        self._health = CriticHealth(trainer, data)
        self._scorer = None
        if config.eval.every:
            self._scorer = build_scorer(config, data)
        # Plotting takes as long as all else before the first step, so that need not wait for it.
        self._first_picture = None if self._log.has_pictures else self._picture()
        self._last_logged = (trainer.step, time.perf_counter())

    def record(self, due: Due, metrics: Metrics, rates: dict[str, float]) -> None:
        self._write_first_picture()
        if due.log:
            metrics = metrics | (self._health() if "critic_loss" in metrics else {})
            self._log_metrics(metrics, rates, self._score() if due.score else {})
        if due.draw:
            self._picture()()
        if due.save:
            self._log.sync()
            keep_previous(self._folder)
            self._write(LAST)
            self._summary.write("interrupted")

    def _write_first_picture(self) -> None:
        if (write_it := self._first_picture) is not None:
            self._first_picture = None
            write_it()

    def end(self, status: str) -> None:
        self._write_first_picture()
        if status == "finished" and not self._trainer.private:
            self._measure_normal_data()
        self._summary.write(status)
        self._log.status(self._trainer.step, status)

    def _measure_normal_data(self) -> None:
        """So that the best and the last checkpoint can score data without the run's own."""
        generator = copy.deepcopy(self._trainer.wgan.generator_ema)
        normals, is_windowed = dict[int, Normal | str](), self._config.data.window is not None
        for path in filter(Path.exists, (self._folder / BEST, self._folder / LAST)):
            try:
                stored = read(path)
            except UserError:  # it is damaged
                continue
            try:
                if stored.step not in normals:
                    generator.load_state_dict(stored.state["average"])
                    synthesizer = self._trainer.family.synthesizer(generator)
                    normals[stored.step] = Scorer.of(
                        synthesizer, self._data, is_windowed=is_windowed
                    ).normal
            except UserError as error:  # which scoring will raise
                normals[stored.step] = str(error)
            write(
                path,
                dataclasses.replace(stored, state=stored.state | {"normal": normals[stored.step]}),
            )

    def _synthesizer(self) -> Synthesizer:
        """What a checkpoint of this step would give."""
        return self._trainer.family.synthesizer(self._trainer.wgan.generator_ema)

    def _score(self) -> dict[str, float]:
        """Keeps the best checkpoint, too."""
        assert self._scorer is not None
        score, summary = self._scorer(self._synthesizer(), 0), self._summary
        if not math.isfinite(score):
            log.warning(
                "Step %d has no score, since the samples or the data hold values that are too "
                "large. Look for extreme values in the data, or lower optim.lr.",
                self._trainer.step,
            )
            return {}
        if self._trainer.step == self._config.train.steps:
            others = [self._scorer(self._synthesizer(), seed) for seed in _OTHER_DRAWS]
            if math.isfinite(sum(others)):
                summary.score_noise = statistics.stdev([score, *others])
        if summary.score is None or score <= summary.score:
            self._write(BEST, score)
            summary.score, summary.best_step = score, self._trainer.step
        return {"score": score}

    def _log_metrics(
        self, metrics: Metrics, rates: dict[str, float], scores: dict[str, float]
    ) -> None:
        step, now = self._trainer.step, time.perf_counter()
        speed = (step - self._last_logged[0]) / (now - self._last_logged[1])
        self._last_logged = (step, now)
        values = {name: float(value) for name, value in metrics.items() if value.isfinite()}
        values["learning_rate"] = rates["generator"]
        if rates["critic"] != rates["generator"]:
            values |= {f"{role}_learning_rate": rate for role, rate in rates.items()}
        values["steps_per_second"] = speed
        values["sequences_per_second"] = speed * self._trainer.sequences_per_step
        self._log.scalars(step, values | scores)

    def _picture(self) -> Callable[[], None]:
        """Draws samples of each class, from the same noise every time. The result logs them."""
        step, spec = self._trainer.step, self._trainer.spec
        (groups, each), rng = preview_layout(spec), stream(self._config.seed, Purpose.GRID)
        if isinstance(synthesizer := self._synthesizer(), Filler):
            gaps = gap_preview(synthesizer, self._data.held_out or self._data)
            return lambda: self._log.picture(step, gaps)
        # A roll-out is slow, and its first steps do not depend on the rest.
        steps = min(spec.steps, MAX_STEPS) if synthesizer.is_stepwise else spec.steps
        noise = synthesizer.noise.draw(groups * each, steps, rng)
        drawn = [
            spec.draw(each, rng, (label,) if spec.classes else None) for label in range(groups)
        ]
        labels, lengths = (None if p[0] is None else torch.cat(p) for p in zip(*drawn, strict=True))
        x = synthesizer(noise, labels, lengths)
        if spec.schema.tokens:
            names = [""] * len(x) if labels is None else [f"{spec.classes[k]}: " for k in labels]
            strings = spec.schema.as_strings(
                x, lengths if lengths is None else lengths.clamp(max=steps)
            )
            return lambda: self._log.strings(
                step, [a + b for a, b in zip(names, strings, strict=True)]
            )
        return lambda: self._log.picture(
            step, preview(spec, self._examples, Batch(x, labels, lengths))
        )

    def _write(self, name: Path, score: float | None = None) -> None:
        trainer = self._trainer
        parts = trainer.spec, trainer.family.measured, trainer.state_dict()
        privacy = trainer.private.budget.guarantee() if trainer.private else None
        write(self._folder / name, Checkpoint(self._config, *parts, score, privacy=privacy))
