"""The checkpoint file. It holds only tensors and plain values, so loading it runs no code."""

import dataclasses
import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from seqwgan._config.schema import Config
from seqwgan._config.validation import build
from seqwgan._errors import UserError
from seqwgan._privacy.budget import Guarantee
from seqwgan._runs.files import replacing
from seqwgan._runs.migrations import needs_seal, upgraded
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.adam import Adam
from seqwgan.models.family import Family
from seqwgan.models.registry import family_of

FORMAT = "seqwgan"
# A release that stores anything new raises the version, so that older ones refuse its files by
# name. It adds a step to migrations.py, and a tiny checkpoint to tests/checkpoints.
VERSION = 5
LAST = Path("checkpoints/last.pt")
BEST = Path("checkpoints/best.pt")
PREVIOUS = Path("checkpoints/previous.pt")  # what was last.pt before
OLD_CRITIC = Path("checkpoints/old_critic.pt")  # from before the run got a new critic
# The file is a zip archive, whose comment ends it: this, then the checksum of all before.
_SEAL, _SEAL_BYTES = b"sha256:", 71


class _DamagedError(UserError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    spec: DatasetSpec
    measured: dict[str, Any]  # by the generator's family
    state: dict[str, Any]  # Trainer.state_dict()
    score: float | None = None  # in best.pt
    is_export: bool = False  # if so, `state` has only the step and the averaged generator
    privacy: Guarantee | None = None

    @property
    def step(self) -> int:
        return int(self.state["step"])

    def family(self) -> Family:
        """For sampling on any machine."""
        config = self.config.with_values({"model.backend": "auto"})
        return family_of(config, self.spec, self.measured)(config, self.spec, self.measured)


def write(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "config": dataclasses.asdict(checkpoint.config),
        "data": dataclasses.asdict(checkpoint.spec),
        "measured": checkpoint.measured,
        "state": checkpoint.state,
        "score": checkpoint.score,
        "is_export": checkpoint.is_export,
        "privacy": checkpoint.privacy and dataclasses.asdict(checkpoint.privacy),
    }
    buffer = io.BytesIO()  # torch.save would turn a full disk's error into an obscure one
    torch.save(contents, buffer)
    archive = buffer.getvalue()[:-2] + _SEAL_BYTES.to_bytes(2, "little")  # the comment's length
    with replacing(path) as file:
        file.write(archive + _seal_of(archive))


def keep_previous(folder: Path) -> None:
    """Copies last.pt to previous.pt, unless it is damaged. A copy keeps last.pt in place."""
    try:
        read(folder / LAST)
    except UserError:
        return
    with replacing(folder / PREVIOUS) as file:
        file.write((folder / LAST).read_bytes())


def restore(target: torch.nn.Module | Adam, state: Any, name: str) -> None:
    """Loads a stored state, which a user's changed network may no longer fit."""
    try:
        target.load_state_dict(state)
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[:400]
        raise UserError(
            f"The stored {name} does not fit. Give the network that the run trained. {cause}"
        ) from None


def run_of(path: Path) -> Path:
    """The folder of a run, from itself or from one of its checkpoints."""
    return path if path.is_dir() else path.absolute().parent.parent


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


def find_last(run: Path) -> Path:
    """What to resume from. It may be missing, where `read_or_previous` can fall back."""
    return run / LAST if (run / PREVIOUS).is_file() else find(run, LAST)


def read_best(run: Path) -> tuple[Path, Checkpoint]:
    """What a command means by RUN: a file, or a folder's best checkpoint, else its last."""
    path = find(run, BEST, LAST)
    try:
        return path, read(path)
    except _DamagedError as error:
        others = [run / name for name in (BEST, LAST, PREVIOUS) if run / name != path]
        if not (found := [str(other) for other in others if other.exists()]):
            raise
        raise UserError(f"{error} Name another checkpoint: {' or '.join(found)}.") from None


def read_or_previous(path: Path) -> tuple[Path, Checkpoint, list[str]]:
    """For a damaged last.pt, the one before it, and a warning."""
    try:
        return path, read(path), []
    except _DamagedError as error:
        previous = path.with_name(PREVIOUS.name)
        if not (path.match(str(LAST)) and previous.exists()):
            raise
        try:
            checkpoint = read(previous)
        except UserError as second:
            raise UserError(f"{error}\n{second}") from None
        warning = f"{error} Falling back on {previous}, from step {checkpoint.step}."
        return previous, checkpoint, [warning]


def read(path: Path) -> Checkpoint:
    stored = _read_whole(path)
    try:
        contents = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception:  # a foreign file can fail in any way
        contents = None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise UserError(f"{path} is not a seqwgan checkpoint.")
    if (version := contents.get("version", 0)) not in range(1, VERSION + 1):
        raise UserError(
            f"{path} has checkpoint format {version}, and this seqwgan reads up to {VERSION}. "
            "Upgrade seqwgan."
        )
    if needs_seal(contents) and not _is_sealed(stored):
        raise _DamagedError(f"{path} was altered: its checksum is missing.")
    try:
        contents = upgraded(contents)
        return Checkpoint(
            build(Config, contents["config"]),
            build(DatasetSpec, contents["data"]),
            contents["measured"],
            contents["state"],
            contents["score"],
            contents["is_export"],
            contents.get("privacy") and build(Guarantee, contents["privacy"]),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _DamagedError(f"{path} is incomplete or was altered: {error}") from None


def _read_whole(path: Path) -> bytes:
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        raise _DamagedError(f"{path} is missing.") from None
    if _is_sealed(stored):
        is_whole = stored[-_SEAL_BYTES:] == _seal_of(stored[:-_SEAL_BYTES])
    else:  # it has only the archive's own checksums, which torch.load ignores
        try:
            with zipfile.ZipFile(io.BytesIO(stored)) as archive:
                is_whole = archive.testzip() is None
        except Exception as error:  # a broken archive can fail in any way
            raise _DamagedError(f"{path} is damaged, or is not a seqwgan checkpoint.") from error
    if not is_whole:
        raise _DamagedError(f"{path} is damaged: its checksum does not match.")
    return stored


def _is_sealed(stored: bytes) -> bool:
    return stored[-_SEAL_BYTES:].startswith(_SEAL)


def _seal_of(archive: bytes) -> bytes:
    return _SEAL + hashlib.sha256(archive).hexdigest().encode()
