"""Times a whole WGAN-GP step against the same networks on torch.nn's layers."""

import argparse
import dataclasses
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.contenders import without_onednn
from benchmarks.measuring import interleaved, machine, milliseconds, print_header, print_row
from seqwgan._cli.overrides import compose
from seqwgan._config.schema import Config
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data

WAYS = ("torch.nn", "oneDNN off", "mix", "seqwgan")
_SERVE = """import os, sys, torch
from seqwgan._cli.overrides import compose
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data
torch.set_flush_denormal(True); torch.set_num_threads(int(sys.argv[1]))
config = compose(sys.argv[2:]); trainer = Trainer(config, load_data(config), torch.device("cpu"))
while os.read(0, 1): trainer.train_step(); os.write(1, b".")"""


def training_step(way: str, config: Config) -> Callable[[], dict[str, Tensor]]:
    if way != "seqwgan":  # which also leaves the matrix products to torch
        model = dataclasses.replace(config.model, backend="torch")
        train = dataclasses.replace(config.train, replay=False)
        config = dataclasses.replace(config, model=model, train=train)
    trainer = Trainer(config, load_data(config), torch.device("cpu"))
    if way != "seqwgan":
        for layer in (*trainer.wgan.generator.modules(), *trainer.wgan.critic.modules()):
            if isinstance(layer, nn.RNNBase):
                layer.__class__ = getattr(nn, layer.mode)
    if way == "oneDNN off":
        return without_onednn()(trainer.train_step)
    if way == "mix":
        usual = trainer.wgan.critic.forward

        def forward(x: Tensor, *given: Tensor | None) -> Tensor:
            is_penalty = type(x.grad_fn).__name__ == "CloneBackward0"
            return (without_onednn()(usual) if is_penalty else usual)(x, *given)

        trainer.wgan.critic.forward = forward  # type: ignore[method-assign]
    return trainer.train_step


def steps_in(checkout: Path, threads: int, overrides: list[str]) -> Callable[[], object]:
    """A step in another process, which ends with this one."""
    command = [sys.executable, "-c", _SERVE, str(threads), *overrides]
    other = subprocess.Popen(
        command, 0, cwd=checkout, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    return lambda: other.stdin.write(b"\n") and other.stdout.read(1)  # type: ignore[union-attr]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train.py")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="of another release")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    settings = ["data.bundled=true", "model.backend=cpp", "likelihood.warm_start=0"]
    config = compose([*settings, *args.overrides])

    steps = {way: training_step(way, config) for way in WAYS}
    first = [step() for step in steps.values()]
    for metrics in first[1:]:
        torch.testing.assert_close(metrics, first[0], rtol=1e-2, atol=1e-3)
    if args.beside:
        steps["that release"] = steps_in(args.beside, args.threads, [*settings, *args.overrides])
    seconds = interleaved(steps, args.rounds)
    print_header(
        f"{machine()}, {args.threads} thread(s)", ["layers", "ms a step", "ours is faster by"]
    )
    for way in steps:
        print_row([way, milliseconds(seconds[way]), f"{seconds[way] / seconds['seqwgan']:.1f}x"])


if __name__ == "__main__":
    main()
