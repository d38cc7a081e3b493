"""The checkpoint file. It holds only tensors and plain values, so loading it runs no code."""

import dataclasses
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from seqwgan._config import Config
from seqwgan._errors import UserError
from seqwgan._files import replacing
from seqwgan._schema import build
from seqwgan.data._sequences import Batch, Description

FORMAT = "seqwgan"
# Any change to what is stored, a new config key included, needs a new version, a migration in
# `read`, and a tiny checkpoint in tests/checkpoints.
VERSION = 1
LAST = Path("checkpoints/last.pt")
BEST = Path("checkpoints/best.pt")


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    data: Description
    examples: Batch | None  # real series for plots; None for images
    state: dict[str, Any]  # GAN.state_dict()
    score: float | None = None  # in best.pt

    @property
    def step(self) -> int:
        return int(self.state["step"])


def write(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "config": dataclasses.asdict(checkpoint.config),
        "data": dataclasses.asdict(checkpoint.data),
        "examples": checkpoint.examples and checkpoint.examples._asdict(),
        "state": checkpoint.state,
        "score": checkpoint.score,
    }
    buffer = io.BytesIO()  # torch.save would turn a full disk's error into an obscure one
    torch.save(contents, buffer)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def find(run: Path, *preferred: Path) -> Path:
    """`run` if it is a file, else the first of the preferred checkpoints in that folder."""
    if not run.exists():
        raise UserError(f"{run} does not exist. Give a run's folder or a checkpoint file.")
    for path in (run, *(run / name for name in preferred)):
        if path.is_file():
            return path
    inside = sorted(str(path.parents[1]) for path in run.glob(f"*/{LAST}"))
    advice = f"It holds runs, such as {inside[-1]}." if inside else "Give a run's folder."
    raise UserError(f"{run} has no {LAST}. {advice}")


def read(path: Path) -> Checkpoint:
    contents = _load(path)
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise UserError(f"{path} is not a seqwgan checkpoint.")
    if contents.get("version") != VERSION:
        raise UserError(
            f"{path} has checkpoint format {contents.get('version')}, and this seqwgan reads up to "
            f"{VERSION}. Upgrade seqwgan."
        )
    try:
        config, data = build(Config, contents["config"]), build(Description, contents["data"])
        examples = contents["examples"] and Batch(**contents["examples"])
        return Checkpoint(config, data, examples, contents["state"], contents["score"])
    except (KeyError, TypeError, UserError) as error:
        raise UserError(f"{path} is incomplete or was altered: {error}") from None


def _load(path: Path) -> Any:
    stored = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(stored) as archive:  # torch.load ignores the archive's checksums
            if archive.testzip() is None:
                stored.seek(0)
                return torch.load(stored, map_location="cpu", weights_only=True)
    except Exception as error:  # a foreign or broken file can fail in any way
        raise UserError(f"{path} is damaged, or is not a seqwgan checkpoint.") from error
    raise UserError(f"{path} is damaged: its checksum does not match.")
