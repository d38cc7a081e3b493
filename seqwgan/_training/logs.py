"""What a run writes for people to read: TensorBoard, metrics.jsonl, pictures, summary and log."""

import contextlib
import dataclasses
import json
import logging
import math
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from seqwgan._config.schema import Config
from seqwgan._config.validation import flatten, settings_of
from seqwgan._errors import UserError
from seqwgan._plots.panels import Picture, png_bytes
from seqwgan._runs import tags
from seqwgan._runs.events import EventWriter
from seqwgan._runs.files import append, replacing, sync, write_text
from seqwgan._runs.folder import (
    CONFIG,
    LOG,
    METRICS,
    PICTURES,
    SUMMARY,
    pictures_in,
    stored_settings,
)
from seqwgan._runs.pictures import kept_steps
from seqwgan._training.trainer import Trainer
from seqwgan.data.spans import typed_classes


class RunLog:
    def __init__(
        self, folder: Path, config: Config, step: int, swept: Mapping[str, str] | None
    ) -> None:
        """Opens the run's records after `step`, dropping what a killed run wrote beyond it."""
        self._pictures, self._metrics = folder / PICTURES, folder / METRICS
        first_step = step + 1 if step else 0  # step 0 is saved before it is recorded
        rows = [row for row in self._rows() if row["step"] < first_step]
        write_text(self._metrics, "".join(json.dumps(row) + "\n" for row in rows))
        # Not best.pt's score, which may be from beyond the step.
        self._best_score = min((row.get("score", math.inf) for row in rows), default=math.inf)

        drawn = []
        for path in pictures_in(folder):
            if int(path.stem[-7:]) >= first_step:
                path.unlink()
            else:
                drawn.append(int(path.stem[-7:]))
        self.has_pictures = bool(drawn)

        self._events = EventWriter(folder, first_step, kept_steps(drawn, config, step))
        values = dataclasses.asdict(config)
        text, settings = yaml.safe_dump(values, sort_keys=False), settings_of(flatten(values))
        # Seeds form one trial. A preset that a sweep varies is no config key, so it is added.
        varied = {key: value for key, value in (swept or {}).items() if key != "seed"}
        named = ", ".join(f"{key}={value}" for key, value in varied.items())
        place = folder.absolute()
        name = (
            f"{place.parent.name}/{place.name}"
            if swept is None
            else f"{place.parent.name}: {named}"
        )
        self._events.settings(varied | settings, name.removeprefix("outputs/").removesuffix(": "))
        if not step or settings != stored_settings(folder):
            self._events.text(step, tags.CONFIG, text)
        write_text(folder / CONFIG, text)

    def scalars(self, step: int, values: dict[str, float]) -> None:
        if "score" in values:
            self._best_score = min(self._best_score, values["score"])
            values = values | {"best_score": self._best_score}
        append(self._metrics, (json.dumps({"step": step, **values}) + "\n").encode())
        self._events.scalars(step, values)

    def picture(self, step: int, picture: Picture) -> None:
        png = png_bytes(picture.pixels)
        self._events.picture(step, "", png, *picture.pixels.shape[:2])
        for name, detail in picture.details.items():
            self._events.picture(step, name, png_bytes(detail), *detail.shape[:2])
        with replacing(self._pictures / f"step_{step:07d}.png") as file:
            file.write(png)

    def strings(self, step: int, strings: list[str]) -> None:
        self._events.text(step, tags.TEXTS, text := "".join(f"{each}\n" for each in strings))
        write_text(self._pictures / f"step_{step:07d}.txt", text)

    def status(self, step: int, status: str) -> None:
        self._events.status(step, status)

    def sync(self) -> None:
        sync(self._metrics)
        sync(self._events.path)

    def _rows(self) -> Iterator[dict[str, Any]]:
        if self._metrics.exists():
            for line in self._metrics.read_text(errors="replace").splitlines():
                with contextlib.suppress(ValueError, KeyError, TypeError):  # cut short by a kill
                    if (row := json.loads(line))["step"] >= 0:
                        yield row


class Summary:
    def __init__(self, folder: Path, trainer: Trainer, backend: str | None) -> None:
        self._path, self._trainer, self._backend = folder / SUMMARY, trainer, backend
        self._start = time.perf_counter()
        self.score: float | None = None  # the best so far
        self.best_step: int | None = None
        self.score_noise: float | None = None  # its standard deviation between draws of samples

    def write(self, status: str, **more: str) -> None:
        trainer, data = self._trainer, self._trainer.spec
        used = (getattr(layer, "last_backend", None) for layer in trainer.wgan.critic.modules())
        summary = {
            "status": status,
            "step": trainer.step,
            "score": self.score,
            "score_noise": self.score_noise,
            "best_step": self.best_step,
            "generator": trainer.config.model.generator.kind,
            "init": trainer.config.init,
            "backend": next(filter(None, used), self._backend),
            "device": str(trainer.device),
            "seconds": round(time.perf_counter() - self._start, 1),
            "data": {
                "name": data.name,
                "source": data.source,
                "sequences": data.sequences,
                "steps": data.steps,
                "features": data.features,
                "classes": typed_classes(data.classes),
                "held_out": data.held_out,
            },
            **({"privacy": trainer.private.budget.guarantee().facts()} if trainer.private else {}),
            **more,
        }
        write_text(self._path, json.dumps(summary, indent=2) + "\n")


def record_failure(folder: Path, config: dict[str, Any], error: BaseException) -> None:
    """Marks a sweep's job that failed before its run began."""
    if not (folder / SUMMARY).exists():
        if config.get("privacy", {}).get("epsilon"):
            error = UserError(
                "It failed before training. The cause may quote data, so is not kept."
            )
        facts = {"status": "failed", "step": 0, "backend": None, "data": None, "error": str(error)}
        write_text(folder / SUMMARY, json.dumps(facts, indent=2) + "\n")
        write_text(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
        log_error(folder, error)


def log_error(folder: Path, error: BaseException) -> None:
    _add_to_log(folder / LOG, "".join(traceback.format_exception(error)))


def _add_to_log(path: Path, text: str) -> None:
    append(path, text.encode(errors="backslashreplace"))


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            _add_to_log(path, self.format(record) + "\n")  # FileHandler prints its errors

    handler, logger = Handler(), logging.getLogger("seqwgan")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
