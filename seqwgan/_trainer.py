"""The schedule: when to update, report, draw samples, save and stop."""

import math
import time
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from seqwgan import _checkpoint
from seqwgan._evaluation.score import Scorer
from seqwgan._gan import GAN, Metrics
from seqwgan._pictures import grid
from seqwgan._plots import LINES, PANELS, examples, plot
from seqwgan._randomness import Purpose, stream
from seqwgan._reporting import Reporter, Summary
from seqwgan._stopping import StopRequest
from seqwgan.data._sequences import Batch, Sequences

_GRID_ROWS, _GRID_COLUMNS = 10, 16


class Trainer:
    def __init__(
        self, gan: GAN, data: Sequences, folder: Path, reporter: Reporter, summary: Summary
    ) -> None:
        self._gan, self._config, self._folder, self._reporter = gan, gan.config, folder, reporter
        self._examples, self._summary = None if gan.data.image_shape else examples(data), summary
        self._scorer = Scorer(data) if gan.config.eval.every else None
        self._last_report = (gan.step, time.perf_counter())

    def run(self, stop: StopRequest) -> str:
        """Train until the last step, a request to stop, or divergence. Returns the status."""
        gan, config = self._gan, self._config
        self._draw_samples()  # also builds the kernel, before anything is timed or saved
        if not (self._folder / _checkpoint.LAST).exists():  # else new settings are yet to work
            self._save()
        self._last_report = (gan.step, time.perf_counter())
        with tqdm(
            total=config.train.steps, initial=gan.step, unit="step", disable=None, smoothing=0.05
        ) as bar:
            while gan.step < config.train.steps:
                learning_rate = gan.learning_rate()
                metrics = gan.train_step()
                bar.update()

                stopping = stop.signal is not None
                score = self._scorer is not None and self._is_due(config.eval.every)
                report = self._is_due(config.log.every) or score
                draw = self._is_due(config.log.samples_every)
                save = self._is_due(config.checkpoint.every) or stopping
                if (report or draw or save) and not self._is_healthy(metrics):
                    return "diverged"
                if report:
                    self._report(metrics, learning_rate, self._score() if score else {})
                    bar.set_postfix_str(f"wasserstein={metrics['wasserstein']:.3f}", refresh=False)
                if draw:
                    self._draw_samples()
                if save:
                    self._save()
                if stopping:
                    break
        return "finished" if gan.step == config.train.steps else "interrupted"

    def _is_due(self, every: int) -> bool:
        step = self._gan.step
        return step == self._config.train.steps or (every > 0 and step % every == 0)

    def _is_healthy(self, metrics: Metrics) -> bool:
        return all(map(math.isfinite, metrics.values())) and self._gan.is_finite()

    def _score(self) -> dict[str, float]:
        """Keeps the best checkpoint, too."""
        assert self._scorer is not None
        score, summary = self._scorer(self._gan.average), self._summary
        if math.isfinite(score) and (summary.score is None or score < summary.score):
            self._write(_checkpoint.BEST, score)
            summary.score, summary.best_step = score, self._gan.step
        if summary.score is None or not math.isfinite(score):
            return {}
        return {"score": score, "best_score": summary.score}

    def _report(self, metrics: Metrics, learning_rate: float, scores: dict[str, float]) -> None:
        train, step, now = self._config.train, self._gan.step, time.perf_counter()
        rate = (step - self._last_report[0]) / (now - self._last_report[1])
        self._last_report = (step, now)
        values = {name: float(value) for name, value in metrics.items()} | {
            "learning_rate": learning_rate,
            "steps_per_second": rate,
            "sequences_per_second": rate * train.critic_iterations * train.batch_size,
        }
        self._reporter.scalars(step, values | scores)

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
        self._reporter.picture(step, picture)

    def _generate(self, groups: int, each: int) -> Batch:
        gan, data, rng = self._gan, self._gan.data, stream(self._config.seed, Purpose.GRID)
        noise = gan.average.draw_noise(groups * each, data.steps, rng)
        drawn = [data.draw(each, rng, label if data.classes else None) for label in range(groups)]
        labels, lengths = (None if p[0] is None else torch.cat(p) for p in zip(*drawn, strict=True))
        x = gan.average(
            noise, *(None if p is None else p.to(gan.device) for p in (labels, lengths))
        )
        return Batch(data.scaling.to_data_units(x, lengths), labels, lengths)

    def _save(self) -> None:
        self._reporter.flush()
        self._write(_checkpoint.LAST)
        self._summary.write("interrupted")

    def _write(self, name: Path, score: float | None = None) -> None:
        parts = self._config, self._gan.data, self._examples, self._gan.state_dict()
        _checkpoint.write(self._folder / name, _checkpoint.Checkpoint(*parts, score))
