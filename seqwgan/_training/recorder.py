"""Takes a run's scores, metrics, pictures and checkpoints.

A checkpoint comes after all else of its step, so whatever a kill cuts short is done again.
"""

import contextlib
import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from seqwgan._config.seeding import Purpose, stream
from seqwgan._errors import UserError
from seqwgan._evaluation.score import Scorer
from seqwgan._plots.images import grid
from seqwgan._plots.series import LINES, PANELS, examples, plot
from seqwgan._runs import checkpoint as _checkpoint
from seqwgan._training.logs import RunLog, Summary
from seqwgan._training.wgan import GAN, Metrics
from seqwgan.data._calibration import quantiles_of
from seqwgan.data._sequences import Batch, Sequences

_GRID_ROWS, _GRID_COLUMNS = 10, 16


class Due(NamedTuple):
    score: bool
    report: bool
    draw: bool
    save: bool


class Recorder:
    def __init__(self, gan: GAN, data: Sequences, folder: Path, summary: Summary) -> None:
        self._gan, self._config, self._folder, self._summary = gan, gan.config, folder, summary
        self._examples = None if gan.data.image_shape else examples(data)
        self._quantiles = quantiles_of(data) if gan.config.model.generator.calibrated else None
        if not (folder / _checkpoint.LAST).exists():  # else new settings are yet to work
            self._write(_checkpoint.LAST)  # first of all, so that whatever shows can be resumed
        if (folder / _checkpoint.BEST).exists():
            with contextlib.suppress(UserError):  # a damaged one is replaced by the next score
                best = _checkpoint.read(folder / _checkpoint.BEST)
                summary.score, summary.best_step = best.score, best.step
        summary.write("interrupted")  # which stays true if the process is killed
        self._log = RunLog(folder, gan.config, gan.step)
        self._scorer = Scorer(data) if gan.config.eval.every else None
        if not self._log.has_pictures:
            self._draw_samples()
        self._last_report = (gan.step, time.perf_counter())

    def record(self, due: Due, metrics: Metrics, learning_rate: float) -> None:
        if due.report:
            self._report(metrics, learning_rate, self._score() if due.score else {})
        if due.draw:
            self._draw_samples()
        if due.save:
            self._log.sync()
            _checkpoint.keep_previous(self._folder)
            self._write(_checkpoint.LAST)
            self._summary.write("interrupted")

    def _score(self) -> dict[str, float]:
        """Keeps the best checkpoint, too."""
        assert self._scorer is not None
        score, summary = self._scorer(self._gan.average), self._summary
        if not math.isfinite(score):
            return {}
        if summary.score is None or score < summary.score:
            self._write(_checkpoint.BEST, score)
            summary.score, summary.best_step = score, self._gan.step
        return {"score": score}

    def _report(self, metrics: Metrics, learning_rate: float, scores: dict[str, float]) -> None:
        train, step, now = self._config.train, self._gan.step, time.perf_counter()
        rate = (step - self._last_report[0]) / (now - self._last_report[1])
        self._last_report = (step, now)
        values = {name: float(value) for name, value in metrics.items()} | {
            "learning_rate": learning_rate,
            "steps_per_second": rate,
            "sequences_per_second": rate * train.critic_iterations * train.batch_size,
        }
        self._log.scalars(step, values | scores)

    def _draw_samples(self) -> None:
        """Some of each class, from the same noise every time."""
        data, step = self._gan.data, self._gan.step
        if self._examples is None:
            rows = len(data.classes) or _GRID_ROWS
            x = self._generate(rows, _GRID_COLUMNS).x.float().numpy()
            picture = grid(x, np.arange(rows).repeat(_GRID_COLUMNS), data.image_shape)
        else:
            generated = self._generate(min(len(data.classes) or 1, PANELS), LINES)
            picture = plot(self._examples, generated, data)
        self._log.picture(step, picture)

    def _generate(self, groups: int, each: int) -> Batch:
        gan, data, rng = self._gan, self._gan.data, stream(self._config.seed, Purpose.GRID)
        noise = gan.average.draw_noise(groups * each, data.steps, rng)
        drawn = [data.draw(each, rng, label if data.classes else None) for label in range(groups)]
        labels, lengths = (None if p[0] is None else torch.cat(p) for p in zip(*drawn, strict=True))
        x = gan.average(
            noise, *(None if p is None else p.to(gan.device) for p in (labels, lengths))
        )
        x = data.scaling.unmagnified(x, lengths)
        return Batch(data.scaling.to_data_units(x, lengths), labels, lengths)

    def _write(self, name: Path, score: float | None = None) -> None:
        parts = self._config, self._gan.data, self._examples, self._gan.state_dict()
        _checkpoint.write(
            self._folder / name, _checkpoint.Checkpoint(*parts, score, self._quantiles)
        )
