"""The last lines of a run: where it is, and commands that can be pasted as they stand."""

import re
import shlex
import shutil
import sys
from pathlib import Path

from seqwgan._cli.sweep import TENSORBOARD
from seqwgan._config.targets import TARGET_KEYS
from seqwgan._runs.ranking import privacy_note
from seqwgan._training.run import Outcome


def what_next(outcome: Outcome, program: str) -> str:
    folder = _short(outcome.folder)
    run, seqwgan = shlex.quote(folder), _command("seqwgan")
    lines = [f"The run is in {folder}"]
    if outcome.status == "diverged":
        lines.append("A loss or a weight is no longer finite; the last good checkpoint is kept.")
        lines.append("Add a lower optim.lr, or more train.critic_iterations, to go on from it.")
    if outcome.status != "finished":
        plain = re.fullmatch(r"[\w./-]+", folder, re.ASCII)
        value = folder if plain else '"' + folder.replace('"', '\\"') + '"'  # for Hydra's parser
        own = [f"+{TARGET_KEYS[role]}={name}" for role, name in outcome.targets.items()]
        start, _, rest = program.partition(" ")
        arguments = shlex.join([f"resume={value}", *own])
        lines.append(f"  Continue:  {_command(start)} {rest} {arguments}")
    lines.append(f"  Look:      {_command('tensorboard')} --logdir {run}")
    if "generator" in outcome.targets:
        run += f" --generator {shlex.quote(outcome.targets['generator'])}"
    if outcome.status != "diverged":
        lines.append(f"  Evaluate:  {seqwgan} evaluate {run}")
        lines.append(f"  {outcome.use.format(seqwgan=seqwgan, run=run)}")
    return "\n".join(lines)


def after_sweep(sweep: Path) -> str:
    named = sweep / TENSORBOARD if any((sweep / TENSORBOARD).glob("*")) else sweep
    return "".join(f"{line}\n" for line in privacy_note(sweep)) + (
        f"Compare the trials:  {_command('tensorboard')} --logdir {shlex.quote(_short(named))}\n"
        f"Rank the trials:     {_command('seqwgan')} report {shlex.quote(_short(sweep))}"
    )


def _command(name: str) -> str:
    """After `make train` the environment is not on the PATH, so a bare name would not be found."""
    beside_python, on_path = Path(sys.executable).parent / name, shutil.which(name)
    if name == "seqwgan" and not beside_python.exists() and on_path is None:
        return f"{_command('python')} -m seqwgan"
    if beside_python.exists() and on_path != str(beside_python):
        return shlex.quote(_short(beside_python))
    return name


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
