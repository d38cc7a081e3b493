"""What a private run keeps of its real data, for resuming and evaluating. The folder says so."""

from pathlib import Path

from seqwgan._errors import UserError
from seqwgan._runs.files import write_text
from seqwgan.data.spec import DatasetSpec

NOT_PRIVATE = "not_private"
_FINGERPRINT = Path(NOT_PRIVATE, "fingerprint")


def write_fingerprint(run: Path, fingerprint: str) -> None:
    write_text(run / _FINGERPRINT, fingerprint)


def check_fingerprint(run: Path, found: str, spec: DatasetSpec) -> None:
    """The owner may have deleted it, which does no harm to the guarantee."""
    if (path := run / _FINGERPRINT).exists() and path.read_text() != found:
        raise UserError(
            f"This is not the data that the run was trained on, which came from {spec.source}. "
            f"Give that as {spec.location_key}, or to evaluate as --data."
        )
