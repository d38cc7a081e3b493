"""Names a launch: one command, with all of its processes and all of their restarts."""

import contextlib
import hashlib
import os
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from seqwgan._runs.files import append, write_text
from seqwgan._training.distributed import DistributedContext


class Launch(NamedTuple):
    name: str  # also of its folder under outputs/
    is_restart: bool


def identify(distributed: DistributedContext, argv: Sequence[str]) -> Launch:
    with distributed.sharing_errors():
        memo, known = _memo(argv), None
    with contextlib.suppress(OSError):
        known = memo.read_text() if memo else None
    new = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}"
    offers = distributed.gather((known, new))
    earlier = next((name for name, _ in offers if name), None)  # any node may be new to the job
    launch = Launch(earlier or offers[0][1], earlier is not None)
    with distributed.sharing_errors():
        if memo:
            write_text(memo, launch.name)
    return launch


def _memo(argv: Sequence[str]) -> Path | None:
    """In the log folder of this node's torchrun, which is its own and outlives its workers.

    The variable reads FOLDER/attempt_N/RANK/error.json. A script may train several times, so each
    command is counted in RANK, which every restart makes anew.
    """
    path = Path(os.environ.get("TORCHELASTIC_ERROR_FILE", ""))
    if not path.match("attempt_*/*/*"):
        return None
    name = f"seqwgan_{hashlib.sha256(ascii(list(argv)).encode()).hexdigest()[:16]}"
    append(tally := path.with_name(name), b"|")
    return path.parents[2] / f"{name}_{tally.stat().st_size}"
