"""The keys that name a user's own generator, critic and loss.

A run stores only their names. Nothing is imported because a checkpoint names it: the user gives
the code again.
"""

import operator
import pkgutil
import sys
from pathlib import Path
from typing import Any

from seqwgan._config.schema import Config
from seqwgan._errors import UserError

TARGET_KEYS = {
    "generator": "model.generator._target_",
    "critic": "model.critic._target_",
    "loss": "loss._target_",
}


def targets_of(config: Config) -> dict[str, str | None]:
    """The names of the user's code, by role."""
    return {role: operator.attrgetter(key)(config) for role, key in TARGET_KEYS.items()}


def import_target(name: str | None, setting: str) -> Any:
    if name is None:
        return None
    if (folder := str(Path.cwd())) not in sys.path:  # Python itself looks beside the script
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"Cannot import {name}, which {setting} names: {error}. Write it as module.Name, for "
            "a module in the current folder or on PYTHONPATH."
        ) from None


def name_of(factory: object) -> str:
    named: Any = factory if hasattr(factory, "__qualname__") else type(factory)
    return f"{named.__module__}.{named.__qualname__}"
