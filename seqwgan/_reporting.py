"""What a run writes for people to read: TensorBoard, metrics.jsonl, pictures, summary and log."""

import contextlib
import dataclasses
import json
import logging
import textwrap
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from torch.utils.tensorboard import SummaryWriter

from seqwgan._config import Config
from seqwgan._files import replacing, write_text
from seqwgan._folder import CONFIG, LOG, METRICS, SUMMARY
from seqwgan._gan import GAN
from seqwgan._pictures import write_png
from seqwgan._schema import flatten, settings_of
from seqwgan.data._sequences import typed_classes

_TAGS = {
    "critic_loss": "loss/critic",
    "generator_loss": "loss/generator",
    "wasserstein": "critic/wasserstein",
    "gradient_penalty": "critic/gradient_penalty",
    "gradient_norm": "critic/gradient_norm",
    "score": "eval/score",
    "best_score": "eval/best_score",
    "learning_rate": "optim/learning_rate",
    "steps_per_second": "throughput/steps_per_second",
    "sequences_per_second": "throughput/sequences_per_second",
}


class Reporter:
    def __init__(self, folder: Path, config: Config, step: int) -> None:
        """Opens the run's records at `step`, dropping what a killed run wrote beyond it."""
        self._folder, self._metrics = folder, folder / METRICS
        write_text(self._metrics, "".join(self._lines_up_to(step)))
        self._board = SummaryWriter(str(folder), purge_step=step + 1 if step else None)
        text = yaml.safe_dump(dataclasses.asdict(config), sort_keys=False)
        write_text(folder / CONFIG, text)
        self._board.add_text("config", textwrap.indent(text, "    "), step)
        settings = settings_of(flatten(dataclasses.asdict(config)))
        assert self._board.file_writer is not None
        self._board.file_writer.add_summary(hparams_pb(settings))  # add_hparams groups no seeds

    def scalars(self, step: int, values: dict[str, float]) -> None:
        with self._metrics.open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(_TAGS[name], value, step)

    def picture(self, step: int, picture: NDArray[np.uint8]) -> None:
        with replacing(self._folder / "samples" / f"step_{step:07d}.png") as file:
            write_png(file, picture)
        self._board.add_image("samples", picture, step, dataformats="HWC"[: picture.ndim])
        self.flush()

    def flush(self) -> None:
        self._board.flush()

    def close(self) -> None:
        self._board.close()

    def _lines_up_to(self, step: int) -> Iterator[str]:
        if self._metrics.exists():
            for line in self._metrics.read_text(errors="replace").splitlines():
                with contextlib.suppress(ValueError, KeyError, TypeError):  # cut short by a kill
                    if json.loads(line)["step"] <= step:
                        yield line + "\n"


class Summary:
    def __init__(self, folder: Path, gan: GAN, backend: str) -> None:
        self._path, self._gan, self._backend = folder / SUMMARY, gan, backend
        self._start = time.perf_counter()
        self.score: float | None = None  # the best so far
        self.best_step: int | None = None

    def write(self, status: str, **more: str) -> None:
        gan, data = self._gan, self._gan.data
        summary = {
            "status": status,
            "step": gan.step,
            "score": self.score,
            "best_step": self.best_step,
            "backend": gan.critic.rnn.last_backend or self._backend,
            "device": str(gan.device),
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
            **more,
        }
        write_text(self._path, json.dumps(summary, indent=2) + "\n")


def record_failure(folder: Path, config: dict[str, Any], error: BaseException) -> None:
    """Marks a sweep's job that failed before its run began."""
    if not (folder / SUMMARY).exists():
        facts = {"status": "failed", "step": 0, "backend": None, "data": None, "error": str(error)}
        write_text(folder / SUMMARY, json.dumps(facts, indent=2) + "\n")
        write_text(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
        log_error(folder, error)


def log_error(folder: Path, error: BaseException) -> None:
    with (folder / LOG).open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(traceback.format_exception(error))


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("seqwgan")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
